"""What the Python package costs: the time to import it, and what Session.run adds to the C call."""

import os
import subprocess
import sys
import timeit

import numpy as np
from onnx import TensorProto, helper

import qmill
from common import print_table
from qmill import _c

IMPORT = "import numpy, time; t = time.perf_counter(); import qmill; print(time.perf_counter() - t)"


def import_ms() -> float:
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    runs = [
        subprocess.check_output([sys.executable, "-c", IMPORT], env=environment) for _ in range(9)
    ]
    return 1e3 * min(map(float, runs))


def run_microseconds(ports: int, length: int) -> tuple[float, float]:
    """The best times of Session.run and of its C function, for as many Relus side by side."""
    inputs, outputs = (
        [
            helper.make_tensor_value_info(f"{s}{i}", TensorProto.FLOAT, [1, length])
            for i in range(ports)
        ]
        for s in "xy"
    )
    nodes = [helper.make_node("Relu", [f"x{i}"], [f"y{i}"]) for i in range(ports)]
    graph = helper.make_graph(nodes, "relus", inputs, outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    session = qmill.Session(model, threads=1)
    feeds = {port.name: np.ones((1, length), np.float32) for port in inputs}
    session.run(None, feeds)
    arguments = (session._handle, session._tensors, ports, session._results, None)
    calls = (lambda: session.run(None, feeds), lambda: _c.lib.qm_session_run(*arguments))
    whole, bare = (1e6 * min(timeit.repeat(call, number=500, repeat=9)) / 500 for call in calls)
    return whole, bare


def main() -> None:
    print(f"import qmill, after NumPy: {import_ms():.0f} ms\n")
    rows = []
    for ports, length in ((1, 1000), (3, 1000), (1, 250_000)):
        whole, bare = run_microseconds(ports, length)
        rows.append([f"{ports} of {length:,} floats", f"{whole:.1f}", f"{bare:.1f}"])
    print_table(["inputs, and as many outputs", "Session.run, µs", "qm_session_run, µs"], rows)


if __name__ == "__main__":
    main()
