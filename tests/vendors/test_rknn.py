"""RKNN-Toolkit2 reads no opset after 19. test_simulators.py runs the toolkit itself."""

import onnx
import pytest

from exports import SHUFFLES, export_graph, export_shuffle
from graphs import Graph, assert_close, run_ort

NEWER = {
    "gelu": lambda g, x: g("Gelu", x),
    "gelu by tanh": lambda g, x: g("Gelu", x, approximate="tanh"),
    "rms norm": lambda g, x: g("RMSNormalization", x, g.normal(6), epsilon=0.5),
    "rms norm of planes": lambda g, x: g("RMSNormalization", x, g.normal(6, 6), axis=2),
}


@pytest.mark.parametrize("case", NEWER)
def test_a_newer_model_is_written_for_opset_19(qmill, tmp_path, case):
    g = Graph(opset=23)
    y = NEWER[case](g, g.conv(g.input([1, 4, 6, 6]), 4, 4))
    made = export_graph(qmill, tmp_path, g, y, "rknn_int8")
    model = onnx.load(made.file("qdq"))
    assert (model.ir_version, model.opset_import[0].version) == (9, 19)
    onnx.checker.check_model(model, full_check=True)
    assert_close(run_ort(model, made.samples), run_ort(made.quantized, made.samples), 1e-6)


@pytest.mark.parametrize("opset", [13, 18])
def test_what_the_toolkit_would_round_again_takes_another_form(qmill, tmp_path, opset):
    g = Graph(opset=opset)
    y = g.conv(g("GlobalAveragePool", g.conv(g.input([1, 4, 6, 6]), 4, 4)), 4, 4, 1)
    made = export_graph(qmill, tmp_path, g, y, "rknn_int8")
    model = onnx.load(made.file("qdq"))
    onnx.checker.check_model(model, full_check=True)
    stored = {each.name: onnx.numpy_helper.to_array(each) for each in model.graph.initializer}
    decoders = [node.input for node in model.graph.node if node.input[0] in stored]
    zero_points = [stored[zero] for codes, _, zero in decoders if stored[codes].dtype == "int8"]
    assert [each.tolist() for each in zero_points] == [[-1] * 4] * 2
    assert "GlobalAveragePool" not in {node.op_type for node in model.graph.node}
    assert_close(run_ort(model, made.samples), run_ort(made.quantized, made.samples), 1e-6)


@pytest.mark.parametrize("case", SHUFFLES)
def test_only_the_filters_before_a_shuffle_are_written_as_floats(qmill, tmp_path, case):
    made = export_shuffle(qmill, tmp_path, case)
    model = onnx.load(made.file("qdq"))
    stored = {each.name for each in model.graph.initializer}
    convs = [node for node in model.graph.node if node.op_type == "Conv"]
    assert [node.input[1] in stored for node in convs] == [True, False]
    assert_close(run_ort(model, made.samples), run_ort(made.quantized, made.samples), 1e-6)


def test_what_opset_19_lacks_is_refused_until_a_recipe_moves_it(qmill, tmp_path):
    g = Graph(opset=21)
    x = g.conv(g.input([1, 4, 6, 6]), 4, 4)
    y = g.conv(g("GroupNormalization", x, g.normal(4), g.normal(4), num_groups=2), 4, 4)
    y = onnx.helper.make_tensor_value_info(y, onnx.TensorProto.FLOAT, [1, 4, 6, 6])
    with pytest.raises(AssertionError, match=r"'groupnormalization1'.*needs opset 21.*fp32 part"):
        export_graph(qmill, tmp_path, g, [y], "rknn_int8")
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text("version: 1\noverrides: [{op: GroupNormalization, platform: fp32}]\n")
    made = export_graph(qmill, tmp_path, g, [y], "rknn_int8", "--recipe", recipe)
    assert [part["format"] for part in made.manifest["parts"]] == ["rknn", "qdq", "rknn"]
