"""What a firmware engineer gets from real models: results, sizes and dependencies."""

import re
import shutil

import numpy as np
import onnx
import pytest

import graphs
from toolchains import (
    FPU,
    INTEGERS,
    M4,
    M4_BY_CLANG,
    ROOT,
    STRICT,
    call,
    generate,
    run_on_board,
    section_sizes,
    undefined_symbols,
)

DEMO = ROOT / "examples/demo/model.onnx"
SHAPES = {
    "demo": (1, 1, 28, 28),
    "mnist_cntk": (1, 1, 28, 28),
    "mobilenet_v1_025_128": (1, 3, 128, 128),
    "ppocr_cls": (1, 3, 48, 96),
    "ultraface_rfb320": (1, 3, 240, 320),
    "yunet_n": (1, 3, 64, 64),
}


def copy_model(request, name, folder):
    """The float model, and noise to feed it."""
    path = (
        DEMO if name == "demo" else request.getfixturevalue("shared") / f"data/models/{name}.onnx"
    )
    graph = onnx.load(path).graph
    (port,) = {each.name for each in graph.input} - {each.name for each in graph.initializer}
    noise = np.random.default_rng(0).uniform(-1, 1, (2, *SHAPES[name])).astype(np.float32)
    return shutil.copyfile(path, folder / f"{name}.onnx"), [{port: x} for x in noise]


@pytest.fixture(scope="module", params=["demo", "mobilenet_v1_025_128"])
def classifier(request, qmill, tmp_path_factory):
    model, samples = copy_model(request, request.param, tmp_path_factory.mktemp("classifier"))
    code = generate(qmill, model, samples, *INTEGERS)
    assert np.unique(*code.expected.values()).size > 5
    return model, code


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_exact_on_the_host(classifier, compiler):
    classifier[1].check_on_host(compiler, "-O1")


@pytest.mark.parametrize("compiler", [M4, M4_BY_CLANG], ids=["gcc", "clang"])
def test_exact_on_a_cortex_m4(classifier, compiler):
    code = classifier[1]
    instructions = code.check_on_board("-mfloat-abi=soft", compiler=compiler)
    print(f"{instructions} instructions, {instructions / code.report['macs']:.2f} for each product")
    assert instructions < 2.5 * code.report["macs"]


def test_small_and_free_of_floats_and_libraries(classifier):
    code = classifier[1]
    objects = code.compile(*M4, "-Os")  # for soft floats, so any would show as a call
    assert undefined_symbols(objects) <= {"memcpy", "memset"}
    assert code.report["float_node"] is None
    for part in (".c", "_kernels.h", "_weights.h"):
        text = re.sub(r"/\*.*?\*/", "", (code.folder / f"net{part}").read_text(), flags=re.S)
        assert not re.search(r"\b(float|double)\b", text)

    sizes = section_sizes(objects)
    print(sizes, code.report)
    assert sizes["text"] < 5000 and sizes["data"] == sizes["bss"] == 0
    assert code.report["flash_bytes"] == pytest.approx(sizes["rodata"], rel=0.01)


def largest_set_alive(path, sample):
    """In elements, from the float model. An activation is taken to be fused, and a view is free."""
    model = onnx.load(path)
    model.graph.ClearField("value_info")
    (port,) = (each for each in model.graph.input if each.name in sample)
    port.CopyFrom(graphs.declare(port.name, np.float32, sample[port.name].shape))
    shapes = {k: v.type.tensor_type.shape.dim for k, v in graphs.declarations(model).items()}
    owner, spans = {port.name: port.name}, {port.name: [0, 0]}
    for step, node in enumerate(model.graph.node):
        for name in set(node.input) & owner.keys():
            spans[owner[name]][1] = step
        free = node.op_type in {"Relu", "Clip", "Reshape", "Flatten"}
        owner[node.output[0]] = owner[node.input[0]] if free else node.output[0]
        spans.setdefault(owner[node.output[0]], [step, step])
    sizes = {name: np.prod([max(dim.dim_value, 1) for dim in shapes[name]]) for name in spans}
    return max(
        sum(sizes[name] for name, (first, last) in spans.items() if first <= step <= last)
        for step in range(len(model.graph.node))
    )


def test_arena_is_less_than_the_tensors_alive_at_once(classifier):
    model, code = classifier
    alive = largest_set_alive(model, code.sample)
    print(f"an arena of {code.report['arena_bytes']}, for {alive} alive at once")
    assert alive / 2 < code.report["arena_bytes"] < 0.8 * alive
    ports = sum(x.nbytes for x in (*code.sample.values(), *code.expected.values()))
    assert code.report["ram_bytes"] == code.report["arena_bytes"] + ports


def test_self_test_passes_and_can_fail(request, qmill, tmp_path):
    code = generate(qmill, *copy_model(request, "demo", tmp_path))
    run_on_board(tmp_path, *FPU, *STRICT, code.source, code.self_test)
    program = tmp_path / "self_test"
    call("gcc", "-Wall", "-Wextra", "-Werror", code.source, code.self_test, "-o", program)
    assert "passed" in call(program)

    code.source.write_text(code.source.read_text().replace(".pad = 1", ".pad = 0", 1))
    call("gcc", code.source, code.self_test, "-o", program)
    with pytest.raises(AssertionError, match="FAILED"):
        call(program)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("mnist_cntk", INTEGERS),
        ("ppocr_cls", INTEGERS),
        ("ultraface_rfb320", []),
        ("yunet_n", INTEGERS),
    ],
)
def test_other_real_models(request, qmill, name, flags, tmp_path):
    code = generate(qmill, *copy_model(request, name, tmp_path), *flags)
    code.check_on_board(*FPU)
    assert (code.report["float_node"] is None) == (flags == INTEGERS)


def test_example_project(qmill, tmp_path):
    calib = tmp_path / "calib.npy"
    blocks = np.random.default_rng(0).uniform(-0.5, 1, (16, 1, 4, 7)).clip(0).astype(np.float32)
    np.save(calib, blocks.repeat(7, axis=2).repeat(4, axis=3))
    settings = [f"QMILL={qmill.binary}", f"CALIB={calib}", f"OUT={tmp_path}"]
    printed = call("make", "-C", ROOT / "examples/cortex_m", "run", "self-test", *settings)
    assert re.search(r"^trousers, in \d{8} instructions$", printed, re.M)
