"""Small networks with named nodes, and what the quantizer and the two runtimes make of them."""

from collections import Counter

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper


def sqnr(want, got):
    noise = np.sum((want.astype(np.float64) - got) ** 2)
    return np.inf if noise == 0 else 10 * np.log10(np.sum(want.astype(np.float64) ** 2) / noise)


class Network:
    """Each method adds a node and returns its result, which is the node's name with '_out'."""

    def __init__(self, qmill, folder, shape=(1, 8, 10, 10)):
        self.qmill, self.folder = qmill, folder
        self.random = np.random.default_rng(0)
        self.nodes, self.constants = [], []
        self.feed = {"x": self.random.normal(size=shape).astype(np.float32)}

    def constant(self, value, dtype=np.float32):
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def weights(self, *shape, fan_in=100):
        return self.constant(self.random.normal(size=shape) / np.sqrt(fan_in))

    def add(self, name, op, *inputs, **attributes):
        self.nodes.append(helper.make_node(op, inputs, [f"{name}_out"], name, **attributes))
        return f"{name}_out"

    def conv(self, name, x, group=1):
        kernel = self.weights(8, 8 // group, 3, 3, fan_in=72 // group)
        return self.add(name, "Conv", x, kernel, self.weights(8), pads=[1] * 4, group=group)

    def batch_norm(self, name, x):
        statistics = [self.constant(self.random.uniform(0.5, 1.5, 8)) for _ in range(4)]
        return self.add(name, "BatchNormalization", x, *statistics)

    def save(self):
        """The result of the last node is the output, and has the rank of `x`."""
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feed.items()
        ]
        shape = [None] * self.feed["x"].ndim
        output = helper.make_tensor_value_info(self.nodes[-1].output[0], 1, shape)
        graph = helper.make_graph(self.nodes, "test", inputs, [output], self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.save(model, self.folder / "float.onnx")
        np.savez(self.folder / "samples.npz", **self.feed)
        return self.folder / "float.onnx"

    def file(self, name, text):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text("version: 1\n" + text)
        return path

    def recipe(self, *overrides):
        lines = "".join(f"  - {{{override}}}\n" for override in overrides)
        return "--recipe", self.file("recipe.yaml", "overrides:\n" + lines)

    def inspect(self, *flags):
        nodes = self.qmill.json("inspect", self.save(), *flags or ("--target", "host_int8"))
        return {node["name"]: node for node in nodes["nodes"]}

    def in_float(self, *flags):
        return {name for name, node in self.inspect(*flags).items() if node["platform"] == "fp32"}

    def quantize(self, *flags):
        model, samples = self.save(), self.folder / "samples.npz"
        self.qmill("quantize", model, "--calib", samples, "-o", self.folder / "out.onnx", *flags)
        return Written(self, self.folder / "out.onnx")


class Written:
    """A quantized network, checked against ONNX's rules."""

    def __init__(self, network, path):
        self.network, self.path = network, path
        self.model = onnx.load(path)
        onnx.checker.check_model(self.model, full_check=True)
        graph = self.model.graph
        self.nodes = {node.name: node for node in graph.node}
        self.producers = {name: node for node in graph.node for name in node.output}
        self.constants = {item.name: numpy_helper.to_array(item) for item in graph.initializer}
        for node in graph.node:
            if node.op_type == "Cast" and node.input[0].endswith("_packed"):
                self.constants[node.output[0]] = self.constants[node.input[0]].astype(np.int8)

    def source(self, name, index=0):
        """The operator that makes a node's input; None for a constant or a model's input."""
        producer = self.producers.get(self.nodes[name].input[index])
        return producer and producer.op_type

    def decoded(self, name, index=0):
        """The codes (if they are constant), scale and zero point behind a node's input."""
        decoder = self.producers[self.nodes[name].input[index]]
        assert decoder.op_type == "DequantizeLinear"
        return [self.constants.get(value) for value in decoder.input]

    def platform(self, name):
        entries = {entry.key: entry.value for entry in self.model.metadata_props}
        entry = entries.get("qmill.node:" + self.nodes[name].output[0], "")
        return dict(word.split("=") for word in entry.split()).get("platform")

    def run_theirs(self, path):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.add_session_config_entry("session.x64quantprecision", "1")  # or AVX2 saturates
        options.optimized_model_filepath = str(self.path.with_name("optimized.onnx"))
        return onnxruntime.InferenceSession(path, options).run(None, self.network.feed)[0]

    def run_ours(self, engine="fast"):
        (result,) = self.network.qmill.run(
            self.path, self.network.feed, "--engine", engine
        ).values()
        return result

    def their_operators(self):
        """What ONNX Runtime runs, once it has optimized the model."""
        self.run_theirs(self.path)
        optimized = onnx.load(self.path.with_name("optimized.onnx"))
        return Counter(node.op_type for node in optimized.graph.node)

    def quality(self):
        """The lowest SQNR against the float network, of ONNX Runtime and our two engines."""
        want = self.run_theirs(self.network.folder / "float.onnx")
        results = self.run_theirs(self.path), self.run_ours(), self.run_ours("reference")
        return min(sqnr(want, got) for got in results)
