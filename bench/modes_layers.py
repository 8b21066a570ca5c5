"""Single layers with random weights: LSTM and GRU, and int4 matrix-vector products."""

import timeit
from argparse import Namespace
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from common import print_table
from modes_common import (
    DYNAMIC,
    WEIGHT_ONLY,
    Feeds,
    converted,
    fastest_ms,
    our_outputs,
    speed_cells,
    their_outputs,
)


def save(path: Path, nodes: list[onnx.NodeProto], feeds: Feeds, weights: Feeds) -> Path:
    kind = TensorProto.FLOAT
    inputs = [helper.make_tensor_value_info(name, kind, x.shape) for name, x in feeds.items()]
    outputs = [helper.make_tensor_value_info(node.output[0], kind, None) for node in nodes]
    stored = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, path.stem, inputs, outputs, stored)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


def recurrent(arguments: Namespace, folder: Path) -> None:
    """The weights are drawn as PyTorch draws them."""
    steps, size, threads = 100, 256, arguments.threads
    rng, rows = np.random.default_rng(0), []
    for op, blocks, batch in (("LSTM", 4, 1), ("LSTM", 4, 16), ("GRU", 3, 1), ("GRU", 3, 16)):
        matrix = (1, blocks * size, size)
        weights = {
            name: (rng.uniform(-1, 1, shape) / size**0.5).astype(np.float32)
            for name, shape in (("w", matrix), ("r", matrix), ("b", (1, 2 * blocks * size)))
        }
        feeds = {"x": rng.standard_normal((steps, batch, size), np.float32)}
        node = helper.make_node(op, ["x", *weights], ["y"], hidden_size=size)
        model = save(folder / f"{op}{batch}.onnx", [node], feeds, weights)
        int8, fp16 = (converted(model, folder, *f) for f in (DYNAMIC, (*WEIGHT_ONLY, "fp16")))
        (exact,) = their_outputs(model, [feeds], threads)
        noises = [our_outputs(each, [feeds], threads)[0] - exact for each in (int8, fp16)]
        ratios = [f"{10 * np.log10(np.sum(exact**2) / np.sum(noise**2)):.1f}" for noise in noises]
        speeds = speed_cells(*fastest_ms(int8, model, feeds, threads))
        rows.append([f"{op}, batch {batch}", *ratios, *speeds])
    header = ["int8 dB", "fp16 dB", "qmill int8 ms", "ONNX Runtime float ms", "speed"]
    print_table([f"{steps} steps of {size}", *header], rows)


def vector(arguments: Namespace, folder: Path) -> None:
    """The weights are far larger than any cache. Bandwidth is that of one thread that reads."""
    layers, size, group = 24, 4096, arguments.group_size
    rng = np.random.default_rng(0)
    nodes, weights = [], {}
    for i in range(layers):
        weights[f"w{i}"] = rng.integers(0, 256, (size, size // group, group // 2), np.uint8)
        weights[f"s{i}"] = rng.random((size, size // group), np.float32)
        nodes.append(
            helper.make_node(
                *("MatMulNBits", ["x", f"w{i}", f"s{i}"], [f"y{i}"]),
                **{"K": size, "N": size, "bits": 4, "block_size": group, "accuracy_level": 4},
                domain="com.microsoft",
            )
        )
    feeds = {"x": rng.standard_normal((1, size), np.float32)}
    model = save(folder / "vector.onnx", nodes, feeds, weights)
    total = sum(array.nbytes for array in weights.values())
    plain = np.ones(total // 4, np.float32)
    reading = 1000 * min(timeit.repeat(plain.max, number=1, repeat=15))
    ours, theirs = fastest_ms(model, model, feeds, 1)
    times = {"reading as many bytes": reading, "qmill": ours, "ONNX Runtime": theirs}
    print_table(
        [f"int4 matrix by vector, {total / 1e6:.0f} MB", "GB/s", "of bandwidth"],
        [[name, f"{total / ms / 1e6:.1f}", f"{reading / ms:.0%}"] for name, ms in times.items()],
    )
