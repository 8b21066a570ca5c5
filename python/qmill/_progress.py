"""Progress: a bar in a terminal or a notebook, or the user's own function."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from qmill import _c
from qmill._callbacks import giving_bool
from qmill._calls import decode

Reporter = Callable[[str, int, int], object]
Progress = bool | Reporter | None

_BAR_WIDTH = 30
_SECONDS_BETWEEN_DRAWS = 0.1


class _Bar:
    """One line of standard error, which terminals and notebooks both redraw after a return."""

    def __init__(self) -> None:
        self._drawn_at = -_SECONDS_BETWEEN_DRAWS
        self._width = 0

    def __call__(self, stage: str, done: int, total: int) -> None:
        if time.monotonic() - self._drawn_at < _SECONDS_BETWEEN_DRAWS:
            return
        self._drawn_at = time.monotonic()
        filled = "#" * (_BAR_WIDTH * min(done, total) // max(total, 1))
        line = f"{stage} [{filled:{_BAR_WIDTH}}] {done}/{total}" if total else f"{stage} {done}"
        print(f"\r{line:{self._width}}", end="", file=sys.stderr, flush=True)
        self._width = len(line)

    def erase(self) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)


def _is_watched() -> bool:
    stream = sys.stderr
    in_notebook = type(stream).__module__.startswith("ipykernel")
    return stream is not None and (in_notebook or stream.isatty())


@contextmanager
def reporter_for(progress: Progress) -> Iterator[Reporter]:
    if callable(progress):
        yield progress
    elif progress or (progress is None and _is_watched()):
        bar = _Bar()
        try:
            yield bar
        finally:
            bar.erase()
    else:
        yield lambda _stage, _done, _total: None


def c_progress(report: Reporter) -> Any:
    """A qm_progress. Even a silent one is needed, since Python sees Ctrl-C only when it runs."""
    callback = giving_bool(lambda stage, done, total: report(decode(stage), done, total))
    return _c.Progress(_c.ProgressFn(callback))
