"""`quantize --io`: inputs and outputs that hold codes."""

import re

import numpy as np
import onnx
import pytest
from PIL import Image

from graphs import (
    Graph,
    assert_close,
    assert_integer_in_ort,
    assert_same,
    declare,
    lowest_sqnr,
    quantize,
    run_ort,
    run_qmill,
    slow_operators,
    write_samples,
)

TYPES = ["int8", "uint8"]


def convolutions(g):
    return [g.conv(g("Relu", g.conv(g.input([1, 3, 8, 8]), 3, 8)), 8, 4)]


def channels_last(g):
    x = g("Transpose", g.input([1, 8, 8, 3]), perm=[0, 3, 1, 2])
    return [g("Transpose", g.conv(x, 3, 8), perm=[0, 2, 3, 1])]


def output_read_again(g):
    y = g.conv(g.input([1, 3, 8, 8]), 3, 8)
    return [y, g.conv(y, 8, 4)]


def classifier(g):
    y = g("Flatten", g("GlobalAveragePool", g("Relu", g.conv(g.input([1, 3, 8, 8]), 3, 8))))
    return [g("Gemm", y, g.weights(5, 8), g.normal(5), transB=1)]


def float_neighbours(g):
    x = g.input([1, 3, 8, 8])
    return [g("Sin", g.conv(g("Erf", x), 3, 8)), g("Abs", x)]


def halves(g):
    x = g("Cast", g.input([1, 3, 8, 8], np.float16), to=onnx.TensorProto.FLOAT)
    return [g("Cast", g.conv(x, 3, 8), to=onnx.TensorProto.FLOAT16)]


def read_in_a_branch(g):
    x = g.input([1, 3, 8, 8])
    y = g.conv(x, 3, 3)
    branches = {
        f"{side}_branch": onnx.helper.make_graph(
            [onnx.helper.make_node(op, [x, y], [side])], side, [], [declare(side, np.float32)]
        )
        for side, op in (("then", "Add"), ("else", "Sub"))
    }
    positive = g("Greater", g("ReduceMax", x, keepdims=0), 0.0)
    return [y, declare(g("If", positive, **branches), np.float32, [1, 3, 8, 8])]


def build(network, folder):
    g = Graph()
    model = g.save(folder / "model.onnx", *network(g))
    dtype = np.float16 if network is halves else np.float32
    return model, [{k: v.astype(dtype) for k, v in each.items()} for each in g.samples()]


def ports(qmill, model):
    facts = qmill.json("inspect", model)
    return {port["name"]: port for port in facts["inputs"] + facts["outputs"]}


def encode(samples, by_name):
    def codes(x, port):
        ends = np.iinfo(port["dtype"])
        steps = np.rint(x.astype(np.float32) / np.float32(port["scale"])) + port["zero_point"]
        return steps.clip(ends.min, ends.max).astype(port["dtype"])

    return [{name: codes(x, by_name[name]) for name, x in each.items()} for each in samples]


def decode(samples, by_name):
    def numbers(codes, port):
        return (codes.astype(np.float32) - port["zero_point"]) * np.float32(port["scale"])

    return [{name: numbers(x, by_name[name]) for name, x in each.items()} for each in samples]


def target_of(qmill, activations, folder):
    path = folder / "target.yaml"
    text = qmill("targets", "host_int8").stdout
    assert "activation: {type: uint8}" in text
    path.write_text(text.replace("{type: uint8}", f"{{type: {activations}}}"))
    return path


@pytest.mark.parametrize("io", TYPES)
@pytest.mark.parametrize("activations", TYPES)
@pytest.mark.parametrize("network", [convolutions, channels_last, output_read_again])
def test_codes_next_to_a_port_change_no_result(qmill, tmp_path, network, activations, io):
    model, samples = build(network, tmp_path)
    target = ("--target", target_of(qmill, activations, tmp_path))
    expected = run_qmill(qmill, quantize(qmill, model, samples, *target), samples)
    coded = quantize(qmill, model, samples, *target, "--io", io)
    by_name = ports(qmill, coded)
    assert {port["dtype"] for port in by_name.values()} == {io}
    codes = encode(samples, by_name)
    got = run_qmill(qmill, coded, codes)
    assert_same(decode(got, by_name), expected)
    assert_same(run_qmill(qmill, coded, samples), got, "from floats")
    assert_same(run_qmill(qmill, coded, codes, "--engine", "reference"), got)
    assert_close(run_ort(coded, codes, optimize=True), got)
    steps = [
        step["kernel"] for step in qmill.json("bench", coded, "--runs", 1, "--profile")["steps"]
    ]
    assert not [step for step in steps if re.search("quantize|f32|lookup", step)], steps
    assert not slow_operators(qmill, coded, codes[0])


@pytest.mark.parametrize("io", TYPES)
@pytest.mark.parametrize("network", [classifier, float_neighbours, halves, read_in_a_branch])
def test_a_port_without_codes_gets_its_own(qmill, tmp_path, network, io):
    model, samples = build(network, tmp_path)
    coded = quantize(qmill, model, samples, "--io", io)
    by_name = ports(qmill, coded)
    assert {port["dtype"] for port in by_name.values()} == {io}
    got = run_qmill(qmill, coded, samples)
    assert_close(run_ort(coded, encode(samples, by_name)), got)
    wanted = [{k: v.astype(np.float32) for k, v in y.items()} for y in run_ort(model, samples)]
    sqnr = lowest_sqnr(decode(got, by_name), wanted)
    assert sqnr > 28
    compared = qmill.json("compare", model, coded, "--data", model.with_suffix(".calib"))
    assert min(each["sqnr_db"] for each in compared["outputs"]) == pytest.approx(sqnr, abs=0.1)


@pytest.mark.parametrize("io", TYPES)
def test_every_layer_stays_integer_in_ort(qmill, tmp_path, io):
    assert_integer_in_ort(quantize(qmill, *build(classifier, tmp_path), "--io", io))


def test_the_scales_are_reported_to_the_bit(qmill, tmp_path):
    model, samples = build(classifier, tmp_path)
    coded = tmp_path / "coded.onnx"
    calib = write_samples(samples, tmp_path / "calib")
    call = ("quantize", model, "--calib", calib, "-o", coded, "--io", "int8")
    io, text = qmill.json(*call)["io"], qmill(*call).stdout
    assert {port["name"]: port for port in io["inputs"] + io["outputs"]} == ports(qmill, coded)
    graph = onnx.load(coded).graph
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
    for port in io["inputs"] + io["outputs"]:
        (node,) = [node for node in graph.node if port["name"] in (*node.input, *node.output)]
        assert np.float32(port["scale"]) == stored[node.input[1]]
        assert port["zero_point"] == stored[node.input[2]]
        line = f"scale {port['scale']:.9g}, zero point {port['zero_point']}\n"
        assert line in text
        assert line in qmill("inspect", coded).stdout
    assert "scale" not in ports(qmill, model)["x0"]


@pytest.mark.parametrize("io", TYPES)
@pytest.mark.parametrize("preset", ["imagenet", "unit", "raw"])
def test_images_are_encoded(qmill, tmp_path, preset, io):
    model, _ = build(convolutions, tmp_path)
    pixels = np.random.default_rng(0).integers(0, 200, (8, 8, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    images = (tmp_path / "a.png", "--preprocess", preset)
    results = {}
    for kind in ("float", io):
        qmill("quantize", model, "--calib", *images, "-o", tmp_path / "q.onnx", "--io", kind)
        qmill("run", tmp_path / "q.onnx", "--input", *images, "-o", tmp_path / "y.npz")
        results[kind] = [dict(np.load(tmp_path / "y.npz"))]
    assert_same(decode(results[io], ports(qmill, tmp_path / "q.onnx")), results["float"])


def test_raw_pixels_are_the_codes_of_a_model_that_normalizes_by_its_scale(qmill, tmp_path):
    g = Graph()
    y = g("DequantizeLinear", g.input([1, 8, 8, 3], np.uint8), 1 / 128, np.uint8(128))
    pixels = np.random.default_rng(0).integers(0, 256, (8, 8, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    images = (tmp_path / "a.png", "--preprocess", "raw")
    qmill("run", g.save(tmp_path / "m.onnx", y), "--input", *images, "-o", tmp_path / "y.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")[y][0], pixels / 128 - 1)


@pytest.mark.parametrize("io", TYPES)
def test_a_state_has_one_scale(qmill, tmp_path, io):
    g = Graph()
    x, state = g.input([1, 4, 8, 8]), g.input([1, 4, 8, 8])
    y = g("Relu", g("Add", g.conv(x, 4, 4), g("Mul", g.conv(state, 4, 4), 0.5)))
    model, flags = g.save(tmp_path / "m.onnx", y), ("--state", f"{y}={state}")
    samples = [{x: each[x]} for each in g.samples()]
    coded = quantize(qmill, model, samples, "--io", io, *flags)
    by_name = ports(qmill, coded)
    assert [by_name[y][k] for k in ("scale", "zero_point")] == [
        by_name[state][k] for k in ("scale", "zero_point")
    ]
    got = decode(run_qmill(qmill, coded, samples, *flags), by_name)
    sqnr = lowest_sqnr(got, run_qmill(qmill, model, samples, *flags))
    assert sqnr > 25
    compared = qmill.json("compare", model, coded, "--data", model.with_suffix(".calib"), *flags)
    assert compared["outputs"][0]["sqnr_db"] == pytest.approx(sqnr, abs=0.1)

    unpaired = quantize(qmill, model, g.samples(), "--io", io)
    assert "different scales" in qmill.fails("run", unpaired, "-o", tmp_path / "y.npz", *flags)


def test_settings_and_integers_keep_their_types(qmill, tmp_path):
    g = Graph()
    y = g.conv(g.input([1, 3, 8, 8]), 3, 8)
    larger = declare(g("Resize", y, "", g.input([4])), np.float32, [None] * 4)
    model = g.save(tmp_path / "m.onnx", larger, g("ArgMax", y))
    samples = [each | {"x1": np.float32([1, 1, 2, 2])} for each in g.samples()]
    calib, coded = write_samples(samples, tmp_path / "calib"), tmp_path / "coded.onnx"
    done = qmill("quantize", model, "--calib", calib, "-o", coded, "--io", "int8")
    assert "input 'x1' stays float" in done.stderr
    dtypes = [port["dtype"] for port in ports(qmill, coded).values()]
    assert dtypes == ["int8", "float32", "int8", "int64"]


def test_refusals(qmill, tmp_path):
    model, samples = build(convolutions, tmp_path)
    out = tmp_path / "out"
    flags = ("--mode", "dynamic", "--io", "int8")
    assert "static mode" in qmill.fails("quantize", model, "-o", out, *flags, status=2)
    coded = quantize(qmill, model, samples, "--io", "int8")
    samples[0]["x0"][0, 1, 2, 3] = np.nan
    bad = write_samples(samples, tmp_path / "bad")
    assert "element [0,1,2,3] is NaN" in qmill.fails("run", coded, "--input", bad, "-o", out)
    assert not out.exists()
