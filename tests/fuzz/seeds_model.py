"""Writes the seeds of fuzz_model into the folder that it is given."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

import node_cases
from graphs import Graph, quantize_in_ort, write_samples
from random_graphs import RandomGraph

LARGEST_SEED = 12_000  # small models run quickly
MOST_NODES = 40
RANDOM_GRAPHS = 40
QMILL = os.environ.get("QMILL", Path(__file__).parents[2] / "build" / "qmill")
TARGETS = ["host_int8", "cmsis_nn", "akida", "ppl_cuda_int4", "trt_fp8", "openvino_int8", "xnnpack"]
MODES = [
    ["--mode=dynamic"],
    ["--mode=dynamic", "--per-token", "--standard-ops"],
    ["--mode=weight-only", "--weights=int4", "--group-size=16"],
    ["--mode=weight-only", "--weights=int4", "--group-size=16", "--standard-ops"],
    ["--mode=weight-only", "--weights=fp16"],
]

# What the node cases lack: older forms, some that a recognized Gelu takes to a later opset, rare
# operators and activations, and functions that call each other from subgraphs.
TEXTS = [
    """<ir_version: 4, opset_import: ["": 7]> g (float[1, 2, 3, 3] x) => (float[] y, float[] m)
    <float[18] s = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1}> {
        n = BatchNormalization<spatial = 0>(x, s, s, s, s)
        u = Upsample<scales = [1.0, 1.0, 2.0, 2.0]>(n)
        p = Pad<pads = [0, 0, 1, 1, 0, 0, 1, 1], value = 1.0>(u)
        c = Clip<min = 0.0, max = 6.0>(p)
        t = Slice<starts = [0], ends = [3], axes = [2]>(c)
        d, m = Dropout<ratio = 0.5>(t)
        y = Softmax<axis = 1>(d)
    }""",
    """<ir_version: 5, opset_import: ["": 10]> g (float[1, 2, 4, 4] x) => (float[] y)
    <float[4] s = {1, 1, 0.5, 2}> {
        r = Resize(x, s)
        y = Unsqueeze<axes = [0]>(r)
    }""",
    """<ir_version: 8, opset_import: ["": 18]> g (float[1, 4, 4, 2] x) => (y)
    <float root = {1.4142135}, float one = {1}, float half = {0.5}, float[2] s = {1, 2}> {
        d = Div(x, root) e = Erf(d) a = Add(e, one) m = Mul(x, a) gelu = Mul(m, half)
        q = Mul(gelu, gelu) r = ReduceMean<axes = [-1]>(q)
        n = GroupNormalization<num_groups = 2>(gelu, s, s)
        f = DFT<axis = 1>(n)
        sampled = GridSample<mode = "bicubic">(f, x)
        y = Add(sampled, r)
    }""",
    """<ir_version: 7, opset_import: ["": 13]> g (float[1, 2, 4, 4] x) => (y, a, b)
    <float[1, 5] rois = {0, 0, 1, 3, 3}, float[1, 4] box = {0, 1, 3, 3}, int64[1] image = {0},
     float root = {1.4142135}, float one = {1}, float half = {0.5}> {
        d = Div(x, root) e = Erf(d) s = Add(e, one) m = Mul(x, s) gelu = Mul(m, half)
        p = MaxRoiPool<pooled_shape = [2, 2]>(gelu, rois)
        y = ReduceMax<axes = [1]>(p)
        r = RoiAlign(gelu, box, image)
        a, b = Split<axis = 1>(r)
    }""",
    """<ir_version: 7, opset_import: ["": 14]> g (float[3, 1, 1] x) => (y)
    <float[2, 4, 1] w = {1, 2, 3, 4, -1, -2, -3, -4}> {
        y = LSTM<direction = "bidirectional", clip = 2.0, activation_alpha = [0.5, 2.0],
            activations = ["HardSigmoid", "Elu", "Softsign", "Affine", "Relu", "Softplus"]>(x, w, w)
    }""",
    """<ir_version: 9, opset_import: ["": 18, "my": 1]> g (float[N, 3] x, bool p) => (float[] y)
    <int64 n = {3}> {
        h = my.Outer<gain = 2.0>(x, p)
        y, all = Loop(n, "", h) <body = b (int64 i, bool c, float[N, 3] v) => (d, w, s) {
            d = Identity(c)
            w = my.Inner(v)
            s = Add(w, h)
        }>
    }
    <domain: "my", opset_import: ["": 18, "my": 1]> Outer <gain> (x, p) => (y) {
        y = If(p) <then_branch = a () => (t) { t = my.Inner<alpha: float = @gain>(x) },
                   else_branch = b () => (e) { e = Neg(x) }>
    }
    <domain: "my", opset_import: ["": 18]> Inner <alpha: float = 0.5> (x, low) => (y) {
        l = LeakyRelu<alpha: float = @alpha>(x)
        y = Clip(l, low)
    }""",
]


def from_node_cases():
    """Later inputs become constants, where the mutator can reach their values."""
    for case in node_cases.collect():
        model = node_cases.model_of(case)
        graph = model.graph
        for port, array in list(zip(graph.input, node_cases.data_of(case)[0], strict=True))[1:]:
            graph.initializer.append(numpy_helper.from_array(array, port.name))
        del graph.input[1:]
        if len(graph.node) <= MOST_NODES:
            yield model


def transformer(g):
    ids, x = g.input([1, 3], np.int64), g.input([1, 3, 16])
    table = g.constant(g.normal(6, 16))
    x = g("Add", x, g("Gather", table, ids))
    centred = g("Sub", x, g("ReduceMean", x, [-1]))
    variance = g("ReduceMean", g("Pow", centred, 2.0), [-1])
    x = g("Mul", g("Div", centred, g("Sqrt", g("Add", variance, 1e-5))), g.normal(16))
    x = g("Add", g("MatMul", x, g.weights(16, 16)), g.normal(16))
    x = g("Mul", g("Mul", x, g("Add", g("Erf", g("Div", x, 2**0.5)), 1.0)), 0.5)
    return g("MatMul", x, g("Transpose", table))


def attention(g, queries=3):
    q, k = g.input([1, queries, 8]), g.input([1, 3, 8])
    q, k = (g("Transpose", g("Reshape", x, [1, -1, 2, 4]), perm=[0, 2, 1, 3]) for x in (q, k))
    scores = g("Mul", g("MatMul", q, g("Transpose", k, perm=[0, 1, 3, 2])), 0.5)
    scores = g("Add", g("Where", np.tri(queries, 3, dtype=bool), scores, -1e4), g.normal(3))
    weights = g("Softmax", scores)
    weights = g("Where", g("IsNaN", weights), 0.0, weights)
    return g("Transpose", g("MatMul", weights, k), perm=[0, 2, 1, 3])


def decoder_attention(g):
    return attention(g, queries=1)


def recurrent(g):
    x = g("GRU", g.input([3, 1, 4]), g.normal(1, 12, 4), g.normal(1, 12, 4), hidden_size=4)
    return g("LSTM", g("Squeeze", x, [1]), g.normal(1, 8, 4), g.normal(1, 8, 2), hidden_size=2)


def dense(g):
    x = g("Relu", g("Gemm", g.input([2, 32]), g.weights(16, 32), g.normal(16), transB=1))
    return g("Softmax", g("Sub", g("MatMul", x, g.weights(16, 16)), x))


def convolutions(g):
    x = g("Relu", g.batch_norm(g.conv(g.input([1, 3, 6, 6]), 3, 4), g.normal(4)))
    x = g("Add", x, g("LeakyRelu", g.conv(x, 4, 4, group=4)))
    x = g("Concat", x, g("Mul", x, g("Sigmoid", x)), axis=1)
    x = g("AveragePool", g("MaxPool", x, kernel_shape=[2, 2]), kernel_shape=[2, 2])
    return g("Gemm", g("Flatten", g("GlobalAveragePool", x)), g.weights(8, 3), g.normal(3))


def tiles(g):
    """Large enough for Winograd's tiles, but with weights that take no room in the file."""
    weights = g("Tile", g.weights(1, 1, 3, 3), [32, 32, 1, 1])
    return g("Conv", g.input([1, 32, 10, 10]), weights, pads=[1] * 4)


def windows(g):
    x = g.conv(g.input([1, 6, 7, 9]), 6, 6, kernel=5, group=6, strides=[2, 1])
    x = g("ConvTranspose", x, g.weights(6, 3, 2, 3), strides=[2, 2])
    x = g("Reshape", g("Resize", x, "", [1.0, 1.0, 0.5, 0.5], mode="linear"), [1, 3, -1])
    return g("Conv", x, g.weights(3, 1, 4), group=3, dilations=[2])


def channel_tables(g):
    codes = g("DequantizeLinear", g.input([1, 2, 24, 24], np.uint8), 0.1, np.uint8(9))
    return g("QuantizeLinear", g("PRelu", codes, g.normal(2, 1, 1)), 0.1, np.uint8(9))


def channel_scales(g):
    scales, zeros = g.rng.uniform(0.01, 0.1, 4), np.zeros(4, np.int8)
    x = g("QuantizeLinear", g("Relu", g.conv(g.input([1, 3, 4, 4]), 3, 4)), scales, zeros)
    weights = g("DequantizeLinear", np.ones((4, 1, 3, 3), np.int8), scales, zeros, axis=0)
    x = g("Conv", g("DequantizeLinear", x, scales, zeros), weights, group=4)
    return g.batch_norm(g("DequantizeLinear", g("QuantizeLinear", x, 0.1), 0.1), g.normal(4))


def with_external_data():
    """fuzz_model.c provides the file."""
    g = Graph()
    model = g.model(g("MatMul", g.input([2, 4]), g.normal(4, 4)))
    weights = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(weights, "data", offset=16, length=64)
    weights.ClearField("raw_data")
    return model


def quantized(path, *flags):
    """Nothing if qmill refuses, as it does a target that has none of the model's operators."""
    result = path.with_suffix(".q.onnx")
    command = [QMILL, "quantize", path, "--threads=1", "--effort=fast", "-o", result, *flags]
    if subprocess.run(command, capture_output=True, check=False).returncode == 0:
        yield onnx.load(result)


def from_random_graphs(folder):
    for seed in range(RANDOM_GRAPHS):
        g = RandomGraph(seed)
        path = g.finish(folder / f"random{seed}.onnx")
        samples = write_samples(g.feeds(), path.with_suffix(""))
        yield onnx.load(path)
        yield from quantized(path, "--calib", samples, "--target", TARGETS[seed % len(TARGETS)])


def from_builders(folder):
    for build in (channel_tables, channel_scales, decoder_attention):
        g = Graph()
        yield g.model(helper.make_empty_tensor_value_info(build(g)))
    for build in (transformer, attention, recurrent, dense, convolutions, windows, tiles):
        g = Graph()
        path = g.save(folder / f"{build.__name__}.onnx", build(g))
        yield onnx.load(path)
        for flags in MODES:
            yield from quantized(path, *flags)
        if build not in (transformer, recurrent):
            samples = write_samples(g.samples(2), path.with_suffix(""))
            for target in TARGETS:
                yield from quantized(
                    path, "--calib", samples, "--target", target, "--policy=all-in"
                )
        if build in (dense, convolutions):
            yield onnx.load(quantize_in_ort(path, g.samples(2), "QOperator", "uint8"))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        models = [*from_builders(Path(scratch)), *from_random_graphs(Path(scratch))]
    models += [*map(onnx.parser.parse_model, TEXTS), with_external_data(), *from_node_cases()]
    for index, model in enumerate(models):
        if model.ByteSize() <= LARGEST_SEED:
            Path(sys.argv[1], f"{index}.onnx").write_bytes(model.SerializeToString())


if __name__ == "__main__":
    main()
