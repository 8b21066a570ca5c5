"""Times reading, simplifying and dispatching large graphs of several shapes, at two sizes.

It fails if the time grows much faster than the size, or if a graph takes more than two seconds.
"""

import argparse
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import common

SIZE_RATIO = 4
# Caches make linear work somewhat dearer on a large graph. Quadratic work would show as 16.
LARGEST_TIME_RATIO = 8
MOST_SECONDS = 2
RUNS = 3
CHANNELS = 4
SHAPE = [1, CHANNELS, 4, 4]


class Builder:
    """Calling it adds a node. Tensors are names; anything else becomes a constant."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.rng = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __call__(self, op: str, *inputs: Any, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        result = f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [result], **attributes))
        return result

    def filters(self) -> Any:
        return self.rng.uniform(-0.5, 0.5, (CHANNELS, CHANNELS, 1, 1))

    def repeat(self, link: Callable[[str], str], x: str = "x") -> list[str]:
        """Chains links until the graph is full, and returns the result of each."""
        results = [link(x)]
        while len(self.nodes) < self.size:
            results.append(link(results[-1]))
        return results

    def model(self, outputs: list[str]) -> onnx.ModelProto:
        graph = helper.make_graph(
            self.nodes,
            "graph",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, SHAPE)],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.constants,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])


# ---- Shapes. Each fills a builder, and returns the graph's outputs. ----


def long_chain(g: Builder) -> list[str]:
    return g.repeat(lambda x: g("Tanh", g("Relu", x)))[-1:]


def arithmetic_chain(g: Builder) -> list[str]:
    """Every node may be the end of a spelled-out activation or normalization."""
    return g.repeat(lambda x: g("Add", g("Mul", x, g("Sigmoid", g("Div", x, 2.0))), x))[-1:]


def chain_of_moves(g: Builder) -> list[str]:
    """Each has a layer that reads it."""
    weights = g.constant(g.filters())
    layers = []

    def link(x: str) -> str:
        layers.append(g("Conv", x, weights))
        return g("Transpose", x, perm=[0, 1, 3, 2])

    g.repeat(link)
    return [g("Sum", *layers)]


def idle_nodes(g: Builder) -> list[str]:
    """Each is read, and is also an output of the graph."""
    return g.repeat(lambda x: g("Identity", g("Dropout", x)))


def wide_fan_out(g: Builder) -> list[str]:
    source = g("Conv", "x", g.filters())
    joined = g("Concat", *g.repeat(lambda _: g("Tanh", source)), axis=2)
    return [g("Conv", joined, g.filters())]


def wide_split(g: Builder) -> list[str]:
    """The first part has many readers."""
    parts = [f"part{index}" for index in range(g.size)]
    whole = g("Conv", g("Tile", "x", [len(parts), 1, 1, 1]), g.filters())
    g.nodes.append(helper.make_node("Split", [whole], parts))
    return [g("Sum", *(g("Add", parts[0], part) for part in parts))]


def many_outputs(g: Builder) -> list[str]:
    return g.repeat(lambda _: g("Sigmoid", "x"))


def many_constants(g: Builder) -> list[str]:
    one = numpy_helper.from_array(np.ones(SHAPE[-1], np.float32))
    return g.repeat(lambda x: g("Add", x, g("Neg", g("Constant", value=one))))[-1:]


def conv_norm_relu(g: Builder) -> list[str]:
    def link(x: str) -> str:
        statistics = g.rng.uniform(0.5, 1.5, (4, CHANNELS))
        return g("Relu", g("BatchNormalization", g("Conv", x, g.filters()), *statistics))

    return g.repeat(link)[-1:]


def one_shared_weight(g: Builder) -> list[str]:
    weights, gain = g.constant(g.filters()), g.constant(0.5)
    return g.repeat(lambda x: g("Mul", g("Conv", x, weights), gain))[-1:]


def one_tensor_with_many_readers(g: Builder) -> list[str]:
    shared = g("Conv", "x", g.filters())
    return g.repeat(lambda x: g("Add", g("Mul", x, shared), shared))[-1:]


def long_shape_subgraph(g: Builder) -> list[str]:
    sizes = g.repeat(lambda x: g("Mul", x, 1.0), g("Cast", g("Shape", "x"), to=TensorProto.FLOAT))
    return [g("Reshape", "x", g("Cast", sizes[-1], to=TensorProto.INT64))]


def many_shape_subgraphs(g: Builder) -> list[str]:
    def link(x: str) -> str:
        batch = g("Unsqueeze", g("Gather", g("Shape", x), 0), [0])
        return g("Conv", g("Reshape", x, g("Concat", batch, SHAPE[1:], axis=0)), g.filters())

    return g.repeat(link)[-1:]


def branch(op: str, *inputs: str) -> onnx.GraphProto:
    result = helper.make_tensor_value_info(f"{inputs[0]}_{op}", TensorProto.FLOAT, None)
    return helper.make_graph([helper.make_node(op, inputs, [result.name])], op, [], [result])


def many_branches(g: Builder) -> list[str]:
    """The nodes of the branches are not counted."""
    condition = g("Greater", g("ReduceSum", "x", keepdims=0), 0.0)

    def link(x: str) -> str:
        y = g("If", condition, then_branch=branch("Neg", x), else_branch=branch("Abs", x))
        return g("Tanh", g("Relu", y))

    return g.repeat(link)[-1:]


def branch_that_reads_everything(g: Builder) -> list[str]:
    condition = g("Greater", g("ReduceSum", "x", keepdims=0), 0.0)
    outer = g.repeat(lambda x: g("Tanh", x))
    return [
        g("If", condition, then_branch=branch("Max", *outer), else_branch=branch("Min", *outer))
    ]


def nodes_in_reverse_order(g: Builder) -> list[str]:
    outputs = long_chain(g)
    g.nodes.reverse()
    return outputs


SHAPES = [
    long_chain,
    arithmetic_chain,
    chain_of_moves,
    idle_nodes,
    wide_fan_out,
    wide_split,
    many_outputs,
    many_constants,
    conv_norm_relu,
    one_shared_weight,
    one_tensor_with_many_readers,
    long_shape_subgraph,
    many_shape_subgraphs,
    many_branches,
    branch_that_reads_everything,
    nodes_in_reverse_order,
]


def write(shape: Callable[[Builder], list[str]], size: int, path: Path) -> Path:
    builder = Builder(size)
    onnx.save(builder.model(shape(builder)), path)
    return path


def seconds_to_dispatch(model: Path) -> float:
    """The best of a few runs of the whole command, with writing and reading its report."""
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        common.qmill("inspect", model, "--target", "host_int8")
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=common.count, default=50_000, help="default: %(default)s")
    nodes = parser.parse_args().nodes
    common.require([])

    print("## Seconds for `qmill inspect --target host_int8`\n", flush=True)
    sizes = (nodes // SIZE_RATIO, nodes)
    rows, slow = [], []
    with common.scratch() as folder:
        for shape in SHAPES:
            name = shape.__name__.replace("_", " ")
            small, large = (seconds_to_dispatch(write(shape, n, folder / "m.onnx")) for n in sizes)
            rows.append([name, f"{small:.3f}", f"{large:.3f}", f"{large / small:.1f}"])
            if large > min(MOST_SECONDS, LARGEST_TIME_RATIO * small):
                slow.append(name)
    common.print_table(["graph", *(f"{size:,} nodes" for size in sizes), "ratio"], rows)
    if slow:
        sys.exit(f"too slow: {', '.join(slow)}")


if __name__ == "__main__":
    main()
