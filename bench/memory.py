"""Measures the peak resident memory of `qmill quantize` on few images and on many."""

from itertools import cycle, islice
from pathlib import Path

import common

IMAGE_COUNTS = (32, 600)


def peak_megabytes(model: Path, calib: Path, image_count: int, threads: int) -> float:
    """Quantizes on `image_count` links to the images of `calib`, repeating them as needed."""
    with common.scratch() as links, common.scratch() as folder:
        for index, image in enumerate(islice(cycle(common.images_in(calib)), image_count)):
            (links / f"{index:04}{image.suffix}").symlink_to(image.resolve())
        # GNU time, because a child of this process would count Python's own peak as well.
        peak = folder / "kibibytes.txt"
        launcher = ["time", "--format=%M", f"--output={peak}"]
        common.quantize(model, links, folder / "int8.onnx", "--threads", threads, launcher=launcher)
        return int(peak.read_text()) * 1024 / 1e6


def main() -> None:
    args = common.argument_parser(__doc__, [common.RESNET18]).parse_args()
    common.require(args.models)

    print("## Peak memory of `qmill quantize`\n", flush=True)
    rows = []
    for model in args.models:
        few, many = (peak_megabytes(model, args.calib, n, args.threads) for n in IMAGE_COUNTS)
        rows.append([model.stem, f"{few:.1f}", f"{many:.1f}", f"{many / few:.3f}"])
    common.print_table(["model", *(f"MB for {n} images" for n in IMAGE_COUNTS), "ratio"], rows)


if __name__ == "__main__":
    main()
