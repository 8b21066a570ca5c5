"""The quantizers that qmill is measured against: ONNX Runtime's, NNCF and PPQ.

The last two run in a process of their own, on one thread, since PPQ needs protobuf's Python form.
That process is this program, which prints the processor seconds that the quantizer took.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort

import openvino_peer
import peer
from common import scratch

Job = Callable[[Path, list[peer.Feeds], Path], None]

# Its Entropy method, as it comes, has too few bins to choose any range but MinMax's.
ORT_SETTINGS = {name: peer.SETTINGS[name] for name in ("defaults", "MinMax", "Percentile")}
ORT_SETTINGS["layers"] = peer.LAYERS_ONLY
NAMES = [*ORT_SETTINGS, "NNCF", "PPQ"]


def version_of(name: str) -> str:
    """What a result of this peer depends on, beside ONNX Runtime."""
    return version(name) if name in ("NNCF", "PPQ") else repr(ORT_SETTINGS.get(name))


def with_ort(setting: str, model: Path, samples: list[peer.Feeds], to: Path) -> None:
    reader = peer.CalibrationReader(samples.__getitem__, len(samples))
    peer.quantize(model, reader, max(len(samples) // 4, 1), ORT_SETTINGS[setting], to)


def prepared(model: Path) -> onnx.ModelProto:
    """As for ONNX Runtime's quantizer: of opset 13 or later, with constants and norms folded."""
    with scratch() as folder:
        return onnx.load(next(peer.preparations(model, folder)))


def nncf_job() -> Job:
    openvino_peer.runtime()  # which turns the telemetry off
    import nncf
    import nncf.onnx.quantization.quantize_model  # Importing is no part of its time.

    def run(model: Path, samples: list[peer.Feeds], to: Path) -> None:
        """Its defaults, and its setting for transformers if it has several inner Softmaxes."""
        network = prepared(model)
        scores = {node.output[0] for node in network.graph.node if node.op_type == "Softmax"}
        inner = len(scores - {output.name for output in network.graph.output}) > 2
        kind = nncf.ModelType.TRANSFORMER if inner else None
        data = nncf.Dataset(samples)
        onnx.save(nncf.quantize(network, data, subset_size=len(samples), model_type=kind), to)

    return run


def ppq_job() -> Job:
    types = {kind: onnx.helper.tensor_dtype_to_np_dtype(kind) for kind in range(1, 12)}
    vars(onnx)["mapping"] = SimpleNamespace(TENSOR_TYPE_TO_NP_TYPE=types)  # ONNX has dropped it.
    import ppq.api
    import torch

    torch.set_num_threads(1)

    def run(model: Path, samples: list[peer.Feeds], to: Path) -> None:
        """Its defaults for the platform that has asymmetric activations and scales by channel."""
        batches = [{name: torch.tensor(x) for name, x in each.items()} for each in samples]
        onnx.save(network := prepared(model), to)
        platforms = ppq.TargetPlatform
        steps = min(max(len(batches), 8), 512)  # It takes no other counts.
        graph = ppq.api.quantize_onnx_model(
            str(to), batches, steps, None, platforms.OPENVINO_INT8, inputs=batches[0], device="cpu"
        )
        ppq.api.export_ppq_graph(graph, platforms.ONNXRUNTIME, str(to))
        result = onnx.load(to)  # It says opset 13, whatever its operators are of.
        del result.opset_import[:]
        result.opset_import.extend(network.opset_import)
        onnx.save(result, to)

    return run


LOADERS = {"NNCF": nncf_job, "PPQ": ppq_job}


class OneThread(ort.InferenceSession):  # type: ignore[misc]
    """The peers open sessions of their own."""

    def __init__(self, model: Any, sess_options: Any = None, *rest: Any, **named: Any) -> None:
        options = sess_options or ort.SessionOptions()
        options.intra_op_num_threads = 1
        super().__init__(model, options, *rest, **named)


def quantize(name: str, model: Path, samples: list[peer.Feeds], to: Path) -> float | None:
    """The seconds that the peer took, or None if it fails."""
    print(f"Quantizing {model.stem} with a peer ({name})", file=sys.stderr)
    if name in ORT_SETTINGS:
        start = time.process_time()
        with suppress(Exception):  # It has no class of errors of its own.
            with_ort(name, model, samples, to)
            return time.process_time() - start
        return None
    extra = {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"} if name == "PPQ" else {}
    with scratch() as folder:
        stacks = {key: np.stack([each[key] for each in samples]) for key in samples[0]}
        np.savez(folder / "samples.npz", allow_pickle=False, **stacks)
        command = [sys.executable, __file__, name, str(model), str(folder / "samples.npz"), str(to)]
        done = subprocess.run(
            command, capture_output=True, text=True, env=os.environ | extra, cwd=folder, check=False
        )
    if done.returncode != 0:
        print(f"{model.stem}: {name} fails: {done.stderr.strip()[-300:]}", file=sys.stderr)
    return None if done.returncode else float(done.stdout.split()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=LOADERS)
    for path in ("model", "samples", "output"):
        parser.add_argument(path, type=Path)
    args = parser.parse_args()
    ort.InferenceSession = OneThread
    with np.load(args.samples) as archive:
        rows = zip(*archive.values(), strict=True)
        samples = [dict(zip(archive, map(np.asarray, row), strict=True)) for row in rows]
    with redirect_stdout(sys.stderr):
        job = LOADERS[args.name]()
        start = time.process_time()
        job(args.model, samples, args.output)
    print(time.process_time() - start)


if __name__ == "__main__":
    main()
