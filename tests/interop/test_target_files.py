"""Targets that users write, and `inspect`'s check of a model against a target."""

import re
import shlex

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import common
from graphs import Graph, lowest_sqnr, quantize, quantize_in_ort, run_ort, run_qmill, save
from random_settings import random_target, write_yaml
from target_rules import Quantized, attribute
from test_targets import network, quantized

HEAD = "version: 1\nname: chip\n"


def target_file(folder, text, name="chip.yaml"):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text(HEAD + text)
    return folder / name


def extension(folder, base="ppl_cuda_int8", **formats):
    lines = "".join(f"  {name}: {{{fields}}}\n" for name, fields in formats.items())
    return target_file(folder, f"extends: {base}\nformats:\n{lines}")


def broken(qmill, model, target):
    done = qmill.call("inspect", model, "--target", target)
    lines = re.findall(r"^broken +(.*)", done.stdout, re.MULTILINE)
    assert done.returncode == (1 if lines else 0), done.stderr
    return lines


def test_the_manuals_walk_through_adding_a_target(qmill, tmp_path):
    manual = (common.ROOT / "docs/targets.md").read_text().split("## Adding a target")[1]
    (tmp_path / "my_chip.yaml").write_text(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    g = Graph(opset=17)
    g.save(tmp_path / "model.onnx", network(g))
    for name in ("calib.npy", "eval.npy"):
        np.save(tmp_path / name, g.normal(8, 3, 12, 12))
    commands = re.search(r"```sh\n(.*?)```", manual, re.DOTALL)[1].splitlines()
    for command in commands:
        done = qmill.call(*shlex.split(command, comments=True)[1:], cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    file = Quantized(tmp_path / "chip.onnx")
    layers = file.nodes("my_chip", "Conv", "Gemm")
    assert len(layers) == 7
    for node in layers:
        weight = file.before(node.input[1])
        assert np.abs(weight.codes).max() <= 31
        assert np.all(np.frexp(weight.scale)[0] == 0.5)


@pytest.mark.parametrize(
    ("formats", "dtypes", "decibels"),
    [
        (("type: int16, symmetric: true", "type: int16, range: [-2047, 2047]"), "int16", 55),
        (("type: uint4", "type: uint4"), "uint4", 8),
        (("type: int8, range: [-32, 31]", "type: int8, range: [-2, 1]"), "int8", 1),
        (("type: bfloat16", "type: bfloat16"), "bfloat16", 38),
        (("type: float8_e5m2", "type: float8_e5m2, per: channel"), "float8_e5m2", 15),
    ],
)
def test_every_kind_of_format_is_written_and_run(qmill, tmp_path, formats, dtypes, decibels):
    target = extension(tmp_path, "trt_int8", activation=formats[0], weight=formats[1])
    model, result, samples = quantized(qmill, tmp_path, network, "--target", target)
    file = Quantized(result)
    assert {file.before(name).dtype for name in file.node("conv3").input[:2]} == {dtypes}
    assert not broken(qmill, result, target)
    ours = run_qmill(qmill, result, samples)
    assert lowest_sqnr(ours, run_ort(model, samples)) > decibels
    assert lowest_sqnr(ours, run_ort(result, samples, optimize=True)) > decibels + 5


def test_scales_stay_within_their_bounds(qmill, tmp_path):
    target = extension(tmp_path, activation="type: int8, min_scale: 0.03, max_scale: 2^-5")
    _, result, _ = quantized(qmill, tmp_path, network, "--target", target)
    file = Quantized(result)
    scales = {file.before(node.input[0]).scale.item() for node in file.nodes("chip", "Conv")}
    assert (min(scales), max(scales)) == (np.float32(0.03), 2**-5)


def test_weights_make_room_for_a_narrow_bias_and_accumulator(qmill, tmp_path):
    text = (
        "extends: ppl_cuda_int8\nformats: {bias: {type: int32, range: [-512, 511]}}\nconfigs:\n"
        "  weighted: {input: activation, weight: weight, bias: bias, accumulator_bits: 17}\n"
    )
    target = target_file(tmp_path, text)
    model, result, samples = quantized(qmill, tmp_path, network, "--target", target)
    file, widest = Quantized(result), []
    for node in file.nodes("chip", "Conv", "Gemm"):
        weight, bias = (file.before(name).codes.astype(int) for name in node.input[1:])
        rows = weight.reshape(len(weight), -1)
        assert np.abs(bias).max() <= 512
        for worst in (np.where(rows > 0, 127, -128), np.where(rows > 0, -128, 127)):
            widest.append(np.abs((rows * worst).sum(axis=1) + bias).max())
    assert 2**15 < max(widest) < 2**16
    assert not broken(qmill, result, target)
    assert lowest_sqnr(run_qmill(qmill, result, samples), run_ort(model, samples)) > 15

    _, result, _ = quantized(qmill, tmp_path, network, "--target", "ppl_cuda_int8")
    found = "\n".join(broken(qmill, result, target))
    assert "its sums must fit in 17 bits" in found
    assert "its bias must keep to the codes -512 to 511" in found


def test_a_bias_that_no_allowed_scale_holds_is_an_error(qmill, tmp_path):
    target = extension(tmp_path, weight="type: int8, max_scale: 2^-40")
    g = Graph()
    model = g.save(tmp_path / "m.onnx", g.conv(g.input([1, 2, 4, 4]), 2, 2))
    np.save(tmp_path / "x.npy", g.normal(2, 2, 4, 4))
    flags = ["--calib", tmp_path / "x.npy", "--target", target, "-o", tmp_path / "out.onnx"]
    assert "m.onnx: node 'conv0' (Conv): its bias or its sums" in qmill.fails(
        "quantize", model, *flags
    )
    assert not (tmp_path / "out.onnx").exists()


def test_a_fixed_scale_is_not_forced_on_a_tensor_that_it_would_clip(qmill, tmp_path):
    def build(g):
        y = g.conv(g.input([1, 4, 6, 6]), 4, 4)
        gate = g("Transpose", g("Sigmoid", y), perm=[0, 1, 3, 2])
        both = g("Concat", gate, g("Sigmoid", g.conv(y, 4, 4)), axis=1)
        return g.conv(g("Concat", both, y, axis=1), 12, 4)

    model, result, samples = quantized(qmill, tmp_path, build, "--target", "cmsis_nn")
    file = Quantized(result)
    (joined,) = file.nodes("cmsis_nn", "Concat")
    assert file.after(joined).map == (1 / 256, -128)
    assert not broken(qmill, result, "cmsis_nn")
    assert lowest_sqnr(run_qmill(qmill, result, samples), run_ort(model, samples)) > 30


def test_a_reshaped_tensor_keeps_its_range_when_the_node_before_it_is_left_in_float(
    qmill, tmp_path
):
    def build(g):
        x = g.input([1, 4, 2, 2])
        large, small = (g("Conv", x, gain * g.weights(4, 4, 1, 1)) for gain in (100, 1))
        joined = g("Concat", large, small, axis=1)
        return g("Add", g("Gemm", g("Flatten", joined), g.weights(32, 8)), g("ReduceMin", joined))

    model, result, samples = quantized(qmill, tmp_path, build)
    assert not Quantized(result).nodes("host_int8", "Concat")
    assert lowest_sqnr(run_qmill(qmill, result, samples), run_ort(model, samples)) > 30


def test_a_shared_term_fuses_a_layer_with_its_silu_unless_something_else_reads_it(qmill, tmp_path):
    g = Graph()
    first = g.conv(g.input([1, 4, 4, 4]), 4, 4)
    second = g.conv(g("Mul", first, g("Sigmoid", first)), 4, 4)
    result = g("Add", g("Mul", second, g("Sigmoid", second)), second)
    nodes = qmill.json("inspect", g.save(tmp_path / "m.onnx", result), "--target", "trt_int8")[
        "nodes"
    ]
    assert [node["group"] for node in nodes[:4]] == ["conv0", "conv0", "conv0", "conv3"]
    assert "conv3" not in [node["group"] for node in nodes[4:]]


def test_a_file_extends_one_beside_it(qmill, tmp_path):
    target_file(tmp_path, "extends: nxp_int8\nformats: {weight: {type: uint8}}\n", "lib/base.yaml")
    target = target_file(tmp_path, "extends: base.yaml\nrounding: half_away\n", "lib/chip.yaml")
    _, result, _ = quantized(qmill, tmp_path, network, "--target", target)
    file = Quantized(result)
    assert file.before(file.node("conv3").input[1]).dtype == "uint8"
    settings = file.settings[file.node("conv3").output[0]]
    assert (settings["rounding"], settings["export"]) == ("half_away", "nxp")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("extends: trt_in8\n", ["chip.yaml:3:10", "did you mean 'trt_int8'?"]),
        ("extends: chip.yaml\n", ["chip.yaml:3:10", "in a circle"]),
        ("extends: x86\nformats: {weigth: {type: int8}}\n", [":4:11", "did you mean 'weight'?"]),
        ("extends: x86\nmultiplier_bits: 8\n", [":4:18", "needs 'requantize: single_rounding'"]),
        ("extends: x86\nexport: ncn\n", [":4:9", "did you mean 'ncnn'?"]),
        (
            "extends: nxp_int8\nformats: {weight: {type: float16}}\n",
            ["chip.yaml:3:10", "int32 bias"],
        ),
        (
            "extends: x86\npatterns: [{match: Conv, configs: plain, output: shared}]\n",
            [":4:20", "cannot share its input's scale"],
        ),
        ("formats: {}\n", [":1:1", "'configs' is missing"]),
    ],
)
def test_a_contradictory_file_is_refused_with_its_line(qmill, tmp_path, text, words):
    message = qmill.fails("targets", target_file(tmp_path, text))
    assert all(word in message for word in words), message


# ---- The check ----


@pytest.mark.parametrize(
    ("made_for", "held_against", "finding"),
    [
        ("host_int8", "trt_int8", "conv0 (Conv): its input must be int8, but is uint8"),
        ("cmsis_nn", "ppl_cuda_int8", "its input must be symmetric, with the zero point 0"),
        ("ppl_cuda_int8", "nxp_int8", "its weight must have a power of two as its scale"),
        ("ppl_cuda_int8", "trt_int8", "its bias must be float32, but is int32"),
        ("nxp_int8", "fpga_int8", "its weight must have one scale, but has 8"),
        ("ppl_cuda_int8", "metax_int8_c", "its output must keep to the codes -127 to 127"),
        ("mnn_int8", "ncnn_int8", "conv3 (Conv): its weight must keep to the codes -31 to 31"),
        ("mnn_int8", "ncnn_int8", "conv10 (Conv): its weight must have one scale for each group"),
        ("trt_int8", "ppl_dsp_ti_int8", "add8 (Add): its inputs must share one scale"),
        ("host_int8", "hexagon_int8", "concat12 (Concat): its input and output must share"),
        ("hexagon_int8", "host_int8", "two neighbouring weights must add up to at most 128"),
        ("nxp_int8", "akida", "its bias must be a code of 8 bits and a shift"),
        ("ppl_cuda_int8", "ppl_cuda_fp16", "its weight must be float16, but is int8"),
    ],
)
def test_each_broken_rule_is_named(qmill, tmp_path, made_for, held_against, finding):
    _, result, _ = quantized(qmill, tmp_path, network, "--target", made_for)
    lines = broken(qmill, result, held_against)
    assert any(finding in line for line in lines), lines


def scale_bias(file):
    decoder = file.producers[file.node("conv3").input[2]]
    (scale,) = [t for t in file.model.graph.initializer if t.name == decoder.input[1]]
    scale.CopyFrom(numpy_helper.from_array(2 * numpy_helper.to_array(scale), scale.name))


def turn_weight(file):
    decoder = file.producers[file.node("conv3").input[1]]
    assert attribute(decoder, "axis", 1) == 0
    decoder.attribute[0].i = 1


@pytest.mark.parametrize(
    ("edit", "finding"),
    [(scale_bias, "the scale input * weight"), (turn_weight, "its scales along axis 0")],
)
def test_an_edited_file_is_caught(qmill, tmp_path, edit, finding):
    file = Quantized(quantized(qmill, tmp_path, network)[1])
    edit(file)
    lines = broken(qmill, save(file.model, tmp_path / "edited.onnx"), "host_int8")
    assert lines
    assert all(line.startswith("conv3 (Conv)") for line in lines)
    assert any(finding in line for line in lines)


@pytest.mark.parametrize("form", ["QDQ", "QOperator"])
def test_another_tools_model_is_checked(qmill, tmp_path, form):
    g = Graph(opset=17)
    first = g("Relu", g.conv(g.input([1, 4, 6, 6]), 4, 4))
    model = g.save(tmp_path / "m.onnx", g("Add", first, g.conv(first, 4, 4)))
    theirs = quantize_in_ort(model, g.samples(), form, activations="uint8")
    assert [line for line in broken(qmill, theirs, "hexagon_int8") if "(Conv)" in line] == []
    assert sum("input must be int8" in line for line in broken(qmill, theirs, "trt_int8")) == 3
    assert not broken(qmill, model, "trt_int8")


def test_a_layer_that_the_target_lacks_is_named(qmill, tmp_path):
    g = Graph()
    result = g("ConvTranspose", g.input([1, 4, 4, 4]), g.weights(4, 4, 2, 2))
    model = quantize(qmill, g.save(tmp_path / "m.onnx", result), g.samples(), "--io", "int8")
    onnx.checker.check_model(model)
    assert not broken(qmill, model, "host_int8")
    (line,) = broken(qmill, model, "ncnn_int8")
    assert line.endswith("(ConvTranspose): it is quantized, but the target has no pattern for it")


def test_what_is_made_for_a_random_target_keeps_its_rules(qmill, tmp_path):
    g = Graph()
    x = g("Relu", g.conv(g.input([1, 2, 4, 4]), 2, 4))
    x = g("Add", g.conv(x, 4, 4, 1, group=4), x)
    x = g("MaxPool", g("Concat", x, g("Sigmoid", x), axis=1), kernel_shape=[3, 3])
    x = g("Gemm", g("Flatten", x), g.normal(32, 4), g.normal(4))
    model = g.save(tmp_path / "model.onnx", g("MatMul", x, g.normal(4, 5)))
    np.save(calib := tmp_path / "calib.npy", g.normal(8, 1, 2, 4, 4))
    target, result, made = tmp_path / "target.yaml", tmp_path / "result.onnx", 0
    for seed in range(300):
        write_yaml(target, random_target(seed))
        done = qmill.call("quantize", model, "--calib", calib, "--target", target, "-o", result)
        if done.returncode == 0:  # Some of the targets contradict themselves.
            checked = qmill.call("inspect", result, "--target", target)
            assert checked.returncode == 0, (seed, checked.stdout + checked.stderr)
            made += 1
    assert made > 200
