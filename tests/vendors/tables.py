"""Readers of the formats whose consumers do not run here, after each vendor's documented schema.

Each yields a Grid for every activation in the table, and checks the table's weights."""

import json
import re
import struct
from typing import NamedTuple

import numpy as np
import onnx
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from onnx import helper, numpy_helper

from graphs import constants


class Grid(NamedTuple):
    """Codes from 0 to 255."""

    scale: float
    zero_point: int


def assert_on_grid(weights, scales, zero_points, axis):
    """The codes run from 0 to 255 here too."""
    rows = np.moveaxis(weights, axis, -1) if np.size(scales) > 1 else weights
    codes = rows / np.float64(scales) + zero_points
    np.testing.assert_allclose(codes, np.rint(codes).clip(0, 255), rtol=0, atol=1e-3)


def channel_axis(model, weight):
    node = next(node for node in model.graph.node if weight in node.input)
    transposed = any(each.name == "transB" and each.i for each in node.attribute)
    return 0 if node.op_type == "Conv" or transposed else -1 if node.op_type == "MatMul" else 1


def tensorrt(made, _):
    header, *lines = made.file("cache").read_text("ascii").splitlines()
    assert re.fullmatch(r"TRT-\d+-EntropyCalibration2", header)
    entries = [re.fullmatch("([^:]+): ([0-9a-f]{8})", line).groups() for line in lines]
    scales = {name: struct.unpack(">f", bytes.fromhex(bits))[0] for name, bits in entries}
    ranges = json.loads(made.file("ranges").read_text())["act_quant_info"]
    assert ranges == {name: 127 * scale for name, scale in scales.items()}
    return {name: Grid(scale, 128) for name, scale in scales.items()}


def tengine(made, _):
    rows = [line.split(" ") for line in made.file("table").read_text("ascii").splitlines()]
    return {name: Grid(float(scale), int(zero_point)) for name, scale, zero_point in rows}


def encodings(made, model):
    table, stored, grids = json.loads(made.file("encodings").read_text()), constants(model), {}
    assert table["version"] == "0.6.1"
    assert table["param_encodings"].keys() <= stored.keys()
    for name, channels in (table["activation_encodings"] | table["param_encodings"]).items():
        for each in channels:
            assert (each["bitwidth"], each["dtype"]) == (8, "int")
            assert each["is_symmetric"] == "False" or each["offset"] == -128
            assert each["min"] == each["scale"] * each["offset"]
            assert each["max"] == each["scale"] * (each["offset"] + 255)
        scales, offsets = np.array([(each["scale"], each["offset"]) for each in channels]).T
        if name in stored:
            assert_on_grid(stored[name], scales, -offsets, channel_axis(model, name))
        else:
            grids[name] = Grid(scales.item(), -int(offsets.item()))
    return grids


AMCT_SCHEMA = """
name: "record.proto"
message_type {
  name: "Layer"
  field { name: "scale_d" number: 1 type: TYPE_FLOAT label: LABEL_OPTIONAL }
  field { name: "offset_d" number: 2 type: TYPE_INT32 label: LABEL_OPTIONAL }
  field { name: "scale_w" number: 3 type: TYPE_FLOAT label: LABEL_REPEATED }
  field { name: "offset_w" number: 4 type: TYPE_INT32 label: LABEL_REPEATED }
}
message_type {
  name: "Entry"
  field { name: "key" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL }
  field { name: "value" number: 2 type_name: "Layer" label: LABEL_OPTIONAL }
}
message_type {
  name: "Records"
  field { name: "record" number: 1 type_name: "Entry" label: LABEL_REPEATED }
}
"""


def ascend(made, model):
    pool = descriptor_pool.DescriptorPool()
    pool.Add(text_format.Parse(AMCT_SCHEMA, descriptor_pb2.FileDescriptorProto()))
    records = message_factory.GetMessageClass(pool.FindMessageTypeByName("Records"))()
    nodes, grids = {node.name: node for node in model.graph.node}, {}
    assert len(nodes) == len(model.graph.node)
    for record in text_format.Parse(made.file("record").read_text("ascii"), records).record:
        node, layer = nodes[record.key], record.value
        # A record rounds a tensor for that one reader.
        source, *stored = node.input
        node.input[0] = f"{record.key}/input"
        place = list(model.graph.node).index(node)
        model.graph.node.insert(place, helper.make_node("Identity", [source], node.input[:1]))
        grids[node.input[0]] = Grid(layer.scale_d, layer.offset_d + 128)
        assert list(layer.offset_w) == [0] * len(layer.scale_w)
        if stored:
            weights, axis = constants(model)[stored[0]], channel_axis(model, stored[0])
            assert_on_grid(weights, list(layer.scale_w), 128, axis)
    return grids


def pplnn(made, model):
    table, stored, grids = json.loads(made.file("table").read_text()), constants(model), {}
    assert table.keys() == {"quant_info", "op_info"}
    layers = {node.name for node in model.graph.node if node.op_type == "Conv"}
    assert layers <= table["op_info"].keys() <= {node.name for node in model.graph.node}
    assert all(each == {"data_type": "INT8"} for each in table["op_info"].values())
    for name, each in table["quant_info"].items():
        low, high = np.array(each["tensor_min"]), np.array(each["tensor_max"])
        assert low.dtype == high.dtype == float
        assert each["per_channel"] == (low.ndim == 1)
        scales = (high - low) / (2 ** each["bit_width"] - 1)
        np.testing.assert_allclose(each["scale"], scales, rtol=1e-12)
        zero_points = np.rint(-low / scales)
        if name in stored:
            assert_on_grid(stored[name], scales, zero_points, channel_axis(model, name))
        else:
            grids[name] = Grid(scales.item(), int(zero_points))
    return grids


def nxp(_, model):
    stored = constants(model)
    names = [port.name[:-4] for port in model.graph.input if port.name.endswith("_max")]
    scales = {name: stored[f"{name}_max"].item() / 127 for name in names if f"{name}_max" in stored}
    assert all(stored[f"{name}_min"] == -128 * scale for name, scale in scales.items())
    return {name: Grid(scale, 128) for name, scale in scales.items()}


READERS = {each.__name__: each for each in (tensorrt, tengine, encodings, ascend, pplnn, nxp)}


def requantized(made):
    """The model that a converter makes of the float one and the table, as QDQ."""
    onnx.checker.check_model(made.file("float"))
    model = onnx.load(made.file("float"))
    graph = model.graph
    grids = READERS[made.part["format"]](made, model)

    def rounding(name, source, result):
        scale, zero_point = np.float32(grids[name].scale), np.uint8(grids.pop(name).zero_point)
        maps = [f"{name}/scale", f"{name}/zero"]
        graph.initializer.extend(map(numpy_helper.from_array, (scale, zero_point), maps))
        yield helper.make_node("QuantizeLinear", [source, *maps], [f"{name}/codes"])
        yield helper.make_node("DequantizeLinear", [f"{name}/codes", *maps], [result])

    inputs = [port.name for port in graph.input if port.name in grids]
    nodes = [node for name in inputs for node in rounding(name, name, f"{name}/rounded")]
    for node in graph.node:
        node.input[:] = [f"{name}/rounded" if name in inputs else name for name in node.input]
        results = [name for name in node.output if name in grids]
        node.output[:] = [f"{name}/exact" if name in results else name for name in node.output]
        nodes += [node, *(each for y in results for each in rounding(y, f"{y}/exact", y))]
    assert not grids, "the table names tensors that the model lacks"
    graph.CopyFrom(helper.make_graph(nodes, "g", graph.input, graph.output, graph.initializer))
    return model
