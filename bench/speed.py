"""Times qmill, ONNX Runtime and OpenVINO in turn on a batch of one, from floats to floats."""

import argparse
import logging
import os
import platform
import re
import subprocess
import sys
import timeit
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import common
import openvino_peer
from modes_common import Feeds, Run, their_run, turn_ms
from session import Session
from speed_models import SUBJECTS, Subject, float_files, our_files, their_files

PEERS = {"ONNX Runtime": their_run, "OpenVINO": openvino_peer.bind}
TURN_SECONDS = 0.1

Timer = Callable[[], float]


class Entry(NamedTuple):
    runtime: str
    file: str


class Result(NamedTuple):
    """Each runtime's best milliseconds with its fastest int8 file, and the peers' in float."""

    ms: dict[str, float]
    files: dict[str, str]
    float_ms: float
    macs: int

    @property
    def peer_ms(self) -> float:
        return min(self.ms[name] for name in PEERS)

    @property
    def lead(self) -> float:
        return self.peer_ms / self.ms["qmill"]


def timer_of(run: Run) -> Timer:
    """It gives the best milliseconds of one turn."""
    run()
    calls = max(2, round(TURN_SECONDS / timeit.timeit(run, number=1)))
    return partial(turn_ms, run, calls)


def race(timers: Mapping[Entry, Timer], rounds: int) -> dict[Entry, float]:
    """Runs the timers in turn, round after round, so that a slow spell falls on them all.

    After two rounds, a file that takes half as long again as its runtime's best drops out.
    """
    best = dict.fromkeys(timers, float("inf"))

    def keeps_up(entry: Entry) -> bool:
        return best[entry] < 1.5 * min(best[each] for each in best if each.runtime == entry.runtime)

    for index in range(rounds):
        for entry in [entry for entry in timers if index < 2 or keeps_up(entry)]:
            best[entry] = min(best[entry], timers[entry]())
    return best


def peer_timers(files: Mapping[str, Path], feeds: Feeds, threads: int) -> dict[Entry, Timer]:
    """Each peer with each file that it can load."""
    timers = {}
    for runtime, bind in PEERS.items():
        for name, path in files.items():
            if path.suffix == ".xml" and runtime != "OpenVINO":
                continue
            try:
                timers[Entry(runtime, name)] = timer_of(bind(path, feeds, threads))
            except Exception:  # They have no class of errors in common.
                print(f"{runtime} cannot run {name}, {path}", file=sys.stderr)
        if not any(entry.runtime == runtime for entry in timers):
            sys.exit(f"{runtime} runs none of {', '.join(map(str, files.values()))}")
    return timers


def measure(subject: Subject, args: argparse.Namespace, folder: Path) -> dict[int, Result]:
    ours, feeds = our_files(subject, folder), subject.feeds("eval", 1)[0]
    files, inputs = ours | their_files(subject), list(feeds.values())
    shapes = [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in feeds.items()]
    profile = common.qmill("bench", ours["qmill's static"], "--profile", "--runs", 1, *shapes)
    results = {}
    for threads in args.threads:
        timers = peer_timers(files, feeds, threads)
        for name, path in ours.items():
            timers[Entry("qmill", name)] = timer_of(Session(path, threads, args.isa).bind(inputs))
        for entry, timer in peer_timers(float_files(subject), feeds, threads).items():
            timers[Entry("float", " with ".join(entry))] = timer
        times = race(timers, args.rounds)
        winners = {entry.runtime: entry for entry in sorted(times, key=lambda each: -times[each])}
        results[threads] = Result(
            {runtime: times[entry] for runtime, entry in winners.items()},
            {runtime: entry.file for runtime, entry in winners.items()},
            times[winners["float"]],
            sum(step["macs"] for step in profile["steps"]),
        )
    return results


def peak_rate(isa: str) -> float | None:
    """In billions of multiply-accumulates a second, where peak.c knows the instruction set."""
    if isa not in ("avx2", "avx512vnni"):
        return None
    with common.scratch() as folder:
        source = Path(__file__).with_name("peak.c")
        subprocess.run(["cc", "-O2", source, "-o", folder / "peak"], check=True)
        return float(subprocess.check_output([folder / "peak", isa]))


def print_results(results: Mapping[str, Result], peak: float | None) -> None:
    runtimes = ["qmill", *PEERS]
    common.print_table(
        ["model", *(f"{name}, ms" for name in runtimes), "lead", "over float", "% of peak"],
        (
            [
                name,
                *(f"{result.ms[runtime]:.2f}" for runtime in runtimes),
                f"{result.lead:.2f}",
                f"{result.float_ms / result.ms['qmill']:.2f}",
                f"{1e-4 * result.macs / result.ms['qmill'] / peak:.0f}" if peak else "",
            ]
            for name, result in results.items()
        ),
    )
    mobile = [name for name in results if SUBJECTS[name].mobile]
    for group, names in (("all", list(results)), ("the mobile networks", mobile)):
        if names:
            mean = geometric_mean(results[name].lead for name in names)
            print(f"- Geometric mean of the lead over {group}: {mean:.2f}")
    for name, result in results.items():
        files = ", ".join(f"{runtime} with {result.files[runtime]}" for runtime in runtimes)
        print(f"- {name}: {files}")
    print()


def print_gains(results: Mapping[str, Mapping[int, Result]], threads: Sequence[int]) -> None:
    few, many = threads[0], threads[-1]
    print(f"## Speed of {many} threads over {few}\n")
    common.print_table(
        ["model", "qmill", "the best peer"],
        (
            [
                name,
                f"{each[few].ms['qmill'] / each[many].ms['qmill']:.2f}",
                f"{each[few].peer_ms / each[many].peer_ms:.2f}",
            ]
            for name, each in results.items()
        ),
    )


def processor() -> str:
    """The processor's name, and which of the extensions that matter to int8 speed it has."""
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.+)", info, re.MULTILINE)
    extensions = {"avx2", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp"} & set(info.split())
    return ", ".join([name[1] if name else platform.machine(), *sorted(extensions)])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "models", nargs="*", metavar="MODEL", help=f"of {', '.join(SUBJECTS)} (default: all)"
    )
    parser.add_argument("--threads", type=common.count, nargs="+", default=[1, 2], metavar="N")
    parser.add_argument("--rounds", type=common.count, default=7, help="(default: %(default)s)")
    parser.add_argument(
        "--isa", choices=["avx2"], help="hold qmill and OpenVINO to it; ONNX Runtime has no switch"
    )
    args = parser.parse_args()
    if unknown := set(args.models) - SUBJECTS.keys():
        parser.error(f"there is no model named {', '.join(sorted(unknown))}")
    args.models = args.models or list(SUBJECTS)
    return args


def main() -> None:
    args = parse_arguments()
    common.require(SUBJECTS[name].path for name in args.models)
    logging.disable(logging.WARNING)  # ONNX Runtime's quantizers log every node
    if args.isa:
        os.environ["ONEDNN_MAX_CPU_ISA"] = args.isa.upper()
        del PEERS["ONNX Runtime"]
    demo = common.ROOT / "examples" / "demo" / "model.onnx"
    isa = args.isa or common.qmill("bench", demo, "--runs", 1)["isa"]
    peak = peak_rate(isa)
    ours = subprocess.check_output([common.QMILL, "--version"], text=True).strip()
    theirs = (f"{name} {version(name)}" for name in ("onnxruntime", "openvino", "nncf"))
    print(f"- Processor: {processor()}; int8 peak with {isa}: {peak} GMAC/s a core")
    print(f"- Versions: {', '.join([ours, *theirs])}\n", flush=True)
    results = {}
    for name in args.models:
        with common.scratch() as folder:
            results[name] = measure(SUBJECTS[name], args, folder)
    for threads in args.threads:
        print(f"## Threads: {threads}\n")
        column = {name: each[threads] for name, each in results.items()}
        print_results(column, peak and peak * threads)
    if len(args.threads) > 1:
        print_gains(results, args.threads)


if __name__ == "__main__":
    main()
