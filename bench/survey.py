"""Quantizes real models with qmill's default flags and with ONNX Runtime, and compares them."""

import argparse
import hashlib
import json
import math
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

import peer
import quantizers
import samples
from common import (
    CACHE,
    DATA,
    MODELS,
    TRANSFORMERS,
    print_table,
    qmill,
    require,
    scratch,
    staged,
)
from samples import Array, Pixels, Stacks
from workload import Workload, workload


@dataclass(frozen=True)
class Subject:
    """How to feed a model."""

    make: samples.Maker
    counts: tuple[int, int] = (32, 16)  # of samples to calibrate on, and to measure on
    # For each output that is fed back, its input and the shape of that.
    states: dict[str, tuple[str, tuple[int, ...]]] = field(default_factory=dict)


SUBJECTS = {
    "dtln": Subject(
        samples.spectra, (1024, 512), {"tf_op_layer_stack_2": ("input_3", (1, 2, 128, 2))}
    ),
    "magika": Subject(samples.file_ends, (32, 256)),
    "mnist_cntk": Subject(samples.digits),
    "mobilenet_v1_025_128": Subject(Pixels("input", 128, 128, (127.5,), (127.5,))),
    "mobilenet_v1_025_leaky": Subject(Pixels("input", 224, 224)),
    "ppocr_cls": Subject(samples.text_lines, (32, 256)),
    "silero_vad": Subject(samples.waveforms, (256, 256), {"stateN": ("state", (2, 1, 128))}),
    "sinet": Subject(
        Pixels("data", 320, 320, (102.89, 111.25, 126.91), (16047, 16019, 16922), "BGR")
    ),
    "superres_espcn": Subject(Pixels("input", 224, 224, (0,), (255,), "L"), (8, 4)),
    "ultraface_rfb320": Subject(Pixels("input", 240, 320, (127,), (128,))),
    "vittrack": Subject(samples.tracked_objects),
    "yolox_nano": Subject(Pixels("images", 224, 224)),
    "yunet_n": Subject(Pixels("input", 320, 320, (0,), (1,), "BGR"), (32, 128)),
    "detr_resnet50": Subject(Pixels("pixel_values", 480, 640), (4, 2)),
    "distilbert": Subject(samples.padded_reviews, (16, 32)),
    "gpt2": Subject(samples.articles, (8, 4)),
    "vit_b16": Subject(Pixels("pixel_values", 224, 224, (127.5,), (127.5,)), (8, 4)),
    "whisper_tiny_encoder": Subject(samples.spectrograms, (4, 2)),
}


class Result(NamedTuple):
    """A quantized model as ONNX Runtime runs it."""

    sqnr_db: dict[str, float]
    work: Workload
    seconds: float = 0  # of processor time, to quantize it


def path_of(name: str) -> Path:
    shared = name in SUBJECTS and name not in TRANSFORMERS
    return (DATA / "models" if shared else MODELS) / f"{name}.onnx"


def sqnr_db(expected: Stacks, actual: Stacks) -> dict[str, float]:
    """The signal-to-noise ratio of each output."""
    ratios = {}
    for name, signal in expected.items():
        power, noise = (np.square(x, dtype=float).sum() for x in (signal, signal - actual[name]))
        ratios[name] = 10 * math.log10(power / noise) if noise else math.inf
    return ratios


class Trial:
    """One model with its samples. `folder` takes the files that qmill reads and writes."""

    def __init__(self, name: str, subject: Subject, folder: Path) -> None:
        self.model, self.subject, self.folder = path_of(name), subject, folder
        self.calib = subject.make("calib", subject.counts[0])
        self.held_out = subject.make("eval", subject.counts[1])
        np.savez(folder / "calib.npz", allow_pickle=False, **self.calib)
        np.savez(folder / "eval.npz", allow_pickle=False, **self.held_out)
        self.flags = [f"--state={output}={to}" for output, (to, _) in subject.states.items()]
        self.flags += ["--threads=1"]

    @cached_property
    def expected(self) -> Stacks:
        """The float model's outputs."""
        path = self.cache_file("float", ".npz", self.held_out)
        if not path.exists():
            with staged(path) as draft:
                np.savez(draft, allow_pickle=False, **self.run_peer(self.model))
        with np.load(path) as archive:
            return dict(archive)

    def cache_file(self, what: str, suffix: str, *data: Stacks) -> Path:
        """Its name changes with the model, the data and the peers' versions."""
        digest = hashlib.sha256(repr((peer.VERSION, quantizers.version_of(what))).encode())
        digest.update(self.model.read_bytes())
        for stacks in data:
            for array in stacks.values():
                digest.update(array.tobytes())
        return CACHE / "survey" / f"{self.model.stem}-{what}-{digest.hexdigest()[:12]}{suffix}"

    def stream(
        self, model: Path, stacks: Stacks, optimized: bool = False
    ) -> Iterator[tuple[Stacks, Stacks]]:
        """The inputs and the outputs of each sample in ONNX Runtime, with the states fed back."""
        session = peer.exact_session(model, optimized)
        names = [output.name for output in session.get_outputs()]
        state = {to: np.zeros(shape, np.float32) for to, shape in self.subject.states.values()}
        for arrays in zip(*stacks.values(), strict=True):
            feeds = dict(zip(stacks, map(np.asarray, arrays), strict=True)) | state
            outputs: dict[str, Array] = dict(zip(names, session.run(None, feeds), strict=True))
            state = {to: outputs[output] for output, (to, _) in self.subject.states.items()}
            yield feeds, outputs

    def run_peer(self, model: Path, optimized: bool = False) -> Stacks:
        runs = [outputs for _, outputs in self.stream(model, self.held_out, optimized)]
        return {name: np.stack([run[name] for run in runs]) for name in runs[0]}

    def outputs_in_qmill(self, model: Path) -> Stacks:
        outputs = self.folder / "outputs.npz"
        qmill("run", model, "--input", self.folder / "eval.npz", "-o", outputs, *self.flags)
        with np.load(outputs) as archive:
            return dict(archive)

    def run_qmill(self, model: Path) -> dict[str, float]:
        """The SQNR of `model` in qmill's own runtime."""
        return sqnr_db(self.expected, self.outputs_in_qmill(model))

    def quantize(self, *flags: object) -> Path:
        output = self.folder / "qmill.onnx"
        calib = self.folder / "calib.npz"
        qmill("quantize", self.model, "--calib", calib, "-o", output, *self.flags, *flags)
        return output

    def measure(self, model: Path) -> Result:
        """Runs the file as it is written, so that no processor's kernels play a part."""
        feeds, _ = next(self.stream(model, self.held_out))
        return Result(sqnr_db(self.expected, self.run_peer(model)), workload(model, feeds))

    def calibration_feeds(self) -> list[Stacks]:
        """With the states, which no peer feeds back by itself."""
        if self.subject.states:
            return [feeds for feeds, _ in self.stream(self.model, self.calib)]
        rows = zip(*self.calib.values(), strict=True)
        return [dict(zip(self.calib, row, strict=True)) for row in rows]

    def measure_peer(self, name: str) -> Result | None:
        """What one of the quantizers achieves, or None if it fails."""
        output = self.folder / "peer.onnx"
        seconds = quantizers.quantize(name, self.model, self.calibration_feeds(), output)
        try:
            result = None if seconds is None else self.measure(output)._replace(seconds=seconds)
        except Exception as error:  # It has no class of errors of its own.
            print(f"{self.model.stem}: the file of {name} does not run: {error}", file=sys.stderr)
            return None
        return None if not result or any(map(math.isnan, result.sqnr_db.values())) else result

    def cached_peer(self, name: str) -> Result | None:
        path = self.cache_file(name, ".json", self.calib, self.held_out)
        if not path.exists():
            with staged(path) as draft:
                draft.write_text(json.dumps(self.measure_peer(name)))
        stored = json.loads(path.read_text())
        return Result(stored[0], Workload(*stored[1]), stored[2]) if stored else None


def lowest(sqnr: dict[str, float]) -> str:
    return f"{min(sqnr.values()):.1f}"


def share(part: int, work: Workload) -> str:
    return f"{100 * part / work.total:.0f}"


def survey(name: str) -> Sequence[str]:
    """The model's row of the table."""
    with scratch() as folder:
        trial = Trial(name, SUBJECTS[name], folder)
        peers = [result for result in map(trial.cached_peer, quantizers.ORT_SETTINGS) if result]
        quantized = trial.quantize()
        ours = trial.measure(quantized)
        row = [name, lowest(trial.run_qmill(trial.model)), lowest(trial.run_qmill(quantized))]
    row += [lowest(ours.sqnr_db), share(ours.work.written, ours.work)]
    row += [share(ours.work.fused, ours.work)]
    if not peers:
        return [*row, *["fails"] * 4]
    best = {output: max(result.sqnr_db[output] for result in peers) for output in ours.sqnr_db}
    work = max((result.work for result in peers), key=lambda work: (work.written, work.fused))
    lead = min(ours.sqnr_db[key] - best[key] for key in best if ours.sqnr_db[key] < math.inf)
    return [*row, lowest(best), share(work.written, work), share(work.fused, work), f"{lead:+.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(SUBJECTS)}")
    names = parser.parse_args().names or list(SUBJECTS)
    if unknown := set(names) - set(SUBJECTS):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    require(map(path_of, names))
    header = ["model", "float dB", "dB", "dB in ORT", "int8 %", "fused %"]
    header += ["ORT's dB", "ORT's int8 %", "ORT's fused %", "least lead dB"]
    print_table(header, map(survey, names))


if __name__ == "__main__":
    main()
