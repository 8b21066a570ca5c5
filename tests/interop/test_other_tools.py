"""Models that other tools quantized, and models that were trained with fake quantization.

ONNX Runtime's quantizer is run here. The other forms are spelled out as NNCF 3.4 and PyTorch 2.16
write them.
"""

import numpy as np
import onnx
import pytest

import graphs
from graphs import Graph

IMAGE = [1, 8, 10, 10]
GAMMA = np.array([1, -1, 0.5, -2, 0, 1e-12, -1e-40, 1.5])


def check(qmill, path, samples, in_float=(), optimize=False):
    """Only the named operators run in float, and each layer gives ONNX Runtime's result."""
    assert graphs.slow_operators(qmill, path, samples[0]) <= set(in_float)
    ours = graphs.run_qmill(qmill, path, samples)
    assert graphs.lowest_sqnr(ours, graphs.run_ort(path, samples, optimize)) > 35
    if not in_float:
        graphs.assert_same(ours, graphs.run_qmill(qmill, path, samples, "--engine", "reference"))
    graphs.assert_layers_agree(qmill, path, samples, optimize)


# ---- ONNX Runtime ----


def varied_network(g):
    x = g("Relu", g.conv(g.input(IMAGE), 8, 8))
    y = g.conv(g("Clip", g.conv(x, 8, 8, group=8), 0.0, 6.0), 8, 8, kernel=1)
    x = g("Add", x, y)
    pooled = g("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2])
    x = g("Concat", x, g("Resize", pooled, "", [1.0, 1, 2, 2]), axis=1)
    x = g("LeakyRelu", g.conv(g("Pad", x, [0, 0, 1, 1] * 2), 16, 8, group=2))
    x = g("Mul", x, g("Sigmoid", g.conv(g("GlobalAveragePool", x), 8, 8, kernel=1)))
    x = g("AveragePool", x, kernel_shape=[3, 3], strides=[3, 3])
    x = g("MatMul", g("Reshape", x, [1, 8, 16]), g.weights(4, 16).T)
    return g("Gemm", g("Reshape", x, [1, 32]), g.weights(10, 32), g.normal(10), transB=1)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("types", [("int8", "int8"), ("uint8", "int8"), ("uint8", "uint8")])
@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_onnx_runtime(qmill, tmp_path, form, types, per_channel):
    g = Graph()
    model, samples = g.save(tmp_path / "model.onnx", varied_network(g)), g.samples()
    theirs = graphs.quantize_in_ort(model, samples, form, *types, per_channel)
    # Its integer operators saturate on some processors, unless its optimizer may convert them.
    check(qmill, theirs, samples, optimize=(form, types[0]) == ("QOperator", "uint8"))
    assert "depthwise_u8" in {kernel for _, kernel in graphs.kernels(qmill, theirs, samples[0])}


def test_onnx_runtime_without_its_preprocessing(qmill, tmp_path):
    """The batch norm stays, between conversions and with quantized parameters."""
    g = Graph()
    x = g("Relu", g.batch_norm(g.conv(g.input(IMAGE), 8, 8), GAMMA))
    x = g("ConvTranspose", x, g.weights(8, 4, 2, 2), g.normal(4), strides=[2, 2])
    model, samples = g.save(tmp_path / "model.onnx", x), g.samples()
    check(qmill, graphs.quantize_in_ort(model, samples, "QDQ"), samples)


# ---- Forms that are spelled out ----


def fake(g, x, scale, zero_point, bounds=None, **axis):
    """`bounds` are those of the codes, where they are fewer than the type has."""
    scale, zero = g.constant(scale), g.constant(zero_point)
    codes = g("QuantizeLinear", x, scale, zero, **axis)
    if bounds:
        codes = g("Clip", codes, *np.array(bounds, zero_point.dtype))
    return g("DequantizeLinear", codes, scale, zero, **axis)


def weight_scales(weights, axis=0):
    others = tuple(a for a in range(weights.ndim) if a != axis)
    return np.abs(weights).max(others) / np.float32(127.5)


def fake_weights(g, weights, axis=0):
    """They stay floats in the file, and reach -128."""
    scales = weight_scales(weights, axis)
    return fake(g, weights, scales, np.zeros(len(scales), np.int8), axis=axis)


def fake_conv(g, x, filters=8, group=1):
    weights = fake_weights(g, g.weights(filters, 8 // group, 3, 3))
    return g("Conv", x, weights, g.normal(filters) / 4, pads=[1] * 4, group=group)


@pytest.mark.parametrize("multiplier", [1, 2])
@pytest.mark.parametrize(
    ("activation", "dtype"), [((), np.int8), (("Relu",), np.int8), (("Clip", 0.0, 6.0), np.uint8)]
)
def test_nncf_scales_each_channel_before_a_depthwise_layer(
    qmill, tmp_path, activation, dtype, multiplier
):
    g = Graph()
    x = fake_conv(g, fake(g, g.input(IMAGE), 0.03, np.int8(0)))
    x = g(activation[0], x, *activation[1:]) if activation else x
    x = fake(g, x, g.rng.uniform(0.01, 0.023, 8), np.zeros(8, dtype), axis=1)
    x = fake_conv(g, x, 8 * multiplier, group=8)
    check(qmill, g.save(tmp_path / "model.onnx", x), g.samples())


@pytest.mark.parametrize("varies", ["bound", "zero point"])
def test_channels_that_differ_in_more_than_their_scale(qmill, tmp_path, varies):
    g = Graph()
    x = g("Clip", fake_conv(g, fake(g, g.input(IMAGE), 0.03, np.int8(0))), -0.5, 1.0)
    zero_points = np.arange(8, dtype=np.uint8) * (varies == "zero point") + 100
    x = fake_conv(g, fake(g, x, g.rng.uniform(0.01, 0.02, 8), zero_points, axis=1), group=8)
    in_float = (
        {"Clip", "QuantizeLinear", "DequantizeLinear", "Conv"} if zero_points[1] > 100 else {"Clip"}
    )
    check(qmill, g.save(tmp_path / "model.onnx", x), g.samples(), in_float)


def test_nncf_unifies_the_scales_of_a_concat_and_leaves_its_result_alone(qmill, tmp_path):
    g = Graph()
    x = fake(g, g.input(IMAGE), 0.03, np.int8(0))
    parts = [fake(g, g("Relu", fake_conv(g, x, 4)), 0.02, np.uint8(0)) for _ in range(2)]
    x = g(
        "Flatten",
        g(
            "MaxPool",
            fake(g, fake_conv(g, g("Concat", *parts, axis=1)), 0.03, np.int8(0)),
            kernel_shape=[5, 5],
            strides=[5, 5],
        ),
    )
    x = g("Add", g("MatMul", x, fake_weights(g, g.weights(6, 32).T, axis=1)), g.normal(6))
    check(qmill, g.save(tmp_path / "model.onnx", x), g.samples())


def test_pytorch_converted(qmill, tmp_path):
    """Codes are cast to their own type, and a bias's scale and zero point are computed."""
    g = Graph()

    def through_codes(x, scale):
        codes = g("Cast", g("QuantizeLinear", x, scale, np.uint8(60)), to=onnx.TensorProto.UINT8)
        return g("DequantizeLinear", codes, scale, np.uint8(60))

    weights = g.weights(8, 8, 3, 3)
    scales = weight_scales(weights)
    codes = np.clip(np.rint(weights / scales[:, None, None, None]), -128, 127).astype(np.int8)
    zeros = g("Cast", g("ConstantOfShape", [8]), to=onnx.TensorProto.INT32)
    bias = g.rng.integers(-3000, 3000, 8, np.int32)
    x = through_codes(g.input(IMAGE), 0.05)
    y = g(
        "Conv",
        x,
        g("DequantizeLinear", codes, scales, np.zeros(8, np.int8), axis=0),
        g("DequantizeLinear", bias, g("Mul", scales, 0.05), zeros, axis=0),
        pads=[1] * 4,
    )
    y = through_codes(g("Relu", g("Add", x, through_codes(y, 0.04))), 0.03)
    check(qmill, g.save(tmp_path / "model.onnx", y), g.samples())


@pytest.mark.parametrize(("zero", "bounds"), [(np.uint8(64), (0, 127)), (np.int8(0), (-64, 63))])
def test_pytorch_with_a_reduced_range_costs_no_step(qmill, tmp_path, zero, bounds):
    g = Graph()
    x = fake(g, g.input(IMAGE), 0.03, zero, bounds)
    y = fake(g, g("Relu", fake_conv(g, x)), 0.02, zero, bounds)
    y = fake(g, g("Add", x, y), 0.03, zero, bounds)
    model, samples = g.save(tmp_path / "model.onnx", y), g.samples()
    check(qmill, model, samples)
    tables = [op for op, kernel in graphs.kernels(qmill, model, samples[0]) if kernel == "lookup"]
    assert len(tables) <= 1  # for the model's input


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_inputs_and_outputs_that_are_codes(qmill, tmp_path, dtype):
    g = Graph()
    x = g("DequantizeLinear", g.input(IMAGE, dtype), 0.01, dtype(3))
    y = g("QuantizeLinear", fake_conv(g, x), 0.03, dtype(70))
    samples = [{"x0": g.rng.integers(0, 256, IMAGE, np.uint8).view(dtype)}]
    check(qmill, g.save(tmp_path / "model.onnx", y), samples)


@pytest.mark.parametrize("kind", ["INT4", "UINT4", "INT16", "FLOAT8E4M3FN"])
def test_weights_of_other_widths_are_not_taken_for_bytes(qmill, tmp_path, kind):
    g = Graph(opset=21)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(getattr(onnx.TensorProto, kind))
    codes = (g.rng.integers(0, 16, (8, 8, 3, 3)) - 8 * (kind != "UINT4")).astype(dtype)
    weights = g("DequantizeLinear", codes, g.rng.uniform(0.01, 0.02, 8), axis=0)
    x = g("Conv", fake(g, g.input(IMAGE), 0.03, np.uint8(128)), weights)
    model, samples = g.save(tmp_path / "model.onnx", g.batch_norm(x, GAMMA)), g.samples()
    graphs.assert_close(graphs.run_qmill(qmill, model, samples), graphs.run_ort(model, samples))


# ---- Training with fake quantization ----


def trained_layer(g, op, x):
    if op == "Conv":
        return fake_conv(g, x)
    if op == "ConvTranspose":
        return g(op, x, fake_weights(g, g.weights(8, 8, 2, 2), axis=1), strides=[2, 2])
    x, weights = g("Flatten", x), fake_weights(g, g.weights(8, 800))
    if op == "Gemm":
        return g(op, x, weights, g.normal(8), transB=1)
    return g("MatMul", x, g("Transpose", weights))


@pytest.mark.parametrize("zero", [np.uint8(128), np.int8(0)], ids=["uint8", "int8"])
@pytest.mark.parametrize("op", ["Conv", "ConvTranspose", "Gemm", "MatMul"])
def test_learned_scales_are_kept_and_take_the_batch_norm(qmill, tmp_path, op, zero):
    g = Graph()
    y = trained_layer(g, op, fake(g, g.input(IMAGE), 0.031, zero))
    y = g.batch_norm(y, GAMMA)
    norm = g.nodes[-1]
    model = g.save(tmp_path / "model.onnx", fake(g, g("Relu", y), 0.017, zero))
    samples = g.samples()
    check(qmill, model, samples)

    # No samples are given: there is nothing left to calibrate.
    result = tmp_path / "result.onnx"
    qmill("quantize", model, "-o", result)
    check(qmill, result, samples)
    assert graphs.lowest_sqnr(graphs.run_ort(result, samples), graphs.run_ort(model, samples)) > 35
    graphs.assert_integer_in_ort(result)

    before, written = graphs.constants(onnx.load(model)), onnx.load(result)
    after, nodes = graphs.constants(written), written.graph.node
    assert "BatchNormalization" not in {node.op_type for node in nodes}
    scales = {float(after[node.input[1]]) for node in nodes if node.op_type == "QuantizeLinear"}
    assert scales == {float(np.float32(0.031)), float(np.float32(0.017))}

    (learned,) = (
        before[n.input[1]]
        for n in g.nodes
        if n.input[0] in before and n.op_type == "QuantizeLinear"
    )
    (decoder,) = (n for n in nodes if n.input[0] in after and after[n.input[0]].dtype == np.int8)
    expected = learned * np.abs(GAMMA) / np.sqrt(before[norm.input[4]] + 1e-5)
    alive = np.abs(GAMMA) > 0.1
    np.testing.assert_allclose(after[decoder.input[1]][alive], expected[alive], rtol=1e-5)


def test_pytorch_divides_by_the_factor_that_it_trained_into_the_weights(qmill, tmp_path):
    g = Graph()
    gamma = g.rng.uniform(0.5, 2, 8) * [1, -1, 1, 1, -1, 1, 1, 1]
    x = g("Div", fake_conv(g, fake(g, g.input(IMAGE), 0.03, np.uint8(128))), gamma[:, None, None])
    x = fake(g, g("Relu", g.batch_norm(x, gamma)), 0.02, np.uint8(0))
    check(qmill, g.save(tmp_path / "model.onnx", x), g.samples())


@pytest.mark.parametrize("shape", [IMAGE, [2, 8, 9]])
def test_a_batch_norm_between_conversions(qmill, tmp_path, shape):
    g = Graph()
    x = g.batch_norm(fake(g, g.input(shape), 0.03, np.uint8(120)), GAMMA)
    x = fake(g, g("Relu", x), 0.02, np.uint8(0))
    check(qmill, g.save(tmp_path / "model.onnx", x), g.samples())


def test_what_training_left_in_float_is_calibrated(qmill, tmp_path):
    g = Graph()
    x = g("Relu", fake_conv(g, fake(g, g.input(IMAGE), 0.031, np.int8(0))))
    model, samples = g.save(tmp_path / "model.onnx", g.conv(x, 8, 4)), g.samples()
    result = graphs.quantize(qmill, model, samples)
    check(qmill, result, samples)
    assert graphs.lowest_sqnr(graphs.run_ort(result, samples), graphs.run_ort(model, samples)) > 30
