"""Models of one node or a few, and their results in qmill and in ONNX Runtime."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

import node_cases


class Constant:
    """Marks an input as an initializer. Plain arrays become inputs of the model."""

    def __init__(self, value, dtype=np.int64):
        self.array = np.asarray(value, dtype)


def declare(name, array):
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape)


def model_of(nodes, values, outputs, opset):
    """Returns the model and what to feed it. `values` maps names to arrays and to Constants."""
    feed = {name: value for name, value in values.items() if not isinstance(value, Constant)}
    graph = helper.make_graph(
        nodes,
        "test",
        [declare(name, array) for name, array in feed.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(values[name].array, name) for name in values if name not in feed],
    )
    opsets = [helper.make_opsetid("", opset)]
    version = max(helper.find_min_ir_version_for(opsets), 4)
    return helper.make_model(graph, opset_imports=opsets, ir_version=version), feed


def one_node(op, *inputs, opset=21, outputs=1, **attributes):
    """None stands for an input that is left out."""
    names = ["" if value is None else f"in{index}" for index, value in enumerate(inputs)]
    results = [f"out{index}" for index in range(outputs)]
    values = {name: value for name, value in zip(names, inputs, strict=True) if name}
    return model_of([helper.make_node(op, names, results, **attributes)], values, results, opset)


def run_theirs(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feed)


def run_ours(qmill, model, feed):
    process, outputs = node_cases.run_model(qmill.binary, model, feed.values())
    assert process.returncode == 0, process.stderr
    return outputs


def refusal(qmill, model, feed):
    process, _ = node_cases.run_model(qmill.binary, model, feed.values())
    assert process.returncode == 1, process.stderr
    return process.stderr


def assert_agree(ours, theirs):
    for got, want in zip(ours, theirs, strict=True):
        node_cases.assert_close(got, want, rtol=1e-5, atol=1e-5)
