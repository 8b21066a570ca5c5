"""The passes, the quantizer and both engines, against ONNX Runtime on random networks.

QMILL_SEEDS=1000:3000 tries other seeds.
"""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest

import graphs
from random_graphs import RandomGraph
from target_rules import RULES

SEEDS = range(*map(int, os.environ.get("QMILL_SEEDS", "0:24").split(":")))
TARGET = Path(__file__).resolve().parents[2] / "targets/host_int8.yaml"


@pytest.fixture(scope="module")
def isas(qmill):
    return qmill.isas()


@pytest.fixture(scope="module", params=SEEDS)
def seed(request):
    return request.param


@pytest.fixture(scope="module")
def network(seed, tmp_path_factory):
    graph = RandomGraph(seed, size=4 if seed % 5 == 0 else 1)
    return graph.finish(tmp_path_factory.mktemp("random") / "model.onnx"), graph.feeds()


def test_float_result_is_kept(qmill, isas, network):
    model, samples = network
    expected = graphs.run_ort(model, samples)
    for flags in (["--engine", "reference"], *(["--isa", isa] for isa in isas)):
        alone = graphs.run_qmill(qmill, model, samples, *flags, "--threads", 1)
        graphs.assert_close(alone, expected)
    graphs.assert_same(graphs.run_qmill(qmill, model, samples, "--threads", 3), alone)


def test_onnx_runtime_agrees_on_integer_kernels(qmill, seed, network):
    model, samples = network
    policy = ("conservative", "aggressive", "all-in")[seed % 3]
    quantized = graphs.quantize(qmill, model, samples, "--policy", policy)
    graphs.assert_integer_in_ort(quantized)
    graphs.assert_layers_agree(qmill, quantized, samples)


def test_fast_engine_equals_reference(qmill, isas, seed, network, tmp_path):
    model, samples = network
    rule = ("float", "single_rounding", "double_rounding")[seed % 3]
    target = tmp_path / "target.yaml"
    before, after = TARGET.read_text().split("requantize: float")
    target.write_text(f"{before}requantize: {rule}{after}")
    quantized = graphs.quantize(qmill, model, samples, "--target", target, "--policy", "all-in")

    expected = graphs.run_qmill(qmill, quantized, samples, "--engine", "reference")
    for isa in isas:
        for threads in (1, 3):
            got = graphs.run_qmill(qmill, quantized, samples, "--isa", isa, "--threads", threads)
            graphs.assert_same(got, expected, f"on {isa}, {threads} threads")

    # The target has no integer form of these.
    in_float = {"BatchNormalization", "Sub", "Div", "Softmax", "PRelu"}
    assert graphs.slow_operators(qmill, quantized, samples[0]) <= in_float


def hide_shape(model, value):
    """Passes the value through a Compress that keeps all of it, which no plan can foresee."""
    place, maker = next((i, n) for i, n in enumerate(model.graph.node) if value in n.output)
    maker.output[list(maker.output).index(value)] = "plain"
    first, true = (onnx.numpy_helper.from_array(np.array([each])) for each in (0, True))
    nodes = [
        onnx.helper.make_node("Constant", [], ["first"], value=first),
        onnx.helper.make_node("Shape", ["plain"], ["sizes"]),
        onnx.helper.make_node("Gather", ["sizes", "first"], ["rows"]),
        onnx.helper.make_node("ConstantOfShape", ["rows"], ["all_rows"], value=true),
        onnx.helper.make_node("Compress", ["plain", "all_rows"], [value], axis=0),
    ]
    for offset, node in enumerate(nodes, 1):
        model.graph.node.insert(place + offset, node)
    return model


def test_layers_may_follow_a_shape_that_depends_on_data(qmill, seed, network, tmp_path):
    plain, samples = network
    model = onnx.load(plain)
    layers = [node for node in model.graph.node if node.op_type in ("Conv", "Gemm", "MatMul")]
    early = layers[seed % len(layers) // 2] if layers else model.graph.node[-1]
    hidden = hide_shape(model, early.output[0])
    path = graphs.save(hidden, tmp_path / "hidden.onnx")
    graphs.assert_close(graphs.run_qmill(qmill, path, samples), graphs.run_ort(plain, samples))

    quantized = graphs.quantize(qmill, path, samples, "--policy", "all-in", "--effort", "fast")
    expected = graphs.run_qmill(qmill, quantized, samples, "--engine", "reference")
    graphs.assert_close(graphs.run_qmill(qmill, quantized, samples), expected)


def test_any_target_keeps_its_rules_and_runs_in_onnx_runtime(qmill, seed, network):
    model, samples = network
    target = sorted(RULES)[seed * 7 % len(RULES)]
    policy = ("conservative", "aggressive", "all-in")[seed // len(RULES) % 3]
    quantized = graphs.quantize(qmill, model, samples, "--target", target, "--policy", policy)
    done = qmill.call("inspect", quantized, "--target", target)
    assert done.returncode == 0, [line for line in done.stdout.splitlines() if "broken" in line]
    if RULES[target].activation.dtype in ("int8", "uint8"):
        graphs.assert_layers_agree(qmill, quantized, samples, optimize=False)
    else:
        ours = graphs.run_qmill(qmill, quantized, samples)
        assert graphs.lowest_sqnr(ours, graphs.run_ort(quantized, samples)) > 15
    graphs.ort_session(quantized)


def test_what_onnx_runtime_quantized(qmill, seed, network):
    model, samples = network
    activations, weights = [("int8", "int8"), ("uint8", "int8"), ("uint8", "uint8")][seed % 3]
    # It cannot give a grouped ConvTranspose a scale for each channel.
    operators = {node.op_type for node in onnx.load(model).graph.node}
    per_channel = seed % 2 == 0 and "ConvTranspose" not in operators
    theirs = graphs.quantize_in_ort(model, samples, "QDQ", activations, weights, per_channel)
    graphs.assert_layers_agree(qmill, theirs, samples, optimize=False)
