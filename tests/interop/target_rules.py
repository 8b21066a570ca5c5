"""Each target's rules, stated again from its sources, and a reader that holds a file against them.

It shares nothing with targets/ or with `qmill inspect`.
"""

from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import helper

from graphs import constants


@dataclass(frozen=True)
class Codes:
    dtype: str
    low: int | None = None
    high: int | None = None
    symmetric: bool = False
    per_channel: bool = False


U8, U7, I8 = Codes("uint8", 0, 255), Codes("uint8", 0, 127), Codes("int8", -128, 127)
S8, S8N = Codes("int8", -128, 127, True), Codes("int8", -127, 127, True)
S4, HALF = Codes("int4", -8, 7, True), Codes("float16")
E4M3, E4M3UZ = Codes("float8_e4m3fn", symmetric=True), Codes("float8_e4m3fnuz", symmetric=True)


def by_channel(codes):
    return replace(codes, per_channel=True)


@dataclass(frozen=True)
class Rules:
    number: int | None
    activation: Codes
    weight: Codes
    bias_bits: int | None  # None for a float bias
    powers_of_two: bool = False
    least_scale: float = 0
    matrix: Codes | None = None  # where Gemm differs from Conv
    float_results: bool = False  # layers give floats
    aligns_add: bool = False
    shares_concat: bool = True
    fixed: bool = False  # Sigmoid and Softmax have the scale 1/256


HOST = Rules(401, U8, by_channel(S8N), 32, shares_concat=False)
TRT = Rules(101, S8, by_channel(S8), None)
CUDA = Rules(201, S8, by_channel(S8), 32, aligns_add=True)
DSP = Rules(301, U8, U8, 30, aligns_add=True)
XNN = Rules(None, I8, by_channel(S8N), 32, least_scale=2**-12)
RULES = {
    "mnn_int8": Rules(100, S8N, by_channel(S8N), None, matrix=S8N),
    "trt_int8": TRT,
    "ncnn_int8": Rules(102, S8N, by_channel(S8N), None, float_results=True),
    "openvino_int8": replace(TRT, number=103, weight=by_channel(S8N)),
    "tengine_int8": replace(DSP, number=104),
    "trt_fp8": Rules(105, E4M3, by_channel(E4M3), None, powers_of_two=True, float_results=True),
    "asc_int8": Rules(106, U8, by_channel(S8), None, matrix=S8, float_results=True),
    "ppl_cuda_int8": CUDA,
    "ppl_cuda_int4": replace(CUDA, number=202, activation=S4, weight=by_channel(S4)),
    "ppl_cuda_fp16": Rules(203, HALF, HALF, None),
    "ppl_cuda_mix": replace(CUDA, number=204),
    "ppl_dsp_int8": DSP,
    "snpe_int8": replace(DSP, number=302),
    "ppl_dsp_ti_int8": replace(TRT, number=303, aligns_add=True),
    "qnn_dsp_int8": replace(DSP, number=304),
    "host_int8": HOST,
    "nxp_int8": Rules(501, S8, by_channel(S8), 31, powers_of_two=True, aligns_add=True),
    "fpga_int8": Rules(502, S8, S8, 30, powers_of_two=True, aligns_add=True),
    "rknn_int8": Rules(601, I8, by_channel(S8N), 30),
    "metax_int8_c": Rules(701, S8N, by_channel(S8N), 30, aligns_add=True),
    "metax_int8_t": replace(DSP, number=702, bias_bits=None),
    "hexagon_int8": replace(HOST, number=801, aligns_add=True, shares_concat=True),
    "graphcore_fp8": Rules(901, E4M3UZ, by_channel(E4M3UZ), None, powers_of_two=True),
    "qnnpack": Rules(None, U8, S8, 32, least_scale=2**-23, fixed=True),
    "qnnpack_symmetric": replace(XNN, fixed=True),
    "xnnpack": XNN,
    "x86": Rules(None, U7, by_channel(S8), 32, least_scale=2**-23, fixed=True),
    "onnxruntime": replace(HOST, number=None),
    "cmsis_nn": replace(XNN, least_scale=0, fixed=True),
    "akida": Rules(None, by_channel(S8), by_channel(S8N), 32),
}


@dataclass
class Coded:
    """A tensor behind a conversion."""

    dtype: str
    scale: np.ndarray
    zero_point: np.ndarray
    axis: int = 1
    codes: np.ndarray | None = None

    @property
    def map(self):
        return self.scale.tolist(), self.zero_point.tolist()


def attribute(node, name, default):
    found = [helper.get_attribute_value(each) for each in node.attribute if each.name == name]
    return found[0] if found else default


class Quantized:
    def __init__(self, path):
        self.model = onnx.load(path)
        graph = self.model.graph
        self.stored = constants(self.model)
        for node in graph.node:  # Narrow codes in bytes are stored two to a byte.
            packed = self.stored.get(node.input[0]) if node.op_type == "Cast" else None
            if packed is not None and packed.dtype.name in ("int4", "uint4"):
                self.stored[node.output[0]] = packed.astype(self.cast_type(node))
        self.producers = {name: node for node in graph.node for name in node.output}
        self.readers = {}
        for node in graph.node:
            for name in node.input:
                self.readers.setdefault(name, []).append(node)
        entries = {entry.key: entry.value for entry in self.model.metadata_props}
        self.settings = {
            key.removeprefix("qmill.node:"): dict(word.split("=") for word in value.split())
            for key, value in entries.items()
            if key.startswith("qmill.node:")
        }

    def nodes(self, target, *ops):
        placed = (
            n for n in self.model.graph.node if n.op_type in ops and n.output[0] in self.settings
        )
        return [node for node in placed if self.settings[node.output[0]]["platform"] == target]

    def node(self, name):
        (found,) = [node for node in self.model.graph.node if node.name == name]
        return found

    def conversion(self, node, codes):
        if node.op_type == "Cast":
            source = self.stored.get(codes)
            kind = source.dtype if source is not None else self.cast_type(self.producers[codes])
            return Coded(kind.name, np.ones(()), np.zeros(()), codes=source)
        scale = self.stored[node.input[1]]
        zero = self.stored[node.input[2]] if len(node.input) > 2 else np.zeros((), np.int32)
        axis = attribute(node, "axis", 1)
        return Coded(zero.dtype.name, scale, zero.astype(float), axis, self.stored.get(codes))

    @staticmethod
    def cast_type(node):
        return helper.tensor_dtype_to_np_dtype(attribute(node, "to", 0))

    def before(self, name):
        """None for a float tensor."""
        node = self.producers.get(name)
        if node and node.op_type in ("Sum", "Flatten"):
            return self.before(node.input[0])
        decodes = node and node.op_type in ("DequantizeLinear", "Cast")
        return self.conversion(node, node.input[0]) if decodes else None

    def after(self, node):
        """The codes of the node's result, past what is fused with it."""
        for reader in self.readers.get(node.output[0], []):
            if reader.op_type in ("QuantizeLinear", "Cast"):
                return self.conversion(reader, reader.output[0])
            if reader.op_type == "Sum" or reader.output[0] in self.settings:
                return self.after(reader)
        return None

    def reachable_codes(self, name, coded):
        """The ends of the codes behind a DequantizeLinear, which a Clip may narrow."""
        while self.producers[name].op_type != "QuantizeLinear":
            name = self.producers[name].input[0]
        source = self.producers.get(self.producers[name].input[0])
        ends = np.array([-np.inf, np.inf])
        if source and source.op_type == "Clip" and coded.scale.size == 1:
            bounds = np.array([self.stored[each] for each in source.input[1:]], float).ravel()
            ends = np.rint(bounds / coded.scale) + coded.zero_point
        full = {"uint8": (0, 255), "int8": (-128, 127), "int4": (-8, 7)}[coded.dtype]
        return np.clip(ends, *full)


def assert_format(coded, codes, rules):
    assert coded.dtype == codes.dtype
    assert codes.per_channel or coded.scale.size == 1
    assert not codes.symmetric or not coded.zero_point.any()
    assert np.all(np.isfinite(coded.scale) & (coded.scale > 0) & (coded.scale >= rules.least_scale))
    assert not rules.powers_of_two or np.all(np.frexp(coded.scale)[0] == 0.5)
    if coded.codes is not None and codes.low is not None:
        assert (
            codes.low
            <= coded.codes.astype(int).min()
            <= coded.codes.astype(int).max()
            <= codes.high
        )


def assert_bias(file, node, rules, unit):
    bias = file.before(node.input[2])
    if rules.bias_bits is None:
        assert file.stored[node.input[2]].dtype == np.float32
        return
    assert bias.dtype == "int32"
    assert np.abs(bias.codes.astype(np.int64)).max() < 2 ** (rules.bias_bits - 1)
    np.testing.assert_array_equal(bias.scale, unit)


def assert_ncnn_weights(node, weight):
    groups = attribute(node, "group", 1)
    steps = [*attribute(node, "strides", []), *attribute(node, "dilations", [])]
    if groups > 1:
        assert np.ptp(weight.scale.reshape(groups, -1), axis=1).max() == 0
    elif weight.codes.shape[2:] == (3, 3) and set(steps) <= {1}:
        assert np.abs(weight.codes.astype(int)).max() <= 31


def assert_layer(file, node, target):
    rules = RULES[target]
    source, weight = file.before(node.input[0]), file.before(node.input[1])
    assert_format(source, rules.activation, rules)
    if rules.activation.low is not None:
        low, high = file.reachable_codes(node.input[0], source)
        assert rules.activation.low <= low < high <= rules.activation.high
    is_conv = node.op_type == "Conv"
    assert_format(weight, rules.weight if is_conv else rules.matrix or rules.weight, rules)
    if weight.scale.size > 1:
        assert weight.axis == (0 if is_conv else 1 - attribute(node, "transB", 0))
    if len(node.input) > 2:
        assert_bias(file, node, rules, source.scale * weight.scale)
    if is_conv and not rules.float_results and (result := file.after(node)):
        assert_format(result, rules.activation, rules)
    if is_conv and target == "ncnn_int8":
        assert_ncnn_weights(node, weight)


def assert_keeps_rules(path, target):
    """Returns how many layers are on the target."""
    file, rules = Quantized(path), RULES[target]
    onnx.checker.check_model(file.model, full_check=True)
    layers = file.nodes(target, "Conv", "Gemm")
    for node in layers:
        assert_layer(file, node, target)
    for node in file.nodes(target, "Add"):
        a, b = (file.before(name) for name in node.input)
        if a and b and rules.aligns_add:
            assert a.map == b.map
        if a and b and target == "akida":
            assert np.frexp([a.scale, b.scale])[0].tolist() == [0.5, 0.5]
    for node in file.nodes(target, "Concat") if rules.shares_concat else []:
        assert all(file.before(name).map == file.after(node).map for name in node.input)
    for node in file.nodes(target, "Sigmoid", "Softmax") if rules.fixed else []:
        assert file.after(node).map == (1 / 256, -128 if rules.activation == I8 else 0)
    return len(layers)
