"""Operators that draw random numbers, as generative models have them."""

import numpy as np
import onnx
import onnx.parser
import pytest

from graphs import Graph, declare, quantize, run_ort, write_samples
from small_models import model_of, one_node, refusal, run_ours

SHAPE = (200, 100)
ZEROS = np.zeros(SHAPE, np.float32)


def draw(qmill, op, **attributes):
    inputs, shape = ([ZEROS], {}) if op.endswith("Like") else ([], {"shape": SHAPE})
    (numbers,) = run_ours(qmill, *one_node(op, *inputs, **shape, **attributes))
    assert numbers.shape == SHAPE
    return numbers.ravel()


@pytest.mark.parametrize("op", ["RandomNormal", "RandomNormalLike"])
def test_normal_numbers_have_their_quantiles(qmill, op):
    numbers = draw(qmill, op, mean=3.0, scale=2.0)
    quantiles = np.quantile(numbers, [0.0228, 0.1587, 0.5, 0.8413, 0.9772])
    np.testing.assert_allclose(quantiles, [-1, 1, 3, 5, 7], atol=0.1)
    assert abs(np.corrcoef(numbers[1:], numbers[:-1])[0, 1]) < 0.03


@pytest.mark.parametrize("op", ["RandomUniform", "RandomUniformLike"])
def test_uniform_numbers_fill_their_range(qmill, op):
    numbers = draw(qmill, op, low=-2.0, high=6.0, dtype=onnx.TensorProto.DOUBLE)
    assert numbers.dtype == np.float64
    assert numbers.min() >= -2 and numbers.max() < 6
    np.testing.assert_allclose(np.quantile(numbers, np.linspace(0, 1, 9)), range(-2, 7), atol=0.1)


def test_nodes_draw_apart_unless_they_have_one_seed(qmill):
    seeds = {"a": {}, "b": {}, "c": {"seed": 1.0}, "d": {"seed": 2.0}, "e": {"seed": 2.0}}
    nodes = [onnx.helper.make_node("RandomNormalLike", ["x"], [y], **seeds[y]) for y in seeds]
    *apart, twin = run_ours(qmill, *model_of(nodes, {"x": ZEROS}, list(seeds), 21))
    np.testing.assert_allclose(np.corrcoef(np.reshape(apart, (4, -1))), np.eye(4), atol=0.03)
    np.testing.assert_array_equal(twin, apart[-1])


@pytest.mark.parametrize("named", [True, False])
def test_quantizing_keeps_the_noise_random_and_comparable(qmill, tmp_path, named):
    g = Graph()
    noise = g("RandomNormalLike", np.zeros((1, 8, 6, 6)))
    noisy = g("Add", g.conv(g.input([1, 4, 6, 6]), 4, 8), noise)
    y = g("Add", g.conv(noisy, 8, 8), g.conv(g("RandomUniform", shape=[1, 4, 6, 6]), 4, 8))
    for node in [] if named else g.nodes:
        node.name = ""
    model, samples = g.save(tmp_path / "m.onnx", declare(y, np.float32, [1, 8, 6, 6])), g.samples()
    int8 = quantize(qmill, model, samples)

    first, second = run_ort(int8, samples[:1] * 2)
    assert not np.allclose(first[y], second[y], atol=0.5)
    assert sum(node.op_type.startswith("Random") for node in onnx.load(int8).graph.node) == 2
    result = qmill.json("compare", model, int8, "--data", write_samples(samples, tmp_path / "in"))
    assert result["outputs"][0]["sqnr_db"] > 30


def test_a_branch_that_draws_stays_though_its_condition_is_constant(qmill, tmp_path):
    g = Graph()
    drawn = declare("drawn", np.float32, [1, 8, 6, 6])
    drawing = onnx.helper.make_node("RandomNormal", [], [drawn.name], shape=[1, 8, 6, 6])
    branch = onnx.helper.make_graph([drawing], "branch", [], [drawn])
    noise = g("If", True, then_branch=branch, else_branch=branch)
    y = g("Add", g.conv(g.input([1, 4, 6, 6]), 4, 8), noise)
    samples = g.samples()
    first, second = run_ort(
        quantize(qmill, g.save(tmp_path / "m.onnx", y), samples), samples[:1] * 2
    )
    assert not np.allclose(first[y], second[y], atol=0.5)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (one_node("RandomNormalLike", np.zeros(3, np.int64)), "it draws floats, not int64"),
        (one_node("RandomUniform"), "attribute 'shape' is missing"),
        (one_node("RandomUniform", shape=[1] * 13), "13"),
        (one_node("RandomUniform", shape=[2], high=2), "attribute 'high' must be a float"),
    ],
)
def test_faulty_nodes_are_refused(qmill, case, message):
    assert message in refusal(qmill, *case)


def test_a_loop_may_not_draw(qmill):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18]>
        g (float[3,2] x) => (float[3,2] y) {
            y = Scan(x) <num_scan_inputs = 1,
                         body = b (float[2] row) => (float[2] r) { r = RandomNormalLike(row) }>
        }""")
    assert "every trip" in refusal(qmill, model, {"x": np.zeros((3, 2), np.float32)})
