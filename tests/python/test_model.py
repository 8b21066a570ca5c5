"""Reading and writing models, and operators that are written in Python."""

import gc
import pickle

import numpy as np
import onnx
import pytest

import qmill
from classifier import classifier
from graphs import Graph, declare


def scores(model, x):
    return qmill.Session(model).run(None, {"x0": x})[0]


def test_every_form_of_a_model_is_the_same_model(model, x):
    content = model.read_bytes()
    forms = [str(model), content, bytearray(content), onnx.load(model), qmill.Model(model)]
    for form in [*forms, pickle.loads(pickle.dumps(forms[-1]))]:
        np.testing.assert_array_equal(scores(form, x), scores(model, x))


@pytest.mark.parametrize("options", [{}, {"mode": "weight-only", "weights": "int4"}])
def test_bytes_are_those_of_the_file(model, x, tmp_path, options):
    result = qmill.quantize(model, x, output=tmp_path / "q.onnx", standard_ops=True, **options)
    assert bytes(result) == (tmp_path / "q.onnx").read_bytes()
    onnx.checker.check_model(onnx.load_from_string(bytes(result)), full_check=True)


@pytest.mark.parametrize("name", ["w", "wi", "wid", "wide"])  # the weights' four alignments
def test_lent_bytes_stay_as_they_were_and_outlast_their_owner(name):
    g = Graph()
    weights = g.normal(64, 256)
    proto = g.model(g("MatMul", g.input([1, 64]), weights))
    proto.graph.name = name
    content = proto.SerializeToString()
    qmill.Model(content)
    assert content == proto.SerializeToString()
    session = qmill.Session(proto)
    gc.collect()
    _reused = [bytes(len(content)) for _ in range(8)]
    x = g.normal(1, 64)
    np.testing.assert_allclose(session.run(None, {"x0": x})[0], x @ weights, atol=1e-4)


def test_ports_and_shapes(model):
    loaded = qmill.Model(model)
    assert loaded.inputs == (qmill.Port("x0", "float32", (None, 3, 8, 8), 0, 0),)
    assert "x0: float32 (None, 3, 8, 8)" in repr(loaded)
    fixed = qmill.Model(loaded, shapes={"x0": (2, 3, 8, 8)})
    assert pickle.loads(pickle.dumps(fixed)).inputs[0].shape == (2, 3, 8, 8)
    assert loaded.inputs[0].shape[0] is None


def test_external_data_needs_a_path(model, x, tmp_path):
    path = tmp_path / "split.onnx"
    qmill.Model(model).save(path, external_data=True)
    np.testing.assert_array_equal(scores(path, x), scores(model, x))
    with pytest.raises(qmill.UnsupportedError, match="must be loaded by its path"):
        qmill.Model(path.read_bytes())


@pytest.mark.parametrize(
    ("source", "options", "error", "words"),
    [
        ("absent.onnx", {}, qmill.FileError, "absent.onnx: .*No such file"),
        ("a\0b", {}, qmill.ArgumentError, "null character"),
        (b"", {}, qmill.FormatError, "model: the file is empty"),
        (b"PK\3\4", {}, qmill.FormatError, "zip archive; convert the model"),
        (classifier().SerializeToString()[:-9], {}, qmill.FormatError, "truncated"),
        (7, {}, TypeError, "not int"),
        (classifier(), {"shapes": {"x": [1]}}, qmill.ArgumentError, "no input 'x' among 'x0'"),
        (classifier(), {"shapes": {"x0": [-1]}}, qmill.ArgumentError, "not a shape"),
        (classifier(), {"shapes": {"x0": [1] * 13}}, qmill.UnsupportedError, "at most 12 axes"),
        (classifier(), {"example": 1}, qmill.ArgumentError, "only for a torch"),
        (classifier(), {"ops": {"Conv": abs}}, qmill.ArgumentError, "built in"),
        (classifier(), {"ops": {"a.B": 3}}, TypeError, "not callable"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isprintable() else "",
)
def test_refusals(source, options, error, words):
    with pytest.raises(error, match=words):
        qmill.Model(source, **options)


def with_custom_node(outputs=1, **attributes):
    g = Graph()
    hidden = g("MatMul", g.input(["N", 16]), g.weights(16, 16))
    results = g("Mine", hidden, domain="test", outputs=outputs, **attributes)
    if outputs == 1:
        return g.model(declare(g("MatMul", results, np.eye(16)), np.float32, ["N", 16]))
    return g.model(declare(results[0], np.float32), declare(results[1], np.int64))


def test_a_function_runs_a_node_and_the_quantized_model_keeps_it():
    x = np.random.default_rng(0).standard_normal((64, 16), np.float32)
    proto = with_custom_node(gain=2.0)
    plain = scores(qmill.Model(proto, ops={"test.Mine": lambda x, gain: x}), x)
    model = qmill.Model(proto, ops={"test.Mine": lambda x, gain: gain * np.tanh(x)})
    np.testing.assert_allclose(scores(model, x), 2 * np.tanh(plain), atol=1e-6)
    result = qmill.quantize(model, x)
    del model
    gc.collect()
    np.testing.assert_allclose(scores(result, x), 2 * np.tanh(plain), atol=0.1)


def test_an_operator_states_its_shapes_and_types():
    op = qmill.CustomOp(
        lambda x, axes, word: (x.sum(tuple(axes)), np.array(len(word))),
        shape=lambda x, axes, word: [x[:1], ()],
        output_types=[np.float32, "int64"],
    )
    model = qmill.Model(with_custom_node(2, axes=[1], word="four"), ops={"test.Mine": op})
    sums, length = qmill.Session(model).run(None, {"x0": np.zeros((5, 16), np.float32)})
    assert (sums.tolist(), length.dtype, length) == ([0] * 5, np.int64, 4)


@pytest.mark.parametrize(
    ("run", "error", "words"),
    [
        (lambda x: 1 / 0, ZeroDivisionError, "division"),
        (lambda x: x[0], qmill.DataError, r"'mine1'.*gave the shape \(16,\)"),
        (lambda x: (x, x), qmill.DataError, "has 1 outputs, but .* gave 2"),
    ],
)
def test_an_operators_failure_is_raised(run, error, words):
    with pytest.raises(error, match=words):
        scores(qmill.Model(with_custom_node(), ops={"test.Mine": run}), np.ones((1, 16), "f"))
