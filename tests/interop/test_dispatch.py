"""Policies, the patterns of targets, and the models that other formats than host_int8's give."""

import numpy as np
import pytest

from graphs import Graph
from networks import Network

TARGET = """name: device
requantize: {requantize}
formats:
  a: {{{activation}}}
  w: {{{weight}}}
  whole: {{type: int8, range: [-127, 127], symmetric: true}}
  b: {{type: {bias}}}
  f: {{type: float32}}
configs:
  weighted: {{input: a, weight: w, bias: b, output: {output}}}
  per_tensor: {{input: a, weight: whole, bias: b, output: a}}
  plain: {{input: a, output: a}}
patterns:
{patterns}
  - {{match: [Relu|Clip(Conv), Conv], configs: weighted}}
  - {{match: [Relu(Add), Add], configs: plain}}
  - {{match: MaxPool, configs: plain, output: shared}}
"""
DEFAULTS = {
    "requantize": "float",
    "activation": "type: uint8",
    "weight": "type: int8, range: [-127, 127], symmetric: true, per: channel",
    "bias": "int32",
    "output": "a",
    "patterns": "",
}


@pytest.fixture
def net(qmill, tmp_path):
    return Network(qmill, tmp_path)


def target(net, **changes):
    return "--target", net.file("device.yaml", TARGET.format(**DEFAULTS | changes))


@pytest.mark.parametrize(
    ("policy", "in_float"),
    [
        ("conservative", {"head", "after_foreign", "tail"}),
        ("aggressive", {"head"}),
        ("all-in", set()),
    ],
)
def test_policies(net, policy, in_float):
    x = net.conv("first", net.add("head", "Tanh", "x"))
    x = net.conv("second", net.add("between", "Tanh", x))
    x = net.conv("third", net.add("after_foreign", "Tanh", net.add("foreign", "Sin", x)))
    net.add("tail", "Tanh", x)
    assert net.in_float("--policy", policy) == in_float | {"foreign"}
    assert net.quantize("--policy", policy).quality() > 25


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("side_inputs", ["quantized", "float"])
@pytest.mark.parametrize("root", ["conv", "batch_norm"])
def test_a_nested_pattern_has_a_root_and_a_side_input(net, root, side_inputs, mirrored):
    operands = [getattr(net, root)("root", "x"), net.add("side", "Sin", "x")]
    net.add("relu", "Relu", net.add("add", "Add", *operands[:: -1 if mirrored else 1]))
    entry = f"""
  - match: Relu(Add(BatchNormalization|Conv, *))
    configs: [weighted, plain]
    side_inputs: {side_inputs}"""
    flags = *target(net, patterns=entry), "--policy", "all-in"
    groups = {name: node["group"] for name, node in net.inspect(*flags).items()}
    assert groups == {"root": "root", "add": "root", "relu": "root", "side": ""}
    written = net.quantize(*flags)
    assert written.source("root") == "DequantizeLinear"
    assert written.source("root", 1) == ("DequantizeLinear" if root == "conv" else None)
    assert written.source("add", int(mirrored)) == written.nodes["root"].op_type
    side = written.source("add", int(not mirrored))
    assert side == ("Sin" if side_inputs == "float" else "DequantizeLinear")
    assert written.quality() > 30


def test_a_pattern_may_name_its_root(net):
    net.add("outer", "Add", net.add("inner", "Sin", "x"), net.add("side", "Cos", "x"))
    entry = "  - {match: 'Add(Sin, *)', root: Add, side_inputs: float, configs: plain}"
    written = net.quantize(*target(net, patterns=entry), "--policy", "all-in")
    assert (written.source("inner"), written.source("outer", 1)) == (None, "DequantizeLinear")


def test_a_result_with_a_second_reader_ends_a_group(net):
    x = net.conv("conv", "x")
    net.conv("last", net.add("add", "Add", net.add("relu", "Relu", x), x))
    assert net.inspect()["relu"]["group"] == "relu"


def test_a_condition_that_fails_passes_on_to_the_next_pattern(net):
    net.conv("dense", net.conv("grouped", net.conv("depthwise", "x", group=8), group=2))
    entry = "  - {match: Conv, when: depthwise, configs: per_tensor}"
    written = net.quantize(*target(net, patterns=entry))
    scales = [written.decoded(name, 1)[1].size for name in ("depthwise", "grouped", "dense")]
    assert scales == [1, 8, 8]


@pytest.mark.parametrize(
    ("changes", "least_db"),
    [
        ({"activation": "type: int8"}, 30),
        ({"activation": "type: int8, symmetric: true"}, 27),
        ({"activation": "type: int8, symmetric: true, range: [-127, 127]"}, 27),
        ({"activation": "type: uint8, symmetric: true"}, 27),
        ({"activation": "type: uint8, range: [0, 127]"}, 25),
        ({"activation": "type: float32", "bias": "float32"}, 38),
        ({"weight": "type: int8, symmetric: true"}, 30),
        ({"weight": "type: uint8"}, 30),
        ({"weight": "type: int8, symmetric: true, range: [-7, 7], per: channel"}, 14),
        ({"bias": "float32"}, 30),
        ({"requantize": "single_rounding"}, 30),
        ({"requantize": "double_rounding"}, 30),
        ({"output": "f"}, 30),
    ],
    ids=str,
)
def test_other_targets(net, changes, least_db):
    x = net.add("relu", "Relu", net.conv("first", "x"))
    x = net.add("pool", "MaxPool", x, kernel_shape=[2, 2])
    y = net.add("clip", "Clip", net.conv("second", x), net.constant(-1), net.constant(2))
    net.conv("last", net.add("relu2", "Relu", net.add("add", "Add", x, y)))
    written = net.quantize(*target(net, **changes))
    assert written.platform("second") == "device"
    assert written.quality() > least_db
    np.testing.assert_allclose(written.run_ours(), written.run_ours("reference"), atol=1e-5)


def test_a_layer_that_the_dispatch_leaves_float_stays_so_in_onnx_runtime(net):
    net.conv("last", net.conv("dense", net.conv("first", "x", group=8)), group=8)
    entry = "patterns: [{match: Conv, when: depthwise, configs: weighted}]"
    text = TARGET.format(**DEFAULTS).split("patterns:")[0] + entry
    written = net.quantize("--target", net.file("device.yaml", text))
    assert written.their_operators()["QLinearConv"] == 2


def add_attention(net, scaling, masking):
    def project(name):
        return net.add(name, "MatMul", "x", net.weights(16, 16, fan_in=16))

    keys = net.add("turned", "Transpose", project("keys"), perm=[0, 2, 1])
    x = net.add("scores", "MatMul", project("queries"), keys)
    if scaling:
        x = net.add("scale", scaling, x, net.constant(4 if scaling == "Div" else 0.25))
    allowed = np.tril(np.ones((1, 12, 12), bool))
    if "Where" in masking:
        x = net.add("where", "Where", net.constant(allowed, bool), x, net.constant(-1e4))
    if "Add" in masking:
        net.feed["hidden"] = (~allowed).astype(np.float32)
        mask = net.add("mask", "Mul", "hidden", net.constant(-1e4))
        x = net.add("add", "Add", x, net.add("turned_mask", "Transpose", mask, perm=[0, 2, 1]))
    x = net.add("mixed", "MatMul", net.add("softmax", "Softmax", x), project("values"))
    net.add("result", "MatMul", x, net.weights(16, 16, fan_in=16))


@pytest.mark.parametrize(
    ("scaling", "masking"),
    [("", ""), ("Div", ""), ("", "Add"), ("Mul", "Add"), ("Div", "Where"), ("Div", "Where Add")],
)
def test_attention_is_one_group_and_its_mask_stays_float(qmill, tmp_path, scaling, masking):
    net = Network(qmill, tmp_path, shape=(1, 12, 16))
    add_attention(net, scaling, masking)
    nodes = net.inspect("--policy", "all-in")
    for name in nodes.keys() & {"scores", "scale", "where", "add", "softmax"}:
        assert (nodes[name]["group"], nodes[name]["reason"]) == ("scores", "it matches attention")
    written = net.quantize("--policy", "all-in")
    assert written.nodes["scores"].output[0] not in {
        node.input[0] for node in written.model.graph.node if node.op_type == "QuantizeLinear"
    }
    if "Add" in masking:
        assert (written.source("add", 1), written.source("turned_mask")) == ("Transpose", "Mul")
    assert not written.their_operators().keys() & {"MatMul", "FusedMatMul"}
    assert written.quality() > 22


def test_a_classifier_is_not_attention(qmill, tmp_path):
    net = Network(qmill, tmp_path, shape=(1, 12, 16))
    x = net.add("bias", "Add", net.add("layer", "MatMul", "x", net.weights(16, 4)), net.weights(4))
    net.add("softmax", "Softmax", x)
    nodes = net.inspect()
    assert (nodes["bias"]["group"], nodes["softmax"]["group"]) == ("layer", "")


@pytest.mark.parametrize("gated", [False, True])
def test_silu_is_a_table_here_and_integer_kernels_in_onnx_runtime(qmill, net, gated):
    x = net.conv("first", "x")
    gate = net.add("sigmoid", "Sigmoid", net.conv("gate", "x") if gated else x)
    net.conv("last", net.add("mul", "Mul", gate, x))
    assert (net.inspect()["mul"]["reason"] == "it matches SiLU") != gated
    written = net.quantize()
    assert {"QLinearSigmoid", "QLinearMul"} <= written.their_operators().keys()
    kernels = {
        node["name"]: node["kernel"] for node in qmill.json("inspect", written.path)["nodes"]
    }
    assert (kernels["sigmoid"] == "fused") != gated
    assert written.quality() > 28


def test_the_connected_policy_leaves_islands_in_float(qmill, tmp_path):
    net = Network(qmill, tmp_path)
    island = net.add("island", "Sigmoid", net.add("before", "Sin", "x"))
    head = net.add("head", "Tanh", net.add("between", "Cos", island))
    net.add("tail", "Sigmoid", net.conv("conv", head))
    assert net.in_float("--policy", "connected") == {"before", "island", "between"}


def test_a_table_is_said_to_need_another_mode(qmill, tmp_path):
    g = Graph()
    rows = g("Gather", g.normal(8, 16), g("ArgMax", g.input([4, 8]), axis=1, keepdims=0))
    model = g.save(tmp_path / "model.onnx", g("MatMul", rows, g.normal(16, 4)))
    nodes = qmill.json("inspect", model, "--target", "host_int8")["nodes"]
    (table,) = (node for node in nodes if node["op"] == "Gather")
    assert table["platform"] == "fp32"
    assert table["reason"] == "only the dynamic or the weight-only mode quantizes it"
