"""Single layers with random weights: LSTM and GRU, and int4 matrix-vector products."""

from argparse import Namespace
from collections.abc import Iterator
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
    our_run,
    speed_cells,
    their_outputs,
    their_run,
)

STEPS, UNITS = 100, 256


def save(path: Path, nodes: list[onnx.NodeProto], feeds: Feeds, weights: Feeds) -> Path:
    kind = TensorProto.FLOAT
    inputs = [helper.make_tensor_value_info(name, kind, x.shape) for name, x in feeds.items()]
    outputs = [helper.make_tensor_value_info(node.output[0], kind, None) for node in nodes]
    stored = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, path.stem, inputs, outputs, stored)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


def recurrent_models(folder: Path) -> Iterator[tuple[str, Path, Feeds]]:
    """The weights are drawn as PyTorch draws them."""
    rng = np.random.default_rng(0)
    for op, blocks, batch in (("LSTM", 4, 1), ("LSTM", 4, 16), ("GRU", 3, 1), ("GRU", 3, 16)):
        matrix = (1, blocks * UNITS, UNITS)
        weights = {
            name: (rng.uniform(-1, 1, shape) / UNITS**0.5).astype(np.float32)
            for name, shape in (("w", matrix), ("r", matrix), ("b", (1, 2 * blocks * UNITS)))
        }
        feeds = {"x": rng.standard_normal((STEPS, batch, UNITS), np.float32)}
        node = helper.make_node(op, ["x", *weights], ["y"], hidden_size=UNITS)
        model = save(folder / f"{op}{batch}.onnx", [node], feeds, weights)
        yield f"{op}, batch {batch}", model, feeds


def recurrent_noise(arguments: Namespace, folder: Path) -> None:
    rows = []
    for name, model, feeds in recurrent_models(folder):
        (exact,) = their_outputs(model, [feeds], arguments.threads)
        forms = [converted(model, folder, *flags) for flags in (DYNAMIC, (*WEIGHT_ONLY, "fp16"))]
        noises = [our_outputs(form, [feeds], arguments.threads)[0] - exact for form in forms]
        ratios = [10 * np.log10(np.sum(exact**2) / np.sum(noise**2)) for noise in noises]
        rows.append([name, *(f"{ratio:.1f}" for ratio in ratios)])
    print_table([f"{STEPS} steps of {UNITS}", "dynamic dB", "fp16 dB"], rows)


def recurrent(arguments: Namespace, folder: Path) -> None:
    rows = []
    for name, model, feeds in recurrent_models(folder):
        ours = our_run(converted(model, folder, *DYNAMIC), feeds, arguments.threads)
        times = fastest_ms(ours, their_run(model, feeds, arguments.threads))
        rows.append([name, *speed_cells(*times)])
    header = ["qmill int8 ms", "ONNX Runtime float ms", "speed"]
    print_table([f"{STEPS} steps of {UNITS}", *header], rows)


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
    reading, ours, theirs = fastest_ms(
        plain.max, our_run(model, feeds, 1), their_run(model, feeds, 1)
    )
    times = {"reading as many bytes": reading, "qmill": ours, "ONNX Runtime": theirs}
    print_table(
        [f"int4 matrix by vector, {total / 1e6:.0f} MB", "GB/s", "of bandwidth"],
        [[name, f"{total / ms / 1e6:.1f}", f"{reading / ms:.0%}"] for name, ms in times.items()],
    )
