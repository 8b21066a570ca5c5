"""Runs fuzzers, each for a given processor time, and fails if one of them finds something.

A fuzzer NAME starts from what seeds_NAME.py writes into the folder that it is given, from
findings/NAME, and from its earlier runs in BUILD/corpus/NAME. NAME.dict, if there is one, holds its
tokens. New findings are left in BUILD/found/NAME.
"""

import argparse
import contextlib
import os
import signal
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
# fuzz.c watches for hangs, so libFuzzer's own timeout is off.
FLAGS = ["-timeout=0", "-report_slow_units=100000", "-rss_limit_mb=2560", "-print_final_stats=1"]


def folder(path: Path) -> Path:
    path.mkdir(parents=True, exist_ok=True)
    return path


def command_for(build: Path, name: str) -> list[str]:
    seeds = folder(build / "seeds" / name)
    builders = os.pathsep.join(str(HERE.parents[1] / each) for each in ("tests/interop", "scripts"))
    shared_builders = os.environ | {"PYTHONPATH": builders}
    subprocess.run(
        [sys.executable, HERE / f"seeds_{name}.py", seeds], env=shared_builders, check=True
    )
    command = [str(build / "tests" / "fuzz" / f"fuzz_{name}"), *FLAGS]
    command += [f"-artifact_prefix={folder(build / 'found' / name)}/"]
    command += [f"-dict={path}" for path in HERE.glob(f"{name}.dict")]
    inputs = [folder(build / "corpus" / name), seeds, *HERE.glob(f"findings/{name}")]
    return command + [str(path) for path in inputs]


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user, system = fields[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def finds_nothing(command: list[str], seconds: float) -> bool:
    with subprocess.Popen(command) as fuzzer:
        while fuzzer.poll() is None:
            if processor_seconds(fuzzer.pid) >= seconds:
                fuzzer.send_signal(signal.SIGUSR1)  # it ends after the input at hand
            with contextlib.suppress(subprocess.TimeoutExpired):
                fuzzer.wait(timeout=1)
    return fuzzer.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="-FLAG=VALUE goes to libFuzzer.")
    parser.add_argument("build", type=Path, help="a build folder with QMILL_FUZZ")
    parser.add_argument("names", nargs="+")
    parser.add_argument("--seconds", type=float, required=True)
    arguments, flags = parser.parse_known_args()
    failed = [
        name
        for name in arguments.names
        if not finds_nothing(command_for(arguments.build, name) + flags, arguments.seconds)
    ]
    if failed:
        sys.exit(f"findings of {', '.join(failed)} are in {arguments.build / 'found'}")


if __name__ == "__main__":
    main()
