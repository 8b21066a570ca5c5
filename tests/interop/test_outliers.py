"""Tensors that one scale serves badly. Each is judged against `--effort fast`."""

import numpy as np
import onnx
import pytest

from text_models import assert_follows, build, noise, quantize, run_theirs, sqnr

# Two channels that are a hundred times the others.
GAINS = np.array([100, 100, *[1] * 30], np.float32)


def improve(qmill, path, samples, layers, by_db):
    """Calibrates on all samples but the last, and returns the operators that were written."""
    held_out = samples[-1]
    plain = quantize(qmill, path, samples[:-1], "--effort", "fast", layers=layers)
    plain_db = sqnr(run_theirs(path, held_out)["y"], run_theirs(plain, held_out)["y"])
    refined = quantize(qmill, path, samples[:-1], layers=layers)
    assert_follows(qmill, path, refined, held_out, least_db=plain_db + by_db)
    return [node.op_type for node in onnx.load(refined).graph.node]


def least_layer_db(qmill, path, name):
    folder = path.parent
    report = qmill.json("compare", path, folder / "int8.onnx", "--data", folder / "calib")
    return min(layer["sqnr_db"] for layer in report["layers"] if layer["name"] == name)


@pytest.mark.parametrize(
    ("body", "layers", "multiplications"),
    [
        ("h = LayerNormalization(x, g, b) y = MatMul(h, w)", 1, 0),
        ("h = LayerNormalization(x, g) p = MatMul(h, w) q = MatMul(h, v) y = Sub(p, q)", 2, 0),
        (
            "n = LayerNormalization(x, g, b) to = Constant<value_ints = [-1, 32]>()"
            " h = Reshape(n, to) p = Gemm<transB = 1>(h, t) s = Shape(n) y = Reshape(p, s)",
            1,
            0,
        ),
        # Another reader needs the normalized tensor as it is.
        ("h = LayerNormalization(x, g, b) p = MatMul(h, w) s = Div(h, g) y = Sub(p, s)", 1, 1),
        ("s = Sin(x) h = Div(s, small) y = MatMul(h, w)", 1, 1),
    ],
)
def test_large_channels_are_damped_before_a_product(qmill, tmp_path, body, layers, multiplications):
    w, v = (noise(seed, 32, 32) / GAINS[:, np.newaxis] for seed in (1, 2))
    weights = {"g": GAINS, "b": GAINS / 4, "small": 1 / GAINS, "w": w, "v": v, "t": w.T}
    text = f"m (float[1, 50, 32] x) => (float[1, 50, 32] y) {{ {body} }}"
    path = build(text, tmp_path / "float.onnx", **weights)
    written = improve(qmill, path, [{"x": noise(i, 1, 50, 32)} for i in range(9)], layers, by_db=18)
    assert written.count("Mul") == multiplications
    assert least_layer_db(qmill, path, "h") > 30


def test_even_channels_cost_no_multiplication(qmill, tmp_path):
    text = "m (float[50, 32] x) => (float[50, 32] y) { h = Sin(x) y = MatMul(h, w) }"
    path = build(text, tmp_path / "float.onnx", w=(32, 32))
    assert "Mul" not in improve(qmill, path, [{"x": noise(i, 50, 32)} for i in range(9)], 1, -1)


ATTENTION = """m (float[2, Q, K] scores, float[2, Q, 1] keep, float[2, K, 8] v)
    => (float[2, Q, 8] y) {
    mask = Log(keep)
    masked = Add(scores, mask)
    p = Softmax(masked)
    dead = IsNaN(p)
    zero = Constant<value_float = 0.0>()
    cleared = Where(dead, zero, p)
    y = MatMul(cleared, v)
}"""


@pytest.mark.parametrize("opset", [13, 18])
@pytest.mark.parametrize(("keys", "by_db", "is_scaled"), [(1000, 20, True), (8, -2, False)])
def test_only_thin_attention_gets_row_scales(qmill, tmp_path, opset, keys, by_db, is_scaled):
    samples = [{"scores": noise(i, 2, 30, keys), "v": 1 + noise(i, 2, keys, 8)} for i in range(30)]
    for sample in samples:
        sample["scores"][0, 0, 0] = 20  # One row attends to one key,
        sample["keep"] = np.ones((2, 30, 1), np.float32)
        sample["keep"][0, 1] = 0  # and one to none.
    path = build(ATTENTION, tmp_path / "float.onnx", opset=opset)
    assert ("ReduceMax" in improve(qmill, path, samples, 1, by_db)) == is_scaled


@pytest.mark.parametrize("gate", ["h = HardSwish(c)", "s = Sigmoid(c) h = Mul(c, s)"])
@pytest.mark.parametrize(("gains", "by_db", "is_float"), [(GAINS, 15, True), (GAINS**0, -1, False)])
def test_only_uneven_gates_run_in_float(qmill, tmp_path, gate, gains, by_db, is_float):
    text = f"""m (float[1, 4, 12, 12] x) => (float[1, 32, 10, 10] y) {{
        c = Conv(x, w, b)
        {gate}
        y = Conv<group = 32>(h, d)
    }}"""
    column = gains.reshape(-1, 1, 1, 1)
    weights = {"w": noise(1, 32, 4, 1, 1) * column, "b": gains, "d": noise(2, 32, 1, 3, 3) / column}
    path = build(text, tmp_path / "float.onnx", **weights)
    written = improve(qmill, path, [{"x": noise(i, 1, 4, 12, 12)} for i in range(33)], 2, by_db)
    assert written.count("Mul") - gate.count("Mul") == (2 if is_float else 0)
    assert least_layer_db(qmill, path, "h") > 25
