"""Running and timing a model with several inputs, in qmill and in ONNX Runtime."""

import sys
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

from common import qmill, scratch
from session import Session

Array = NDArray[Any]
Feeds = dict[str, Array]
Run = Callable[[], object]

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
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"])


def their_outputs(model: Path, samples: list[Feeds], threads: int) -> list[Array]:
    """The first output for each sample."""
    loaded = session(model, threads)
    return [loaded.run(None, sample)[0] for sample in samples]


def saved(samples: list[Feeds], folder: Path) -> Path:
    folder.mkdir(exist_ok=True)
    for index, sample in enumerate(samples):
        np.savez(folder / f"{index:05}.npz", allow_pickle=False, **sample)
    return folder


def our_outputs(model: Path, samples: list[Feeds], threads: int) -> list[Array]:
    """The first output for each sample."""
    with scratch() as folder:
        inputs, outputs = saved(samples, folder / "inputs"), folder / "outputs.npz"
        report = qmill("run", model, "--input", inputs, "-o", outputs, "--threads", threads)
        name = next(iter(report["outputs"]))
        with np.load(outputs) as archive:
            if name in archive:
                return list(archive[name])
            return [archive[f"{name}/{index}"] for index in range(len(samples))]


def our_run(model: Path, feeds: Feeds, threads: int) -> Run:
    """The feeds are in the order of the model's inputs."""
    return Session(model, threads).bind(list(feeds.values()))


def their_run(model: Path, feeds: Feeds, threads: int) -> Run:
    return partial(session(model, threads).run, None, feeds)


def turn_ms(run: Run, calls: int) -> float:
    """The fastest of some calls. They wait until the threads of the turn before stop spinning."""
    pause = 0.02
    for _ in range(100):
        before = time.process_time()
        time.sleep(pause)
        if time.process_time() - before < pause / 10:
            break
    return 1000 * min(timeit.repeat(run, number=1, repeat=calls))


def fastest_ms(*runs: Run) -> list[float]:
    """The fastest call of each. They take turns, to meet the same noise."""
    rounds, calls = 8, 5
    times = [[turn_ms(run, calls) for run in runs] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def speed_cells(ours: float, *theirs: float) -> list[str]:
    """The times, and our speed over that of the fastest other."""
    return [*(f"{ms:.2f}" for ms in (ours, *theirs)), f"{min(theirs) / ours:.2f}x"]
