"""ONNX Runtime, the peer that qmill is measured against: its sessions and its quantizer."""

import hashlib
import math
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort
from numpy.typing import NDArray
from onnxruntime.quantization import (
    CalibrationMethod,
    QuantType,
    quant_pre_process,
    quantize_static,
)
from PIL import Image

from common import CACHE, Preprocessing, images_in, preprocessing_of, scratch, staged

Floats = NDArray[np.float32]

VERSION: str = ort.__version__

# Arguments of quantize_static, by name. Its default int8 activations send residual blocks back to
# float on x86, so every other setting has uint8 ones.
SETTINGS: dict[str, dict[str, Any]] = {"defaults": {}} | {
    method: {
        "activation_type": QuantType.QUInt8,
        "weight_type": QuantType.QInt8,
        "per_channel": True,
        "calibrate_method": CalibrationMethod[method],
    }
    for method in ("MinMax", "Percentile", "Entropy")
}

# The histogram methods keep every activation of every image that they are given at once.
IMAGES_AT_ONCE = 32


def load_image(path: Path, how: Preprocessing) -> Floats:
    """The image as a batch of one, channels first, rounding sizes as torchvision does."""
    image = Image.open(path).convert("RGB")
    width, height = (side * how.resize // min(image.size) for side in image.size)
    left, top = (round((side - how.crop) / 2) for side in (width, height))
    image = image.resize((width, height), Image.Resampling.BILINEAR)
    pixels = np.asarray(image.crop((left, top, left + how.crop, top + how.crop)))
    normalized = (pixels / 255 - how.mean) / how.std
    return np.ascontiguousarray(normalized.transpose(2, 0, 1)[np.newaxis], dtype=np.float32)


class Session:
    """A model of one input, loaded in ONNX Runtime."""

    def __init__(self, model: Path, threads: int) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        # Threads left spinning after a run would take cores from whatever is timed next.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
        self._input = self._session.get_inputs()[0].name

    def run(self, batch: Floats) -> Floats:
        """The model's first output."""
        output: Floats = self._session.run(None, {self._input: batch})[0]
        return output


def optimized_operators(model: Path) -> Counter[str]:
    """How many of each operator ONNX Runtime really runs for `model`."""
    with scratch() as folder:
        options = ort.SessionOptions()
        options.optimized_model_filepath = str(folder / "optimized.onnx")
        options.log_severity_level = 3  # No warning that the file suits this processor only.
        ort.InferenceSession(model, options, ["CPUExecutionProvider"])
        graph = onnx.load(options.optimized_model_filepath).graph
    return Counter(node.op_type for node in graph.node)


class CalibrationReader:
    """Images, through the methods of ONNX Runtime's CalibrationDataReader."""

    def __init__(self, model: Path, images: Sequence[Path]) -> None:
        self._input = onnx.load(model).graph.input[0].name
        self._preprocessing = preprocessing_of(model)
        self._images = images
        self._pending = iter(images)

    def __len__(self) -> int:
        return len(self._images)

    def set_range(self, start_index: int, end_index: int) -> None:
        self._pending = iter(self._images[start_index:end_index])

    def get_next(self) -> dict[str, Floats] | None:
        image = next(self._pending, None)
        return {self._input: load_image(image, self._preprocessing)} if image else None


def fingerprint(model: Path, images: Sequence[Path], setting: str) -> str:
    """A digest of what the quantizer's output depends on."""
    digest = hashlib.sha256(repr((VERSION, SETTINGS[setting], preprocessing_of(model))).encode())
    for path in (model, *images):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def quantized(model: Path, calib: Path, setting: str) -> Path:
    """The QDQ file that quantize_static makes of `model`, from the cache if it is there."""
    images = images_in(calib)
    name = f"{model.stem}-{setting}-{fingerprint(model, images, setting)}.onnx"
    path = CACHE / "onnxruntime" / name
    if path.exists():
        return path
    with staged(path) as draft, redirect_stdout(sys.stderr):
        print(f"Quantizing {model.stem} with ONNX Runtime ({setting})")
        prepared = draft.with_name("prepared.onnx")
        quant_pre_process(model, prepared)
        quantize_static(
            prepared,
            draft,
            CalibrationReader(model, images),
            # Despite its name, this option applies to every method.
            extra_options={"CalibStridedMinMax": math.gcd(len(images), IMAGES_AT_ONCE)},
            **SETTINGS[setting],
        )
    return path
