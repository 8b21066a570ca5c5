"""The built-in targets: their rules, their arithmetic, and their files in ONNX Runtime."""

import re

import numpy as np
import onnx
import pytest

import common
import survey
from graphs import (
    Graph,
    assert_close,
    assert_layers_agree,
    assert_same,
    lowest_sqnr,
    quantize,
    run_ort,
    run_qmill,
)
from samples import Pixels
from target_rules import RULES, Quantized, assert_keeps_rules

NOT_BYTES = {"ppl_cuda_int4": 10, "ppl_cuda_fp16": 55, "trt_fp8": 22, "graphcore_fp8": 20}  # in dB


def network(g):
    """A residual block with a depthwise layer, a grouped branch and a classifier."""
    stem = g("Relu", g.conv(g.input([1, 3, 12, 12]), 3, 8))
    x = g("MaxPool", stem, kernel_shape=[2, 2], strides=[2, 2])
    filtered = g("Clip", g.conv(g("Relu", g.conv(x, 8, 8)), 8, 8, group=8), 0.0, 6.0)
    block = g("Relu", g("Add", x, g.conv(filtered, 8, 8, 1)))
    both = g("Concat", g("Relu", g.conv(block, 8, 8, group=2)), block, axis=1)
    features = g("Flatten", g("GlobalAveragePool", g("Relu", g.conv(both, 16, 16, 1))))
    return g("Gemm", features, g.weights(32, 16), g.normal(32) / 4, transB=1)


def quantized(qmill, folder, build, *flags):
    g = Graph(opset=17)
    model, samples = g.save(folder / "model.onnx", build(g)), g.samples()
    return model, quantize(qmill, model, samples, *flags), samples


def test_the_list_has_every_target_with_its_number_and_how_it_was_checked(qmill):
    targets = qmill.json("targets")
    assert {t["name"]: t["id"] for t in targets} == {n: r.number for n, r in RULES.items()}
    manual = (common.ROOT / "docs/targets.md").read_text().split("**Checked**")[0]
    for target in targets:
        (row,) = re.findall(rf"^\| `{target['name']}` .*", manual, re.MULTILINE)
        assert f"| {target['checked']} |" in row
        assert ("| ours " in row) == (target["definition"] == "ours")
        if target["id"]:
            assert qmill.json("targets", target["id"])[0]["name"] == target["name"]


def test_a_mistyped_name_gets_a_suggestion(qmill):
    assert "did you mean 'trt_int8'?" in qmill.fails("targets", "TRT_INT8")
    assert "no target '999'" in qmill.fails("targets", "999")


@pytest.mark.parametrize("target", RULES)
def test_a_network_keeps_the_rules_and_runs_as_forecast(qmill, tmp_path, target):
    model, result, samples = quantized(qmill, tmp_path, network, "--target", target)
    assert assert_keeps_rules(result, target) == 7
    assert qmill.json("inspect", result, "--target", target)["broken_rules"] == []

    forecast = run_qmill(qmill, result, samples, "--engine", "reference")
    assert lowest_sqnr(forecast, run_ort(model, samples)) > NOT_BYTES.get(target, 28)
    assert lowest_sqnr(run_qmill(qmill, result, samples), forecast) > 50
    for optimize in (False, True):
        if target in NOT_BYTES:
            theirs = run_ort(result, samples, optimize)
            assert lowest_sqnr(theirs, forecast) > NOT_BYTES[target] + 10
        else:
            assert_layers_agree(qmill, result, samples, optimize)


def real_model(name):
    if name == "resnet18":
        if not common.RESNET18.exists():
            pytest.skip("ResNet-18 is absent; `make models` fetches it")
        return common.RESNET18, Pixels("input", 224, 224)
    return survey.path_of(name), survey.SUBJECTS[name].make


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("target", RULES)
@pytest.mark.parametrize(
    "name",
    ["mobilenet_v1_025_128", "ultraface_rfb320"]
    + [
        pytest.param(name, marks=pytest.mark.slow)
        for name in ("resnet18", "yolox_nano", "ppocr_cls")
    ],
)
def test_a_real_model_keeps_the_rules(qmill, tmp_path, name, target):
    model, make = real_model(name)
    samples, result = make("calib", 2), tmp_path / "out.onnx"
    np.savez(tmp_path / "calib.npz", **samples)
    qmill("quantize", model, "--calib", tmp_path / "calib.npz", "--target", target, "-o", result)
    assert assert_keeps_rules(result, target) > (0 if target == "akida" else 19)
    assert qmill.json("inspect", result, "--target", target)["broken_rules"] == []
    (outputs,) = run_ort(result, [{key: stack[0] for key, stack in samples.items()}], optimize=True)
    assert all(np.isfinite(output).all() for output in outputs.values())


# ---- Arithmetic ----


def pair_of_codes(qmill, folder, target, op):
    """Every pair of codes through one operator: the inputs, the result and their maps."""
    g = Graph(opset=17)
    model = g.save(folder / "model.onnx", g(op, g.input([256, 256]), g.input([256, 256])))
    samples = [{"x0": 3 * s["x0"] + 1, "x1": s["x1"]} for s in g.samples(1)]
    result = quantize(qmill, model, samples, "--target", target, "--policy", "all-in")
    file = Quantized(result)
    (node,) = file.nodes(target, op)
    maps = [file.before(node.input[0]).map, file.before(node.input[1]).map, file.after(node).map]
    codes = np.meshgrid(np.arange(-128, 128), np.arange(-128, 128))
    steps = [each - int(zero) for each, (_, zero) in zip(codes, maps, strict=False)]
    feed = [{f"x{i}": (steps[i] * maps[i][0]).astype(np.float32) for i in range(2)}]
    outputs = run_qmill(qmill, result, feed, "--engine", "reference")
    for isa in qmill.isas():
        assert_same(run_qmill(qmill, result, feed, "--isa", isa), outputs, isa)
    (output,) = outputs[0].values()
    return steps, np.rint(output / maps[2][0]) + maps[2][1], maps


def round_twice(values, ratio):
    """As CMSIS-NN documents its requantization."""
    fraction, exponent = np.frexp(ratio)
    high = (values * round(fraction * 2**31) + 2**30) >> 31
    return np.sign(high) * ((np.abs(high) + (2**-exponent >> 1)) >> -exponent)


def test_cmsis_nn_adds_in_integers(qmill, tmp_path):
    steps, got, ((a, _), (b, _), (y, zero)) = pair_of_codes(qmill, tmp_path, "cmsis_nn", "Add")
    common_scale = 2 * max(a, b)
    terms = [
        round_twice(s << 20, scale / common_scale) for s, scale in zip(steps, (a, b), strict=True)
    ]
    wanted = round_twice(terms[0] + terms[1], common_scale / 2**20 / y) + zero
    np.testing.assert_array_equal(got, np.clip(wanted, -128, 127))


def test_nxp_shifts_a_sum_with_ties_up(qmill, tmp_path):
    steps, got, ((a, _), (b, _), (y, _)) = pair_of_codes(qmill, tmp_path, "nxp_int8", "Mul")
    wanted = np.floor(steps[0] * steps[1] * a * b / y + 0.5)
    np.testing.assert_array_equal(got, np.clip(wanted, -128, 127))


@pytest.mark.parametrize(
    ("rounding", "wanted"),
    [("half_even", [-2, -2, 0, 2]), ("half_away", [-3, -2, 1, 3]), ("half_up", [-2, -1, 1, 3])],
)
def test_ties_follow_the_target(qmill, tmp_path, rounding, wanted):
    target = tmp_path / "chip.yaml"
    target.write_text(
        f"version: 1\nname: chip\nextends: trt_int8\nrounding: {rounding}\npolicy: all-in\n"
        "formats: {activation: {type: int8, scale: 1}}\n"
    )
    flags = ["--target", target]
    _, result, _ = quantized(qmill, tmp_path, lambda g: g("Transpose", g.input([1, 4])), *flags)
    feed = [{"x0": np.float32([[-2.5, -1.5, 0.5, 2.5]])}]
    for engine in ("fast", "reference"):
        (output,) = run_qmill(qmill, result, feed, "--engine", engine)[0].values()
        assert output.ravel().tolist() == wanted


def test_a_float_bias_is_not_rounded_to_the_unit_of_the_sums(qmill, tmp_path):
    def layer(g):
        return g("Conv", g.input([1, 1, 4, 4]), np.full((2, 1, 1, 1), 1000.0), g.normal(2))

    _, result, _ = quantized(qmill, tmp_path, layer, "--target", "ncnn_int8", "--effort", "fast")
    zeros = [{"x0": np.zeros((1, 1, 4, 4), np.float32)}]
    assert_close(run_qmill(qmill, result, zeros), run_ort(result, zeros), share=1e-6)


@pytest.mark.parametrize("target", ["trt_int8", "mnn_int8", "ncnn_int8"])
def test_a_float_bias_fits_the_int32_that_a_runtime_makes_of_it(qmill, tmp_path, target):
    def build(g):
        weights = g.weights(4, 4, 1, 1) * np.float32([1, 1e-9, 1, 0]).reshape(4, 1, 1, 1)
        return g.conv(g("Conv", g.input([1, 4, 6, 6]), weights, [0.0, 2, 1, -2]), 4, 4, 1)

    model, result, samples = quantized(qmill, tmp_path, build, "--target", target)
    assert lowest_sqnr(run_ort(result, samples, optimize=True), run_ort(model, samples)) > 30


@pytest.mark.parametrize("target", ["cmsis_nn", "tengine_int8"])
def test_scores_survive_beside_boxes_under_a_policy_that_takes_more(qmill, tmp_path, target):
    def build(g):
        x = g.input([1, 4, 6, 6])
        boxes, scores = g("Mul", g.conv(x, 4, 4), 640.0), g("Sigmoid", g.conv(x, 4, 4))
        turned = g("Transpose", g("Concat", boxes, scores, axis=1), perm=[0, 2, 3, 1])
        return g("Slice", turned, [4], [8], [3])

    model, result, samples = quantized(qmill, tmp_path, build, "--target", target)
    assert lowest_sqnr(run_qmill(qmill, result, samples), run_ort(model, samples)) > 30


# ---- Several platforms in one model ----


def test_a_split_model_is_requantized_and_each_part_keeps_its_own_rules(qmill, tmp_path):
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(
        "version: 1\noverrides:\n"
        "  - {name: [conv3, relu4], platform: nxp_int8}\n"
        "  - {name: conv10, platform: fp32}\n"
    )
    flags = ["--target", "snpe_int8", "--recipe", recipe]
    model, result, samples = quantized(qmill, tmp_path, network, *flags)
    assert [assert_keeps_rules(result, target) for target in ("snpe_int8", "nxp_int8")] == [5, 1]
    for target in ("snpe_int8", "nxp_int8"):
        assert qmill.json("inspect", result, "--target", target)["broken_rules"] == []
    file = Quantized(result)
    assert file.after(file.node("maxpool2")).dtype == "uint8"
    assert file.before(file.node("conv3").input[0]).dtype == "int8"
    assert file.before(file.node("conv5").input[0]).dtype == "uint8"
    rules = [file.settings[file.node(name).output[0]]["requantize"] for name in ("conv3", "conv5")]
    assert rules == ["single_rounding", "float"]
    assert_layers_agree(qmill, result, samples)
    assert lowest_sqnr(run_qmill(qmill, result, samples), run_ort(model, samples)) > 28


def test_a_recipe_chooses_among_the_configs_of_a_mixed_target(qmill, tmp_path):
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(
        "version: 1\noverrides:\n"
        "  - {name: [conv0, relu1], activation_bits: 16}\n"
        "  - {name: conv7, activation_bits: 4, weight_bits: 4}\n"
        "  - {op: Gemm, weight_bits: 4}\n"
    )
    flags = ["--target", "ppl_cuda_mix", "--recipe", recipe]
    _, result, samples = quantized(qmill, tmp_path, network, *flags)
    file = Quantized(result)
    types = {
        name: [file.before(each).dtype for each in file.node(name).input[:2]]
        for name in ("conv0", "conv3", "conv7", "gemm17")
    }
    assert types == {
        "conv0": ["float16", "float16"],
        "conv3": ["int8", "int8"],
        "conv7": ["int4", "int4"],
        "gemm17": ["int8", "int8"],
    }
    assert np.abs(file.before(file.node("gemm17").input[1]).codes).max() == 7
    assert qmill.json("inspect", result, "--target", "ppl_cuda_mix")["broken_rules"] == []
    assert lowest_sqnr(run_qmill(qmill, result, samples), run_ort(result, samples, True)) > 25


# ---- Akida ----


def akida_nodes(qmill, folder, build):
    g = Graph(opset=17)
    nodes = qmill.json("inspect", g.save(folder / "m.onnx", build(g)), "--target", "akida")["nodes"]
    return {node["name"]: node for node in nodes}


def test_akida_takes_the_first_pattern_that_fits_from_the_input_on(qmill, tmp_path):
    nodes = akida_nodes(qmill, tmp_path, network)
    groups = {name: (node["group"], node["reason"]) for name, node in nodes.items()}
    assert groups["maxpool2"] == ("conv0", "it matches conv")
    assert groups["clip6"] == ("conv5", "it matches depthwise conv")
    assert groups["relu11"] == ("conv10", "it matches conv")
    assert groups["globalaveragepool15"] == ("conv13", "it matches conv")
    assert groups["flatten16"] == ("gemm17", "it matches dense")


def test_akidas_input_quantizer_absorbs_the_preprocessing(qmill, tmp_path):
    def build(g):
        pixels = g("Transpose", g.input([1, 8, 8, 3]), perm=[0, 3, 1, 2])
        scaled = g("Add", g("Mul", pixels, g.normal(3, 1, 1)), g.normal(3, 1, 1))
        return g.conv(scaled, 3, 4)

    nodes = akida_nodes(qmill, tmp_path, build)
    assert [n["reason"] for n in nodes.values()][:3] == ["it matches input quantizer"] * 3
    model, result, samples = quantized(qmill, tmp_path, build, "--target", "akida")
    file = Quantized(result)
    assert file.node("transpose0").input[0] == "x0"
    assert file.after(file.node("transpose0")).scale.shape == (3,)
    assert qmill.json("inspect", result, "--target", "akida")["broken_rules"] == []
    assert lowest_sqnr(run_qmill(qmill, result, samples), run_ort(model, samples)) > 30


def test_akida_names_the_node_that_it_lacks_and_leaves_the_rest_in_float(qmill, tmp_path):
    def build(g):
        return g.conv(g("Tanh", g.conv(g("Abs", g.input([1, 4, 8, 8])), 4, 4)), 4, 4)

    nodes = akida_nodes(qmill, tmp_path, build)
    assert [node["platform"] for node in nodes.values()] == ["fp32", "akida", "fp32", "fp32"]
    assert nodes["tanh2"]["reason"] == "the target has no pattern for it"
    assert "after 'tanh2' (Tanh)" in nodes["conv3"]["reason"]


def test_scales_by_channel_keep_weak_channels_through_a_flatten(qmill, tmp_path):
    gains = np.float32([1, 0.02, 0.1, 1])

    def build(g):
        weak = g("Conv", g.input([1, 4, 3, 3]), g.weights(4, 4, 1, 1) * gains.reshape(4, 1, 1, 1))
        return g("Gemm", g("Flatten", weak), g.weights(8, 36) / gains.repeat(9), transB=1)

    flags = ["--target", "akida", "--effort", "fast"]
    model, result, samples = quantized(qmill, tmp_path, build, *flags)
    assert lowest_sqnr(run_qmill(qmill, result, samples), run_ort(model, samples)) > 35
    onnx.checker.check_model(result, full_check=True)
