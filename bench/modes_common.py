"""Running and timing a model with several inputs, in qmill and in ONNX Runtime."""

import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from common import qmill, scratch

Array = NDArray[Any]
Feeds = dict[str, Array]

DYNAMIC = ("--mode", "dynamic")
WEIGHT_ONLY = ("--mode", "weight-only", "--weights")


def read_text(path: Path) -> str:
    if not path.is_file():
        sys.exit(f"{path} is missing; --data names the folder of the data sets")
    return path.read_text(encoding="utf-8")


def converted(model: Path, folder: Path, *flags: object) -> Path:
    """The model as qmill quantizes it with `flags`. It is made once in `folder`."""
    path = folder / f"{'_'.join(map(str, (model.stem, *flags)))}.onnx"
    if not path.exists():
        qmill("quantize", model, "-o", path, *flags)
    return path


def session(model: Path, threads: int) -> Any:
    options = ort.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"])


def their_outputs(model: Path, samples: list[Feeds], threads: int) -> list[Array]:
    """The first output for each sample."""
    loaded = session(model, threads)
    return [loaded.run(None, sample)[0] for sample in samples]


def our_outputs(model: Path, samples: list[Feeds], threads: int) -> list[Array]:
    """The first output for each sample."""
    with scratch() as folder:
        inputs, outputs = folder / "inputs", folder / "outputs.npz"
        inputs.mkdir()
        for index, sample in enumerate(samples):
            np.savez(inputs / f"{index:05}.npz", allow_pickle=False, **sample)
        report = qmill("run", model, "--input", inputs, "-o", outputs, "--threads", threads)
        name = next(iter(report["outputs"]))
        with np.load(outputs) as archive:
            if name in archive:
                return list(archive[name])
            return [archive[f"{name}/{index}"] for index in range(len(samples))]


def fastest_ms(ours: Path, theirs: Path, feeds: Feeds, threads: int) -> tuple[float, float]:
    """The fastest run of each model in its engine. They take turns, to meet the same noise."""
    rounds, runs = 3, 15
    shapes = [f"--shape={name}={'x'.join(map(str, x.shape))}" for name, x in feeds.items()]
    loaded = session(theirs, threads)
    our_times, their_times = [], []
    for _ in range(rounds):
        report = qmill("bench", ours, *shapes, "--threads", threads, "--runs", runs)
        our_times.append(report["min_ms"])
        for _ in range(runs):
            start = time.perf_counter()
            loaded.run(None, feeds)
            their_times.append(1000 * (time.perf_counter() - start))
    return min(our_times), min(their_times)


def speed_cells(ours: float, theirs: float) -> list[str]:
    return [f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}x"]
