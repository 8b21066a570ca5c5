"""Sums up the line coverage of src/ from lcov text on standard input, and fails if it is low.

`make coverage` runs it. It also lists the functions that no test reaches."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

LEAST_PERCENT = 90
SOURCES = Path(__file__).resolve().parents[1] / "src"


def read(lines: Iterable[str]) -> tuple[Counter[tuple[Path, str]], Counter[tuple[Path, str]]]:
    """How often each line ran, and each function. A file may be compiled more than once."""
    runs: Counter[tuple[Path, str]] = Counter()
    calls: Counter[tuple[Path, str]] = Counter()
    file = None
    for line in lines:
        key, _, value = line.rstrip().partition(":")
        first, _, second = value.partition(",")
        if key == "SF":
            path = Path(value).resolve()
            file = path.relative_to(SOURCES) if path.is_relative_to(SOURCES) else None
        elif file and key == "DA":
            runs[file, first] += int(second)
        elif file and key == "FNDA":  # a static function has its file before its name
            calls[file, second.rpartition(":")[2]] += int(first)
    return runs, calls


def main() -> int:
    runs, calls = read(sys.stdin)
    for (file, function), count in sorted(calls.items()):
        if count == 0:
            print(f"never called: {function} in src/{file}")
    found = Counter(file.parts[0] for file, _ in runs)
    reached = Counter(file.parts[0] for (file, _), count in runs.items() if count > 0)
    for folder in sorted(found):
        share = 100 * reached[folder] / found[folder]
        print(f"{share:5.1f}% of {found[folder]:6} lines  src/{folder}")
    percent = 100 * reached.total() / max(found.total(), 1)
    print(f"{percent:5.1f}% of {found.total():6} lines  src; the least is {LEAST_PERCENT}%")
    return int(percent < LEAST_PERCENT)


if __name__ == "__main__":
    sys.exit(main())
