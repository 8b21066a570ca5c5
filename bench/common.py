"""What the benchmarks share: where things are, the models, calling qmill and printing tables."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
CACHE = ROOT / ".cache"
MODELS = CACHE / "models"
DATA = ROOT.parent / "shared" / "data"
QMILL = Path(os.environ.get("QMILL", ROOT / "build" / "qmill"))

RESNET18 = MODELS / "resnet18.onnx"
RESNET50 = MODELS / "resnet50.onnx"
DECODER = MODELS / "gpt2_decoder.onnx"

# The transformers of the survey: their files' stems, and their names on the hub.
TRANSFORMERS = {
    "vit_b16": "google/vit-base-patch16-224",
    "detr_resnet50": "facebook/detr-resnet-50",
    "distilbert": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "gpt2": "openai-community/gpt2",
    "minilm": "Xenova/all-MiniLM-L6-v2",
    "whisper_tiny_encoder": "openai/whisper-tiny",
}


@dataclass(frozen=True)
class Preprocessing:
    """How a photo becomes a model's input. The defaults are torchvision's for ImageNet."""

    resize: int = 256
    crop: int = 224
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    def flags(self) -> list[str]:
        """The options that ask qmill for the same."""
        if self == Preprocessing():
            return ["--preprocess", "imagenet"]
        mean, std = (",".join(map(str, values)) for values in (self.mean, self.std))
        return f"--resize {self.resize} --crop {self.crop} --mean {mean} --std {std}".split()


def preprocessing_of(model: Path) -> Preprocessing:
    """The preprocessing that `model` was trained with."""
    if model.stem == "mobilenet_v1_025_128":
        return Preprocessing(resize=146, crop=128, mean=(0.5,), std=(0.5,))
    if model.stem == "vit_b16":
        return Preprocessing(resize=224, mean=(0.5,), std=(0.5,))
    return Preprocessing()


def images_in(folder: Path) -> list[Path]:
    """The JPEG and PNG files of `folder`, in order of name."""
    suffixes = {".jpg", ".jpeg", ".png"}
    return sorted(path for path in folder.glob("*") if path.suffix.lower() in suffixes)


def image_folder(text: str) -> Path:
    """The argument type of a folder of images."""
    if not images_in(Path(text)):
        raise argparse.ArgumentTypeError(f"no images in {text}; name a folder of JPEG or PNG files")
    return Path(text)


def count(text: str) -> int:
    """The argument type of a positive integer."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def argument_parser(description: str, default_models: Sequence[Path]) -> argparse.ArgumentParser:
    """A parser with the arguments that every benchmark takes."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "models",
        nargs="*",
        type=Path,
        default=default_models,
        metavar="MODEL",
        help=f"ImageNet classifiers (default: {', '.join(path.stem for path in default_models)})",
    )
    add_image_folder(parser, "calib", "calibration")
    parser.add_argument(
        "--threads", type=count, default=1, metavar="N", help="threads to run on (default: 1)"
    )
    return parser


def add_image_folder(parser: argparse.ArgumentParser, split: str, purpose: str) -> None:
    parser.add_argument(
        f"--{split}",
        type=image_folder,
        default=str(DATA / "imagenet" / split),
        metavar="DIR",
        help=f"{purpose} images (default: %(default)s)",
    )


def require_apart(parser: argparse.ArgumentParser, args: argparse.Namespace) -> None:
    if args.calib.samefile(args.eval):
        parser.error("calibrating on the evaluation images would flatter the results")


def require(models: Iterable[Path]) -> None:
    """Stops with a message unless qmill and all of `models` exist."""
    if not QMILL.is_file():
        sys.exit(f"{QMILL} is missing; `make` builds it")
    for model in models:
        if not model.is_file():
            hint = "`make models` fetches it" if model.parent == MODELS else "name another model"
            sys.exit(f"{model} is missing; {hint}")


@contextmanager
def scratch() -> Iterator[Path]:
    """A folder that is removed afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A draft to write, which becomes `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(path)


def qmill(*arguments: object, launcher: Sequence[str] = ()) -> Any:
    """Runs a qmill command, under `launcher` if given, and returns its JSON. Stops if it fails."""
    command = [*launcher, str(QMILL), *map(str, arguments), "--json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{result.stderr}{' '.join(command)} ended with status {result.returncode}")
    return json.loads(result.stdout)


def quantize(
    model: Path, calib: Path, output: Path, *options: object, launcher: Sequence[str] = ()
) -> None:
    """Quantizes `model` with qmill."""
    flags = preprocessing_of(model).flags()
    qmill("quantize", model, "--calib", calib, *flags, "-o", output, *options, launcher=launcher)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints a Markdown table whose first column is text and whose others are figures."""
    cells = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])])
    for name, *figures in cells:
        padded = [name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]
        print(f"| {' | '.join(padded)} |")
    print(flush=True)
