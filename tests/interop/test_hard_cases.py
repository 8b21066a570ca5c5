"""The shared hard cases, and their neighbours: the same kinds of fault in other places."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import onnx
import pytest
from onnx import helper

import graphs
from graphs import Graph

IMAGE = [1, 8, 8, 8]
LAYERS = ["Conv", "Conv1d", "Conv3d", "depthwise", "ConvTranspose", "grouped ConvTranspose"]
LAYERS += ["Gemm", "transposed Gemm", "MatMul"]
LOWEST = float(np.finfo(np.float32).min)


def test_shared_cases(qmill, shared):
    command = [sys.executable, shared / "cases/check.py", qmill.binary]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def without_outliers(sample):
    return {name: array.clip(-2.5, 2.5) for name, array in sample.items()}


@pytest.fixture
def g():
    return Graph()


@pytest.fixture
def check(qmill, tmp_path, g):
    """Quantizes `g` and scores it on other samples, in both runtimes. Returns the written model."""

    def run(*outputs, layers, least_db=27, flags=(), samples=None):
        samples = samples or [without_outliers(sample) for sample in g.samples(36)]
        calibration, unseen = samples[:-4], samples[-4:]
        model = g.save(tmp_path / "model.onnx", *outputs)
        result = graphs.quantize(qmill, model, calibration, *flags)
        expected = graphs.run_ort(model, unseen)
        for got in (
            graphs.run_ort(result, unseen),
            graphs.run_ort(result, unseen, optimize=True),
            graphs.run_qmill(qmill, result, unseen),
        ):
            assert graphs.lowest_sqnr(got, expected) > least_db

        before, after = onnx.load(model), onnx.load(result)
        assert list(after.graph.output) == list(before.graph.output)
        assert count_quantized_layers(after) == layers
        return after

    return run


def count_quantized_layers(model):
    makers = {name: node.op_type for node in model.graph.node for name in node.output}
    layers = [
        n for n in model.graph.node if n.op_type in ("Conv", "ConvTranspose", "Gemm", "MatMul")
    ]
    return sum(makers.get(node.input[1]) == "DequantizeLinear" for node in layers)


def input_for(g, kind):
    shapes = {"Conv1d": [1, 8, 20], "Conv3d": [1, 8, 4, 4, 4], "MatMul": [2, 6, 8]}
    return g.input([12, 8] if "Gemm" in kind else shapes.get(kind, IMAGE))


def weights_for(g, kind, gains=1):
    """For eight inputs and eight outputs, of which each is multiplied by its gain."""
    taps = {"Conv1d": [3], "Conv3d": [2, 2, 2]}.get(
        kind, [] if "Gemm" in kind or kind == "MatMul" else [2, 2]
    )
    planes = {"depthwise": 1, "grouped ConvTranspose": 4}.get(kind, 8)
    filters = (g.weights(8, planes, *taps).T * np.float32(gains)).T
    if kind == "grouped ConvTranspose":
        return filters.reshape(2, 4, 4, 2, 2).swapaxes(1, 2).reshape(8, 4, 2, 2)
    return filters.swapaxes(0, 1) if kind in ("ConvTranspose", "Gemm", "MatMul") else filters


def layer(g, kind, x, weights, bias):
    if kind == "MatMul":
        return g("Add", g("MatMul", x, weights), bias)
    if "Gemm" in kind:
        return g("Gemm", x, weights, bias, transB=int(kind != "Gemm"))
    group = {"depthwise": 8, "grouped ConvTranspose": 2}.get(kind, 1)
    return g("ConvTranspose" if "Transpose" in kind else "Conv", x, weights, bias, group=group)


def plain_layer(g, kind, x):
    return layer(g, kind, x, weights_for(g, kind), g.normal(8) / 2)


# ---- Weights and biases ----


@pytest.mark.parametrize("gain", [0, 1e-9, 1e-42])
@pytest.mark.parametrize("kind", LAYERS)
def test_vanishing_filters_keep_their_bias(g, check, kind, gain):
    """In a grouped ConvTranspose, channel 1 shares its scale with 5, and 2 with 6."""
    weights = weights_for(g, kind, [1, gain, gain, 1, 1, gain, 1, 1])
    y = layer(g, kind, input_for(g, kind), weights, [0.0, 2, -2, 1, 0, 0, 1, -1])
    check(plain_layer(g, kind, y), layers=2)


@pytest.mark.parametrize("kind", LAYERS)
def test_a_layer_of_zeros(g, check, kind):
    y = layer(g, kind, input_for(g, kind), weights_for(g, kind, 0), g.normal(8))
    check(plain_layer(g, kind, y), layers=2)


@pytest.mark.parametrize("kind", [kind for kind in LAYERS if kind != "grouped ConvTranspose"])
def test_one_huge_filter_does_not_erase_the_others(g, check, kind):
    weights = weights_for(g, kind, [1, 1, 1, 300, 1, 1, 1, 1])
    y = layer(g, kind, input_for(g, kind), weights, [0.0, 0, 0, -9000, 0, 0, 0, 0])
    check(plain_layer(g, kind, g("Relu", y)), layers=2)


@pytest.mark.parametrize("size", [1e-12, 1e12])
@pytest.mark.parametrize("kind", ["Conv", "Gemm", "MatMul"])
def test_inputs_of_any_size(g, check, kind, size):
    y = plain_layer(g, kind, input_for(g, kind))
    samples = [{"x0": sample["x0"] * np.float32(size)} for sample in g.samples(36)]
    check(plain_layer(g, kind, y), layers=2, samples=samples)


def stored_weights(model):
    return [array for array in graphs.constants(model).values() if array.ndim >= 2]


@pytest.mark.parametrize("kind", LAYERS)
def test_a_shared_weight_is_stored_once(g, check, kind):
    x, weights, bias = input_for(g, kind), g.constant(weights_for(g, kind)), g.constant(g.normal(8))
    outputs = [layer(g, kind, g("Mul", x, gain), weights, bias) for gain in (1.0, 8.0, 0.1)]
    assert len(stored_weights(check(*outputs, layers=3))) == 1


@pytest.mark.parametrize("kind", ["Conv", "Gemm", "MatMul"])
def test_a_weight_that_a_chain_shares_is_stored_once(g, check, kind):
    x, weights = input_for(g, kind), g.constant(weights_for(g, kind))
    for _ in range(3):
        x = g("Relu", layer(g, kind, x, weights, g.normal(8) / 2))
    assert len(stored_weights(check(x, layers=3, least_db=25))) == 1


def test_a_weight_that_is_shared_along_different_axes(g, check):
    x, weights = g.input([12, 8]), g.constant(g.weights(8, 8))
    check(g("Gemm", g("Gemm", x, weights, transB=1), weights), layers=2)


def test_a_shared_weight_under_different_batch_norms(g, check):
    x, weights = g.input(IMAGE), g.constant(weights_for(g, "Conv"))
    gammas = g.rng.uniform(0.5, 2, (2, 8)) * [[1], [-1]]
    check(*(g.batch_norm(g("Conv", x, weights), gamma) for gamma in gammas), layers=2)


def test_a_weight_that_is_also_an_embedding(g, check):
    table = g.constant(g.weights(20, 8))
    x = g("Gather", table, g.input([2, 6], np.int64))
    samples = [{"x0": g.rng.integers(0, 20, (2, 6))} for _ in range(36)]
    check(g("MatMul", x, g("Transpose", table)), layers=1, samples=samples)


def test_a_weight_and_a_bias_that_are_also_outputs(g, check):
    weights, bias = g.constant(weights_for(g, "Conv")), g.constant(g.normal(8))
    y = g.batch_norm(layer(g, "Conv", g.input(IMAGE), weights, bias), np.full(8, 3.0))
    check(y, g("Identity", weights), g("Identity", bias), layers=1)


@pytest.mark.parametrize("way", ["Cast", "Reshape", "Mul", "Concat", "Slice", "normalized"])
def test_weights_that_are_computed(g, check, way):
    w = weights_for(g, "Conv")
    weights = {
        "Cast": lambda: g("Cast", w.astype(np.float16), to=1),
        "Reshape": lambda: g("Reshape", w.ravel(), w.shape),
        "Mul": lambda: g("Mul", w, g("Constant", value_float=2.0)),
        "Concat": lambda: g("Concat", w[:3], w[3:], axis=0),
        "Slice": lambda: g("Slice", np.concatenate([w, w]), [2], [10]),
        "normalized": lambda: g("Div", w, g("ReduceL2", w, [1, 2, 3])),
    }[way]()
    check(g("Conv", g.input(IMAGE), weights), layers=1)


@pytest.mark.parametrize(
    ("attributes", "bias", "layers"),
    [
        ({"alpha": -0.5, "beta": 3.0}, [8], 1),
        ({"beta": 0.0}, [8], 1),
        ({"transA": 1}, [8], 1),
        ({"transA": 1, "transB": 1}, [1, 8], 1),
        ({}, [], 1),
        ({}, [1, 1], 1),
        ({}, [8, 1], 0),
        ({"alpha": 2.0}, [8, 8], 0),
    ],
)
def test_gemm_attributes(g, check, attributes, bias, layers):
    x = g("Add", g.input([8, 8]), np.linspace(-2, 2, 8))
    check(g("Gemm", x, g.weights(8, 8), g.normal(*bias), **attributes), layers=layers)


@pytest.mark.parametrize("shapes", [([2, 6, 8], [8]), ([8], [8, 5]), ([2, 6, 8], [8, 1])])
def test_products_with_a_vector(g, check, shapes):
    y = g("MatMul", g.input(shapes[0]), g.normal(*shapes[1]))
    check(g("Add", y, 0.5), layers=1)


def test_weights_on_the_left(g, check):
    check(g("MatMul", g.weights(5, 8), g.input([2, 8, 6])), layers=1)


# ---- Ranges ----


@pytest.mark.parametrize("then", ["Conv", "Add", "Mul", "Concat", "MaxPool", "Sigmoid"])
def test_a_dead_tensor(g, check, then):
    x = g.input(IMAGE)
    live = g.conv(x, 8, 8)
    dead = g("Relu", g("Conv", x, g.weights(8, 8, 1, 1), np.full(8, -50.0)))
    y = {
        "Conv": lambda: g.conv(dead, 8, 8),
        "Concat": lambda: g("Concat", dead, live, axis=2),
        "MaxPool": lambda: g("MaxPool", dead, kernel_shape=[1, 1]),
        "Sigmoid": lambda: g("Sigmoid", dead),
    }.get(then, lambda: g(then, dead, live))()
    check(g.conv(y, 8, 8), live, layers=3 + (then == "Conv"))


@pytest.mark.parametrize("policy", ["conservative", "all-in"])
@pytest.mark.parametrize("fill", [-np.inf, LOWEST, -1e9, -1e4])
@pytest.mark.parametrize("way", ["Add", "Where", "Sub", "Reshape", "LogSoftmax", "ReduceMax"])
def test_masks(g, check, way, fill, policy):
    x = g.input([2, 6, 8])
    hidden = np.triu(np.ones((6, 6), bool), 1)
    mask = np.where(hidden, fill, 0)
    query, key = (g("MatMul", x, g.weights(8, 8) / 2) for _ in range(2))
    scores = g("MatMul", query, g("Transpose", key, perm=[0, 2, 1]))
    if way == "Where":
        scores = g("Where", hidden, fill, scores)
    else:
        scores = g("Sub", scores, -mask) if way == "Sub" else g("Add", scores, mask)
    if way == "Reshape":
        shares = g("Reshape", g("Softmax", g("Reshape", scores, [12, 6])), [2, 6, 6])
    elif way == "LogSoftmax":
        shares = g("Exp", g("LogSoftmax", scores))
    elif way == "ReduceMax":
        powers = g("Exp", g("Sub", scores, g("ReduceMax", scores, [-1])))
        shares = g("Div", powers, g("ReduceSum", powers, [-1]))
    else:
        shares = g("Softmax", scores)
    check(g("MatMul", shares, x), layers=4, flags=("--policy", policy))


@pytest.mark.parametrize("fill", [-np.inf, LOWEST])
def test_padding_for_a_maximum(g, check, fill):
    x = g("Pad", g.conv(g.input(IMAGE), 8, 8), [0, 0, 1, 1] * 2, fill)
    check(g.conv(g("MaxPool", x, kernel_shape=[3, 3]), 8, 8), layers=2)


@pytest.mark.parametrize("mode", ["constant", "reflect"])
def test_padding_outside_the_range(g, check, mode):
    x = g("Relu", g.conv(g.input(IMAGE), 8, 8))
    check(g.conv(g("Pad", x, [0, 0, 1, 1] * 2, -3.0, mode=mode), 8, 8), layers=2)


def test_a_logarithm_of_zero(g, check):
    x = g("Log", g("Relu", g.conv(g.input(IMAGE), 8, 8)))
    check(g.conv(g("Exp", g("Mul", x, 2.0)), 8, 8), layers=2, least_db=20)


def test_a_tensor_that_is_sometimes_not_a_number(g, check):
    x = g.conv(g.input(IMAGE), 8, 8)
    root = g("Mul", g("Sqrt", x), x)
    check(g.conv(g("Where", g("IsNaN", root), x, root), 8, 8), layers=2)


@pytest.mark.parametrize("number", [np.inf, np.nan])
def test_weights_that_are_not_finite_stay_float(g, check, number):
    weights = weights_for(g, "Conv")
    weights[3, 0, 0, 0] = number
    y = g("Slice", g("Conv", g.input(IMAGE), weights), [4], [8], [1])
    check(g.conv(y, 4, 8), layers=1)


@pytest.mark.parametrize(
    "bounds",
    [(0.3, 1.5), (-1.5, -0.3), ("", 0.4), (-0.4, ""), (0.5, 0.5), (1.0, -1.0), (-np.inf, np.inf)],
)
@pytest.mark.parametrize("kind", ["Conv", "MatMul", "Add"])
def test_clip(g, check, kind, bounds):
    x = input_for(g, kind)
    y = (
        g("Add", plain_layer(g, "Conv", x), 0.1 * g.normal(7))
        if kind == "Add"
        else plain_layer(g, kind, x)
    )
    check(plain_layer(g, "Conv" if kind == "Add" else kind, g("Clip", y, *bounds)), layers=2)


def test_clip_with_computed_bounds(g, check):
    x = g.input(IMAGE)
    y = g("Clip", g.conv(x, 8, 8), g("ReduceMean", x, keepdims=0), 1.5)
    check(g.conv(y, 8, 8), layers=2)


@pytest.mark.parametrize("reader", ["Slice", "Split", "Gather", "Transpose"])
def test_parts_of_very_different_size(g, check, reader):
    """The scores are read back from beside the boxes, by a layer."""
    x = g.input(IMAGE)
    boxes, scores = g("Mul", g.conv(x, 8, 4), 640.0), g("Sigmoid", g.conv(x, 8, 4))
    joined = g("Concat", boxes, scores, axis=1)
    if reader == "Transpose":
        joined = g("Transpose", joined, perm=[0, 1, 3, 2])
    if reader == "Split":
        part = g("Split", joined, axis=1, num_outputs=2, outputs=2)[1]
    else:
        part = (
            g("Gather", joined, [4, 5, 6, 7], axis=1)
            if reader == "Gather"
            else g("Slice", joined, [4], [8], [1])
        )
    check(joined, g.conv(part, 4, 4), layers=3)


# ---- Shapes and indices ----


@pytest.mark.parametrize("policy", ["conservative", "all-in"])
@pytest.mark.parametrize("use", ["Reshape", "Slice", "Pad", "Tile", "TopK", "Range", "Div"])
def test_float_arithmetic_on_shapes(g, check, use, policy):
    x = g.conv(g.input([1, 8, 8, "w"]), 8, 8)
    width = g("Cast", g("Slice", g("Shape", x), [3], [4]), to=1)
    half = g("Mul", g("Relu", g("Add", width, -1.0)), 0.5)
    count = g("Cast", g("Ceil", half), to=onnx.TensorProto.INT64)
    y = {
        "Reshape": lambda: g("Reshape", x, g("Concat", [1, 8, -1], count, axis=0)),
        "Slice": lambda: g("Slice", x, [0], count, [3]),
        "Pad": lambda: g("Pad", x, g("Concat", [0] * 7, count, axis=0)),
        "Tile": lambda: g("Tile", x, g("Concat", [1, 1, 1], count, axis=0)),
        "TopK": lambda: g("TopK", x, count, outputs=2)[0],
        "Range": lambda: g(
            "Gather", x, g("Cast", g("Range", 0.0, g("Squeeze", half), 1.0), to=7), axis=3
        ),
        "Div": lambda: g("Div", x, g("Sqrt", half)),
    }[use]()
    samples = g.samples(16, w=6) + g.samples(16, w=10) + g.samples(4, w=14)
    y = g.conv(y, 8, 8)
    check(
        graphs.declare(y, np.float32, [None] * 4),
        layers=2,
        flags=("--policy", policy),
        samples=samples,
    )


@pytest.mark.parametrize("policy", ["conservative", "all-in"])
def test_indices_that_come_as_floats(g, check, policy):
    table = g("MatMul", g.input([1000, 8]), g.weights(8, 8))
    places = g("Cast", g("Add", g("Mul", g.input([200]), 2.0), 1.0), to=onnx.TensorProto.INT64)
    samples = [
        {"x0": g.normal(1000, 8), "x1": g.rng.integers(0, 499, 200).astype("f")} for _ in range(8)
    ]
    y = g("MatMul", g("Gather", table, places), g.weights(8, 8))
    check(y, layers=2, flags=("--policy", policy), samples=samples)


def test_samples_that_are_sometimes_empty(g, check):
    y = plain_layer(g, "Gemm", g("Relu", plain_layer(g, "Gemm", g.input(["n", 8]))))
    samples = [g.samples(1, n=n)[0] for n in [0, 200, 0, 100, 1, 0, 30, 0, 7]]
    check(y, layers=2, samples=samples)


# ---- Tensors that something else needs ----


@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose", "Gemm", "MatMul"])
def test_every_tensor_is_an_output(g, check, kind):
    x = input_for(g, kind)
    y = g("Mul", plain_layer(g, kind, x), 2.0)
    y = g("Relu", g("Identity", g("Mul", y, g("Sigmoid", y))))
    plain_layer(g, kind, g("Dropout", y))
    check(g("Identity", x), *(node.output[0] for node in g.nodes[:-1]), layers=2)


def body(nodes, inputs, outputs):
    """Ports are (name, type)."""
    ports = [[graphs.declare(*port) for port in side] for side in (inputs, outputs)]
    return helper.make_graph(nodes, "body", *ports)


@pytest.mark.parametrize("holder", ["Loop", "Scan", "nested If"])
def test_a_subgraph_reads_outer_tensors(g, check, holder):
    """It reads a result from before its Relu, and a weight that is quantized outside."""
    x, weights = g.input([12, 8]), g.constant(g.weights(8, 8))
    inner = g("Gemm", x, weights, g.normal(8))
    outer = g("Gemm", g("Relu", inner), g.weights(8, 8))
    work = [helper.make_node("MatMul", [inner, weights], ["product"])]
    step = helper.make_node("Add", ["product", "sum"], ["next"])
    total, following = ("sum", np.float32), ("next", np.float32)
    if holder == "Loop":
        ports = [("i", np.int64, []), ("go", bool, [])]
        y = g(
            "Loop", 2, True, outer, body=body([*work, step], [*ports, total], [ports[1], following])
        )
    elif holder == "Scan":
        inputs = [total, ("row", np.float32)]
        y = g("Scan", outer, x, num_scan_inputs=1, body=body([*work, step], inputs, [following]))
    else:
        always = g("Greater", g("ReduceMax", x, keepdims=0), -9.0)
        leaf = body(work, [], [("product", np.float32)])
        choice = helper.make_node("If", [always], ["chosen"], then_branch=leaf, else_branch=leaf)
        branch = body([choice], [], [("chosen", np.float32)])
        y = g("Add", outer, g("If", always, then_branch=branch, else_branch=branch))
    check(graphs.declare(y, np.float32, [12, 8]), layers=2)


def test_a_subgraph_has_the_names_that_would_be_chosen(g, check):
    x = g.input(IMAGE)
    first = g.conv(x, 8, 8)
    y = g.conv(first, 8, 8)
    suffixes = ("_scale", "_zero_point", "_quantized", "_dequantized", "_float", "_equalized")
    names = [y] + [stem + suffix for stem in (x, first, y, "c0", "c1") for suffix in suffixes]
    nodes = [helper.make_node("Neg", [a], [b]) for a, b in pairwise(names)]
    branch = body(nodes, [], [(names[-1], np.float32)])
    always = g("Greater", g("ReduceMax", x, keepdims=0), -9.0)
    z = g("If", always, then_branch=branch, else_branch=branch)
    check(graphs.declare(z, np.float32, IMAGE), layers=2)


def test_nodes_without_names(g, check):
    y = g.conv(g("Relu", g.batch_norm(g.conv(g.input(IMAGE), 8, 8), np.ones(8))), 8, 8)
    for node in g.nodes:
        node.name = ""
    check(y, layers=2)


@pytest.mark.parametrize("opset", [7, 9, 10, 11, 12])
def test_old_opsets(g, check, opset):
    g.opset = opset
    x = g.conv(g.input(IMAGE), 8, 8)
    if opset < 11:
        x = g("Pad", g("Clip", x, min=-0.5, max=1.0), pads=[0, 0, 1, 1] * 2, value=0.25)
    x = g("Mul", g("LogSoftmax", g("Mul", x, 0.5), axis=2), 0.2)
    x = g("Concat", *reversed(g("Split", x, axis=1, split=[3, 5], outputs=2)), axis=1)
    x = g("Unsqueeze", g("ReduceSum", g.conv(x, 8, 8), axes=[2], keepdims=0), axes=[0])
    check(x, layers=2)
