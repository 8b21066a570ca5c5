"""Measures how closely qmill's and ONNX Runtime's int8 files follow their float model.

Both quantizers calibrate on the same images. Every file is then run on other images, in ONNX
Runtime (ORT) and in qmill, and compared with the float model in that same runtime.
"""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

import common
import peer

DEFAULT_MODELS = [
    common.RESNET18,
    common.RESNET50,
    common.DATA / "models" / "mobilenet_v1_025_128.onnx",
    common.DATA / "models" / "mobilenet_v1_025_leaky.onnx",
]
LABELS = "labels.txt"


class Score(NamedTuple):
    """The output's SQNR, and the percentages of answers equal to the float model's and right."""

    sqnr_db: float
    agreement: float
    top1: float

    def cells(self) -> list[str]:
        return [f"{figure:.2f}" for figure in self]


def sqnr_db(expected: peer.Floats, actual: peer.Floats) -> float:
    signal = np.square(expected, dtype=np.float64).sum()
    noise = np.square(actual - expected, dtype=np.float64).sum()
    return 10 * math.log10(signal / noise) if noise else math.inf


def score(expected: peer.Floats, actual: peer.Floats, classes: list[int]) -> Score:
    """Scores the `actual` logits against the float model's and against the true classes."""
    answers = actual.argmax(axis=1)
    return Score(
        sqnr_db=sqnr_db(expected, actual),
        agreement=100 * float(np.mean(answers == expected.argmax(axis=1))),
        top1=100 * float(np.mean(answers == classes)),
    )


class Evaluation:
    """A float model and labelled images, against which files are scored."""

    def __init__(self, model: Path, folder: Path, threads: int) -> None:
        self._model = model
        self._folder = folder
        self._threads = threads
        self._preprocessing = common.preprocessing_of(model)
        labels = [line.rsplit(maxsplit=1) for line in (folder / LABELS).read_text().splitlines()]
        self._images = [peer.load_image(folder / name, self._preprocessing) for name, _ in labels]
        self._classes = [int(label) for _, label in labels]
        self._expected = self._logits(model)

    def _logits(self, file: Path) -> peer.Floats:
        session = peer.Session(file, self._threads)
        return np.concatenate([session.run(image) for image in self._images])

    def in_peer(self, file: Path) -> Score:
        logits = self._expected if file == self._model else self._logits(file)
        return score(self._expected, logits, self._classes)

    def in_qmill(self, file: Path) -> Score:
        data = ["--data", self._folder, "--labels", self._folder / LABELS]
        options = [*self._preprocessing.flags(), "--threads", self._threads]
        report = common.qmill("compare", self._model, file, *data, *options)
        decibels = report["outputs"][0]["sqnr_db"]  # JSON has no infinity.
        return Score(
            math.inf if decibels is None else decibels, report["agreement"], report["top1_quant"]
        )


def contenders(model: Path, calib: Path, settings: list[str]) -> Iterator[tuple[str, Path]]:
    """Each file to score, with its name. A file lasts until the next is asked for."""
    yield "float", model
    with common.scratch() as folder:
        for effort in ("default", "fast"):
            common.quantize(model, calib, folder / "int8.onnx", "--effort", effort)
            yield f"qmill, {effort}", folder / "int8.onnx"
    for setting in settings:
        yield f"ORT, {setting}", peer.quantized(model, calib, setting)


def benchmark(model: Path, calib: Path, evaluation: Evaluation, settings: list[str]) -> None:
    figures = ("SQNR dB", "agree %", "top-1 %")
    common.print_table(
        [
            "file",
            "MB",
            *(f"{figure} in {where}" for where in ("ORT", "qmill") for figure in figures),
        ],
        (
            [
                name,
                f"{file.stat().st_size / 1e6:.2f}",
                *evaluation.in_peer(file).cells(),
                *evaluation.in_qmill(file).cells(),
            ]
            for name, file in contenders(model, calib, settings)
        ),
    )


def main() -> None:
    parser = common.argument_parser(__doc__, DEFAULT_MODELS)
    common.add_evaluation_folder(parser)
    parser.add_argument(
        "--settings",
        nargs="+",
        choices=peer.SETTINGS,
        default=list(peer.SETTINGS),
        help="those of ONNX Runtime's quantizer to try (default: all)",
    )
    args = parser.parse_args()
    common.require_apart(parser, args)
    if not (args.eval / LABELS).is_file():
        parser.error(f"{args.eval} has no {LABELS}, with a line `name class` for each image")
    common.require(args.models)

    for model in args.models:
        print(f"## Accuracy of {model.stem} (ONNX Runtime {peer.VERSION})\n", flush=True)
        benchmark(model, args.calib, Evaluation(model, args.eval, args.threads), args.settings)


if __name__ == "__main__":
    main()
