"""A model on several platforms is exported in parts, which the manifest joins."""

import onnx
import pytest

from exports import Export, export, network
from graphs import Graph, assert_same, run_ort, run_qmill
from tables import requantized


def split(qmill, folder, g, outputs, target, platforms, **sizes):
    recipe = folder / "recipe.yaml"
    rows = [f"  - {{name: {name}, platform: {platform}}}\n" for name, platform in platforms.items()]
    recipe.write_text("version: 1\noverrides:\n" + "".join(rows))
    model = g.save(folder / "model.onnx", *outputs)
    return export(qmill, model, g.samples(2, **sizes), target, "--recipe", recipe)


def chain(manifest, run_part, sample):
    """Knows nothing but the manifest."""
    assert manifest["version"] == 1
    tensors = {port["name"]: sample[port["name"]] for port in manifest["inputs"]}
    for part in manifest["parts"]:
        results = run_part(part, {port["name"]: tensors[port["name"]] for port in part["inputs"]})
        for port in part["outputs"]:
            tensor = tensors[port["name"]] = results[port["name"]]
            assert tensor.dtype == port["dtype"]
            assert all(dim in (None, n) for dim, n in zip(port["shape"], tensor.shape, strict=True))
    return {port["name"]: tensors[port["name"]] for port in manifest["outputs"]}


def assert_parts_give_the_whole(made):
    def in_ort(part, feeds):
        return run_ort(made.folder / part["files"]["qdq"], [feeds])[0]

    def in_qmill(part, feeds):
        return run_qmill(made.qmill, made.folder / part["files"]["qdq"], [feeds])[0]

    for part in made.manifest["parts"]:
        onnx.checker.check_model(made.folder / part["files"]["qdq"], full_check=True)
    whole = run_ort(made.quantized, made.samples)
    assert_same([chain(made.manifest, in_ort, sample) for sample in made.samples], whole)
    # Each part still has its platform's arithmetic.
    assert_same([chain(made.manifest, in_qmill, x) for x in made.samples], made.forecast())


def platforms(made):
    return [part["platform"] for part in made.manifest["parts"]]


def test_two_targets_and_float(qmill, tmp_path):
    g = Graph()
    moved = {
        "conv0": "fp32",
        "relu1": "fp32",
        "conv12": "ncnn_int8",
        "relu13": "ncnn_int8",
        "gemm16": "trt_int8",
    }
    made = split(qmill, tmp_path, g, [network(g)], "qnn_dsp_int8", moved)
    assert platforms(made) == ["fp32", "qnn_dsp_int8", "ncnn_int8", "trt_int8"]
    formats = [part["format"] for part in made.manifest["parts"]]
    assert formats == ["qdq", "encodings", "ncnn", "tensorrt"]
    assert_parts_give_the_whole(made)


def test_targets_of_one_format_each_get_the_scale_between_them(qmill, tmp_path):
    g = Graph()
    y = g.conv(g("Relu", g.conv(g.input([1, 4, 6, 6]), 4, 4)), 4, 4)
    made = split(qmill, tmp_path, g, [y], "qnn_dsp_int8", {"conv2": "ppl_dsp_int8"})
    assert_parts_give_the_whole(made)

    class Second(Export):
        part = made.manifest["parts"][1]

    second = Second(qmill, made.quantized, made.folder, [])
    feeds = [{second.part["inputs"][0]["name"]: g.normal(1, 4, 6, 6)}]
    assert_same(run_ort(requantized(second), feeds), run_ort(second.file("qdq"), feeds))


@pytest.mark.parametrize("shape", [["N", 4, 6, 6], ["N", 4, "H", "H"]])
def test_shapes_skips_and_inner_outputs_cross_parts(qmill, tmp_path, shape):
    g = Graph()
    x = g.input(shape)
    first = g.conv(x, 4, 4)
    size = g("Shape", first)
    middle = g("Sigmoid", g.conv(first, 4, 4))
    last = g.conv(g("Add", g("Reshape", g("Flatten", middle), size), first), 4, 4)
    outputs = [g("Add", last, x), first]
    moved = {"conv2": "fp16", "sigmoid3": "fp32"}
    made = split(qmill, tmp_path, g, outputs, "host_int8", moved, N=3, H=5)
    assert platforms(made) == ["host_int8", "fp16", "fp32", "host_int8"]
    ports = [port for part in made.manifest["parts"] for port in part["inputs"]]
    assert {port["dtype"] for port in ports} == {"float32"}
    assert ports[1]["shape"][0] is None
    assert_parts_give_the_whole(made)


def test_what_a_target_leaves_in_float_stays_in_its_part(qmill, tmp_path):
    g = Graph()
    y = g.conv(g("Erf", g.conv(g.input([1, 4, 6, 6]), 4, 4)), 4, 4)
    made = export(qmill, g.save(tmp_path / "model.onnx", y), g.samples(2), "host_int8")
    assert platforms(made) == ["host_int8"]
    assert sorted(path.name for path in made.folder.iterdir()) == ["manifest.json", "model.onnx"]


@pytest.mark.parametrize("seed", range(4))
def test_any_assignment_of_platforms_runs(qmill, tmp_path, seed):
    g = Graph(seed)
    y = network(g)
    choices = ["fp32", "mnn_int8", "ncnn_int8", "snpe_int8", "tengine_int8", "trt_int8"]
    moved = {node.name: g.rng.choice(choices) for node in g.nodes if node.op_type != "Mul"}
    assert_parts_give_the_whole(split(qmill, tmp_path, g, [y], "host_int8", moved))
