"""Counts a model's multiply-accumulates, and those in int8, from a profile of ONNX Runtime."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import onnx
import onnxruntime as ort

from common import scratch

# For each convolution and matrix product, the position of its second factor.
FLOAT_LAYERS = dict.fromkeys(
    ["Conv", "FusedConv", "ConvTranspose", "Gemm", "FusedGemm", "MatMul", "FusedMatMul"], 1
)
INTEGER_LAYERS = {"QLinearConv": 3, "QGemm": 3, "QLinearMatMul": 3, "MatMulIntegerToFloat": 1}
LAYERS = FLOAT_LAYERS | INTEGER_LAYERS


class Workload(NamedTuple):
    """Multiply-accumulates of one run."""

    total: int
    written: int  # by nodes whose two factors the file quantizes
    fused: int  # by ONNX Runtime's integer kernels


def macs_of(event: dict[str, Any]) -> int:
    """The work of one layer, from its event in a profile."""
    op = event["op_name"]
    inputs, outputs = (
        [next(iter(tensor.values())) for tensor in event[key]]
        for key in ("input_type_shape", "output_type_shape")
    )
    first, second, result = inputs[0], inputs[LAYERS[op]], outputs[0]
    if "Conv" in op:
        return int(math.prod(first if op == "ConvTranspose" else result) * math.prod(second[1:]))
    # Whichever way the second factor is turned, one of its sides is the result's last.
    return int(math.prod(result) * math.prod(second[-2:]) // (result[-1] if second[1:] else 1))


def profile(
    model: onnx.ModelProto, feeds: dict[str, Any], level: Any
) -> Iterator[tuple[str, str, int]]:
    """The name, the operator and the work of each layer that ONNX Runtime runs."""
    with scratch() as folder:
        options = ort.SessionOptions()
        options.graph_optimization_level = level
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        options.enable_profiling = True
        options.profile_file_prefix = str(folder / "profile")
        options.add_session_config_entry("session.disable_prepacking", "1")  # It hides weights.
        session = ort.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        session.run(None, feeds)
        events = json.loads(Path(session.end_profiling()).read_text())
    for event in events:
        op = event["args"].get("op_name")
        if op in LAYERS:
            yield event["name"].removesuffix("_kernel_time"), op, macs_of(event["args"])


def nodes_of(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """All nodes, with those of subgraphs."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def workload(path: Path, feeds: dict[str, Any]) -> Workload:
    """What the QDQ model at `path` does for one sample."""
    model = onnx.load(path)
    nodes = list(nodes_of(model.graph))
    decoded = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    for index, node in enumerate(nodes):
        node.name = f"{'int8' if decoded.issuperset(node.input[:2]) else 'float'}_{index}"
    plain = list(profile(model, feeds, ort.GraphOptimizationLevel.ORT_DISABLE_ALL))
    optimized = profile(model, feeds, ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED)
    return Workload(
        total=sum(macs for _, _, macs in plain),
        written=sum(macs for name, _, macs in plain if name.startswith("int8")),
        fused=sum(macs for _, op, macs in optimized if op in INTEGER_LAYERS),
    )
