"""Calling the registry of libqmill_ops on PyTorch's tensors."""

from collections.abc import Sequence
from ctypes import POINTER, Union, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p, pointer
from typing import Any

import torch

from qmill import _c
from qmill._arrays import TYPE_NUMBERS, write_shape
from qmill._calls import call
from qmill._errors import ArgumentError
from qmill._nodes import c_array

_NONE, _TENSOR, _INT, _FLOAT, _DTYPE = range(5)


class _Content(Union):
    _fields_ = (
        ("tensor", POINTER(_c.Tensor)),
        ("integer", c_int64),
        ("real", c_double),
        ("dtype", c_int),
    )


_Value = _c.struct("qm_ops_value", kind=c_int, **{"as": _Content})

lib = _c.load(
    "libqmill_ops.so",
    {
        "qm_ops_name": (c_char_p, c_size_t),
        "qm_ops_find": (c_void_p, c_char_p),
        "qm_ops_call": (c_int, c_void_p, POINTER(_Value), c_size_t, POINTER(_c.Error)),
    },
)


def _type_number(dtype: torch.dtype) -> int:
    number = TYPE_NUMBERS.get(str(dtype).removeprefix("torch."))
    if number is None:
        raise ArgumentError(f"qmill has no tensors of {dtype}")
    return number


def _value_of(argument: Any) -> Any:
    if argument is None:
        return _Value(_NONE)
    if isinstance(argument, torch.Tensor):
        tensor = _c.Tensor(_type_number(argument.dtype), data=argument.data_ptr())
        write_shape(tensor.shape, tuple(argument.shape))
        return _Value(_TENSOR, _Content(tensor=pointer(tensor)))
    if isinstance(argument, torch.dtype):
        return _Value(_DTYPE, _Content(dtype=_type_number(argument)))
    if isinstance(argument, float):
        return _Value(_FLOAT, _Content(real=argument))
    return _Value(_INT, _Content(integer=argument))


def run(name: str, arguments: Sequence[Any], outputs: Sequence[torch.Tensor]) -> None:
    """Fills the outputs. Only tensors that are not contiguous are copied."""
    dense = [
        each.contiguous() if isinstance(each, torch.Tensor) else each
        for each in (*arguments, *outputs)
    ]
    values = c_array(_Value, [_value_of(each) for each in dense])
    call(lib.qm_ops_call, lib.qm_ops_find(name.encode()), values, len(values))
    for output, written in zip(outputs, dense[len(arguments) :], strict=True):
        if written is not output:
            output.copy_(written)
