"""Python that runs inside a call of the library. An exception ends the call, and then rises.

ctypes drops an exception that leaves a callback. So callbacks catch their own, and signal handlers
are kept from raising where nothing would catch it. That is the usual place for Ctrl-C: it arrives
while C runs, and Python acts on it at the first instruction of the next callback.
"""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from qmill import _c
from qmill._calls import error_of


class _Call:
    failure: BaseException | None = None
    catching = False

    def attempt(self, function: Callable[..., object], *arguments: object) -> bool:
        """Runs the function, unless the call has failed already. Says whether all is well."""
        try:
            self.catching = True
            try:
                if self.failure is None:
                    function(*arguments)
            finally:
                self.catching = False
        except BaseException as failure:
            self.failure = failure
        return self.failure is None


class _ThisThread(threading.local):
    call: _Call | None = None


_this_thread = _ThisThread()


def _current_call() -> _Call:
    """A thread of the library's own has none, and passes on a failure by its message alone."""
    return _this_thread.call or _Call()


def giving_bool(function: Callable[..., object]) -> Callable[..., bool]:
    """A callback for C's `bool f(user, ...)`."""
    return lambda _user, *arguments: _current_call().attempt(function, *arguments)


def giving_status(function: Callable[..., object]) -> Callable[..., int]:
    """A callback for C's `qm_status f(user, ..., err)`."""

    def callback(_user: object, *arguments: Any) -> int:
        *given, err = arguments
        current = _current_call()
        if current.attempt(function, *given):
            return _c.OK
        err.contents.message = repr(current.failure).encode()[: _c.Error.message.size - 1]
        return _c.ERR_CANCELLED

    return callback


@contextmanager
def _signals_caught_by(current: _Call) -> Iterator[None]:
    def handle(number: int, frame: FrameType | None) -> None:
        try:
            handlers[number](number, frame)
        except BaseException as failure:
            if current.catching:
                raise
            current.failure = failure

    handlers: dict[int, Callable[[int, FrameType | None], object]] = {}
    if threading.current_thread() is threading.main_thread():
        for number in range(1, signal.NSIG):
            if callable(handler := signal.getsignal(number)):
                handlers[number] = handler
                signal.signal(number, handle)
    try:
        yield
    finally:
        for number, original in handlers.items():
            if signal.getsignal(number) is handle:
                signal.signal(number, original)


def call_with_callbacks(function: Callable[..., int], *arguments: object) -> None:
    """Calls a function that ends in a qm_error, and may call the callbacks of this module."""
    err, outer, current = _c.Error(), _this_thread.call, _Call()
    _this_thread.call = current
    try:
        with _signals_caught_by(current):
            status = function(*arguments, err)
    finally:
        _this_thread.call = outer
    if current.failure is not None:
        raise current.failure
    if status:
        raise error_of(status, err)
