"""The models that speed.py times, and their files as each quantizer makes them."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import quantize_dynamic

import openvino_peer
import peer
import samples
from common import CACHE, DATA, MODELS, qmill, staged
from modes_common import Feeds, saved
from samples import Maker, Pixels, Stacks

CALIBRATION_SAMPLES = 8
TOKENS = 128


def paragraphs(split: str, count: int) -> Stacks:
    texts = samples.passages(split, count, 2000)
    stacks = samples.prepared("minilm", texts, max_length=TOKENS, truncation=True)
    return stacks | {"token_type_ids": np.zeros_like(stacks["input_ids"])}


@dataclass(frozen=True)
class Subject:
    path: Path
    make: Maker
    mobile: bool = False
    transformer: bool = False

    def feeds(self, split: str, count: int) -> list[Feeds]:
        stacks = self.make(split, count)
        return [{name: stack[i].copy() for name, stack in stacks.items()} for i in range(count)]

    @cached_property
    def calibration(self) -> list[Feeds]:
        return self.feeds("calib", CALIBRATION_SAMPLES)


PHOTOS = Pixels("input", 224, 224)
SUBJECTS = {
    "resnet18": Subject(MODELS / "resnet18.onnx", PHOTOS),
    "resnet50": Subject(MODELS / "resnet50.onnx", PHOTOS),
    **{
        name: Subject(MODELS / f"untrained_{name}.onnx", PHOTOS, mobile=True)
        for name in ("mobilenet_v2", "mobilenet_v3_large", "efficientnet_b0", "shufflenet_v2_x1_0")
    },
    "minilm": Subject(MODELS / "minilm.onnx", paragraphs, transformer=True),
    "vit_b16": Subject(
        MODELS / "vit_b16.onnx",
        Pixels("pixel_values", 224, 224, (127.5,), (127.5,)),
        transformer=True,
    ),
    "yolox_nano": Subject(DATA / "models" / "yolox_nano.onnx", Pixels("images", 224, 224)),
    "ultraface_rfb320": Subject(
        DATA / "models" / "ultraface_rfb320.onnx", Pixels("input", 240, 320, (127,), (128,))
    ),
}


def our_files(subject: Subject, folder: Path) -> dict[str, Path]:
    """With default flags and, for a transformer, in the dynamic mode too."""
    calib = saved(subject.calibration, folder / "calib")
    modes = {"static": ["--calib", calib]} | (
        {"dynamic": ["--mode", "dynamic"]} if subject.transformer else {}
    )
    for name, flags in modes.items():
        qmill("quantize", subject.path, *flags, "-o", folder / f"{name}.onnx")
    return {f"qmill's {name}": folder / f"{name}.onnx" for name in modes}


def cached(subject: Subject, maker: str, name: str, write: Callable[[Path], None]) -> Path:
    """The file `name`, and any that `write` puts beside it."""
    stamp = f"{subject.path.stem}-{subject.path.stat().st_size}-{maker}-{version(maker)}-{name}"
    folder = CACHE / "speed" / stamp
    if not folder.exists():
        print(f"Making {stamp}", file=sys.stderr)
        with staged(folder) as draft, redirect_stdout(sys.stderr):
            draft.mkdir()
            write(draft / name)
    return folder / name


def float_files(subject: Subject) -> dict[str, Path]:
    """The model and, for a transformer, what ONNX Runtime's optimizer makes of it."""

    def fuse(to: Path) -> None:
        from onnxruntime.transformers.optimizer import optimize_model  # It imports PyTorch.

        kind = "vit" if "pixel_values" in subject.calibration[0] else "bert"
        optimize_model(str(subject.path), kind, opt_level=0).save_model_to_file(str(to))

    if not subject.transformer:
        return {"plain": subject.path}
    return {"plain": subject.path, "fused": cached(subject, "onnxruntime", "float.onnx", fuse)}


def their_files(subject: Subject) -> dict[str, Path]:
    def static(to: Path) -> None:
        reader = peer.CalibrationReader(subject.calibration.__getitem__, CALIBRATION_SAMPLES)
        peer.quantize(subject.path, reader, 1, peer.SETTINGS["MinMax"], to)

    def dynamic(to: Path) -> None:
        options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        layers = ["MatMul", "Attention", "Gather", "EmbedLayerNormalization"]
        quantize_dynamic(float_files(subject)["fused"], to, layers, extra_options=options)

    def nncf(to: Path) -> None:
        openvino_peer.quantize(subject.path, subject.calibration, subject.transformer, to)

    files = {
        "ONNX Runtime's static": cached(subject, "onnxruntime", "static.onnx", static),
        "NNCF's": cached(subject, "nncf", "int8.xml", nncf),
    }
    if subject.transformer:
        files["ONNX Runtime's dynamic"] = cached(subject, "onnxruntime", "dynamic.onnx", dynamic)
    return files
