"""ONNX Runtime, the peer that qmill is measured against: its sessions and its quantizer."""

import hashlib
import math
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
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
Feeds = dict[str, NDArray[Any]]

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

# With the rest left in float, transformers fare far better.
LAYERS_ONLY = SETTINGS["MinMax"] | {"op_types_to_quantize": ["Conv", "Gemm", "MatMul"]}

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


def with_decoded_weights(model: Path) -> bytes:
    """Without its optimizer, ONNX Runtime would decode the weights anew for every sample."""
    network = onnx.load(model)
    network.ir_version = max(network.ir_version, 4)  # Before that, a weight had to be an input.
    graph = network.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    for node in list(graph.node):
        if node.op_type != "DequantizeLinear" or not all(name in stored for name in node.input):
            continue
        codes, scale, *zero = (onnx.numpy_helper.to_array(stored[name]) for name in node.input)
        if codes.dtype not in (np.int8, np.uint8) or scale.ndim > 1 or codes.ndim < 2:
            continue
        shape = [1] * codes.ndim
        shape[next((each.i for each in node.attribute if each.name == "axis"), 1) % codes.ndim] = -1
        steps = codes.astype(np.float32) - (zero[0].reshape(shape) if zero else 0)
        weights = (steps * scale.reshape(shape)).astype(scale.dtype)
        graph.initializer.append(onnx.numpy_helper.from_array(weights, node.output[0]))
        graph.node.remove(node)
    return bytes(network.SerializeToString())


def exact_session(model: Path, optimized: bool) -> Any:
    """A session whose integer kernels do not saturate on x86 processors without VNNI."""
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.add_session_config_entry("session.x64quantprecision", "1")
    if not optimized:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model if optimized else with_decoded_weights(model)
    return ort.InferenceSession(source, options, ["CPUExecutionProvider"])


class CalibrationReader:
    """Samples that are read on demand, through the methods of a CalibrationDataReader."""

    def __init__(self, read: Callable[[int], Feeds], count: int) -> None:
        self._read, self._count = read, count
        self.set_range(0, count)

    def __len__(self) -> int:
        return self._count

    def set_range(self, start_index: int, end_index: int) -> None:
        self._pending = map(self._read, range(start_index, end_index))

    def get_next(self) -> Feeds | None:
        return next(self._pending, None)


@contextmanager
def working_in(folder: Path) -> Iterator[None]:
    before = Path.cwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def preparations(model: Path, folder: Path) -> Iterator[Path]:
    """The model after all of the pre-processing that the quantizer asks for, some, and none."""
    opsets = {opset.domain: opset.version for opset in onnx.load(model).opset_import}
    if opsets[""] < 13:  # Scales per channel need that.
        upgraded = onnx.version_converter.convert_version(onnx.load(model), 13)
        onnx.save(upgraded, model := folder / "upgraded.onnx")
    model, ready = model.resolve(), folder / "ready.onnx"
    for skip_symbolic_shape in (False, True):
        ready.unlink(missing_ok=True)
        with suppress(Exception), working_in(folder):  # It leaves files behind when it fails.
            quant_pre_process(model, ready, skip_symbolic_shape=skip_symbolic_shape)
        if ready.exists():
            yield ready
    yield model


def quantize(
    model: Path, reader: CalibrationReader, at_once: int, arguments: dict[str, Any], to: Path
) -> None:
    """Runs quantize_static on the first of the model's preparations that it takes."""
    # Despite its name, this option applies to every method.
    options = {"CalibStridedMinMax": math.gcd(len(reader), at_once)}
    with scratch() as folder, redirect_stdout(sys.stderr):
        for prepared in preparations(model, folder):
            try:
                quantize_static(prepared, to, reader, extra_options=options, **arguments)
                return
            except Exception as error:  # It has no class of errors of its own.
                failure = error
    raise failure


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
    port, how = onnx.load(model).graph.input[0].name, preprocessing_of(model)
    reader = CalibrationReader(lambda index: {port: load_image(images[index], how)}, len(images))
    print(f"Quantizing {model.stem} with ONNX Runtime ({setting})", file=sys.stderr)
    with staged(path) as draft:
        quantize(model, reader, IMAGES_AT_ONCE, SETTINGS[setting], draft)
    return path
