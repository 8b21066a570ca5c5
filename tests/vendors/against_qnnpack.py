"""PyTorch's quantized engines, operator by operator, on the parameters that qmill chose.

It needs PyTorch, so only `make test-vendors` runs it.
"""

import numpy as np
import pytest
import torch
from torch.ao.nn.quantized import functional as quantized

from graphs import Graph, quantize, run_qmill
from target_rules import Quantized, attribute

pytestmark = pytest.mark.filterwarnings("ignore:.*quantized tensor creation")

ENGINES = {"qnnpack": "qnnpack", "qnnpack_symmetric": "qnnpack", "x86": "fbgemm"}
TYPES = {"uint8": torch.quint8, "int8": torch.qint8}
OPS = torch.ops.quantized
IMAGE = [2, 16, 13, 11]


def pack_weight(coded):
    codes = torch.tensor(coded.codes)
    if coded.scale.size == 1:
        return torch._make_per_tensor_quantized_tensor(codes, coded.scale.item(), 0)
    scales = torch.tensor(coded.scale, dtype=torch.float64)
    zeros = torch.zeros(len(scales), dtype=torch.int64)
    return torch._make_per_channel_quantized_tensor(codes, scales, zeros, coded.axis)


def layer(file, node):
    weight, bias = (file.before(name) for name in node.input[1:])
    return pack_weight(weight), torch.tensor(bias.codes * bias.scale, dtype=torch.float32)


def window(node):
    pairs = [attribute(node, name, [1, 1]) for name in ("strides", "dilations")]
    return pairs[0], attribute(node, "pads", [0] * 4)[:2], pairs[1], attribute(node, "group", 1)


def unsigned(run):
    """PyTorch's wheels have no signed kernels for layers. Adding 128 to every code is exact."""

    def shifted(file, node, inputs, scale, zero):
        (x,) = inputs
        if x.dtype == torch.quint8:
            return run(file, node, inputs, scale, zero)
        y = run(file, node, [move_codes(x, 128, torch.uint8)], scale, zero + 128)
        return move_codes(y, -128, torch.int8)

    return shifted


def move_codes(x, shift, dtype):
    codes = (x.int_repr().int() + shift).to(dtype)
    return torch._make_per_tensor_quantized_tensor(codes, x.q_scale(), x.q_zero_point() + shift)


def convolve(operator):
    @unsigned
    def run(file, node, inputs, *output):
        return operator(*inputs, OPS.conv2d_prepack(*layer(file, node), *window(node)), *output)

    return run


@unsigned
def convolve_transposed(file, node, inputs, *output):
    strides, pads, dilations, groups = window(node)
    packed = OPS.conv_transpose2d_prepack(
        *layer(file, node), strides, pads, [0, 0], dilations, groups
    )
    return OPS.conv_transpose2d(*inputs, packed, *output)


@unsigned
def linear(file, node, inputs, *output):
    return OPS.linear(*inputs, OPS.linear_prepack(*layer(file, node)), *output)


def scaled(operator):
    return lambda _file, _node, inputs, *output: operator(*inputs, *output)


def as_it_is(operator):
    """PyTorch chooses the result's scale itself, so this checks our choice too."""
    return lambda _file, _node, inputs, *_: operator(*inputs)


def conv(filters, kernel=3, **attributes):
    return lambda g: g.conv(g.input(IMAGE), 16, filters, kernel, **attributes)


def unary(op, *constants, shape=IMAGE, **attributes):
    return lambda g: g(op, g.input(shape), *constants, **attributes)


def binary(op, shape=IMAGE, **attributes):
    return lambda g: g(op, g.input(shape), g.input(shape), **attributes)


def dense(g):
    return g("Gemm", g.input([64, 200]), g.weights(50, 200), g.normal(50), transB=1)


def transposed(g):
    """With 2x2 filters, FBGEMM is far from PyTorch's own float result."""
    return g("ConvTranspose", g.input(IMAGE), g.weights(16, 8, 3, 3), g.normal(8), strides=[2, 2])


POOL = {"kernel_shape": [3, 3], "strides": [2, 2]}
# The model, PyTorch's form of it, and the steps by which QNNPACK may differ.
CASES = {
    "conv": (conv(24), convolve(OPS.conv2d), 0),
    "pointwise": (conv(32, 1), convolve(OPS.conv2d), 0),
    "grouped": (conv(32, group=4, strides=[2, 1]), convolve(OPS.conv2d), 0),
    "depthwise": (conv(16, group=16), convolve(OPS.conv2d), 0),
    "conv_relu": (lambda g: g("Relu", conv(16)(g)), convolve(OPS.conv2d_relu), 0),
    "transposed": (transposed, convolve_transposed, 0),
    "linear": (dense, linear, 0),
    "add": (binary("Add", [4, 16, 32, 32]), scaled(OPS.add), 0),
    "add_relu": (lambda g: g("Relu", binary("Add")(g)), scaled(OPS.add_relu), 0),
    "mul": (binary("Mul"), scaled(OPS.mul), 1),
    "matmul": (binary("MatMul", [2, 24, 24]), scaled(OPS.matmul), 1),
    "concat": (binary("Concat", axis=1), as_it_is(lambda a, b: torch.cat([a, b], 1)), 0),
    "relu": (unary("Relu"), as_it_is(torch.relu), 0),
    "clip": (unary("Clip", -1.0, 2.0), as_it_is(lambda x: quantized.hardtanh(x, -1.0, 2.0)), 0),
    "max_pool": (unary("MaxPool", **POOL), as_it_is(lambda x: quantized.max_pool2d(x, 3, 2)), 0),
    "average": (unary("AveragePool", **POOL), as_it_is(lambda x: quantized.avg_pool2d(x, 3, 2)), 1),
    "global": (
        unary("GlobalAveragePool"),
        as_it_is(lambda x: quantized.adaptive_avg_pool2d(x, 1)),
        1,
    ),
    "sigmoid": (unary("Sigmoid"), as_it_is(torch.sigmoid), 0),
    "hard_sigmoid": (unary("HardSigmoid", alpha=1 / 6), as_it_is(quantized.hardsigmoid), 1),
    "tanh": (unary("Tanh"), as_it_is(torch.tanh), 0),
    "softmax": (unary("Softmax", shape=[64, 10]), scaled(lambda x, *y: OPS.softmax(x, 1, *y)), 1),
    "hard_swish": (unary("HardSwish"), scaled(OPS.hardswish), 1),
    "elu": (unary("Elu"), scaled(quantized.elu), 1),
    "leaky_relu": (
        unary("LeakyRelu", alpha=0.1),
        scaled(lambda x, *y: OPS.leaky_relu(x, 0.1, False, *y)),
        1,
    ),
}


@pytest.mark.parametrize("target", ENGINES)
@pytest.mark.parametrize("case", CASES)
def test_operator_agrees(qmill, tmp_path, target, case):
    build, run, steps = CASES[case]
    g = Graph(opset=17)
    model, samples = g.save(tmp_path / "model.onnx", build(g)), g.samples(2)
    samples = [{name: x * (1 + i) + 0.3 for i, (name, x) in enumerate(s.items())} for s in samples]
    result = quantize(qmill, model, samples, "--target", target, "--policy", "all-in")
    file = Quantized(result)
    node = file.node(g.nodes[0].name)
    sources, output = [file.before(name) for name in node.input[: len(g.inputs)]], file.after(node)

    torch.backends.quantized.engine = ENGINES[target]
    inputs = []
    for x, coded in zip(samples[0].values(), sources, strict=True):
        scale, zero = coded.map
        within = torch.tensor(np.minimum(x, (127 - zero) * scale) if target == "x86" else x)
        inputs.append(torch.quantize_per_tensor(within, scale, int(zero), TYPES[coded.dtype]))
    theirs = run(file, node, inputs, output.map[0], int(output.map[1]))
    assert (theirs.q_scale(), theirs.q_zero_point()) == output.map

    (ours,) = run_qmill(qmill, result, samples[:1], "--engine", "reference")[0].values()
    ours, codes = np.rint(ours / output.scale) + output.zero_point, theirs.int_repr().numpy()
    if target == "x86":  # It adds the bias as a float, and lets a result use all 8 bits.
        codes, ours, steps = np.minimum(codes, 127), np.minimum(ours, 127), 1
    assert np.abs(codes - ours).max() <= steps
