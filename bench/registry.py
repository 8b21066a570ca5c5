"""Calls operators by schema name on NumPy arrays: libqmill_ops's, or ExecuTorch's by its bridge."""

import ctypes
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

from common import CACHE, QMILL

QMILL_OPS = QMILL.with_name("libqmill_ops.so")
EXECUTORCH = CACHE / "executorch" / "bridge.so"
NAMESPACE = "quantized_decomposed::"

MAX_RANK = 12
NONE, TENSOR, INT, FLOAT, DTYPE = range(5)
DTYPES: dict[Any, int] = {
    np.float32: 1,
    np.uint8: 2,
    np.int8: 3,
    np.uint16: 4,
    np.int16: 5,
    np.int32: 6,
    np.int64: 7,
    np.float16: 10,
    np.float64: 11,
    ml_dtypes.bfloat16: 16,
}


class Shape(ctypes.Structure):
    _fields_ = (("rank", ctypes.c_int), ("dims", ctypes.c_int64 * MAX_RANK))


class Tensor(ctypes.Structure):
    _fields_ = (("dtype", ctypes.c_int), ("shape", Shape), ("data", ctypes.c_void_p))


class Payload(ctypes.Union):
    _fields_ = (
        ("tensor", ctypes.POINTER(Tensor)),
        ("integer", ctypes.c_int64),
        ("real", ctypes.c_double),
        ("dtype", ctypes.c_int),
    )


class Value(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_int), ("payload", Payload))


def tensor_of(array: Any) -> Tensor:
    """It borrows the array's data."""
    if not array.flags.c_contiguous:
        raise ValueError("an array must be dense and row-major")
    return Tensor(DTYPES[array.dtype.type], Shape(array.ndim, array.shape), array.ctypes.data)


def box(argument: Any) -> Value:
    """The qm_ops_value of None, an array, an int, a float or a NumPy type."""
    if argument is None:
        return Value(NONE)
    if isinstance(argument, np.ndarray):
        return Value(TENSOR, Payload(tensor=ctypes.pointer(tensor_of(argument))))
    if isinstance(argument, int):
        return Value(INT, Payload(integer=argument))
    if isinstance(argument, float):
        return Value(FLOAT, Payload(real=argument))
    return Value(DTYPE, Payload(dtype=DTYPES[argument]))


class Registry:
    """A library that has qm_ops_find() and qm_ops_call()."""

    def __init__(self, path: Path) -> None:
        self.library = ctypes.CDLL(str(path))
        self.library.qm_ops_find.restype = ctypes.c_void_p

    def bind(self, name: str, *arguments: Any) -> Callable[[], None]:
        """A function that makes the call, and raises ValueError if it is refused."""
        schema = ctypes.c_void_p(self.library.qm_ops_find((NAMESPACE + name).encode()))
        if not schema:
            raise KeyError(name)
        values = (Value * len(arguments))(*map(box, arguments))
        message = ctypes.create_string_buffer(1024)

        def call() -> None:
            # Naming `arguments` here keeps the arrays alive.
            if self.library.qm_ops_call(schema, values, ctypes.c_size_t(len(arguments)), message):
                raise ValueError(message.value.decode())

        return call

    def __call__(self, name: str, *arguments: Any) -> None:
        self.bind(name, *arguments)()
