"""Recipes and custom patterns change the written model as asked, and both runtimes run it."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from networks import Network, Written

SIGNED_TARGET = """name: signed
requantize: single_rounding
formats:
  a: {type: int8, symmetric: true}
  w: {type: int8, range: [-127, 127], symmetric: true}
configs:
  weighted: {input: a, weight: w, output: a}
patterns:
  - {match: [Relu(Conv), Conv], configs: weighted}
"""


@pytest.fixture
def net(qmill, tmp_path):
    net = Network(qmill, tmp_path)
    x = net.add("stem/relu", "Relu", net.batch_norm("stem/bn", net.conv("stem/conv", "x")))
    x = net.add("body/relu", "Relu", net.conv("body/conv", x))
    net.add("tail", "Tanh", net.conv("head/conv", x))
    return net


@pytest.mark.parametrize(
    ("overrides", "in_float"),
    [
        (["name: body/conv, platform: fp32"], {"body/conv", "body/relu"}),
        (["glob: 'stem/*', platform: fp32"], {"stem/conv", "stem/relu"}),
        (["op: Relu, platform: fp32"], {"stem/relu", "body/relu"}),
        (["op: Relu, glob: 'body/*', platform: fp32"], {"body/relu"}),
        (["name: [stem/relu, head/conv], platform: fp32"], {"stem/relu", "head/conv"}),
        (["op: Relu, platform: fp32", "name: stem/relu, platform: host_int8"], {"body/relu"}),
        (
            ["name: stem/relu, platform: host_int8", "op: Relu, platform: fp32"],
            {"stem/relu", "body/relu"},
        ),
    ],
)
def test_selectors_take_their_nodes_and_later_entries_win(net, overrides, in_float):
    assert net.in_float(*net.recipe(*overrides)) == in_float | {"tail"}


def test_the_reason_names_the_line(net):
    nodes = net.inspect(*net.recipe("op: Conv, weight_bits: 4", "name: stem/relu, platform: fp32"))
    assert nodes["head/conv"]["reason"].endswith("recipe.yaml:3")
    assert nodes["stem/relu"]["reason"].endswith("recipe.yaml:4")


@pytest.mark.parametrize(
    ("setting", "fused"),
    [
        ("activation_bits: 6", False),
        ("observer: minmax", False),
        ("weight_bits: 4", True),
        ("platform: host_int8", True),
    ],
)
def test_nodes_fuse_only_if_their_settings_agree(net, setting, fused):
    nodes = net.inspect(*net.recipe(f"name: body/conv, {setting}"))
    assert (nodes["body/relu"]["group"] == "body/conv") == fused


def test_a_placed_node_is_not_pruned(net):
    assert net.in_float() == {"tail"}
    assert net.in_float(*net.recipe("name: tail, platform: host_int8")) == set()


def test_the_flag_overrules_the_recipes_policy(net):
    recipe = "--recipe", net.file("recipe.yaml", "policy: all-in\n")
    assert net.in_float(*recipe) == set()
    assert net.in_float(*recipe, "--policy", "conservative") == {"tail"}


@pytest.mark.parametrize("bits", [2, 4, 7])
def test_narrow_weights(net, bits):
    written = net.quantize(*net.recipe(f"name: body/conv, weight_bits: {bits}"))
    assert np.abs(written.decoded("body/conv", 1)[0]).max() == 2 ** (bits - 1) - 1
    assert np.abs(written.decoded("head/conv", 1)[0]).max() > 100
    assert written.their_operators()["QLinearConv"] == 3
    assert written.quality() > 6 * bits - 14


@pytest.mark.parametrize("bits", [2, 4])
def test_narrow_activations(net, bits):
    written = net.quantize(*net.recipe(f"name: [head/conv], activation_bits: {bits}"))
    for result in written.run_ours(), written.run_theirs(written.path):
        assert 2 ** (bits - 1) < len(np.unique(result.round(4))) <= 2**bits
    assert written.their_operators()["QLinearConv"] == 3


def test_wide_activations_raise_the_opset_and_the_quality(net):
    plain = net.quantize().quality()
    written = net.quantize(*net.recipe("glob: '*', activation_bits: 16"))
    assert written.decoded("body/conv")[2].dtype == np.uint16
    assert written.model.opset_import[0].version == 21
    assert written.quality() > plain + 3


def test_the_observer_sets_the_range(qmill, tmp_path):
    net = Network(qmill, tmp_path, shape=(1, 8, 64, 64))
    net.conv("conv", "x")
    scales = {}
    for observer in "minmax", "mse":
        recipe = net.recipe(f"op: Conv, activation_bits: 4, observer: {observer}")
        scales[observer] = net.quantize(*recipe).decoded("conv")[1]
    assert scales["minmax"] == pytest.approx(np.ptp(net.feed["x"]) / 15)
    assert scales["mse"] < 0.9 * scales["minmax"]


def test_a_float_layer_between_quantized_ones_stays_float(net):
    written = net.quantize(*net.recipe("glob: 'body/*', platform: fp32"))
    assert written.their_operators()["QLinearConv"] == 2
    assert written.quality() > 28


@pytest.mark.parametrize("op", ["Gemm", "MatMul"])
def test_a_float_layer_behind_a_float_reshape_stays_float(qmill, tmp_path, op):
    net = Network(qmill, tmp_path, shape=(4, 16))
    x = net.add("first", "Gemm", "x", net.weights(16, 16), net.weights(16))
    x = net.add("shape", "Reshape", x, net.constant([8, 8], np.int64))
    x = net.add("bias", "Add", net.add("layer", op, x, net.weights(8, 8)), net.weights(8))
    net.add("last", "Gemm", x, net.weights(8, 8), net.weights(8))
    written = net.quantize(*net.recipe("name: layer, platform: fp32"))
    assert written.their_operators()["QGemm"] == 2


def test_one_model_spans_four_platforms(net):
    net.file("devices/signed.yaml", SIGNED_TARGET)
    recipe = net.recipe(
        "glob: 'body/*', platform: devices/signed.yaml",
        "name: head/conv, platform: fp16",
        "name: tail, platform: fp32",
    )
    written = net.quantize(*recipe)
    platforms = {"stem/conv": "host_int8", "body/conv": "signed", "head/conv": "fp16"}
    for name, platform in {**platforms, "tail": "fp32"}.items():
        assert written.platform(name) == platform
    assert written.decoded("body/conv")[2].dtype == np.int8
    assert written.constants[written.nodes["head/conv"].input[1]].dtype == np.float16
    assert written.quality() > 25


def test_neighbours_in_fp16_need_no_cast_between_them(net):
    written = net.quantize(*net.recipe("glob: '*', platform: fp16"))
    assert [node.op_type for node in written.model.graph.node].count("Cast") == 2
    assert 50 < written.quality() < 90


def test_no_glob_reaches_a_shape(qmill, tmp_path):
    net = Network(qmill, tmp_path)
    x = net.conv("conv", "x")
    where = net.add("where", "Cast", net.add("argmax", "ArgMax", x, axis=1), to=6)
    net.add("pick", "GatherElements", x, where, axis=1)
    nodes = net.inspect(*net.recipe("glob: '*', platform: fp16"))
    assert (nodes["conv"]["platform"], nodes["where"]["platform"]) == ("fp16", "shape_or_index")


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("name: body/cnov", "no node is named 'body/cnov'; the nearest is 'body/conv'"),
        ("name: [tail, tial]", "no node is named 'tial'; the nearest is 'tail'"),
        ("glob: 'haed/*'", "no node matches 'haed/*'; the nearest is 'head/conv'"),
        ("op: Tan", "no node has the operator 'Tan'; the nearest is 'Tanh'"),
        ("name: stem/bn", "node 'stem/bn' (BatchNormalization) was folded into 'stem/conv'"),
        ("op: BatchNormalization", "node 'stem/bn' (BatchNormalization) was folded into"),
        ("op: Tanh, glob: 'stem/*'", "no node meets all of this override's conditions"),
        ("op: Relu", "weight_bits is set, but no node here has weights"),
    ],
)
def test_an_override_that_would_do_nothing_is_an_error(qmill, net, selector, message):
    recipe = net.recipe("name: tail, platform: fp32", f"{selector}, weight_bits: 4")
    assert f"recipe.yaml:4: {message}" in qmill.fails("inspect", net.save(), *recipe)


def test_an_unnamed_layer_answers_to_its_result_before_folding(net):
    net.nodes[0].name = ""
    assert "stem/bn_out" in net.in_float(*net.recipe("name: stem/conv_out, platform: fp32"))


def test_a_recipes_pattern_comes_before_the_targets(net):
    text = """formats: {a: {type: uint8}, w: {type: int8, symmetric: true}, f: {type: float32}}
configs: {open: {input: a, weight: w, output: f}}
patterns:
  - {name: squashed, match: Tanh(Conv), configs: open}
"""
    recipe = "--recipe", net.file("recipe.yaml", text)
    tail = net.inspect(*recipe)["tail"]
    assert tail["group"] == "head/conv"
    assert tail["reason"].startswith("it matches squashed")
    assert tail["reason"].endswith("recipe.yaml:5")
    written = net.quantize(*recipe)
    assert written.source("tail") == "Conv"
    assert written.decoded("head/conv", 1)[1].shape == ()
    assert written.quality() > 28


def test_a_builder_in_c_replaces_what_it_accepts(qmill, tmp_path):
    net = Network(qmill, tmp_path)
    x = net.conv("stem", "x")
    skipped = net.add("skip", "Add", x, net.conv("inner", x))
    net.conv("head", net.add("long_skip", "Add", net.conv("other", skipped), x))
    program = Path(qmill.binary).parent / "tests/custom_pattern"
    command = [program, net.save(), tmp_path / "samples.npz", tmp_path / "out.onnx"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout == "skip connections folded: 1\n"
    written = Written(net, tmp_path / "out.onnx")
    operators = written.their_operators()
    assert "skip" not in written.nodes
    assert (operators["QLinearConv"], operators["QLinearAdd"]) == (4, 1)
    assert written.quality() > 28
