"""The fast steps for the float functions of transformers, against float64."""

import math

import numpy as np
import pytest

from graphs import Graph, kernels, run_qmill

erfc = np.vectorize(math.erfc)


def softmax(x):
    terms = np.exp(x - x.max(-1, keepdims=True))
    return terms / terms.sum(-1, keepdims=True)


def tanh_gelu(x):
    return x / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))


def run(qmill, g, y, x, path):
    model = g.save(path / "curve.onnx", y)
    if qmill.isas() != ["scalar"]:
        assert "reference" not in [kernel for _, kernel in kernels(qmill, model, {"x0": x})]
    return qmill.run(model, {"x0": x})[y]


@pytest.mark.parametrize(
    ("op", "attributes", "exact"),
    [
        ("Sigmoid", {}, lambda x: (1 + np.tanh(x / 2)) / 2),
        ("Tanh", {}, np.tanh),
        ("Gelu", {}, lambda x: x / 2 * erfc(-x / math.sqrt(2))),
        ("Gelu", {"approximate": "tanh"}, tanh_gelu),
    ],
)
def test_functions_of_each_element(qmill, tmp_path, op, attributes, exact):
    g = Graph(opset=20)
    edges = [0, 1e-20, -1e-6, 88.5, -88.5, 200, -200, 1e10, -1e10, np.inf, np.nan]
    x = np.concatenate([np.linspace(-15, 15, 3001), edges]).astype(np.float32)
    got = run(qmill, g, g(op, g.input(x.shape), **attributes), x, tmp_path)
    np.testing.assert_allclose(got, exact(x.astype(float)), rtol=2e-6, atol=5e-7)


@pytest.mark.parametrize("length", [1, 7, 8, 77])
def test_softmax(qmill, tmp_path, length):
    g = Graph()
    x = g.normal(5, length) * 10
    x[1] -= 1000
    x[2, 1:], x[3], x[4, -1] = -np.inf, -np.inf, np.nan
    got = run(qmill, g, g("Softmax", g.input(x.shape)), x, tmp_path)
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(got, softmax(x.astype(float)), rtol=1e-5, atol=1e-37)


@pytest.mark.parametrize("length", [1, 9, 32, 777])
@pytest.mark.parametrize("op", ["LayerNormalization", "RMSNormalization"])
def test_norms(qmill, tmp_path, op, length):
    g = Graph(opset=23)
    x, scale, bias = g.normal(3, length), g.normal(length), g.normal(length)
    x[1] += 100
    x[2] = 3
    centred = op == "LayerNormalization"
    y = g(op, g.input(x.shape), scale, *[bias] * centred, epsilon=1e-3)
    rest = x - x.mean(-1, float, keepdims=True) * centred
    exact = rest / np.sqrt(np.square(rest).mean(-1, keepdims=True) + 1e-3) * scale + bias * centred
    np.testing.assert_allclose(run(qmill, g, y, x, tmp_path), exact, rtol=1e-5, atol=3e-5)


@pytest.mark.parametrize("columns", [1, 64, 139])
@pytest.mark.parametrize(("tokens", "kernel"), [(1, "vector_f32"), (7, "gemm_f32")])
def test_attention_reads_keys_and_values_as_they_lie(qmill, tmp_path, tokens, kernel, columns):
    g = Graph()
    x, values, keys = map(g.input, ([2, 1, tokens, 37], [3, 37, columns], [3, columns, 37]))
    outputs = g("MatMul", x, values), g("MatMul", x, g("Transpose", keys, perm=[0, 2, 1]))
    model, (sample,) = g.save(tmp_path / "attention.onnx", *outputs), g.samples(1)
    for engine in ("fast", "reference"):
        got = qmill.run(model, sample, "--engine", engine)
        for y, matrix in zip(outputs, (sample[values], sample[keys].swapaxes(1, 2)), strict=True):
            np.testing.assert_allclose(got[y], sample[x].astype(float) @ matrix, atol=2e-5)
    if qmill.isas() != ["scalar"]:
        assert [name for _, name in kernels(qmill, model, sample)] == [kernel, "fused", kernel]


@pytest.mark.parametrize("links", ["gelu mul", "mul codes", "gelu codes", "gelu mul codes"])
@pytest.mark.parametrize("row", [70, 2100])
def test_a_chain_is_one_step_with_the_same_result(qmill, tmp_path, links, row):
    """A tensor that is also an output ends the chain, which gives the separate steps."""
    g = Graph(opset=20)
    add = {
        "gelu": lambda x: g("Gelu", x),
        "mul": lambda x: g("Mul", x, g.normal(row)),
        "codes": lambda x: g("QuantizeLinear", x, 0.03, np.uint8(90)),
    }
    tensors = [g.input([2, 5, row])]
    for link in links.split():
        tensors.append(add[link](tensors[-1]))
    y, sample = tensors[-1], g.samples(1)[0]
    fused, apart = g.save(tmp_path / "fused.onnx", y), g.save(tmp_path / "apart.onnx", *tensors[1:])
    if qmill.isas() != ["scalar"]:
        assert len([name for _, name in kernels(qmill, fused, sample) if name != "fused"]) == 1
    got = run_qmill(qmill, fused, [sample], "--threads", 3)[0][y]
    np.testing.assert_array_equal(got, qmill.run(apart, sample)[y])
