"""Measures each target's default quantization against plain min-max under the same rules.

The figure is the SQNR of a classifier's logits, as qmill simulates the target. Plain min-max is
`--effort fast`. The command fails if the default is the worse for any target.
"""

import math
import sys
from pathlib import Path

import numpy as np

import common
from accuracy import sqnr_db
from peer import Floats


def logits(file: Path, images: Path, flags: list[str]) -> Floats:
    with common.scratch() as folder:
        common.qmill("run", file, "--input", images, *flags, "-o", folder / "out.npz")
        with np.load(folder / "out.npz") as archive:
            (result,) = archive.values()
    return np.asarray(result)


def benchmark(model: Path, calib: Path, images: Path, targets: list[str], threads: int) -> bool:
    flags = [*common.preprocessing_of(model).flags(), "--threads", str(threads)]
    expected = logits(model, images, flags)

    def measure(target: str, effort: str) -> float:
        with common.scratch() as folder:
            options = ["--target", target, "--effort", effort, "--threads", threads]
            common.quantize(model, calib, folder / "out.onnx", *options)
            return sqnr_db(expected, logits(folder / "out.onnx", images, flags))

    rows = [(name, measure(name, "default"), measure(name, "fast")) for name in targets]
    common.print_table(
        ["target", "default dB", "min-max dB"],
        ([name, f"{ours:.1f}", f"{plain:.1f}"] for name, ours, plain in rows),
    )
    return all(ours >= plain for _, ours, plain in rows)


def spread(folder: Path, most: int, chosen: Path) -> Path:
    """Fills `chosen` with links to images from all over `folder`."""
    images = common.images_in(folder)
    chosen.mkdir()
    for image in images[:: math.ceil(len(images) / most)]:
        (chosen / image.name).symlink_to(image.resolve())
    return chosen


def main() -> None:
    parser = common.argument_parser(__doc__, [common.RESNET18])
    common.add_image_folder(parser, "eval", "evaluation")
    for side, most in (("calib", 128), ("eval", 60)):
        parser.add_argument(
            f"--{side}-images",
            type=common.count,
            default=most,
            metavar="N",
            help="use at most this many (default: %(default)s)",
        )
    parser.add_argument("--targets", nargs="+", metavar="NAME", help="(default: all)")
    args = parser.parse_args()
    common.require_apart(parser, args)
    common.require(args.models)
    targets = args.targets or [target["name"] for target in common.qmill("targets")]

    leads = True
    with common.scratch() as folder:
        calib = spread(args.calib, args.calib_images, folder / "calib")
        images = spread(args.eval, args.eval_images, folder / "eval")
        for model in args.models:
            print(f"## {model.stem} on {len(common.images_in(images))} images\n", flush=True)
            leads &= benchmark(model, calib, images, targets, args.threads)
    if not leads:
        sys.exit("plain min-max is the better for some target")


if __name__ == "__main__":
    main()
