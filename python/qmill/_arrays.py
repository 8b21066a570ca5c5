"""NumPy's arrays as the library's tensors, and back."""

import ctypes
import importlib
import math
import operator
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from qmill import _c
from qmill._errors import ArgumentError, DataError, UnsupportedError

Array = np.ndarray[Any, np.dtype[Any]]
Shape = tuple[int | None, ...]

TYPE_NAMES = {number: _c.lib.qm_dtype_name(number).decode() for number in range(64)}
TYPE_NUMBERS = {name: number for number, name in TYPE_NAMES.items() if name != TYPE_NAMES[0]}


@cache
def type_number(dtype: Any) -> int:
    """The number of a type that NumPy knows, or of a name."""
    name = dtype if dtype in TYPE_NUMBERS else np.dtype(dtype).name
    if name not in TYPE_NUMBERS:
        raise DataError(f"qmill has no tensors of {name}")
    return TYPE_NUMBERS[name]


@cache
def numpy_type(name: str) -> np.dtype[Any]:
    try:
        module = np if hasattr(np, name) or name == "bool" else importlib.import_module("ml_dtypes")
    except ImportError:
        raise UnsupportedError(f"NumPy has no {name}; pip install ml_dtypes") from None
    dtype: np.dtype[Any] = np.dtype(name if module is np else getattr(module, name))
    return dtype


def as_array(value: Any) -> Array:
    """Dense, aligned and in this machine's byte order. What is so already is not copied."""
    if hasattr(value, "detach"):  # a tensor of PyTorch
        value = value.detach().cpu()
        value = value.float() if str(value.dtype) == "torch.bfloat16" else value
        value = value.numpy()
    array = np.asarray(value)
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return array.astype(array.dtype.newbyteorder("="), order="C")


def write_shape(shape: Any, dims: Sequence[int]) -> None:
    if len(dims) > _c.MAX_RANK:
        raise UnsupportedError(f"a tensor has at most {_c.MAX_RANK} axes, not {len(dims)}")
    shape.rank = len(dims)
    shape.dims[: len(dims)] = dims


def shape_of(dims: Sequence[int]) -> Any:
    """The qm_shape of a user's numbers."""
    if not all(0 <= operator.index(dim) < 2**63 for dim in dims):
        raise ArgumentError(f"{dims} is not a shape")
    shape = _c.Shape()
    write_shape(shape, tuple(dims))
    return shape


def read_shape(shape: Any) -> Shape | None:
    if shape.rank == _c.UNKNOWN:
        return None
    return tuple(None if dim == _c.UNKNOWN else dim for dim in shape.dims[: shape.rank])


def lend(tensor: Any, array: Array) -> None:
    """Points the tensor at a result of as_array(), which the caller keeps alive."""
    tensor.dtype = type_number(array.dtype)
    write_shape(tensor.shape, array.shape)
    tensor.data = array.ctypes.data


def tensor_of(array: Array) -> Any:
    tensor = _c.Tensor()
    lend(tensor, array)
    return tensor


def view(tensor: Any) -> Array:
    """The library's own memory, which must never reach a user: any later call may free it."""
    dtype, shape = numpy_type(TYPE_NAMES[tensor.dtype]), tensor.shape.dims[: tensor.shape.rank]
    size = math.prod(shape) * dtype.itemsize
    memory: Any = (ctypes.c_char * size).from_address(tensor.data) if size else None
    return np.ndarray(shape, dtype, memory)
