"""Calling the C library: its arguments, its statuses and the handles that it gives."""

import operator
import os
from collections.abc import Callable, Sequence
from ctypes import c_void_p
from typing import Any

from qmill import _c
from qmill._errors import BY_STATUS, ArgumentError, Error

PathLike = str | os.PathLike[str]


def error_of(status: int, err: Any) -> Exception:
    return BY_STATUS.get(status, Error)(err.message.decode(errors="replace"))


def call(function: Callable[..., int], *arguments: object) -> None:
    """Calls a function that ends in a qm_error and never calls back."""
    err = _c.Error()
    if status := function(*arguments, err):
        raise error_of(status, err)


class Handle:
    """Owns an object of the library, and keeps alive what that borrows."""

    def __init__(self, free: Callable[[c_void_p], None], *borrowed: object) -> None:
        self._as_parameter_ = self.pointer = c_void_p()
        self._free = free
        self.borrowed = list(borrowed)

    def __del__(self) -> None:
        self._free(self.pointer)

    def __reduce__(self) -> Any:
        raise TypeError("an object of the C library cannot be copied or pickled")


def encode(text: str) -> bytes:
    """Names in ONNX files need not be UTF-8. Those that are not make the round trip too."""
    if not isinstance(text, str):
        raise TypeError(f"expected a string, not {text!r}")
    return _whole(text.encode(errors="surrogateescape"))


def encode_path(path: PathLike) -> bytes:
    return _whole(os.fsencode(path))


def _whole(text: bytes) -> bytes:
    if b"\0" in text:
        raise ArgumentError(f"{text!r} has a null character")
    return text


def decode(text: bytes | None) -> str:
    return (text or b"").decode(errors="surrogateescape")


def choice(argument: str, word: str | None, words: Sequence[str | None]) -> int:
    """The number that a word has in its enum."""
    if word not in words:
        raise ArgumentError(f"{argument} is one of {', '.join(map(repr, words))}, not {word!r}")
    return words.index(word)


def count(argument: str, number: int | None) -> int:
    """A positive number, or 0 for the default. ctypes would wrap a wrong one silently."""
    if number is not None and not 0 < operator.index(number) < 2**31:
        raise ArgumentError(f"{argument} is a whole number from 1 up, not {number}")
    return number or 0
