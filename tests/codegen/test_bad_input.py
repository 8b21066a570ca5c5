"""What codegen refuses, and names that would be trouble in C."""

import re

import numpy as np
import onnx
import pytest

import graphs
from graphs import Graph, declare
from toolchains import INTEGERS, STRICT, call


def refusal(qmill, model, *flags):
    folder = model.with_name("code")
    message = qmill.fails("codegen", model, "-o", folder, *flags)
    assert not folder.exists()
    return message


def layer(g, shape=(1, 3, 6, 6)):
    return g("Relu", g.conv(g.input(shape), 3, 4))


def quantized(qmill, g, folder, *outputs, **sizes):
    model = g.save(folder / "model.onnx", *outputs)
    return graphs.quantize(qmill, model, g.samples(2, **sizes), *INTEGERS)


REFUSED = {
    "data-dependent shape": (
        lambda g, x: declare(g("NonZero", x), np.int64, [4, None]),
        r"'nonzero2' \(NonZero\): the shape .* depends on the data.*cut the model before it",
    ),
    "no kernel": (
        lambda g, x: g("LRN", x, size=3),
        r"'lrn2' \(LRN\): generated code has no kernel for it: replace it, or cut the model",
    ),
    "selection by value": (
        lambda g, x: g("TopK", x, [2], outputs=2)[0],
        r"'topk2' \(TopK\): generated code has no kernel",
    ),
    "two activations": (
        lambda g, x: g("MatMul", x, x),
        r"'matmul2'.*multiplies only by constant weights: replace it",
    ),
    "three dimensions": (
        lambda g, x: g("Conv", g("Unsqueeze", x, [2]), g.weights(2, 4, 1, 3, 3)),
        r"'conv3'.*no windows of three dimensions: replace it",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_node_is_named_with_the_way_out(qmill, case, tmp_path):
    g, (build, pattern) = Graph(), REFUSED[case]
    model = quantized(qmill, g, tmp_path, build(g, layer(g)))
    assert re.search(f"{model}: node {pattern}", refusal(qmill, model))


def test_float_model(qmill, tmp_path):
    g = Graph()
    message = refusal(qmill, g.save(tmp_path / "model.onnx", layer(g)))
    assert re.search(r"node 'conv0' \(Conv\).*quantize it first", message)


def test_layer_that_a_recipe_left_in_float(qmill, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "model.onnx", g.conv(g.conv(layer(g), 4, 4), 4, 4))
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text("version: 1\noverrides:\n  - {name: conv2, platform: fp32}\n")
    message = refusal(qmill, graphs.quantize(qmill, model, g.samples(2), "--recipe", recipe))
    assert re.search(r"node 'conv2' \(Conv\).*it is in float", message)


def test_open_shape_until_it_is_given(qmill, tmp_path):
    g = Graph()
    model = quantized(qmill, g, tmp_path, layer(g, ("n", 3, "side", "side")), n=1, side=6)
    assert re.search(
        r"input 'x0' has the open shape \[\?,3,\?,\?\].*--shape", refusal(qmill, model)
    )
    qmill("codegen", model, "-o", tmp_path / "code", "--name", "net", "--shape", "x0=2x3x5x5")
    assert "#define NET_OUTPUT_COUNT 200\n" in (tmp_path / "code/net.h").read_text()


@pytest.mark.parametrize("name", ["9lives", "a-b", "../up", "_x", "qm_x", "stdint", "x" * 49])
def test_name_that_will_not_do(qmill, name, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "model.onnx", g("Relu", g.input([4])))
    assert f"the name '{name}' will not do" in refusal(qmill, model, "--name", name)


def test_files_are_written_together_or_not_at_all(qmill, tmp_path):
    g = Graph()
    model, folder = quantized(qmill, g, tmp_path, layer(g)), tmp_path / "code"
    qmill("codegen", model, "-o", folder, "--name", "net")
    first = {path.name: path.read_bytes() for path in folder.iterdir()}
    qmill("codegen", model, "-o", folder, "--name", "net")
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == first

    (folder / "net.h").write_text("old")
    (folder / "net.c").unlink()
    (folder / "net.c").mkdir()
    assert "net.c: cannot write" in qmill.fails("codegen", model, "-o", folder, "--name", "net")
    assert (folder / "net.h").read_text() == "old"
    assert {path.name for path in folder.iterdir()} == first.keys()


TROUBLE = [
    "*/ #error escaped /*",
    "ends in a slash /",
    "line\n#error escaped",
    "joined *\\\n/ #error escaped",
    "trigraph *??/\n/ #error escaped",
    "%s%n $a $y",
    "\u202eright to left \u00e9",
    "int",
    "Int",
    "0",
    "input_1",
    "x" * 5000,
]


def test_names_stay_inside_comments_and_identifiers(qmill, tmp_path):
    g = Graph()
    outputs = [g("Relu", g.conv(g.input([1, 3, 2, 2]), 3, 4)) for _ in TROUBLE]
    model = onnx.load(quantized(qmill, g, tmp_path, *outputs))
    names = {f"x{i}": text for i, text in enumerate(TROUBLE)}
    names |= {name: f"{text}." for name, text in zip(outputs, TROUBLE, strict=True)}
    for port in (*model.graph.input, *model.graph.output):
        port.name = names[port.name]
    for index, node in enumerate(model.graph.node):
        node.name = TROUBLE[index // 7 % len(TROUBLE)]
        node.input[:] = [names.get(name, name) for name in node.input]
        node.output[:] = [names.get(name, name) for name in node.output]
    path = graphs.save(model, tmp_path / "2 *\\\n??#error.onnx")

    report = qmill.json("codegen", path, "-o", tmp_path / "code")
    assert report["name"] == "model_2_error"
    files = [tmp_path / "code" / name for name in report["files"]]
    assert all(re.fullmatch(r"[\n -~]*", file.read_text()) for file in files)
    call("gcc", *STRICT, *(file for file in files if file.suffix == ".c"), "-o", tmp_path / "test")
    call(tmp_path / "test")
