"""Fetches trained timm models by name and exports them as ONNX to .cache/models."""

import argparse
from pathlib import Path

import timm
import torch

from common import MODELS, staged

DEFAULT_NAMES = ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"]


def export(name: str, path: Path) -> None:
    """Writes the hub's model `name` as one file, with a symbolic batch size."""
    model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    # The exporter would take a batch of one for a constant.
    example = torch.zeros(2, *model.pretrained_cfg["input_size"])
    with staged(path) as draft:
        torch.onnx.export(
            model,
            (example,),
            draft,
            input_names=["input"],
            output_names=["logits"],
            dynamic_shapes=({0: "N"},),
            external_data=False,
            verbose=False,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names",
        nargs="*",
        default=DEFAULT_NAMES,
        metavar="NAME",
        help="OWNER/ARCHITECTURE.WEIGHTS, saved as ARCHITECTURE.onnx (default: %(default)s)",
    )
    for name in parser.parse_args().names:
        path = MODELS / f"{Path(name).stem}.onnx"
        if path.exists():
            print(f"{path} is there already; remove it to fetch it again")
        else:
            export(name, path)
            print(f"{name} is now {path}")


if __name__ == "__main__":
    main()
