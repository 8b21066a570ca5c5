"""A float model and its table say together what the QDQ model says."""

import numpy as np
import onnx
import pytest

from exports import awkward_model, export, export_graph, network
from graphs import Graph, assert_close, assert_same, constants, lowest_sqnr, run_ort
from tables import READERS, requantized

TARGETS = {
    "trt_int8": "tensorrt",
    "tengine_int8": "tengine",
    "qnn_dsp_int8": "encodings",
    "hexagon_int8": "encodings",
    "asc_int8": "ascend",
    "ppl_cuda_int8": "pplnn",
    "ppl_dsp_int8": "pplnn",
    "nxp_int8": "nxp",
}


def run_aliased(made, model):
    """Runs a vendor's model, with the names of the original."""
    inputs, outputs = (
        {port["name"]: port.get("alias", port["name"]) for port in made.part[side]}
        for side in ("inputs", "outputs")
    )
    feeds = [{inputs[name]: x for name, x in sample.items()} for sample in made.samples]
    return [{name: ys[alias] for name, alias in outputs.items()} for ys in run_ort(model, feeds)]


def assert_table_restores_the_model(made):
    assert_close(
        run_aliased(made, requantized(made)), run_ort(made.file("qdq"), made.samples), 1e-5
    )


@pytest.mark.parametrize("target", TARGETS)
def test_table_restores_the_model(qmill, tmp_path, target):
    g = Graph()
    made = export_graph(qmill, tmp_path, g, network(g), target)
    assert made.part["format"] == TARGETS[target]
    assert_table_restores_the_model(made)


@pytest.mark.parametrize("target", ["qnn_dsp_int8", "trt_int8"])
def test_float_model_has_the_original_names_and_clamps(qmill, tmp_path, target):
    g = Graph()
    made = export_graph(qmill, tmp_path, g, network(g), target, "--effort", "fast")
    original, floats = onnx.load(tmp_path / "model.onnx"), onnx.load(made.file("float"))
    ends = [node.output[0] for node in original.graph.node if node.op_type in ("Relu", "Concat")]
    assert {"x0", *ends} <= READERS[made.part["format"]](made, floats).keys()
    assert "c0" in constants(floats)
    assert lowest_sqnr(run_ort(floats, made.samples), run_ort(original, made.samples)) > 35


@pytest.mark.parametrize("target", TARGETS)
def test_awkward_names_break_no_table(qmill, tmp_path, target):
    assert_table_restores_the_model(export(qmill, *awkward_model(tmp_path), target))


def test_tensorrt_gets_the_forms_that_it_fuses(qmill, tmp_path):
    g = Graph()
    made = export_graph(qmill, tmp_path, g, network(g), "trt_int8")
    model = onnx.load(made.file("qdq"))
    stored, nodes = constants(model), model.graph.node
    readers = {name: node.op_type for node in nodes for name in node.input}
    assert "Sum" not in readers.values()
    for node in nodes:
        if node.op_type == "DequantizeLinear":
            assert stored[node.input[2]].dtype == np.int8
            assert not stored[node.input[2]].any()
            assert readers.get(node.output[0]) != "Relu"
    assert_same(run_ort(model, made.samples), run_ort(made.quantized, made.samples))


def test_tensorrts_cache_takes_another_header(qmill, tmp_path):
    g = Graph()
    made = export_graph(qmill, tmp_path, g, network(g), "trt_int8")
    _, *scales = made.file("cache").read_text().splitlines()
    command = ["export", made.quantized, "-o", made.folder, "--cache-header"]
    qmill(*command, "TRT-100300-MinMaxCalibration")
    for header in ("TRT-10", "TRT-10-MinMaxCalibration\nx: 0"):
        assert "must name a version and a calibrator" in qmill.fails(*command, header)
    assert made.file("cache").read_text().splitlines() == ["TRT-100300-MinMaxCalibration", *scales]


def test_tensorrt_has_no_cache_for_float8(qmill, tmp_path):
    g = Graph()
    made = export_graph(qmill, tmp_path, g, network(g), "trt_fp8")
    assert made.part["files"].keys() == {"qdq"}
    assert_same(run_ort(made.file("qdq"), made.samples), run_ort(made.quantized, made.samples))


def test_tengine_warns_of_a_tensor_without_a_scale(qmill, tmp_path):
    g = Graph()
    made = export_graph(qmill, tmp_path, g, network(g), "tengine_int8")
    assert not qmill("export", made.quantized, "-o", made.folder).stderr
    g = Graph()
    y = g("CumSum", g.conv(g.input([1, 4, 5, 5]), 4, 4), 1)
    made = export_graph(qmill, tmp_path, g, y, "tengine_int8")
    assert y in qmill("export", made.quantized, "-o", made.folder).stderr
