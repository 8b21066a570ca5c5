"""Each operator's arithmetic, stated in NumPy, and how near a result must come."""

import ml_dtypes
import numpy as np

F32 = np.float32


def along(case, values):
    """The parameters of a conversion, shaped to broadcast against its input."""
    x = case.arguments[0]
    if values is None:
        return 0
    if "per_channel" in case.op:
        return np.expand_dims(values, tuple(np.delete(range(x.ndim), case.arguments[3])))
    return np.reshape(values, (*x.shape[:-1], 1) if "per_token" in case.op else ())


def to_codes(x, scale, zero_point, low, high):
    wide = x if x.dtype == np.float64 else x.astype(F32)
    steps = np.rint((wide * (1 / F32(scale))).astype(F32)).astype(np.float64)
    return np.clip(np.where(np.isnan(steps), 0, steps) + zero_point, low, high)


def from_codes(q, scale, zero_point):
    return (q.astype(np.longdouble) - zero_point).astype(F32) * F32(scale)


def quantize(case):
    x, scale, zero_point, *_, low, high, _ = case.arguments
    return [to_codes(x, along(case, scale), along(case, zero_point), low, high)]


def dequantize(case):
    q, scale, zero_point, *_ = case.arguments
    return [from_codes(q, along(case, scale), along(case, zero_point))]


def add(case):
    a, b, out = (case.arguments[first:] for first in (0, 5, 10))
    return [to_codes(from_codes(*a[:3]) + from_codes(*b[:3]), *out)]


def parameters_for(x, low, high):
    floor = F32(6.1e-5)
    reach = np.array([x.min(initial=0), x.max(initial=0)], F32)
    scale = (float(reach[1]) - float(reach[0])) / (high - low)
    if np.isinf(1 / F32(scale)):
        scale = 0.1
    elif scale < float(floor):
        whole = np.sign(reach) * floor * F32(high - low)
        reach, scale = reach * (floor / F32(scale)) if reach.all() else whole, float(floor)
    a, b = reach.astype(np.float64) / scale
    zero_point = low - a if abs(low) - abs(a) < abs(high) - abs(b) else high - b
    inside = low <= zero_point <= high
    return scale, np.clip(float(np.rint(F32(zero_point))) if inside else zero_point, low, high)


def choose_qparams(case):
    x = case.arguments[0].astype(F32)
    if "per_token" not in case.op:
        return parameters_for(x, *case.arguments[1:3])
    return np.transpose([parameters_for(x[at], -128, 127) for at in np.ndindex(x.shape[:-1])])


def mixed_mm(case):
    x, w, scales = (array.astype(F32) for array in case.arguments[:3])
    total = np.zeros((len(x), w.shape[1]), F32)
    for k, scale in enumerate(scales):
        total += np.outer(x[:, k], w[k]) * scale
    return [total]


def by_column(parameters, columns):
    """A parameter for each group of each row, repeated for the group's columns."""
    groups = parameters.astype(F32) if parameters.ndim == 2 else parameters.astype(F32)[:, None]
    return np.repeat(groups, -(-columns // groups.shape[1]), axis=1)[:, :columns]


def linear_operands(case):
    x, w, scales = case.arguments[:3]
    return x.astype(np.float64), (w * by_column(scales, w.shape[1]).astype(np.float64)).T


def mixed_linear(case):
    return [np.matmul(*linear_operands(case))]


def embedding(case):
    w, scales, zero_points, _, _, indices = case.arguments[:6]
    if "4bit" in case.op:
        w = np.stack([w >> 4, w & 15], -1).reshape(len(w), -1).astype(F32) - 8
    elif "2bit" in case.op:
        w = np.stack([w >> at & 3 for at in (0, 2, 4, 6)], -1).reshape(len(w), -1).astype(F32) - 2
    zeros = F32(0) if zero_points is None else by_column(zero_points, w.shape[1])
    return [((w.astype(F32) - zeros) * by_column(scales, w.shape[1]))[indices]]


def stated(family, case):
    """The outputs of a case of the family of operator_cases that has the same name."""
    with np.errstate(over="ignore", divide="ignore"):
        results = globals()[family.__name__](case)
        return [
            np.reshape(result, shape).astype(dtype)
            for result, (shape, dtype) in zip(results, case.outputs, strict=True)
        ]


def assert_agree(case, ours, theirs, roundings=0):
    """Equal, or within that many roundings to the output's type. Sums have an error bound."""
    for got, wanted in zip(ours, theirs, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), str(case)
        slack = 0
        if case.op == "mixed_linear":
            x, w = linear_operands(case)
            roundings, slack = 1, (len(w) + 1) * np.finfo(F32).eps * (abs(x) @ abs(w))
        if not roundings:
            assert got.tobytes() == wanted.tobytes(), f"{case}:\n{got}\n{wanted}"
            continue
        kind = ml_dtypes.finfo(got.dtype)
        step, tiny = max(float(kind.eps), 2.0**-23), float(kind.smallest_subnormal)
        got, wanted = got.astype(np.float64), wanted.astype(np.float64)
        close = np.isclose(got, wanted, rtol=roundings * step, atol=slack + tiny)
        assert close.all(), f"{case}:\n{got[~close]}\n{wanted[~close]}"
