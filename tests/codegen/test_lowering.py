"""Generated code against the engine, on random networks and on what those lack.

QMILL_SEEDS=1000:3000 tries other seeds.
"""

import os

import numpy as np
import pytest

import graphs
from graphs import Graph
from random_graphs import RandomGraph
from toolchains import FPU, INTEGERS, M4, Code, call, generate, undefined_symbols

SEEDS = range(*map(int, os.environ.get("QMILL_SEEDS", "0:12").split(":")))
SANITIZED = ["gcc", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]


class WithoutAttention(RandomGraph):
    """Generated code has no product of two activations."""

    def pick(self, *choices):
        return super().pick(*(each for each in choices if each is not RandomGraph.attention))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_network(qmill, seed, tmp_path):
    graph = WithoutAttention(seed)
    model, samples = graph.finish(tmp_path / "model.onnx"), graph.feeds()
    target = ("cmsis_nn", "host_int8")[seed % 2]
    flags = ["--target", target, "--policy", "all-in", "--io", ("int8", "uint8", "float")[seed % 3]]
    code = generate(qmill, model, samples, *flags)
    if seed % 4 < 2:
        code.check_on_host(*SANITIZED)
    else:
        code.check_on_board(*FPU)


def small_network(g):
    x = g("Relu", g.conv(g.input([1, 3, 9, 9]), 3, 8))
    x = g("Add", x, g.conv(x, 8, 8, group=8))
    x = g("AveragePool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    return g("Gemm", g("Flatten", g("Mul", x, x)), g.weights(7, 200), g.normal(7), transB=1)


@pytest.mark.parametrize("target", ["qnnpack", "trt_int8", "ncnn_int8", "nxp_int8", "fpga_int8"])
def test_arithmetic_of_other_targets(qmill, target, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "model.onnx", small_network(g))
    generate(qmill, model, g.samples(), "--target", target).check_on_board(*FPU)


def test_weights_with_zero_points(qmill, tmp_path):
    g = Graph()
    model, samples = g.save(tmp_path / "model.onnx", small_network(g)), g.samples()
    theirs = graphs.quantize_in_ort(model, samples, "QDQ", "uint8", "uint8", per_channel=False)
    code = Code(qmill, theirs, samples[0])
    assert "zero_points" in code.source.read_text()
    code.check_on_board(*FPU)


def test_floats_around_the_layers(qmill, tmp_path):
    g = Graph()
    x = g("Div", g("Sub", g.input([2, 3, 8, 8]), g.normal(3, 1, 1)), 3.0)
    x = g.conv(g("MaxPool", x, kernel_shape=[3, 3], pads=[1] * 4), 3, 6)
    outputs = [
        g("Softmax", x, axis=1),
        *(g(op, g("Mul", x, 3.0)) for op in ("Tanh", "HardSigmoid", "HardSwish")),
        g("AveragePool", x, kernel_shape=[3, 2], strides=[2, 2], pads=[1] * 4, ceil_mode=1),
        g("Softmax", g("Flatten", g("GlobalAveragePool", g("LeakyRelu", x, alpha=0.3)))),
        g("Clip", g("Exp", g.batch_norm(g("Sigmoid", x), g.normal(6))), 0.9, 1.5),
        g("Resize", g("PRelu", x, g.normal(6, 1, 1)), "", [1.0, 1, 1.5, 2], mode="linear"),
    ]
    code = generate(qmill, g.save(tmp_path / "model.onnx", *outputs), g.samples())
    code.check_on_host(*SANITIZED)
    # Outside strict C, this compiler fuses multiplies and adds unless it is told not to.
    code.check_on_board(*FPU, "-ffp-contract=fast", "-O2")
    with pytest.raises(AssertionError, match="without -ffast-math"):
        code.compile("gcc", "-ffast-math")


def test_ports_of_every_kind(qmill, tmp_path):
    g = Graph()
    a, b, _unread = g.input([1, 4, 10]), g.input([1, 4, 1]), g.input([3])
    signal = g("Conv", g("Mul", a, b), g.weights(6, 4, 3), dilations=[2], pads=[4, 0])
    outputs = [
        signal,
        g("Reshape", signal, [1, 60]),
        g("Gather", signal, [9, 0, 0, 4], axis=2),
        g("Pad", g("Pad", g("Tile", b, [1, 2, 3]), [0, 1, 0, 0, 0, 2]), [0, 0, 1, 0, 1, 0], 0.5),
        g("Identity", a),
        g("Add", g.constant([1.0, 2]), 3.0),
    ]
    model = g.save(tmp_path / "model.onnx", *outputs)
    generate(qmill, model, g.samples(), "--target", "cmsis_nn").check_on_host(*SANITIZED)


def test_moves_that_cancel_cost_nothing(qmill, tmp_path):
    """A model from TensorFlow has its channels last, and transposes around each layer."""
    g = Graph()
    x = g.conv(g("Transpose", g.input([1, 9, 9, 3]), perm=[0, 3, 1, 2]), 3, 8)
    model = g.save(tmp_path / "model.onnx", g("Transpose", x, perm=[0, 2, 3, 1]))
    code = generate(qmill, model, g.samples(), "--io", "uint8")
    assert "qm_move" not in code.source.read_text()
    code.check_on_host()


@pytest.mark.parametrize(("shape", "axis"), [([3, 1000], -1), ([2, 5, 4, 3], 1), ([4, 1], 1)])
def test_integer_softmax_is_the_rounded_float_one(qmill, shape, axis, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "model.onnx", g("Softmax", g.input(shape), axis=axis))
    samples = [{"x0": 4 * sample["x0"]} for sample in g.samples()]
    code = generate(qmill, model, samples, *INTEGERS)
    code.check_on_board()
    assert undefined_symbols(code.compile(*M4, "-Os")) <= {"memcpy", "memset"}

    ports = qmill.json("inspect", model.with_suffix(".int8.onnx"))
    (x,), (y,) = ports["inputs"], ports["outputs"]
    powers = np.exp(x["scale"] * code.sample["x0"].astype(np.float64))
    exact = powers / powers.sum(axis, keepdims=True) / y["scale"] + y["zero_point"]
    assert np.abs(code.expected[y["name"]] - exact.clip(-128, 127)).max() < 0.501


def test_functions_by_channel_need_no_floats(qmill, tmp_path):
    g = Graph()
    x = g("Div", g("Sub", g.input([2, 3, 6, 5]), g.normal(3, 1, 1)), [[[0.5]], [[2.0]], [[3.0]]])
    x = g.conv(g("PRelu", g.conv(x, 3, 8), g.normal(8, 1, 1)), 8, 4)
    outputs = [
        g("Relu", g.batch_norm(g("Relu", x), g.normal(4))),
        g.batch_norm(g("Flatten", g("GlobalAveragePool", x)), g.normal(4)),
        g("Max", x, g.normal(5)),
        g("Min", x, g.normal(2, 1, 1, 1)),
    ]
    code = generate(qmill, g.save(tmp_path / "model.onnx", *outputs), g.samples(), *INTEGERS)
    assert code.report["float_node"] is None
    code.check_on_host(*SANITIZED)


def test_softmax_of_joined_heads_needs_no_floats(qmill, tmp_path):
    g = Graph()
    x = g.input([1, 3, 4, 4])
    heads = [g("Transpose", g.conv(x, 3, 4), perm=[0, 2, 3, 1]) for _ in range(2)]
    scores = g("Softmax", g("Concat", *(g("Reshape", y, [1, -1, 2]) for y in heads), axis=1))
    classes = g("Softmax", g("Flatten", g("GlobalAveragePool", g.conv(x, 3, 8))))
    uneven = g("Concat", g("Mul", heads[0], 640.0), g("Sigmoid", heads[1]), axis=3)
    model = g.save(tmp_path / "model.onnx", scores, classes, g("Flatten", uneven))
    code = generate(qmill, model, g.samples(), *INTEGERS)
    assert code.report["float_node"] is None
    code.check_on_host()


@pytest.mark.parametrize(
    ("factors", "places", "in_integers"),
    [
        ([2, 2], "half_pixel", True),
        ([8, 0.5], "asymmetric", True),
        ([2, 3], "asymmetric", False),
        ([2, 2], "align_corners", False),
    ],
)
def test_bilinear_resize_by_powers_of_two_needs_no_floats(
    qmill, factors, places, in_integers, tmp_path
):
    g = Graph()
    x, form = g.conv(g.input([2, 3, 6, 8]), 3, 5), {"coordinate_transformation_mode": places}
    y = g("Resize", x, "", [1.0, 1, *factors], mode="linear", **form)
    code = generate(qmill, g.save(tmp_path / "model.onnx", y), g.samples(), *INTEGERS)
    assert (code.report["float_node"] is None) == in_integers
    code.check_on_board("-mfloat-abi=soft")
    assert (undefined_symbols(code.source.with_suffix(".o")) <= {"memcpy", "memset"}) == in_integers


def test_integer_sub_is_the_rounded_float_one(qmill, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "model.onnx", g("Sub", g.input([4, 50]), g.input([50])))
    samples = [{"x0": each["x0"] + 1, "x1": each["x1"] / 2 - 1} for each in g.samples()]
    code = generate(qmill, model, samples, *INTEGERS)
    assert code.report["float_node"] is None
    code.check_on_host()

    ports = qmill.json("inspect", model.with_suffix(".int8.onnx"))
    a, b = (
        x["scale"] * (code.sample[x["name"]].astype(int) - x["zero_point"]) for x in ports["inputs"]
    )
    (y,) = ports["outputs"]
    exact = (a - b) / y["scale"] + y["zero_point"]
    assert np.abs(code.expected[y["name"]] - exact.clip(-128, 127)).max() < 0.501


def test_two_models_in_one_program(qmill, tmp_path):
    """Each self-test keeps its own main(), under another name. The caller is C++."""
    objects = []
    for name, flags in (("first", INTEGERS), ("second", [])):
        g = Graph()
        model = g.save(tmp_path / f"{name}.onnx", small_network(g))
        code = generate(qmill, model, g.samples(), *flags, name=name)
        objects += [code.source.with_name("test.o"), code.compile("gcc"), f"-I{code.folder}"]
        call("gcc", f"-Dmain={name}_main", "-c", code.self_test, "-o", objects[-3])
    both = tmp_path / "both.cpp"
    both.write_text("""#include "first.h"
        #include "second.h"
        extern "C" int first_main(), second_main();
        int main() { return first_main() + second_main() + !&first_run + !&second_run; }""")
    call("g++", both, *objects, "-o", tmp_path / "both")
    assert call(tmp_path / "both").count("passed") == 2
