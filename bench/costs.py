"""The wall time and the peak memory of whole processes: quantizing, and running one image."""

import argparse
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

import common
import peer

# Each peer's program imports no more than it needs. The arguments follow it.
READ_IMAGES = """
import sys
from pathlib import Path
import numpy as np
from PIL import Image
def read(path):
    image = Image.open(path).convert("RGB")
    width, height = (side * 256 // min(image.size) for side in image.size)
    left, top = (width - 224) // 2, (height - 224) // 2
    image = image.resize((width, height), Image.BILINEAR).crop((left, top, left + 224, top + 224))
    pixels = (np.asarray(image) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None], np.float32)
model, paths, output = sys.argv[1], sorted(Path(sys.argv[2]).iterdir()), sys.argv[3]
"""
QUANTIZERS = {
    "ONNX Runtime": """
from onnxruntime.quantization import QuantType, quantize_static
class Reader:
    feeds = ({"input": read(path)} for path in paths)
    def get_next(self):
        return next(self.feeds, None)
quantize_static(model, output + ".onnx", Reader(), per_channel=True,
                activation_type=QuantType.QUInt8)
""",
    "NNCF": """
sys.modules["openvino_telemetry"] = None
import nncf, openvino
network = openvino.Core().read_model(model)
result = nncf.quantize(network, nncf.Dataset(paths, read), subset_size=len(paths))
openvino.save_model(result, output + ".xml")
""",
}
RUNNER = """
import sys, numpy, onnxruntime
session = onnxruntime.InferenceSession(sys.argv[1])
numpy.savez(sys.argv[3], *session.run(None, {"input": numpy.load(sys.argv[2])}))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def cost_of(command: Sequence[object]) -> Cost:
    """Through GNU time, because a child of this process would count Python's own peak as well."""
    with common.scratch() as folder:
        launcher = ["time", "--format=%M", f"--output={folder / 'kibibytes'}"]
        start = time.perf_counter()
        result = subprocess.run([*launcher, *map(str, command)], capture_output=True, check=False)
        seconds = time.perf_counter() - start
        if result.returncode != 0:
            sys.exit(result.stderr.decode())
        return Cost(seconds, int((folder / "kibibytes").read_text()) * 1024 / 1e6)


def compare(title: str, commands: Mapping[str, Sequence[object]], rounds: int) -> None:
    """The commands take turns, and each one's least cost counts. The first is set against all."""
    turns = [[cost_of(command) for command in commands.values()] for _ in range(rounds)]
    costs = [Cost(*np.min(column, axis=0)) for column in zip(*turns, strict=True)]
    print(f"## {title}\n")
    common.print_table(
        ["", "seconds", "MB", "the first's share of the time", "of the memory"],
        (
            [name, f"{cost.seconds:.3f}", f"{cost.megabytes:.0f}"]
            + [f"{first / own:.2f}" for first, own in zip(costs[0], cost, strict=True)]
            for name, cost in zip(commands, costs, strict=True)
        ),
    )


def quantizing(model: Path, calib: Path, output: Path, *flags: str) -> list[object]:
    images = ["--calib", calib, *common.preprocessing_of(model).flags()]
    return [common.QMILL, "quantize", model, *images, "-o", output, *flags]


def quantize(calib: Path, folder: Path) -> None:
    model, output = common.RESNET50, folder / "int8"
    commands = {
        f"qmill, effort {effort}": quantizing(model, calib, output, "--effort", effort)
        for effort in ("fast", "default")
    } | {
        name: [sys.executable, "-c", READ_IMAGES + program, model, calib, output]
        for name, program in QUANTIZERS.items()
    }
    compare(f"Quantizing ResNet-50 with {len(common.images_in(calib))} images", commands, 1)


def run(calib: Path, folder: Path) -> None:
    model, image, output = folder / "int8.onnx", folder / "image.npy", folder / "output.npz"
    common.quantize(common.RESNET18, calib, model, "--effort", "fast")
    np.save(image, peer.load_image(common.images_in(calib)[0], common.Preprocessing()))
    commands: dict[str, list[object]] = {
        "qmill run": [common.QMILL, "run", model, "--input", image, "-o", output],
        "ONNX Runtime from Python": [sys.executable, "-c", RUNNER, model, image, output],
    }
    compare("Running int8 ResNet-18 on one image", commands, 9)


def samples(calib: Path, folder: Path) -> None:
    commands = {}
    for count in (32, 320):
        links = folder / str(count)
        links.mkdir()
        for index, image in enumerate(islice(cycle(common.images_in(calib)), count)):
            (links / f"{index:04}{image.suffix}").symlink_to(image.resolve())
        command = quantizing(common.RESNET18, links, folder / "int8.onnx", "--effort", "fast")
        commands[f"{count} images"] = command
    compare("Quantizing ResNet-18 with ten times the samples", commands, 1)


def sizes(calib: Path, folder: Path) -> None:
    """The network is convolutional up to its mean, so it takes images of any size."""
    network, model = onnx.load(common.RESNET18), folder / "int8.onnx"
    del network.graph.value_info[:]
    for axis, name in ((2, "H"), (3, "W")):
        network.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = name
    onnx.save(network, folder / "free.onnx")
    np.save(folder / "x.npy", peer.load_image(common.images_in(calib)[0], common.Preprocessing()))
    common.qmill("quantize", folder / "free.onnx", "--calib", folder / "x.npy", "-o", model)
    shapes = ("1x3x224x224", "10x3x224x224", "1x3x448x1120")
    flags = ("--threads", 1, "--runs", 5)
    turns = [
        [common.qmill("bench", model, f"--shape=input={each}", *flags)["min_ms"] for each in shapes]
        for _ in range(3)
    ]
    times = np.min(turns, axis=0)
    print("## Running int8 ResNet-18 with ten times the batch, or the pixels\n")
    rows = zip(shapes, times, strict=True)
    common.print_table(
        ["input", "ms", "ratio"], ([name, f"{ms:.1f}", f"{ms / times[0]:.1f}"] for name, ms in rows)
    )


PARTS = {part.__name__: part for part in (quantize, run, samples, sizes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}")
    common.add_image_folder(parser, "calib", "calibration")
    args = parser.parse_args()
    if unknown := set(args.parts) - PARTS.keys():
        parser.error(f"there is no part named {', '.join(sorted(unknown))}")
    common.require([common.RESNET18, common.RESNET50])
    for name in args.parts or PARTS:
        with common.scratch() as folder:
            PARTS[name](args.calib, folder)


if __name__ == "__main__":
    main()
