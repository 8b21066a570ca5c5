"""The operators' schemas, as ExecuTorch has them, and the shapes and types of their results."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch

from qmill._errors import ArgumentError

Results = list[tuple[Sequence[int], torch.dtype]]


class Operator(NamedTuple):
    name: str
    overload: str
    """Of the functional form."""
    out_overload: str
    parameters: str
    results: Callable[..., Results]
    """It takes the arguments by name."""
    outputs: Sequence[str] = ("out",)


def _codes(input: torch.Tensor, dtype: torch.dtype, **_: Any) -> Results:
    return [(input.shape, dtype)]


def _reals(
    input: torch.Tensor,
    out_dtype: torch.dtype | None = None,
    output_dtype: torch.dtype | None = None,
    **_: Any,
) -> Results:
    return [(input.shape, out_dtype or output_dtype or torch.float32)]


def _parameters(**_: Any) -> Results:
    return [((1,), torch.float64), ((1,), torch.int64)]


def _token_parameters(input: torch.Tensor, **_: Any) -> Results:
    shape = (*input.shape[:-1], 1)
    return [(shape, torch.float64), (shape, torch.int64)]


def _sum(a: torch.Tensor, **_: Any) -> Results:
    return [(a.shape, a.dtype)]


def _length(weight: torch.Tensor, axis: int) -> int:
    if weight.dim() != 2:
        raise ArgumentError(f"weight must be a matrix, but has the shape {tuple(weight.shape)}")
    length: int = weight.shape[axis]
    return length


def _product(
    axis: int, input: torch.Tensor, weight: torch.Tensor, dtype: torch.dtype | None = None, **_: Any
) -> Results:
    return [((*input.shape[:-1], _length(weight, axis)), dtype or input.dtype)]


def _rows(
    per_byte: int,
    weight: torch.Tensor,
    weight_scales: torch.Tensor,
    indices: torch.Tensor,
    dtype: torch.dtype | None = None,
    **_: Any,
) -> Results:
    return [((*indices.shape, _length(weight, 1) * per_byte), dtype or weight_scales.dtype)]


_CODES = "int quant_min, int quant_max, ScalarType dtype"
_DIRECT = f"Tensor input, float scale, int zero_point, {_CODES}"
_INDIRECT = f"Tensor input, Tensor scale, Tensor zero_point, {_CODES}"
_CHANNELS = f"Tensor input, Tensor scales, Tensor{{}} zero_points, int axis, {_CODES}"
_TOKENS = f"Tensor input, Tensor scales, Tensor zero_points, {_CODES}"
_TO_REALS = ", *, ScalarType? out_dtype=None"
_AFFINE = "float {0}_scale, int {0}_zero_point, int {0}_quant_min, int {0}_quant_max"
_TERMS = (
    f"Tensor a, {_AFFINE.format('a')}, Tensor b, {_AFFINE.format('b')}, {_AFFINE.format('out')}"
)
_WEIGHTS = "Tensor weight, Tensor weight_scales, Tensor? weight_zero_points"
_TABLE = f"{_WEIGHTS}, int weight_quant_min, int weight_quant_max, Tensor indices"
_TYPED = "ScalarType? dtype=None"
_CHOSEN = ("scale_out", "zero_point_out")

OPERATORS = (
    Operator("quantize_per_tensor", "", "out", _DIRECT, _codes),
    Operator("quantize_per_tensor", "tensor", "Tensor_out", _INDIRECT, _codes),
    Operator("quantize_per_channel", "", "out", _CHANNELS.format(""), _codes),
    Operator("quantize_per_token", "", "out", _TOKENS, _codes),
    Operator("dequantize_per_tensor", "", "out", _DIRECT + _TO_REALS, _reals),
    Operator("dequantize_per_tensor", "tensor", "Tensor_out", _INDIRECT + _TO_REALS, _reals),
    Operator("dequantize_per_channel", "", "out", _CHANNELS.format("?") + _TO_REALS, _reals),
    Operator("dequantize_per_token", "", "out", f"{_TOKENS}, ScalarType output_dtype", _reals),
    Operator(
        "choose_qparams",
        "tensor",
        "Tensor_out",
        "Tensor input, int quant_min, int quant_max, float eps, ScalarType dtype",
        _parameters,
        _CHOSEN,
    ),
    Operator(
        "choose_qparams_per_token_asymmetric",
        "",
        "out",
        "Tensor input, ScalarType dtype",
        _token_parameters,
        _CHOSEN,
    ),
    Operator("add", "", "out", _TERMS, _sum),
    Operator("mixed_mm", "", "out", f"Tensor input, {_WEIGHTS}", partial(_product, 1)),
    Operator(
        "mixed_linear", "", "out", f"Tensor input, {_WEIGHTS}, {_TYPED}", partial(_product, 0)
    ),
    Operator("embedding_byte", "", "out", _TABLE, partial(_rows, 1)),
    Operator("embedding_4bit", "", "out", _TABLE, partial(_rows, 2)),
    Operator("embedding_2bit", "", "out", _TABLE, partial(_rows, 4)),
    Operator("embedding_byte", "dtype", "dtype_out", f"{_TABLE}, *, {_TYPED}", partial(_rows, 1)),
    Operator("embedding_4bit", "dtype", "dtype_out", f"{_TABLE}, *, {_TYPED}", partial(_rows, 2)),
    Operator("embedding_2bit", "dtype", "dtype_out", f"{_TABLE}, *, {_TYPED}", partial(_rows, 4)),
)
