"""Writes the demo's calibration and evaluation data, using only the standard library.

The data is Fashion-MNIST (Han Xiao, Kashif Rasul and Roland Vollgraf; copyright 2017 Zalando SE,
MIT licence), as Debian's package dataset-fashion-mnist installs it.
"""

import argparse
import gzip
import struct
import sys
from pathlib import Path

DATASET = Path("/usr/share/datasets/fashion-mnist")
SIDE = 28
CALIBRATION_IMAGES = 256
EVALUATION_IMAGES = 2000


def read_idx(path: Path) -> bytes:
    """The values of a compressed IDX file of bytes, whose fourth byte is its rank."""
    content = gzip.decompress(path.read_bytes())
    return content[4 + 4 * content[3] :]


def read_split(dataset: Path, split: str) -> tuple[bytes, bytes]:
    """The pixels and the classes of the split "train" or "t10k"."""
    return (
        read_idx(dataset / f"{split}-images-idx3-ubyte.gz"),
        read_idx(dataset / f"{split}-labels-idx1-ubyte.gz"),
    )


def write_images(path: Path, pixels: bytes, count: int) -> None:
    """Writes the first `count` images as a .npy batch of floats from 0 to 1."""
    values = [pixel / 255 for pixel in pixels[: count * SIDE * SIDE]]
    header = repr({"descr": "<f4", "fortran_order": False, "shape": (count, 1, SIDE, SIDE)})
    header = header.ljust(117) + "\n"  # The values start at byte 128.
    path.write_bytes(
        b"\x93NUMPY\x01\x00"
        + struct.pack("<H", len(header))
        + header.encode()
        + struct.pack(f"<{len(values)}f", *values)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the folder for calib.npy, eval.npy, labels.txt")
    parser.add_argument("--dataset", type=Path, default=DATASET, help="(default: %(default)s)")
    args = parser.parse_args()
    try:
        training_pixels, _ = read_split(args.dataset, "train")
        test_pixels, test_classes = read_split(args.dataset, "t10k")
    except FileNotFoundError as error:
        sys.exit(f"{error.filename} is missing; install the package dataset-fashion-mnist")

    args.output.mkdir(parents=True, exist_ok=True)
    write_images(args.output / "calib.npy", training_pixels, CALIBRATION_IMAGES)
    write_images(args.output / "eval.npy", test_pixels, EVALUATION_IMAGES)
    labels = "".join(f"{label}\n" for label in test_classes[:EVALUATION_IMAGES])
    (args.output / "labels.txt").write_text(labels)
    print(
        f"Fashion-MNIST: {CALIBRATION_IMAGES} training images to calibrate on, "
        f"{EVALUATION_IMAGES} test images to evaluate on"
    )


if __name__ == "__main__":
    main()
