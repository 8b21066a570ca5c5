"""Building small ONNX models, and running them in qmill and in ONNX Runtime."""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnxruntime as ort
from onnx import helper, numpy_helper
from onnxruntime import quantization

QUANT_TYPES = {"int8": quantization.QuantType.QInt8, "uint8": quantization.QuantType.QUInt8}
# What ONNX Runtime's optimized graph calls a convolution or a matrix product that runs in float.
FLOAT_PRODUCTS = {"Conv", "FusedConv", "Gemm", "FusedGemm", "MatMul", "FusedMatMul", "MatMulNBits"}


def declare(name, dtype, shape=None):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


class Graph:
    """Calling it adds a node: `g("Add", x, 1.0)`. Tensors are names; the rest are constants."""

    def __init__(self, seed=0, opset=19):
        self.rng = np.random.default_rng(seed)
        self.opset = opset
        self.nodes, self.constants, self.inputs = [], [], []

    def input(self, shape, dtype=np.float32):
        self.inputs.append(declare(f"x{len(self.inputs)}", dtype, shape))
        return self.inputs[-1].name

    def constant(self, value):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __call__(self, op, *inputs, outputs=1, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        name = f"{op.lower()}{len(self.nodes)}"
        results = [f"{name}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(op, names, results, name, **attributes))
        return results[0] if outputs == 1 else results

    def normal(self, *shape):
        return self.rng.standard_normal(shape).astype(np.float32)

    def weights(self, *shape):
        """Filters along axis 0 that keep the size of their input."""
        return self.normal(*shape) / np.float32(np.sqrt(np.prod(shape[1:])))

    def conv(self, x, channels, filters, kernel=3, group=1, **attributes):
        weights = self.weights(filters, channels // group, kernel, kernel)
        attributes.setdefault("pads", [kernel // 2] * 4)
        return self("Conv", x, weights, self.normal(filters) / 4, group=group, **attributes)

    def batch_norm(self, x, gamma):
        shift, mean = self.normal(2, len(gamma)) / 4
        return self(
            "BatchNormalization", x, gamma, shift, mean, self.rng.uniform(0.5, 2, len(gamma))
        )

    def samples(self, count=8, **sizes):
        """Random inputs. `sizes` gives the symbolic dimensions."""
        shapes = {
            port.name: [
                sizes.get(d.dim_param, d.dim_value) for d in port.type.tensor_type.shape.dim
            ]
            for port in self.inputs
        }
        return [{name: self.normal(*dims) for name, dims in shapes.items()} for _ in range(count)]

    def model(self, *outputs):
        """An output is a declaration, or the name of a tensor whose type can be inferred."""
        graph = helper.make_graph(self.nodes, "graph", self.inputs, [], self.constants)
        domains = {node.domain for node in self.nodes} - {""}
        opsets = [helper.make_opsetid(domain, 1) for domain in domains]
        opsets.append(helper.make_opsetid("", self.opset))
        model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
        if any(isinstance(output, str) for output in outputs):
            known = declarations(model)
            outputs = [known[each] if isinstance(each, str) else each for each in outputs]
        model.graph.output.extend(outputs)
        return model

    def save(self, path, *outputs):
        return save(self.model(*outputs), path)


def save(model, path):
    onnx.save(model, path)
    return path


def declarations(model):
    """The type and shape of every tensor, by name."""
    graph = onnx.shape_inference.infer_shapes(model).graph
    stored = [helper.make_tensor_value_info(t.name, t.data_type, t.dims) for t in graph.initializer]
    return {each.name: each for each in (*stored, *graph.input, *graph.value_info, *graph.output)}


def constants(model):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}


# ---- ONNX Runtime ----


def ort_session(model, optimize=True, optimized_path=""):
    options = ort.SessionOptions()
    options.log_severity_level = 4
    options.intra_op_num_threads = 1
    levels = ort.GraphOptimizationLevel
    options.graph_optimization_level = (
        levels.ORT_ENABLE_EXTENDED if optimize else levels.ORT_DISABLE_ALL
    )
    options.optimized_model_filepath = str(optimized_path)
    # Without VNNI its usual kernels saturate.
    options.add_session_config_entry("session.x64quantprecision", "1")
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else str(model)
    return ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def run_ort(model, samples, optimize=False):
    """A dict of outputs for each sample."""
    session = ort_session(model, optimize)
    names = [output.name for output in session.get_outputs()]
    return [dict(zip(names, session.run(None, sample), strict=True)) for sample in samples]


def ort_operators(model):
    """How often each operator stands in ONNX Runtime's optimized graph."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "optimized.onnx")
        ort_session(model, optimized_path=path)
        return Counter(node.op_type for node in onnx.load(path).graph.node)


def assert_integer_in_ort(model):
    operators = ort_operators(model)
    assert not FLOAT_PRODUCTS & operators.keys(), operators


class Reader(quantization.CalibrationDataReader):
    def __init__(self, samples):
        self.samples = iter(samples)

    def get_next(self):
        return next(self.samples, None)


def quantize_in_ort(model, samples, form, activations="int8", weights="int8", per_channel=True):
    result = model.with_name("theirs.onnx")
    quantization.quantize_static(
        model,
        result,
        Reader(samples),
        quantization.QuantFormat[form],
        per_channel=per_channel,
        activation_type=QUANT_TYPES[activations],
        weight_type=QUANT_TYPES[weights],
    )
    return result


# ---- qmill ----


def write_samples(samples, folder):
    folder.mkdir(exist_ok=True)
    for index, sample in enumerate(samples):
        np.savez(folder / f"{index:04}.npz", **sample)
    return folder


def run_qmill(qmill, model, samples, *flags):
    """A dict of outputs for each sample. One session runs them all, whatever their shapes."""
    with tempfile.TemporaryDirectory() as scratch:
        inputs, outputs = write_samples(samples, Path(scratch, "in")), Path(scratch, "out.npz")
        names = qmill.json("run", model, "--input", inputs, "-o", outputs, *flags)["outputs"]
        with np.load(outputs) as archive:
            arrays = dict(archive)
    return [
        {name: arrays[name][i] if name in arrays else arrays[f"{name}/{i}"] for name in names}
        for i in range(len(samples))
    ]


def quantize(qmill, model, samples, *flags):
    """Writes a checked file beside the model."""
    calib, result = model.with_suffix(".calib"), model.with_suffix(".int8.onnx")
    qmill("quantize", model, "--calib", write_samples(samples, calib), "-o", result, *flags)
    onnx.checker.check_model(result, full_check=True)
    return result


def kernels(qmill, model, sample):
    """The (operator, kernel) of each node, in the plan for this sample."""
    shapes = [f"{name}={'x'.join(map(str, array.shape))}" for name, array in sample.items()]
    flags = [word for shape in shapes for word in ("--shape", shape)]
    nodes = qmill.json("inspect", model, *flags)["nodes"]
    assert all(node["kernel"] for node in nodes)
    return [(node["op"], node["kernel"]) for node in nodes]


def slow_operators(qmill, model, sample):
    """The operators that run on their reference implementation, or multiply matrices in float."""
    slow = {"reference", "conv_f32", "depthwise_f32", "gemm_f32"}
    return {op for op, kernel in kernels(qmill, model, sample) if kernel in slow}


# ---- Comparing ----


def pairs(got, expected):
    for ours, theirs in zip(got, expected, strict=True):
        assert ours.keys() == theirs.keys()
        for name, array in theirs.items():
            assert (ours[name].dtype, ours[name].shape) == (array.dtype, array.shape), name
            yield name, ours[name], array


def assert_same(got, expected, note=""):
    for name, ours, theirs in pairs(got, expected):
        np.testing.assert_array_equal(ours, theirs, err_msg=f"{name} {note}")


def assert_close(got, expected, share=1e-4):
    """Floats may differ by a share of their tensor's range, and codes by one step."""
    for name, ours, theirs in pairs(got, expected):
        extent = np.abs(theirs[np.isfinite(theirs)].astype(float)).max(initial=0)
        limit = share * extent if theirs.dtype.kind == "f" else int(theirs.dtype.itemsize == 1)
        np.testing.assert_allclose(ours.astype(float), theirs.astype(float), 0, limit, err_msg=name)


def lowest_sqnr(got, expected):
    """In decibels, over all samples, of the output where it is lowest."""
    signal, noise = Counter(), Counter()
    for name, ours, theirs in pairs(got, expected):
        finite = np.isfinite(theirs)
        np.testing.assert_array_equal(ours[~finite], theirs[~finite], err_msg=name)
        signal[name] += np.square(theirs[finite], dtype=float).sum()
        noise[name] += np.square(ours[finite].astype(float) - theirs[finite]).sum()
    assert not np.isnan(noise.total())
    return min((10 * np.log10(signal[n] / noise[n]) for n in noise if noise[n]), default=np.inf)


def assert_layers_agree(qmill, path, samples, optimize=True):
    """Each layer of a quantized model gives ONNX Runtime's result, to one step.

    Differences would grow from layer to layer, so ONNX Runtime gets a model that is cut at every
    tensor of codes, and each piece is fed the codes that qmill found. A float result may differ by
    a small part of a step, since a float bias is rounded to the unit of the sums.
    """
    model = onnx.load(path)
    graph = model.graph
    ports = [port.name for port in graph.output]
    graph.output.extend(
        onnx.ValueInfoProto(name=name) for name in activation_codes(graph) if name not in ports
    )
    ours = run_qmill(qmill, save(model, path.with_suffix(".open.onnx")), samples)

    feeds = [dict(sample) for sample in samples]
    for name in activation_codes(graph):
        readers = [node for node in graph.node if name in node.input]
        for node in readers:
            node.input[:] = [f"{each}_fed" if each == name else each for each in node.input]
        if readers:
            codes = ours[0][name]
            graph.input.append(declare(f"{name}_fed", codes.dtype, [None] * codes.ndim))
            for feed, found in zip(feeds, ours, strict=True):
                feed[f"{name}_fed"] = found[name]
    assert_close(ours, run_ort(model, feeds, optimize), share=1e-3)


def activation_codes(graph):
    varying = {port.name for port in graph.input}
    for node in graph.node:
        if varying.intersection(node.input):
            varying.update(node.output)
    coding = ("QuantizeLinear", "QLinear", "QGemm")
    made = [node.output[0] for node in graph.node if node.op_type.startswith(coding)]
    return [name for name in made if name in varying]
