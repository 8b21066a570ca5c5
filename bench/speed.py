"""Times qmill against ONNX Runtime, in float and in int8, on a batch of one."""

import platform
import re
import statistics
import subprocess
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import common
import peer

WARM_UP_RUNS = 3

PEER_FLOAT = "ONNX Runtime, float"
PEER_INT8 = "ONNX Runtime, its own int8"


class Timing(NamedTuple):
    min_ms: float
    median_ms: float


Timer = Callable[[], Timing]


def time_qmill(model: Path, threads: int, runs: int) -> Timing:
    report = common.qmill("bench", model, "--threads", threads, "--runs", runs)
    return Timing(report["min_ms"], report["median_ms"])


def time_peer(model: Path, sample: peer.Floats, threads: int, runs: int) -> Timing:
    session = peer.Session(model, threads)
    for _ in range(WARM_UP_RUNS):
        session.run(sample)
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        session.run(sample)
        times.append(1000 * (time.perf_counter() - start))
    return Timing(min(times), statistics.median(times))


def race(timers: Mapping[str, Timer], rounds: int) -> dict[str, Timing]:
    """Runs the timers in turn, round after round, so that a slow spell falls on them all."""
    results = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    return {
        name: Timing(
            min(result[name].min_ms for result in results),
            statistics.median(result[name].median_ms for result in results),
        )
        for name in timers
    }


def print_timings(timings: Mapping[str, Timing]) -> None:
    common.print_table(
        ["runtime, file", "min ms", "median ms", "speed / ORT float", "time / ORT int8"],
        (
            [
                name,
                f"{timing.min_ms:.2f}",
                f"{timing.median_ms:.2f}",
                f"{timings[PEER_FLOAT].median_ms / timing.median_ms:.2f}",
                f"{timing.median_ms / timings[PEER_INT8].median_ms:.2f}",
            ]
            for name, timing in timings.items()
        ),
    )


def benchmark(model: Path, calib: Path, threads: int, runs: int, rounds: int) -> None:
    sample = peer.load_image(common.images_in(calib)[0], common.preprocessing_of(model))
    in_qmill = partial(time_qmill, threads=threads, runs=runs)
    in_peer = partial(time_peer, sample=sample, threads=threads, runs=runs)
    with common.scratch() as folder:
        ours = folder / "int8.onnx"
        common.quantize(model, calib, ours)
        timers = {
            "qmill, int8": partial(in_qmill, ours),
            "qmill, float": partial(in_qmill, model),
            PEER_FLOAT: partial(in_peer, model),
            PEER_INT8: partial(in_peer, peer.quantized(model, calib, "MinMax")),
            "ONNX Runtime, qmill's int8": partial(in_peer, ours),
        }
        print_timings(race(timers, rounds))
        operators = peer.optimized_operators(ours).most_common()
    listing = ", ".join(f"{count} {name}" for name, count in operators)
    print(f"ONNX Runtime runs qmill's file as: {listing}.\n")


def processor() -> str:
    """The processor's name, and which of the extensions that matter to int8 speed it has."""
    info = Path("/proc/cpuinfo").read_text()
    name = re.search(r"^model name\s*: (.+)", info, re.MULTILINE)
    extensions = {"avx2", "avx_vnni", "avx512_vnni", "amx_int8", "asimddp"} & set(info.split())
    return ", ".join([name[1] if name else platform.machine(), *sorted(extensions)])


def main() -> None:
    parser = common.argument_parser(__doc__, [common.RESNET18, common.RESNET50])
    parser.add_argument("--rounds", type=common.count, default=7, help="(default: %(default)s)")
    parser.add_argument(
        "--runs", type=common.count, default=20, help="inferences a round (default: %(default)s)"
    )
    args = parser.parse_args()
    common.require(args.models)

    version = subprocess.check_output([common.QMILL, "--version"], text=True).strip()
    print(f"- Processor: {processor()}")
    print(f"- Versions: {version}, ONNX Runtime (ORT) {peer.VERSION}")
    print(f"- Threads: {args.threads}; {args.rounds} rounds of {args.runs}; ratios of medians\n")
    for model in args.models:
        print(f"## Speed of {model.stem}\n", flush=True)
        benchmark(model, args.calib, args.threads, args.runs, args.rounds)


if __name__ == "__main__":
    main()
