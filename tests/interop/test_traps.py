"""Legal forms that ONNX Runtime's optimizer, or a refinement, could turn into a wrong model."""

import numpy as np
import pytest

from text_models import assert_follows, build, noise, quantize

SHAPE = (1, 4, 7, 7)
SAMPLES = [{"x": noise(seed, *SHAPE)} for seed in range(17)]


def between_layers(tmp_path, body, **weights):
    text = f"""m (float[1, 4, 7, 7] x) => (float[1, 4, H, W] y) {{
        a = Conv(x, first)
        {body}
        y = Conv(b, last)
    }}"""
    layers = {"first": (4, 4, 1, 1), "last": (4, 4, 1, 1)}
    return build(text, tmp_path / "float.onnx", opset=19, **layers, **weights)


def ints(name, *values):
    return f"{name} = Constant<value_ints = {list(values)}>() "


POOL = "b = AveragePool<kernel_shape = [2, 2], strides = [2, 2], {}>(a)"
WINDOW = "b = MaxPool<kernel_shape = [3, 3]>(p)"


@pytest.mark.parametrize(
    ("body", "in_float"),
    [
        (POOL.format("ceil_mode = 1, count_include_pad = 1"), set()),
        (POOL.format("ceil_mode = 1, count_include_pad = 1, pads = [1, 0, 1, 0]"), {"AveragePool"}),
        (POOL.format("dilations = [1, 1]"), set()),
        (POOL.format("dilations = [2, 2]"), {"AveragePool"}),
        ("s = Constant<value_floats = [2.0, 3.0]>() b = Resize<axes = [-1, 2]>(a, , s)", set()),
        (ints("s", 12, 9) + 'b = Resize<axes = [2, 3], mode = "linear">(a, , , s)', set()),
        (ints("w", 1, -1, 2, 0) + ints("k", 3, -2) + "b = Pad(a, w, , k)", set()),
        (ints("w", 0, 0, 1, 1, 0, 0, 1, 1) + "p = Pad(a, w, low) " + WINDOW, {"Pad", "MaxPool"}),
        ("p = Add(a, columns) " + WINDOW, {"Add", "MaxPool"}),
        ("p = Add(a, channels) b = Softmax<axis = 1>(p)", {"Add", "Softmax"}),
        ("p = Mul(a, wide) s = Sigmoid(p) b = Log(s)", {"Sigmoid", "Log"}),
        (
            "p = Sub(a, wide) s = Sigmoid(p) t = Softsign(s) b = Mul(t, big)",
            {"Sigmoid", "Softsign", "Mul"},
        ),
    ],
)
def test_both_runtimes_follow_the_float_model(qmill, tmp_path, body, in_float):
    constants = {
        "low": np.array(-1e4),
        "columns": np.array([0] * 6 + [-1e4]),
        "channels": np.array([0, 0, 0, -1e9]).reshape(4, 1, 1),
        "wide": np.array(10),
        "big": np.array(1e4),
    }
    used = {name: value for name, value in constants.items() if f" {name})" in body}
    path = between_layers(tmp_path, body, **used)
    assert_follows(qmill, path, quantize(qmill, path, SAMPLES[1:], layers=2), SAMPLES[0])
    nodes = qmill.json("inspect", path, "--target", "host_int8")["nodes"]
    assert {node["op"] for node in nodes if node["platform"] == "fp32"} == in_float


def test_attention_over_a_vector_keeps_its_shape(qmill, tmp_path):
    text = """m (float[8, 300] x, float[300] v) => (float[8] y) {
        p = Softmax(x)
        y = MatMul(p, v)
    }"""
    path = build(text, tmp_path / "float.onnx")
    samples = [{"x": noise(i, 8, 300), "v": 1 + noise(i, 300)} for i in range(9)]
    assert_follows(qmill, path, quantize(qmill, path, samples[1:], layers=1), samples[0])


@pytest.mark.parametrize(
    ("body", "gain", "warning"),
    [("b = Relu(a)", 1, ""), ("b = Relu(a)", 0, "blank"), ("p = Mul(a, big) b = Sin(p)", 1, "dB")],
)
def test_a_useless_result_gets_a_warning(qmill, tmp_path, body, gain, warning):
    path = between_layers(tmp_path, body, big=np.array(1e3))
    np.save(tmp_path / "x.npy", gain * SAMPLES[0]["x"])
    done = qmill("quantize", path, "--calib", tmp_path / "x.npy", "-o", tmp_path / "int8.onnx")
    assert ("warning" in done.stderr) == bool(warning)
    assert warning in done.stderr


def test_a_dynamic_model_refuses_a_nan(qmill, tmp_path):
    text = "m (float[2, 32] x) => (float[2, 32] y) { y = MatMul(x, w) }"
    path, output = build(text, tmp_path / "float.onnx", w=(32, 32)), tmp_path / "int8.onnx"
    qmill("quantize", path, "--mode", "dynamic", "-o", output)
    np.save(tmp_path / "x.npy", np.full((2, 32), np.nan, np.float32))
    assert "NaN" in qmill.fails("run", output, "--input", tmp_path / "x.npy", "-o", tmp_path / "y")
