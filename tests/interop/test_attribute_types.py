"""The types that qmill asks of attributes, against those in ONNX's schemas."""

import onnx
from onnx import AttributeProto, TensorProto, helper

OLDEST_OPSET = 7
SAMPLES = {
    AttributeProto.FLOAT: 1.0,
    AttributeProto.INT: 1,
    AttributeProto.STRING: "a",
    AttributeProto.FLOATS: [1.0],
    AttributeProto.INTS: [1],
    AttributeProto.STRINGS: ["a"],
    AttributeProto.TENSOR: helper.make_tensor("t", TensorProto.FLOAT, [1], [1]),
}


def schemas():
    """Each that is in force in a supported opset, with the first such opset."""
    for schema in onnx.defs.get_all_schemas_with_history():
        opset = max(schema.since_version, OLDEST_OPSET)
        if schema.domain or not schema.attributes:
            continue
        if onnx.defs.get_schema(schema.name, opset).since_version == schema.since_version:
            yield schema, opset


def refusal(qmill, folder, op, opset, attributes):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    graph = helper.make_graph([helper.make_node(op, ["x"], ["y"], **attributes)], "g", [x], [y])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    onnx.save(model, folder / "m.onnx")
    return qmill.call("inspect", folder / "m.onnx").stderr


def test_no_attribute_is_refused_for_the_type_that_its_schema_gives(qmill, tmp_path):
    refused = []
    for schema, opset in schemas():
        kinds = {name: int(attribute.type) for name, attribute in schema.attributes.items()}
        attributes = {name: SAMPLES[kind] for name, kind in kinds.items() if kind in SAMPLES}
        said = refusal(qmill, tmp_path, schema.name, opset, attributes)
        if any(f"must be {kind}" in said for kind in ("a float", "an int", "a str", "a list of")):
            refused.append(said)
    assert not refused


def test_a_name_can_have_another_type_in_another_operator(qmill, tmp_path):
    assert "'seed' must be an integer" in refusal(qmill, tmp_path, "Dropout", 13, {"seed": 1.0})
    said = refusal(qmill, tmp_path, "RandomNormalLike", 13, {"seed": 1})
    assert "'seed' must be a float" in said
