"""custom_pattern_scope."""

import dataclasses
import subprocess
import threading

import numpy as np
import pytest

import qmill
from common import QMILL


def recorder(plan=None):
    def builder(nodes, graph):
        builder.seen.append([node.name for node in nodes])
        return plan

    builder.seen = []
    return builder


@pytest.mark.parametrize(
    ("key", "seen"),
    [
        (("Conv", "Relu"), [["conv0", "relu1"]]),
        (("Conv", "Add", "Relu"), [["conv2", "add3", "relu4"]]),
        ("Gemm", [["gemm7"]]),
        (("Conv|Gemm",), [["gemm7"]]),  # the target takes each Conv from a later node
        ("Flatten(MaxPool)", [["maxpool5", "flatten6"]]),
    ],
)
def test_a_builder_sees_its_nodes_in_running_order_and_may_decline(model, x, key, seen):
    builder = recorder()
    with qmill.custom_pattern_scope({key: builder}):
        result = qmill.quantize(model, x)
    assert builder.seen[:1] == seen
    assert bytes(result) == bytes(qmill.quantize(model, x))


def test_a_plan_gives_the_formats(model, x):
    plan = qmill.Plan(weight=qmill.Format("int8", (-7, 7), symmetric=True), name="narrow")
    with qmill.custom_pattern_scope({("Conv", "Add", "Relu"): recorder(plan)}):
        nodes = {node.name: node for node in qmill.inspect(model).nodes}
        result = qmill.quantize(model, x)
    assert nodes["add3"].group == "conv2" and "narrow" in nodes["conv2"].reason
    loss = qmill.quantize(model, x).report.check.outputs[0].sqnr_db
    assert result.report.check.outputs[0].sqnr_db < loss - 6


def test_a_replacement_gives_what_the_example_in_c_gives(model, x, tmp_path):
    def fold_skip(nodes, graph):
        conv, add = nodes
        source, old = graph.value(conv.inputs[0]), graph.value(conv.inputs[1])
        assert source.producer.op == "Relu" and add in source.readers and source.data is None
        assert (old.dtype, old.shape, graph.opset) == ("float32", (8, 8, 3, 3), 19)
        assert conv.attributes["pads"] == [1] * 4 and conv.attributes["group"] == 1
        old.data[:, :, 1, 1] += np.eye(8)
        inputs = [conv.inputs[0], "weights_with_skip", conv.inputs[2]]
        folded = dataclasses.replace(conv, inputs=inputs, outputs=add.outputs)
        return qmill.Plan(nodes=[folded], constants={inputs[1]: old.data})

    np.save(tmp_path / "x.npy", x)
    program = QMILL.parent / "tests/custom_pattern"
    proto = qmill.Model(model)
    with qmill.custom_pattern_scope({"Add(Conv(*, const), *)": fold_skip}):
        result = qmill.quantize(proto, x)
    subprocess.check_call([program, model, tmp_path / "x.npy", tmp_path / "theirs.onnx"])
    assert bytes(result) == (tmp_path / "theirs.onnx").read_bytes()


def test_scopes_nest_and_are_restored(model):
    calls = []

    def named(name):
        return lambda nodes, graph: calls.append(name)

    def tried():
        calls.clear()
        qmill.inspect(model, target="host_int8")
        return calls

    with qmill.custom_pattern_scope({"Gemm": named("a"), ("Gemm",): named("b")}):
        with pytest.raises(KeyError), qmill.custom_pattern_scope({"Gemm": named("inner")}):
            assert tried() == ["inner", "a", "b"]
            raise KeyError
        with pytest.raises(TypeError), qmill.custom_pattern_scope({"Add": 1, "Gemm": named("no")}):
            pass
        assert tried() == ["a", "b"]
        thread = threading.Thread(target=tried)
        thread.start()
        thread.join()
        assert calls == []
    assert tried() == []


@pytest.mark.parametrize(
    ("builders", "error", "words"),
    [
        ({"Conv": "builder"}, TypeError, "not callable"),
        ({"Conv": lambda nodes: None}, TypeError, "two arguments"),
        ({"Conv": lambda nodes, graph, more: None}, TypeError, "two arguments"),
        ({3: recorder()}, ValueError, "a string or a tuple"),
        ({(): recorder()}, ValueError, "a string or a tuple"),
        ({("Conv", 3): recorder()}, ValueError, "a string or a tuple"),
        ({("Conv", "Add(*)"): recorder()}, ValueError, "not the name of an operator"),
        ({("Conv", "Rellu"): recorder()}, ValueError, r"\('Conv', 'Rellu'\).*nearest is 'Relu'"),
        ({"Relu(": recorder()}, ValueError, r"'Relu\('"),
        ([("Conv", recorder())], TypeError, "a dict"),
    ],
)
def test_refused_on_entry(builders, error, words):
    with pytest.raises(error, match=words), qmill.custom_pattern_scope(builders):
        pytest.fail("entered")


@pytest.mark.parametrize(
    ("builder", "error", "words"),
    [
        (lambda nodes, graph: {}["mine"], KeyError, "mine"),
        (lambda nodes, graph: True, TypeError, "Plan or None"),
        (lambda nodes, graph: graph.value("absent"), qmill.Error, "absent"),
        (recorder(qmill.Plan(root="Conv")), qmill.FormatError, "node 'gemm7'.*no 'Conv'"),
        (recorder(qmill.Plan(nodes=[qmill.Node("Relu", ["u"], ["v"])])), qmill.Error, "'u'"),
    ],
)
def test_a_builders_failure_is_raised(model, x, builder, error, words):
    with qmill.custom_pattern_scope({"Gemm": builder}), pytest.raises(error, match=words):
        qmill.quantize(model, x)


def test_a_graph_serves_only_during_the_call(model):
    graphs = []
    with qmill.custom_pattern_scope({"Gemm": lambda nodes, graph: graphs.append(graph)}):
        qmill.inspect(model)
    with pytest.raises(qmill.ArgumentError, match="after the builder"):
        graphs[0].value("x0")
