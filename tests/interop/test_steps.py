"""Which steps the fast engine takes, and what the passes fold."""

import numpy as np
import onnx
import pytest

import graphs
from graphs import Graph

IMAGE = [2, 8, 6, 6]
GAMMA = np.array([1, -1, 0.5, -2, 0, 3, 1, 1.5])


def shuffle(g, x):
    groups = g("Transpose", g("Reshape", x, [2, 2, 4, 6, 6]), perm=[0, 2, 1, 3, 4])
    return g("Reshape", groups, IMAGE)


def gate(g, x):
    return g("Sigmoid", g.conv(g("GlobalAveragePool", x), 8, 8, kernel=1))


def transposed(g, x, group):
    return g("ConvTranspose", x, g.weights(8, 8 // group, 3, 3), strides=[2, 2], group=group)


# The operator in question, its kernel, and how to put it between two convolutions.
STEPS = {
    "concat": ("Concat", "concat", lambda g, x: g("Concat", x, g.conv(x, 8, 8), axis=2)),
    "resize": ("Resize", "rearrange", lambda g, x: g("Resize", x, "", [1.0, 1, 2, 3])),
    "bilinear": (
        "Resize",
        "interpolate_u8",
        lambda g, x: g("Resize", x, "", [1.0, 1, 7, 1.5], mode="linear"),
    ),
    "pad": ("Pad", "rearrange", lambda g, x: g("Pad", x, [0, 0, 1, 2] * 2, mode="reflect")),
    "shuffle": ("Reshape", "rearrange", shuffle),
    "transposed": ("ConvTranspose", "conv_u8", lambda g, x: transposed(g, x, 1)),
    "grouped transposed": ("ConvTranspose", "conv_u8", lambda g, x: transposed(g, x, 2)),
    "grouped": ("Conv", "conv_u8", lambda g, x: g.conv(x, 8, 8, group=2)),
    "depthwise": ("Conv", "depthwise_u8", lambda g, x: g.conv(x, 8, 8, group=8)),
    "gate by channel": ("Mul", "multiply_u8", lambda g, x: g("Mul", gate(g, x), x)),
    "gate by pixel": ("Mul", "multiply_u8", lambda g, x: g("Mul", x, g.conv(x, 8, 1))),
    "SiLU": ("Mul", "lookup", lambda g, x: g("Mul", x, g("Sigmoid", x))),
    **{
        op: (op, "lookup", lambda g, x, op=op: g(op, x))
        for op in ("Sigmoid", "Tanh", "HardSwish", "HardSigmoid", "LeakyRelu")
    },
}


@pytest.mark.parametrize("name", STEPS)
def test_integers_from_end_to_end(qmill, tmp_path, name):
    op, kernel, add = STEPS[name]
    g = Graph()
    y = g.conv(add(g, g.conv(g.input(IMAGE), 8, 8)), 8, 4)
    samples = g.samples()
    result = graphs.quantize(qmill, g.save(tmp_path / "model.onnx", y), samples)
    assert (op, kernel) in graphs.kernels(qmill, result, samples[0])

    steps = [
        step["kernel"] for step in qmill.json("bench", result, "--runs", 1, "--profile")["steps"]
    ]
    assert [step for step in steps if "quantize" in step] == ["quantize", "dequantize"]
    assert not [step for step in steps if step == "reference" or step.endswith("_f32")]
    graphs.assert_layers_agree(qmill, result, samples[:2])


@pytest.mark.parametrize("sides", [(70, 11), (3, 4), (9, 20), (1, 7), (9, 7)])
@pytest.mark.parametrize(
    "transform", ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
def test_bilinear_resize_of_codes(qmill, tmp_path, transform, sides):
    g = Graph()
    x = g("DequantizeLinear", g.input([2, 5, 9, 7], np.uint8), 0.1, np.uint8(77))
    style = {"mode": "linear", "coordinate_transformation_mode": transform}
    y = g("QuantizeLinear", g("Resize", x, "", "", [2, 5, *sides], **style), 0.1, np.uint8(77))
    model = g.save(tmp_path / "model.onnx", y)
    samples = [{"x0": g.rng.integers(0, 256, (2, 5, 9, 7), np.uint8)}]
    assert not graphs.slow_operators(qmill, model, samples[0])
    ours = graphs.run_qmill(qmill, model, samples, "--threads", 3)
    graphs.assert_same(ours, graphs.run_qmill(qmill, model, samples, "--engine", "reference"))
    graphs.assert_close(ours, graphs.run_ort(model, samples))


@pytest.mark.parametrize("shape", [[2, 5, 8], ["n", 5, 8]])
def test_onnx_runtime_sums_a_biased_product_in_integers(qmill, tmp_path, shape):
    """With fixed shapes it makes a Gemm of the two nodes, which needs an integer bias."""
    g = Graph()
    y = g("Add", g("MatMul", g.input(shape), g.weights(8, 8)), g.normal(8))
    result = graphs.quantize(qmill, g.save(tmp_path / "model.onnx", y), g.samples(n=2))
    graphs.assert_integer_in_ort(result)
    assert not graphs.slow_operators(qmill, result, g.samples(n=2)[0])


def test_packed_weights_serve_plans_with_other_kernels(qmill, tmp_path):
    """The size of the input decides which kernel a 3x3 convolution gets."""
    g = Graph()
    y = g.conv(g.input([1, 64, "side", "side"]), 64, 64)
    samples = [g.samples(1, side=side)[0] for side in (2, 24, 3, 11, 17)]
    result = graphs.quantize(qmill, g.save(tmp_path / "model.onnx", y), samples)
    expected = graphs.run_qmill(qmill, result, samples, "--engine", "reference")
    graphs.assert_same(graphs.run_qmill(qmill, result, samples), expected)


WINDOWS = {
    "3x3": ((3, 3), {"pads": [1] * 4}),
    "5x5 by twos": ((5, 5), {"pads": [2, 1, 2, 3], "strides": [2, 2]}),
    "dilated": ((3, 2), {"pads": [4, 9, 2, 3], "dilations": [3, 4], "strides": [1, 3]}),
    "one row": ((1, 7), {"pads": [0, 3, 0, 3]}),
}


@pytest.mark.parametrize("name", WINDOWS)
@pytest.mark.parametrize(("op", "groups"), [("Conv", 24), ("Conv", 1), ("ConvTranspose", 2)])
def test_windows_at_the_edges(qmill, tmp_path, op, groups, name):
    """One session meets several sizes. The weights' zero points double a depthwise filter."""
    kernel, attributes = WINDOWS[name]
    g = Graph()
    y = g("DequantizeLinear", g.input([2, 24, "h", "w"], np.uint8), 0.05, np.uint8(99))
    for zero_point in (0, 5):
        codes = g.rng.integers(-128, 128, (24, 24 // groups, *kernel), np.int8)
        weights = g("DequantizeLinear", codes, 0.002, np.int8(zero_point))
        y = g("QuantizeLinear", g(op, y, weights, group=groups, **attributes), 0.1, np.uint8(120))
        y = g("DequantizeLinear", y, 0.1, np.uint8(120))
    model = g.save(tmp_path / "model.onnx", y)
    sizes = [(1, 40), (37, 6), (1, 5)] if op == "Conv" else [(3, 7)]
    samples = [{"x0": g.rng.integers(0, 256, (2, 24, *size), np.uint8)} for size in sizes]
    assert not graphs.slow_operators(qmill, model, samples[0])
    expected = graphs.run_qmill(qmill, model, samples, "--engine", "reference")
    for isa in qmill.isas():
        ours = graphs.run_qmill(qmill, model, samples, "--isa", isa, "--threads", 3)
        graphs.assert_same(ours, expected)


@pytest.mark.parametrize("side", [9, 21])
@pytest.mark.parametrize("pads", [[1, 1, 1, 1], [0, 2, 1, 0]])
def test_float_tiles(qmill, tmp_path, side, pads):
    g = Graph()
    y = g(
        "Conv", g.input([2, 32, side, side + 1]), g.weights(37, 32, 3, 3), g.normal(37), pads=pads
    )
    model, samples = g.save(tmp_path / "model.onnx", g("Relu", y)), g.samples(2)
    ours = graphs.run_qmill(qmill, model, samples)
    graphs.assert_close(ours, graphs.run_ort(model, samples))
    graphs.assert_same(graphs.run_qmill(qmill, model, samples, "--threads", 3), ours)
    if len(qmill.isas()) > 1:
        assert ("Conv", "winograd_f32") in graphs.kernels(qmill, model, samples[0])


@pytest.mark.parametrize("channels", [7, 24, 58])
def test_shuffle_block_with_channels_that_fill_no_vector(qmill, tmp_path, channels):
    g = Graph()
    x = g.conv(g.input([2, 3, 13, 11]), 3, channels)
    y = g.conv(g.conv(x, channels, channels, group=channels), channels, channels, kernel=1)
    halves = g("Reshape", g("Concat", x, y, axis=1), [2, 2, channels, 13, 11])
    mixed = g("Reshape", g("Transpose", halves, perm=[0, 2, 1, 3, 4]), [2, 2 * channels, 13, 11])
    model = g.save(tmp_path / "model.onnx", g.conv(mixed, 2 * channels, 5, kernel=1))
    samples = g.samples(2)
    result = graphs.quantize(qmill, model, samples)
    expected = graphs.run_qmill(qmill, result, samples, "--engine", "reference")
    for isa in qmill.isas():
        ours = graphs.run_qmill(qmill, result, samples, "--isa", isa, "--threads", 3)
        graphs.assert_same(ours, expected)


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("gains", [(70, 1, 1), (24,)])
def test_a_function_by_channel_is_a_table_for_each(qmill, tmp_path, gains, shared):
    g = Graph()
    codes = g("DequantizeLinear", g.input([1, 70, 23, 24], np.uint8), 0.05, np.uint8(120))
    x = g("Mul", codes, g.normal(*gains))
    y = g("QuantizeLinear", g("Mul", x, g("Sigmoid", x)), 0.04, np.uint8(9))
    model = g.save(tmp_path / "model.onnx", *([y, g("Neg", x)] if shared else [y]))
    samples = [{"x0": g.rng.integers(0, 256, (1, 70, 23, 24), np.uint8)}]
    assert ("QuantizeLinear", "channel_lookup") in graphs.kernels(qmill, model, samples[0])
    ours = graphs.run_qmill(qmill, model, samples, "--threads", 3)
    graphs.assert_same(ours, graphs.run_qmill(qmill, model, samples, "--engine", "reference"))
    graphs.assert_close(ours, graphs.run_ort(model, samples))


LAYERS = {
    "Conv": lambda g: g.conv(g.input(IMAGE), 8, 8, group=2),
    "Conv without a bias": lambda g: g("Conv", g.input([2, 8, 9]), g.weights(8, 8, 3)),
    "ConvTranspose": lambda g: transposed(g, g.input(IMAGE), 1),
    "grouped ConvTranspose": lambda g: transposed(g, g.input(IMAGE), 4),
    "Gemm": lambda g: g("Gemm", g.input([3, 8]), g.weights(8, 8), g.normal(1, 8), beta=2.0),
    "transposed Gemm": lambda g: g("Gemm", g.input([3, 8]), g.weights(8, 8), alpha=-2.0, transB=1),
    "MatMul": lambda g: g("MatMul", g.input([3, 8]), g.weights(8, 8)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_batch_norm_is_folded(qmill, tmp_path, name):
    g = Graph()
    model = g.save(tmp_path / "model.onnx", g.batch_norm(LAYERS[name](g), GAMMA))
    samples = g.samples(2)
    assert len(qmill.json("inspect", model)["nodes"]) == 1
    graphs.assert_close(graphs.run_qmill(qmill, model, samples), graphs.run_ort(model, samples))


@pytest.mark.parametrize("op", ["MatMul", "Gemm"])
def test_batch_norm_along_another_axis_is_not_folded(qmill, tmp_path, op):
    """ONNX Runtime has no Gemm of three axes yet, so MatMul is the reference for both."""

    def write(op, opset):
        g = Graph(opset=opset)
        y = g.batch_norm(g(op, g.input([2, 8, 8]), g.weights(8, 8)), GAMMA)
        output = graphs.declare("y", np.float32, [2, 8, 8])
        g.nodes.append(onnx.helper.make_node("Identity", [y], ["y"]))
        return g.save(tmp_path / f"{opset}.onnx", output), g.samples(2)

    model, samples = write(op, 29)
    expected = graphs.run_ort(write("MatMul", 19)[0], samples)
    graphs.assert_close(graphs.run_qmill(qmill, model, samples), expected)
