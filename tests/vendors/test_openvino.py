"""OpenVINO runs our QDQ models on its integer kernels, and computes what qmill forecasts."""

import onnx
import pytest

from exports import (
    LAYERS,
    OTHERS,
    REQUIRED,
    assert_within_a_step,
    exported_case,
    mostly_slow,
    steps_of,
)
from graphs import assert_close

TARGET = "openvino_int8"


def load(openvino, path):
    """A function from inputs to outputs. Every layer with weights must compute on codes."""
    settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
    compiled = openvino.Core().compile_model(path, "CPU", settings)
    facts = [node.get_rt_info() for node in compiled.get_runtime_model().get_ordered_ops()]
    layers = [each for each in facts if each["layerType"] in ("Convolution", "FullyConnected")]
    assert layers
    assert {each["runtimePrecision"].astype(str) for each in layers} <= {"i8", "u8"}
    names = [port.name for port in onnx.load(path).graph.output]
    return lambda feeds: dict(zip(names, compiled(feeds).to_tuple(), strict=True))


def assert_layers_agree(openvino, made):
    steps = steps_of(made.quantized)
    for sample in made.samples:
        tensors = made.tensors(sample, steps)
        pieces, feeds = made.in_pieces(sample, tensors)
        assert_within_a_step(load(openvino, pieces)(feeds), *made.forecast(pieces, [feeds]), steps)


@pytest.mark.parametrize("name", LAYERS)
def test_layer_runs_in_int8(qmill, openvino, tmp_path, name):
    assert_layers_agree(openvino, exported_case(qmill, tmp_path, TARGET, *LAYERS[name]))


@pytest.mark.parametrize("name", mostly_slow([*REQUIRED, *OTHERS], "mobilenet_v1_025_128"))
def test_real_model_agrees_layer_by_layer(openvino, real, name):
    made = real.export(name, TARGET)
    assert_layers_agree(openvino, made)
    made.assert_as_accurate(load(openvino, made.file("qdq")))


def test_layer_after_a_concat(qmill, openvino, tmp_path):
    def build(g, x):
        return g.conv(g("Concat", g.conv(x, 8, 8), g.conv(x, 8, 16), axis=1), 24, 16, 1)

    made = exported_case(qmill, tmp_path, TARGET, [1, 8, 12, 12], build)
    theirs = list(map(load(openvino, made.file("qdq")), made.samples))
    assert_close(theirs, made.forecast(), share=0.01)
