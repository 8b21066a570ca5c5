"""Every operator against its statement in NumPy, and against ExecuTorch's kernel."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest
from ml_dtypes import bfloat16

from operator_cases import FAMILIES, Case, cases_of, dequantize, ends, quantize, random_scales
from registry import NAMESPACE
from statements import along, assert_agree, stated


@pytest.mark.parametrize("family", FAMILIES)
def test_statement(ours, family):
    for case in cases_of(family):
        assert_agree(case, case.run(ours), stated(family, case))


def is_vector_of_channels(case):
    """For those, ExecuTorch computes in the output's type."""
    return case.op == "dequantize_per_channel" and case.arguments[0].ndim == 1


def executorch_dequantizes(case):
    q, _, zero_points = case.arguments[:3]
    out = case.outputs[0][1]
    steps = q.astype(np.int64) - along(case, zero_points)
    limit = 65504 if is_vector_of_channels(case) and out is np.float16 else 2**31 - 1
    if out is bfloat16 or (abs(steps) > limit).any():
        return False
    # Its path for int8 channels writes float32 whatever the output's type.
    return "per_tensor" in case.op or q.dtype != np.int8 or out is np.float32


def executorch_takes(case):
    """Whether ExecuTorch has a result. docs/operator-library.md lists where it has none."""
    x, out = case.arguments[0], case.outputs[0][1]
    if case.op.startswith("quantize"):
        return x.dtype != bfloat16
    if case.op.startswith("dequantize"):
        return executorch_dequantizes(case)
    if case.op.startswith("choose_qparams"):
        return x.dtype == np.float32 and x.size > 0 and case.arguments[-1] is not np.int32
    if case.op == "add":
        low, high = case.arguments[-2:]
        fits = all(abs(q.astype(float)).max(initial=0) < 2**60 for q in (x, case.arguments[5]))
        return out is not np.uint16 and low >= 0 and high <= 255 and fits
    if case.op.startswith("mixed"):
        return bfloat16 not in (x.dtype, out) and x.shape[1] > 0
    zero_points, indices = case.arguments[2], case.arguments[5]
    if case.op == "embedding_byte" and indices.dtype != np.int64:
        return False
    return zero_points is None or zero_points.dtype == out


@pytest.mark.parametrize("family", FAMILIES)
def test_executorch(ours, executorch, family):
    cases = list(cases_of(family))
    taken = list(filter(executorch_takes, cases))
    assert {case.name for case in taken} == {case.name for case in cases}
    for case in taken:
        roundings = 2 if is_vector_of_channels(case) and case.outputs[0][1] is not np.float32 else 0
        assert_agree(case, case.run(ours), case.run(executorch), roundings)


def test_every_registered_operator_has_cases(ours):
    name_at = ours.library.qm_ops_name
    name_at.argtypes, name_at.restype = [ctypes.c_size_t], ctypes.c_char_p
    tried = {NAMESPACE + case.name for family in FAMILIES for case in cases_of(family)}
    assert {name_at(index).decode() for index in range(len(tried))} == tried
    assert name_at(len(tried)) is None


@pytest.mark.parametrize("real", [np.float16, bfloat16])
def test_every_half_is_read_and_written(ours, real):
    """A row of ones times a scale passes the scale through both conversions."""
    halves = np.arange(2**16, dtype=np.uint16).view(real)
    with np.errstate(invalid="ignore", over="ignore"):
        exact = halves.astype(np.float32)
        ties = exact[:-1] / 2 + exact[1:] / 2
        floats = np.concatenate(
            [
                exact,
                ties,
                np.nextafter(ties, 0),
                np.nextafter(ties, np.inf),
                np.float32([65520, 1e9]),
            ]
        )
        for scales, out in ((halves, np.float32), (floats, real)):
            # Nine columns take a vector and a single element.
            ones, rows = np.ones((len(scales), 9), np.int8), np.arange(len(scales))
            arguments = (ones, scales, None, *ends(np.int8), rows, out)
            (got,) = Case("embedding_byte.dtype_out", arguments, [(ones.shape, out)]).run(ours)
            wanted = scales.astype(out).astype(np.float32)[:, None] * ones
            np.testing.assert_array_equal(got.astype(np.float32), wanted)


@pytest.mark.parametrize("axis", [0, 1])
def test_large_tensors(ours, axis):
    """Above 16 MiB the stores stream. Rows of an odd length start at every alignment."""
    rng = np.random.default_rng(axis)
    for shape in ((1400, 3001), (70000, 64)):
        x = rng.standard_normal(shape, np.float32)
        rest = (
            random_scales(rng, shape[axis]),
            rng.integers(-9, 9, shape[axis]),
            axis,
            *ends(np.int8),
            np.int8,
        )
        case = Case("quantize_per_channel.out", (x, *rest), [(shape, np.int8)])
        assert_agree(case, codes := case.run(ours), stated(quantize, case))
        case = Case("dequantize_per_channel.out", (*codes, *rest, None), [(shape, np.float32)])
        assert_agree(case, case.run(ours), stated(dequantize, case))


def test_a_row_of_mixed_linear_does_not_depend_on_the_others(ours):
    rng = np.random.default_rng(0)
    x, scales = (rng.normal(size=shape).astype(np.float32) for shape in ((21, 203), (7, 5)))
    rest = (rng.integers(-128, 128, (7, 203), np.int8), scales, None, None)
    case = Case("mixed_linear.out", (x, *rest), [((21, 7), np.float32)])
    alone = replace(case, outputs=[((1, 7), np.float32)])
    rows = [replace(alone, arguments=(row[None], *rest)).run(ours)[0] for row in x]
    np.testing.assert_array_equal(np.concatenate(rows), case.run(ours)[0])
