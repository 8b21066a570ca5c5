"""What ONNX's node tests leave out: odd shapes, extreme values and bad settings."""

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import helper

from small_models import Constant, assert_agree, one_node, refusal, run_ours, run_theirs

TRIALS = 40
LOWEST, HIGHEST = np.iinfo(np.int64).min, np.iinfo(np.int64).max


class Dice:
    """Draws shapes with many axes of 1, where strides are most easily wrong."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.dtype = self.pick(np.float32, np.float32, np.float64, np.int32)
        self.shape = [self.pick(1, 1, 2, 3, 9) for _ in range(self.number(1, 4))]
        self.rank = len(self.shape)
        self.axis = self.number(-self.rank, self.rank - 1)
        self.size = self.shape[self.axis]
        self.x = self.tensor(self.shape)

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def number(self, low, high, shape=None):
        drawn = self.rng.integers(low, high + 1, shape)
        return int(drawn) if shape is None else drawn

    def tensor(self, shape):
        return np.asarray(self.number(-4, 4, shape), self.dtype)

    def along(self, size):
        shape = list(self.shape)
        shape[self.axis] = size
        return shape

    def broadcastable(self):
        shape = [self.pick(1, size) for size in self.shape]
        return self.tensor(shape[self.number(0, self.rank) :])

    def axes(self):
        return self.rng.permutation(self.rank)[: self.number(1, self.rank)].tolist()

    def indices(self, shape):
        return self.number(-self.size, self.size - 1, shape)

    def tuples(self):
        sizes = self.shape[: self.number(1, self.rank)]
        return np.stack([self.number(-size, size - 1, [2, 3]) for size in sizes], -1)


def binary(op):
    return lambda d: one_node(op, d.broadcastable(), d.broadcastable())


def reduction(op):
    return lambda d: one_node(op, d.x, Constant(d.axes()), keepdims=d.number(0, 1))


def pad(d):
    mode = d.pick("constant", "reflect", "edge", "wrap")
    lowest = -1 if mode == "constant" else 0
    pads = [
        d.number(lowest if size > 1 else 0, size - 1 if mode == "reflect" else 3)
        for size in d.shape * 2
    ]
    return one_node("Pad", d.x, Constant(pads), Constant(7, d.dtype), mode=mode)


def sliced(d):
    axes = d.axes()
    starts = [d.pick(LOWEST, HIGHEST, -2, -1, 0, 1) for _ in axes]
    ends = [d.pick(LOWEST, 99, -2, -1, 0, 2) for _ in axes]
    steps = [d.pick(1, 1, 2, -1, -3) for _ in axes]
    return one_node("Slice", d.x, *map(Constant, (starts, ends, axes, steps)))


def split(d):
    first = d.number(0, d.size)
    return one_node("Split", d.x, Constant([first, d.size - first]), axis=d.axis, outputs=2)


def scatter_tuples(d):
    tuples = d.tuples()
    updates = d.tensor([2, 3, *d.shape[tuples.shape[-1] :]])
    return one_node("ScatterND", d.x, tuples, updates, reduction=d.pick("add", "mul", "max", "min"))


def scatter_elements(d):
    shape = [d.number(1, size) for size in d.shape]
    return one_node(
        "ScatterElements", d.x, d.indices(shape), d.tensor(shape), axis=d.axis, reduction="add"
    )


def blocked_codes(d):
    d.shape, d.size = d.along(9), 9  # ONNX Runtime refuses a single block.
    block = d.number(1, 4)
    blocks = d.along(-(-d.size // block))
    scale, zero_point = (
        Constant(d.number(1, 9, blocks) / 4, np.float32),
        Constant(d.number(-9, 9, blocks), np.int8),
    )
    return one_node(
        "DequantizeLinear",
        d.tensor(d.shape).astype(np.int8),
        scale,
        zero_point,
        axis=d.axis,
        block_size=block,
    )


RANDOM_CASES = {
    **{op: binary(op) for op in ("Sub", "Mul", "Max", "Less", "Equal")},
    **{
        op: reduction(op)
        for op in ("ReduceSum", "ReduceMean", "ReduceMin", "ReduceL1", "ReduceSumSquare")
    },
    "Sum": lambda d: one_node("Sum", *(d.broadcastable().astype(np.float32) for _ in range(3))),
    "Where": lambda d: one_node(
        "Where", np.asarray(d.broadcastable() > 0), d.broadcastable(), d.broadcastable()
    ),
    "Transpose": lambda d: one_node("Transpose", d.x, perm=d.rng.permutation(d.rank).tolist()),
    "Concat": lambda d: one_node(
        "Concat", d.tensor(d.along(d.number(0, 2))), d.x, d.x, axis=d.axis
    ),
    "Expand": lambda d: one_node("Expand", d.broadcastable(), Constant(d.shape)),
    "Tile": lambda d: one_node("Tile", d.x, Constant(d.number(1, 3, d.rank))),
    "Pad": pad,
    "Slice": sliced,
    "Split": split,
    "Gather": lambda d: one_node("Gather", d.x, d.indices(d.pick((), (0,), (2, 3))), axis=d.axis),
    "GatherElements": lambda d: one_node(
        "GatherElements", d.x, d.indices([d.number(1, size) for size in d.shape]), axis=d.axis
    ),
    "GatherND": lambda d: one_node("GatherND", d.x, d.tuples()),
    "ScatterElements": scatter_elements,
    "ScatterND": scatter_tuples,
    "ArgMin": lambda d: one_node("ArgMin", d.x, axis=d.axis, select_last_index=d.number(0, 1)),
    "TopK": lambda d: one_node(
        "TopK", d.x, Constant([d.number(0, d.size)]), axis=d.axis, largest=d.number(0, 1), outputs=2
    ),
    "CumSum": lambda d: one_node(
        "CumSum", d.x, Constant(d.axis), exclusive=d.number(0, 1), reverse=d.number(0, 1)
    ),
    "Unique": lambda d: one_node(
        "Unique", np.float32(d.x > 0), axis=d.axis, sorted=d.number(0, 1), outputs=4
    ),
    "NonZero": lambda d: one_node("NonZero", np.float32(d.x)),
    "Compress": lambda d: one_node("Compress", d.x, d.tensor([d.size]) > 0, axis=d.axis),
    "Trilu": lambda d: one_node(
        "Trilu",
        np.float32(d.x[..., None, :] + d.x[..., None]),
        Constant(d.number(-3, 3)),
        upper=d.number(0, 1),
    ),
    "DequantizeLinear": blocked_codes,
}


@pytest.mark.parametrize("op", RANDOM_CASES)
def test_random_shapes_agree_with_onnx_runtime(qmill, op):
    for seed in range(TRIALS):
        case = RANDOM_CASES[op](Dice(seed))
        assert_agree(run_ours(qmill, *case), run_theirs(*case))


def ints(*values):
    return np.array(values, np.int64)


def naturals(*values):
    return np.array(values, np.uint64)


EMPTY = np.zeros((2, 0), np.float32)
SQUARE = np.float32([[1, 2], [3, 4]])
TOP = 2**64 - 1

EDGES = {
    "int64 does not pass through double": (one_node("Add", ints(2**62), ints(1)), ints(2**62 + 1)),
    "integers wrap": (one_node("Mul", ints(HIGHEST), ints(2)), ints(-2)),
    "division never traps": (one_node("Div", ints(5, LOWEST), ints(0, -1)), ints(0, LOWEST)),
    "nor does a remainder": (one_node("Mod", ints(5, LOWEST), ints(0, -1)), ints(0, 0)),
    "negative powers": (one_node("Pow", ints(2, -1, 0), ints(-1, -3, -1)), ints(0, -1, 0)),
    "uint64 divides unsigned": (one_node("Div", naturals(TOP), naturals(2)), naturals(TOP // 2)),
    "uint64 is its own magnitude": (one_node("Abs", naturals(TOP)), naturals(TOP)),
    "uint64 orders unsigned": (one_node("ReduceMax", naturals(1, TOP)), naturals(TOP)),
    "uint64 clips unsigned": (
        one_node("Clip", naturals(1, TOP), np.array(2, np.uint64)),
        naturals(2, TOP),
    ),
    "the widest range": (
        one_node("Range", *map(np.array, (LOWEST, HIGHEST, HIGHEST))),
        ints(LOWEST, -1, HIGHEST - 1),
    ),
    "the longest step": (
        one_node("Slice", ints(1, 2, 3), *map(Constant, ([-1], [LOWEST], [0], [LOWEST]))),
        ints(3),
    ),
    "the farthest diagonal": (one_node("Trilu", SQUARE, Constant(HIGHEST), upper=0), SQUARE),
    "a sum of nothing": (one_node("ReduceSum", EMPTY, Constant([1])), np.zeros((2, 1), np.float32)),
    "padding nothing": (
        one_node("Pad", EMPTY, Constant([0, 1, 0, 1])),
        np.zeros((2, 2), np.float32),
    ),
    "reflecting more than once": (
        one_node("Pad", ints(1, 2), Constant([3, 0]), mode="reflect"),
        ints(2, 1, 2, 1, 2),
    ),
    "a NaN survives Relu": (one_node("Relu", np.float32([np.nan, -1])), np.float32([np.nan, 0])),
    "Softplus does not overflow": (
        one_node("Softplus", np.float32([1e4, -1e4])),
        np.float32([1e4, 0]),
    ),
}


@pytest.mark.parametrize("why", EDGES)
def test_edges(qmill, why):
    case, want = EDGES[why]
    assert_agree(run_ours(qmill, *case), [want])


REFUSALS = {
    "do not broadcast": one_node("Add", ints(1, 2), ints(1, 2, 3)),
    "input 1 is float32, but must be int64": one_node("Add", ints(1), SQUARE),
    "index 2 is outside": one_node("Gather", SQUARE, ints(2)),
    "index -3 is outside": one_node("ScatterND", SQUARE, ints(0, -3), np.array(0, np.float32)),
    "do not fit into shape [2,2]": one_node("GatherElements", SQUARE, np.zeros((1, 3), np.int64)),
    "cannot become [3,?]": one_node("Reshape", SQUARE, ints(3, -1)),
    "is too large": one_node("Expand", SQUARE, ints(HIGHEST, 1, 1)),
    "cannot be repeated": one_node("Tile", SQUARE, ints(HIGHEST, 1)),
    "axis 0 is named twice": one_node("Transpose", SQUARE, perm=[0, -2]),
    "rank 13 is above 12": one_node("Unsqueeze", SQUARE, np.arange(11)),
    "do not add up": one_node("Split", SQUARE, ints(HIGHEST, LOWEST + 3), outputs=2),
    "the step of axis 0 is 0": one_node("Slice", SQUARE, ints(0), ints(1), ints(0), ints(0)),
    "no elements to repeat": one_node("Pad", EMPTY, ints(0, 1, 0, 0), mode="edge"),
    "has no 3 elements": one_node("TopK", SQUARE, ints(3), outputs=2),
    "is empty": one_node("ArgMax", EMPTY, axis=1),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_bad_inputs_are_refused(qmill, message):
    model, feed = REFUSALS[message]
    said = refusal(qmill, model, feed)
    assert message in said
    assert f"({model.graph.node[0].op_type})" in said


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("op", ["Exp", "Tanh", "Erf"])
def test_float32_functions_are_within_three_steps(qmill, op):
    every_kind = np.arange(0, 2**32, 4099).astype(np.uint32).view(np.float32)
    x = np.append(every_kind[np.isfinite(every_kind)], np.float32([np.inf, -np.inf, np.nan]))
    [got] = run_ours(qmill, *one_node(op, x))
    [precise] = run_ours(qmill, *one_node(op, x.astype(np.float64)))
    want = precise.astype(np.float32)
    np.testing.assert_array_equal(got[~np.isfinite(want)], want[~np.isfinite(want)])
    np.testing.assert_array_max_ulp(got[np.isfinite(want)], want[np.isfinite(want)], 3)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int16])
def test_quantizing_rounds_ties_to_even_and_saturates(qmill, dtype):
    x = np.append(np.arange(-600, 600) / 4, [1e30, -1e30]).astype(np.float32)
    case = one_node("QuantizeLinear", x, Constant(0.5, np.float32), Constant(3, dtype))
    want = (np.rint(x * 2) + 3).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)
    assert_agree(run_ours(qmill, *case), [want])


SMALL_FLOATS = [
    np.float16,
    ml_dtypes.bfloat16,
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
    ml_dtypes.float6_e2m3fn,
    ml_dtypes.float6_e3m2fn,
    ml_dtypes.float4_e2m1fn,
]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", [*map(np.dtype, SMALL_FLOATS)], ids=str)
def test_every_code_and_every_tie_of_the_small_floats(qmill, dtype):
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits).astype(f"u{dtype.itemsize}").view(dtype)
    values = codes.astype(np.float32)
    [decoded] = run_ours(qmill, *one_node("Cast", codes, to=onnx.TensorProto.FLOAT))
    np.testing.assert_array_equal(decoded, values)

    numbers = np.unique(values[np.isfinite(values)])
    ties = numbers[1:] / 2 + numbers[:-1] / 2
    x = np.concatenate([numbers, numbers * 2, ties, np.nextafter(ties, 0), np.nextafter(ties, 9e9)])
    to = helper.np_dtype_to_tensor_dtype(dtype)
    [encoded] = run_ours(qmill, *one_node("Cast", x, to=to, saturate=0))
    encoded = encoded.view(dtype) if encoded.dtype.kind == "V" else encoded
    np.testing.assert_array_equal(encoded.astype(np.float32), x.astype(dtype).astype(np.float32))


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.float8_e5m2, ml_dtypes.bfloat16])
def test_arrays_of_ml_dtypes_are_read_as_numpy_saves_them(qmill, tmp_path, dtype):
    x = np.array([-3, 0, 7]).astype(dtype)
    model, feed = one_node("Cast", x, to=onnx.TensorProto.FLOAT)
    onnx.save(model, tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", **feed)
    qmill(
        "run", tmp_path / "model.onnx", "--input", tmp_path / "in.npz", "-o", tmp_path / "out.npz"
    )
    assert np.load(tmp_path / "out.npz")["out0"].tolist() == [-3, 0, 7]
