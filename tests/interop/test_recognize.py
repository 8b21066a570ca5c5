"""Spelled-out normalizations and activations become one operator, and near misses do not.

A formula is written as a Python expression in x, which `Builder` turns into nodes.
"""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

from small_models import Constant, assert_agree, declare, model_of, one_node, run_ours, run_theirs

FUSED = {"Gelu", "HardSwish", "LayerNormalization", "RMSNormalization"}
RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-4, 4, (6, 6)).astype(np.float32)
SCALE, BIAS = RANDOM.uniform(-1, 1, (2, 6))


def operator(op, swapped=False):
    return lambda self, other: self.builder.add(op, *((other, self) if swapped else (self, other)))


class Value:
    __array_ufunc__ = None  # so that `array * value` comes to __rmul__

    def __init__(self, builder, name):
        self.builder, self.name = builder, name

    def then(self, op, *others, **attributes):
        return self.builder.add(op, self, *others, **attributes)

    __add__, __radd__ = operator("Add"), operator("Add", True)
    __sub__, __rsub__ = operator("Sub"), operator("Sub", True)
    __mul__, __rmul__ = operator("Mul"), operator("Mul", True)
    __truediv__, __rtruediv__ = operator("Div"), operator("Div", True)
    __pow__ = operator("Pow")


class Builder:
    def __init__(self):
        self.nodes, self.values = [], {"x": X}

    def name_of(self, value):
        if isinstance(value, Value):
            return value.name
        name = f"c{len(self.values)}"
        self.values[name] = value if isinstance(value, Constant) else Constant(value, np.float32)
        return name

    def add(self, op, *inputs, **attributes):
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, map(self.name_of, inputs), [name], **attributes))
        return Value(self, name)


def build(formula, opset=13):
    builder = Builder()
    results = formula(Value(builder, "x"))
    names = [value.name for value in (results if isinstance(results, tuple) else [results])]
    return model_of(builder.nodes, builder.values, names, opset)


def mean(x, axes=(-1,), keepdims=1):
    return x.then("ReduceMean", axes=axes, keepdims=keepdims)


def sqrt(x):
    return x.then("Sqrt")


def erf_gate(x, divisor=2**0.5):
    return (x / divisor).then("Erf") + 1


def tanh_gate(inner):
    return 1 + inner.then("Tanh")


def torch_norm(x, axes=(-1,), power=2, keepdims=1):
    centred = x - mean(x, axes, keepdims)
    return centred / sqrt(mean(centred**power, axes, keepdims) + 1e-5)


def keras_norm(x):
    centre = mean(x, [1])
    centred = x - centre
    factor = sqrt(mean(centred * centred, [1]) + 1e-3).then("Reciprocal") * SCALE
    return x * factor + (BIAS - centre * factor)


def flax_norm(x, share=1 / 6):
    rows = x.then("Shape").then("Slice", Constant([0]), Constant([1]))
    column = rows.then("Concat", Constant([1]), axis=0)

    def average(v):
        return v.then("ReduceSum", Constant([1]), keepdims=0) * share

    def restore(v):
        return v.then("Reshape", column).then("Expand", column)

    centre = average(x)
    variance = (average(x * x) - centre * centre).then("Max", 0)
    factor = sqrt(restore(variance) + 1e-6).then("Reciprocal") * SCALE[None]
    return (x - restore(centre)) * factor + BIAS[None]


def with_shared_gate(x):
    gate = erf_gate(x)
    return x * gate * 0.5, gate


def with_shared_mean(x):
    centre = mean(x)
    return (x - centre) * SCALE / sqrt(mean(x * x) - centre * centre + 1e-5), -1 * centre


RECOGNIZED = {
    "torch gelu": ("Gelu", lambda x: x * erf_gate(x) * 0.5),
    "keras gelu": ("Gelu", lambda x: 0.5 * x * (1 + (x * 0.70710678).then("Erf"))),
    "bert gelu": ("Gelu", lambda x: x * (0.5 * erf_gate(x))),
    "gpt-2 gelu": ("Gelu", lambda x: 0.5 * x * tanh_gate(0.7978846 * (x + 0.044715 * x**3))),
    "jax gelu": (
        "Gelu",
        lambda x: x * (0.5 * tanh_gate(0.7978846 * (x + x * (x * (0.044715 * x))))),
    ),
    "fast gelu": ("Gelu", lambda x: 0.5 * x * tanh_gate(x * 0.7978846 * (1 + 0.044715 * x * x))),
    "torch hard swish": ("HardSwish", lambda x: x * x.then("HardSigmoid", alpha=1 / 6)),
    "paddle hard swish": ("HardSwish", lambda x: x * (x + 3).then("Clip", 0, 6) / 6),
    "keras hard swish": (
        "HardSwish",
        lambda x: x * (x.then("Add", [3]).then("Clip", 0, 6) * 0.16667),
    ),
    "torch layer norm": ("LayerNormalization", lambda x: torch_norm(x) * SCALE + BIAS),
    "no bias": ("LayerNormalization", lambda x: SCALE * torch_norm(x)),
    "no scale": ("LayerNormalization", torch_norm),
    "two axes": ("LayerNormalization", lambda x: torch_norm(x, [0, 1]) * X + X),
    "keras layer norm": ("LayerNormalization", keras_norm),
    "flax layer norm": ("LayerNormalization", flax_norm),
    "llama rms norm": ("RMSNormalization", lambda x: SCALE * (x * (1 / sqrt(mean(x**2) + 1e-6)))),
    "rms norm by a power": ("RMSNormalization", lambda x: x * (mean(x * x) + 1e-6) ** -0.5 * SCALE),
}

DECLINED = {
    "another divisor": lambda x: x * erf_gate(x, 1.41) * 0.5,
    "another factor": lambda x: x * erf_gate(x) * 0.51,
    "another input": lambda x: x.then("Relu") * erf_gate(x) * 0.5,
    "a constant that adds an axis": lambda x: x * erf_gate(x) * [[[0.5]]],
    "a constant that varies": lambda x: x * erf_gate(x) * [0.5, 0.5, 0.5, 0.5, 0.5, 1],
    "a shared gate": with_shared_gate,
    "a square for the cube": lambda x: 0.5 * x * tanh_gate(0.7978846 * (x + 0.044715 * x**2)),
    "the default hard sigmoid": lambda x: x * x.then("HardSigmoid"),
    "other bounds": lambda x: x * (x + 3).then("Clip", -1, 6) / 6,
    "a leading axis": lambda x: torch_norm(x, [0]) * SCALE + BIAS,
    "statistics that broadcast across rows": lambda x: torch_norm(x, keepdims=0) * SCALE,
    "a fourth power": lambda x: torch_norm(x, power=4) * SCALE,
    "a sum that is no mean": lambda x: flax_norm(x, 1 / 7),
    "epsilon outside the root": lambda x: x / (sqrt(mean(x * x)) + 1e-3) * SCALE,
    "a shared mean": with_shared_mean,
}


def operators_after(qmill, path):
    return [node["op"] for node in qmill.json("inspect", path)["nodes"]]


def run_as_written(model, feed):
    """ONNX Runtime's own fusion takes some of the near misses for a LayerNorm."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def simplify(qmill, folder, formula):
    model, feed = build(formula)
    for got, want in zip(run_ours(qmill, model, feed), run_as_written(model, feed), strict=True):
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-5, strict=True)
    onnx.save(model, folder / "model.onnx")
    return operators_after(qmill, folder / "model.onnx")


@pytest.mark.parametrize("name", RECOGNIZED)
def test_recognizes(qmill, tmp_path, name):
    op, formula = RECOGNIZED[name]
    assert simplify(qmill, tmp_path, formula) == [op]


@pytest.mark.parametrize("name", DECLINED)
def test_declines(qmill, tmp_path, name):
    assert not FUSED.intersection(simplify(qmill, tmp_path, DECLINED[name]))


def test_a_scale_for_each_row_stays_outside(qmill, tmp_path):
    operators = simplify(qmill, tmp_path, lambda x: torch_norm(x) * SCALE[:, None] + BIAS)
    assert operators == ["LayerNormalization", "Mul", "Add"]


def written(qmill, folder, model, feed):
    onnx.save(model, folder / "model.onnx")
    np.savez(folder / "data.npz", **feed)
    qmill(
        "quantize", folder / "model.onnx", "--calib", folder / "data.npz", "-o", folder / "q.onnx"
    )
    return onnx.load(folder / "q.onnx")


def opset_of(model):
    return next(opset.version for opset in model.opset_import if not opset.domain)


def test_the_opset_stays_if_nothing_is_recognized(qmill, tmp_path):
    assert opset_of(written(qmill, tmp_path, *build(DECLINED["another factor"]))) == 13


IMAGE = RANDOM.uniform(-1, 1, (1, 4, 6, 2)).astype(np.float32)
CHANGED = {
    "ReduceMax": one_node("ReduceMax", IMAGE, axes=[1, -1], opset=13),
    "Split": one_node("Split", IMAGE, axis=2, outputs=3, opset=13),
    "RoiAlign": one_node("RoiAlign", IMAGE, np.float32([[0, 1, 1, 4]]), np.int64([0]), opset=13),
    "GridSample": one_node("GridSample", IMAGE, IMAGE, mode="bicubic", opset=16),
    "DFT": one_node("DFT", IMAGE, opset=17),
    "GroupNormalization": one_node("GroupNormalization", IMAGE, *X[:2, :2], num_groups=2, opset=18),
}


def gelu_and_rms_norm(x):
    x = x * erf_gate(x) * 0.5
    return x / sqrt((x * x).then("ReduceSum", Constant([1])) / 6 + 1e-6) * SCALE


@pytest.mark.parametrize("op", CHANGED)
def test_raising_the_opset_keeps_other_operators_valid(qmill, tmp_path, op):
    other, other_feed = CHANGED[op]
    want = run_theirs(other, other_feed)
    model, feed = build(gelu_and_rms_norm, opset_of(other))
    model.graph.MergeFrom(other.graph)
    feed |= other_feed
    model.graph.output[1].CopyFrom(declare("out0", want[0]))
    result = written(qmill, tmp_path, onnx.shape_inference.infer_shapes(model), feed)
    assert opset_of(result) == (20 if op == "RoiAlign" else 23)
    onnx.checker.check_model(result, full_check=True)
    assert_agree(run_theirs(result, feed)[1:], want)
    assert_agree(run_ours(qmill, result, feed)[1:], want)


@pytest.mark.parametrize("op", ["GlobalLpPool", "RandomNormalLike", "RandomUniformLike"])
def test_the_opset_stays_where_onnx_runtime_has_every_operator(qmill, tmp_path, op):
    model, feed = build(lambda x: gelu_and_rms_norm(x).then("Unsqueeze", Constant([0])).then(op))
    assert run_theirs(written(qmill, tmp_path, model, feed), feed)
