"""Every operator against PyTorch. `make test-torch` runs this; `make test` does not install it.

PyTorch implements only the conversions and the choice of parameters. The other operators are
compared with the same work spelled out in those and in its float operators.
"""

import numpy as np
import pytest
import torch
import torch.ao.quantization.fx._decomposed  # defines torch.ops.quantized_decomposed
from ml_dtypes import bfloat16

import operator_cases
from operator_cases import Case, cases_of
from statements import along, assert_agree

OPS = torch.ops.quantized_decomposed


def to_torch(value):
    if isinstance(value, type):
        return getattr(torch, value.__name__)
    if not isinstance(value, np.ndarray):
        return value
    if value.dtype == bfloat16:
        return torch.from_numpy(value.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(value)


def as_output(case, tensor):
    shape, dtype = case.outputs[0]
    with np.errstate(over="ignore"):
        return tensor.double().numpy().reshape(shape).astype(dtype)


def conversion_of(case):
    """The operator and its arguments. With float32 scales, PyTorch too works in float32."""
    x, scale, *rest = map(to_torch, case.arguments)
    overload = "tensor" if case.name.endswith("Tensor_out") else "default"
    scale = float(np.float32(scale)) if isinstance(scale, float) else scale.float()
    return getattr(getattr(OPS, case.op), overload), x, scale, *rest


def test_quantize(ours):
    compared = 0
    for case in cases_of(operator_cases.quantize):
        x, scales, zero_points = case.arguments[:3]
        if x.dtype == np.float64:
            continue
        operator, tensor, *rest = conversion_of(case)
        (got,), wanted = case.run(ours), as_output(case, operator(tensor.float(), *rest))
        # PyTorch has no code for NaN, and adds the zero point in float32.
        exact = ~np.isnan(x.astype(np.float32))
        exact &= (abs(got.astype(np.int64)) < 2**24) & (abs(along(case, zero_points)) < 2**24)
        if "per_token" in case.op:  # ...and there before it rounds, which moves values near a tie
            steps = (x.astype(np.float64) / along(case, scales)).clip(-1e9, 1e9)
            exact &= abs(steps % 1 - 0.5) > (abs(steps) + abs(along(case, zero_points))) * 2.0**-22
        np.testing.assert_array_equal(got[exact], wanted[exact], str(case))
        compared += exact.sum()
    assert compared > 10**6


def test_dequantize(ours):
    for case in cases_of(operator_cases.dequantize):
        operator, q, scale, zero_point, *rest, _ = conversion_of(case)
        # Per tensor, PyTorch rounds codes to the output's type before it subtracts.
        wide = q.dtype == torch.int32 and "per_tensor" in case.op
        if q.dtype == torch.uint16:  # on which it has little arithmetic
            q, rest[-1] = q.int(), torch.int32
        keyword = "output_dtype" if "per_token" in case.op else "out_dtype"
        wanted = operator(
            q, scale, zero_point, *rest, **{keyword: torch.float64 if wide else torch.float32}
        )
        assert_agree(case, case.run(ours), [as_output(case, wanted)], roundings=2 if wide else 0)


def test_choose_qparams(ours):
    compared = 0
    for case in cases_of(operator_cases.choose_qparams):
        x, *rest = map(to_torch, case.arguments)
        scale, zero_point = case.run(ours)
        usual = (scale > np.float32(6.1e-5)) & (scale != 0.1)  # the two have different floors
        if not usual.any() or rest[-1] == torch.int32:
            continue
        operator = (
            OPS.choose_qparams.tensor if case.op == "choose_qparams" else getattr(OPS, case.op)
        )
        their_scale, their_zero_point = (t.numpy() for t in operator(x.float(), *rest))
        np.testing.assert_allclose(scale[usual], their_scale[usual], rtol=2.0**-22)
        # They round in different ways, so they may differ where the exact value is a tie.
        low = x.double().amin(-1, keepdim=True) if "token" in case.op else x.double().min()
        steps = low.clamp(max=0).numpy() / scale
        tie = abs(steps % 1 - 0.5) <= (abs(steps) + 128) * 2.0**-21
        assert (abs(zero_point - their_zero_point) <= tie)[usual].all(), str(case)
        compared += (usual & ~tie).sum()
    assert compared > 1000


def test_add(ours):
    for case in cases_of(operator_cases.add):
        if case.arguments[0].itemsize > 2:
            continue
        arguments = [
            float(np.float32(a)) if isinstance(a, float) else to_torch(a) for a in case.arguments
        ]
        dtype = arguments[0].dtype
        a, b = (OPS.dequantize_per_tensor(*arguments[at : at + 5], dtype) for at in (0, 5))
        wanted = OPS.quantize_per_tensor(a + b, *arguments[10:], dtype)
        assert_agree(case, case.run(ours), [as_output(case, wanted)])


def dequantized(values, scales, zero_points=None):
    """A matrix whose groups PyTorch has dequantized one by one."""
    size = -(-values.shape[1] // (scales.shape[1] if scales.dim() == 2 else 1))
    scales = scales.float().reshape(len(values), -1)
    zero_points = (
        torch.zeros_like(scales) if zero_points is None else zero_points.float().view(scales.shape)
    )
    unused = (-128, 127, torch.int8)
    groups = zip(values.split(size, 1), scales.split(1, 1), zero_points.split(1, 1), strict=True)
    return torch.cat(
        [OPS.dequantize_per_token(*group, *unused, torch.float32) for group in groups], 1
    )


@pytest.mark.parametrize("family", [operator_cases.mixed_mm, operator_cases.mixed_linear])
def test_products(ours, family):
    for case in cases_of(family):
        x, w, scales = map(to_torch, case.arguments[:3])
        if w.numel() == 0:
            continue
        weights = dequantized(w, scales).double()
        weights = weights.T if case.op == "mixed_linear" else weights
        (got,), wanted = case.run(ours), (x.double() @ weights).numpy()
        slack = (len(weights) + 2) * 2.0**-23 * (x.double().abs() @ weights.abs()).numpy()
        step = torch.finfo(to_torch(case.outputs[0][1])).eps
        assert np.isclose(got.astype(np.float64), wanted, rtol=step, atol=slack).all(), str(case)


def test_embedding(ours):
    for case in cases_of(operator_cases.embedding):
        w, scales, zero_points, low, _, indices = map(to_torch, case.arguments[:6])
        if shifts := {"embedding_4bit": (4, 0), "embedding_2bit": (0, 2, 4, 6)}.get(case.op):
            w = (
                torch.stack([w.int() >> shift & (-2 * low - 1) for shift in shifts], -1).flatten(1)
                + low
            )
        wanted = torch.nn.functional.embedding(indices, dequantized(w, scales, zero_points))
        assert_agree(case, case.run(ours), [as_output(case, wanted)])


def test_where_it_differs_as_the_manual_says(ours):
    x, scales, zero_points = np.float32([[0.5, 1.5, 2.5]]), np.ones((1, 1)), np.ones((1, 1), int)
    case = Case(
        "quantize_per_token.out", (x, scales, zero_points, -128, 127, np.int8), [(x.shape, np.int8)]
    )
    assert case.run(ours)[0].tolist() == [[1, 3, 3]]
    assert OPS.quantize_per_token(*map(to_torch, case.arguments)).tolist() == [[2, 2, 4]]

    for x, expected, theirs in (([0, 0], 127, -128), ([-1, 1], 0, -1)):
        arguments = (np.float32(x), -128, 127, 2.0**-23, np.int8)
        case = Case("choose_qparams.Tensor_out", arguments, [((1,), np.float64), ((1,), np.int64)])
        assert case.run(ours)[1] == expected
        assert OPS.choose_qparams.tensor(*map(to_torch, arguments))[1] == theirs
