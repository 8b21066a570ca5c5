"""Quantizing and exporting models, and holding a runtime's results against qmill's forecast."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

import common
import survey
from graphs import (
    Graph,
    declarations,
    declare,
    lowest_sqnr,
    run_ort,
    run_qmill,
    save,
    write_samples,
)
from samples import Pixels

VENDORS = common.CACHE / "vendors"

DETECTORS = ["ultraface_rfb320", "yolox_nano", "yunet_n"]
# Those that every target must export, and further convolutional ones.
REQUIRED = ["resnet18", "mobilenet_v1_025_128", *DETECTORS]
OTHERS = ["mobilenet_v1_025_leaky", "mnist_cntk", "ppocr_cls", "sinet", "superres_espcn"]


def mostly_slow(names, *quick):
    """Parameters of which `make test` takes only some."""
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in names]


@dataclass
class Export:
    qmill: object
    quantized: Path
    folder: Path
    samples: list
    original: Path | None = None
    held_out: list | None = None  # for the whole model's accuracy

    @property
    def manifest(self):
        return json.loads((self.folder / "manifest.json").read_text())

    @property
    def part(self):
        (only,) = self.manifest["parts"]
        return only

    def file(self, role):
        return self.folder / self.part["files"][role]

    def forecast(self, model=None, samples=None):
        model, samples = model or self.quantized, samples or self.samples
        return run_qmill(self.qmill, model, samples, "--engine", "reference")

    def float_tensors(self):
        """The names of the float tensors that are computed from the inputs."""
        model = onnx.load(self.quantized)
        known, varying = declarations(model), {port.name for port in model.graph.input}
        for node in model.graph.node:
            if varying.intersection(node.input) and node.op_type != "Shape":
                varying.update(node.output)
        made = [name for name in producers(model.graph) if name in varying]
        return [n for n in made if known[n].type.tensor_type.elem_type == onnx.TensorProto.FLOAT]

    def tensors(self, sample, names):
        """Inner tensors, as ONNX Runtime computes them."""
        model = onnx.load(self.quantized)
        expose(model.graph, names)
        return run_ort(model, [sample])[0]

    def in_pieces(self, sample, tensors):
        """A model that computes each of the tensors from the others, and its inputs."""
        model = onnx.load(self.file("qdq"))
        feeds = sample | {f"{name}_fed": tensors[name] for name in cut_at(model, tensors)}
        return save(model, self.folder / "pieces.onnx"), feeds

    def forecast_by_layer(self, sample, theirs):
        pieces, feeds = self.in_pieces(sample, theirs)
        return self.forecast(pieces, [feeds])[0]

    def assert_as_accurate(self, run):
        """Roundings that fall apart grow through a model, so only the noise's size can agree."""
        exact = run_ort(self.original, self.held_out)
        forecast = run_qmill(self.qmill, self.quantized, self.held_out)
        ours, theirs = (lowest_sqnr(y, exact) for y in (forecast, list(map(run, self.held_out))))
        assert theirs == pytest.approx(ours, abs=4)


def export(qmill, model, samples, target, *flags, export_flags=()):
    """Writes beside the model."""
    quantized, folder = model.with_suffix(f".{target}.onnx"), model.with_suffix(f".{target}")
    calib = write_samples(samples, model.with_suffix(".calib"))
    qmill("quantize", model, "--calib", calib, "--target", target, "-o", quantized, *flags)
    qmill("export", quantized, "-o", folder, *export_flags)
    return Export(qmill, quantized, folder, samples, model)


def export_graph(qmill, folder, g, outputs, target, *flags):
    outputs = [outputs] if isinstance(outputs, str) else outputs
    return export(qmill, g.save(folder / "model.onnx", *outputs), g.samples(2), target, *flags)


def exported_case(qmill, folder, target, shape, build, *flags):
    g = Graph(opset=21)
    return export_graph(qmill, folder, g, build(g, g.input(shape)), target, *flags)


SHUFFLES = {
    "gather": lambda g, x: g("Gather", x, np.arange(24).reshape(2, 12).T.ravel(), axis=1),
    "transpose": lambda g, x: g(
        "Reshape",
        g("Transpose", g("Reshape", x, np.array([1, 2, 12, 8, 8])), perm=[0, 2, 1, 3, 4]),
        np.array([1, 24, 8, 8]),
    ),
}


def export_shuffle(qmill, folder, case):
    """For RKNN: two convolutions, with the channels between them put in another order."""
    g = Graph(opset=17)
    filters = g.weights(24, 8, 1, 1) * np.linspace(1, 4, 24, dtype=np.float32).reshape(-1, 1, 1, 1)
    y = SHUFFLES[case](g, g("Conv", g.input([1, 8, 8, 8]), filters, g.normal(24)))
    return export_graph(qmill, folder, g, g.conv(y, 24, 8), "rknn_int8", "--effort", "fast")


class RealModels:
    """Exports trained models, calibrated on a few real samples and fed others."""

    def __init__(self, qmill, shared, folder):
        self.qmill, self.shared, self.folder = qmill, shared, folder

    def export(self, name, target, *flags):
        if name == "resnet18":
            path, make = common.MODELS / "resnet18.onnx", Pixels("input", 224, 224)
            if not path.exists():
                pytest.skip("ResNet-18 is absent; `make models` fetches it")
        else:
            path, make = survey.path_of(name), survey.SUBJECTS[name].make
        model = self.folder / f"{name}.onnx"
        if not model.exists():
            save(onnx.load(path), model)
        # One result of these is too few numbers to measure noise on.
        count = 64 if name in ("mnist_cntk", "ppocr_cls") else 1
        calib, held_out = unstack(make("calib", 4)), unstack(make("eval", count))
        sizes = [f"--shape={key}={'x'.join(map(str, x.shape))}" for key, x in held_out[0].items()]
        result = export(self.qmill, model, calib, target, *flags, export_flags=sizes)
        result.samples, result.held_out = held_out[:1], held_out
        return result


def unstack(stacks):
    return [dict(zip(stacks, row, strict=True)) for row in zip(*stacks.values(), strict=True)]


def producers(graph):
    return {name: node for node in graph.node for name in node.output}


def expose(graph, names):
    ports = {port.name for port in graph.output}
    graph.output.extend(declare(name, np.float32) for name in names if name not in ports)


def cut_at(model, tensors):
    """Makes each tensor an output, and gives its readers an input instead. Yields those that have
    readers. A quantized tensor is rounded again, so that its readers still work on codes."""
    graph, made, first = model.graph, producers(model.graph), []
    expose(graph, tensors)
    for name, tensor in tensors.items():
        readers = [node for node in graph.node if name in node.input]
        if not readers:
            continue
        source = f"{name}_fed"
        graph.input.append(declare(source, np.float32, tensor.shape))
        if made[name].op_type == "DequantizeLinear":
            codes, decoded, parameters = f"{source}_codes", f"{source}_again", made[name].input[1:]
            first.append(helper.make_node("QuantizeLinear", [source, *parameters], [codes]))
            first.append(helper.make_node("DequantizeLinear", [codes, *parameters], [decoded]))
            source = decoded
        for node in readers:
            node.input[:] = [source if each == name else each for each in node.input]
        yield name
    for node in reversed(first):
        graph.node.insert(0, node)


def steps_of(path):
    """The scale of each activation that has a single one, under its name after rounding."""
    graph = onnx.load(path).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    scales = {
        node.output[0]: onnx.numpy_helper.to_array(stored[node.input[1]])
        for node in graph.node
        if node.op_type == "DequantizeLinear" and node.input[0] not in stored
    }
    return {name: scale.item() for name, scale in scales.items() if scale.size == 1}


def code_differences(got, expected, steps):
    """Of all tensors with a scale, in steps."""
    gaps = [(got[n].ravel() - expected[n].ravel()) / steps[n] for n in expected if n in steps]
    return np.abs(np.rint(np.concatenate(gaps)))


def assert_within_a_step(theirs, ours, steps):
    """A tensor without a scale may differ by the step that eight bits would give it."""
    for name, expected in ours.items():
        step = steps.get(name, np.abs(expected).max() / 127)
        assert np.abs(theirs[name] - expected).max() <= 1.01 * step, name


def network(g):
    """A residual block, a depthwise layer, two branches and a classifier."""
    x = g.input([1, 8, 12, 12])
    stem = g("Relu", g.conv(x, 8, 16))
    block = g("Relu", g("Add", stem, g.conv(stem, 16, 16)))
    pooled = g("MaxPool", block, kernel_shape=[2, 2], strides=[2, 2])
    wide = g("Clip", g("Mul", g.conv(pooled, 16, 16, group=16), 6.0), 0.0, 6.0)
    both = g("Concat", g.conv(wide, 16, 8, 1), g.conv(pooled, 16, 8, 1), axis=1)
    features = g("Flatten", g("GlobalAveragePool", g("Relu", g.conv(both, 16, 16))))
    return g("Gemm", features, g.weights(10, 16), g.normal(10), transB=1)


AWKWARD = ["in put:0", 'say "a\\b"', "line\nbreak", "é" * 300, "é" * 301, "a#0", "a_0", "x_param_0"]


def awkward_model(folder):
    """Awkward names for all tensors, and for nodes those of `AWKWARD`, of others, and none."""
    g = Graph()
    model = g.model(network(g))
    tensors = ["x0", *(node.output[0] for node in model.graph.node)]
    awkward = [name + suffix for suffix in ("", "_min", "_max") for name in AWKWARD]
    names = dict(zip(tensors, awkward, strict=False))
    names[tensors[-1]] = "out put:0"
    for node, name in zip(model.graph.node, [*AWKWARD[::-1], "", "", "same"] * 2, strict=False):
        node.name = name
        node.input[:] = [names.get(each, each) for each in node.input]
        node.output[:] = [names[each] for each in node.output]
    for port in (*model.graph.input, *model.graph.output):
        port.name = names[port.name]
    return save(model, folder / "model.onnx"), [{AWKWARD[0]: x["x0"]} for x in g.samples(2)]


def conv(channels, filters, kernel=3, then=lambda g, y: y, **attributes):
    def build(g, x):
        return then(g, g.conv(x, channels, filters, kernel, **attributes))

    return [1, channels, 13, 11], build


def relu6(g, y):
    return g("Clip", g("Mul", y, 4.0), 0.0, 6.0)


# The shape of the input, and the function that builds the model.
LAYERS = {
    "conv": conv(16, 24),
    "stem": conv(3, 8, 7, strides=[2, 2]),
    "pointwise": conv(16, 16, 1),
    "uneven": conv(5, 7, strides=[1, 2], pads=[0, 1, 2, 0]),
    "dilated": conv(8, 8, dilations=[2, 2]),
    "conv_relu": conv(8, 16, then=lambda g, y: g("Relu", y)),
    "conv_relu6": conv(8, 16, 1, then=relu6),
    "grouped": conv(16, 32, group=4),
    "multiplier": conv(4, 12, group=4),
    "depthwise": conv(16, 16, group=16),
    "depthwise_odd": conv(6, 6, 5, group=6, strides=[2, 2], then=relu6),
    "no_bias": ([1, 8, 9, 9], lambda g, x: g("Conv", x, g.weights(8, 8, 2, 2))),
    "line": ([1, 8, 30], lambda g, x: g("Conv", x, g.weights(12, 8, 3), g.normal(12), pads=[1, 2])),
    "gemm": ([1, 40], lambda g, x: g("Gemm", x, g.weights(50, 40), g.normal(50), transB=1)),
    "gemm_rows": ([6, 40], lambda g, x: g("Relu", g("Gemm", x, g.weights(40, 24), g.normal(24)))),
}
