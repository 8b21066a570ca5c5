"""Fetches trained models by name and exports them as ONNX to .cache/models."""

import argparse
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download

import decoder
from common import DECODER, MODELS, TRANSFORMERS, staged

DEFAULT_NAMES = ["timm/resnet18.a1_in1k", "timm/resnet50.a1_in1k"]
UNTRAINED = "untrained_"


@dataclass(frozen=True)
class Export:
    """A network, an example of each input, and the axes that all inputs leave symbolic.

    The examples have no symbolic axis of length one, which the exporter would take for a constant.
    """

    network: torch.nn.Module
    inputs: dict[str, torch.Tensor]
    outputs: list[str]
    symbolic: dict[int, str]


def timm_classifier(name: str) -> Export:
    network = timm.create_model(f"hf-hub:{name}", pretrained=True)
    example = torch.zeros(2, *network.pretrained_cfg["input_size"])
    return Export(network, {"input": example}, ["logits"], {0: "N"})


def untrained_classifier(name: str) -> Export:
    """For timing. Its batch norms learn from noise, so that no activation dies away."""
    torch.manual_seed(0)
    network = torchvision.models.get_model(name)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1
            torch.nn.init.normal_(module.bias, std=0.3)
    with torch.no_grad():
        network(torch.randn(4, 3, 224, 224))
    return Export(network, {"input": torch.zeros(1, 3, 224, 224)}, ["logits"], {})


class Fields(torch.nn.Module):
    """A network of transformers with positional inputs, and only some of its outputs."""

    def __init__(self, network: Any, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.network, self.inputs, self.outputs = network, inputs, outputs

    def forward(self, first: torch.Tensor, second: torch.Tensor | None = None) -> Any:
        result = self.network(**dict(zip(self.inputs, (first, second), strict=False)))
        return tuple(result[name] for name in self.outputs)


def transformer(
    network: Any, inputs: dict[str, torch.Tensor], outputs: list[str], symbolic: dict[int, str]
) -> Export:
    return Export(Fields(network, list(inputs), outputs), inputs, outputs, symbolic)


def text_model(network: Any) -> Export:
    tokens = {name: torch.ones(2, 8, dtype=torch.int64) for name in ("input_ids", "attention_mask")}
    return transformer(network, tokens, ["logits"], {0: "N", 1: "T"})


def vit(name: str) -> Export:
    network = transformers.AutoModelForImageClassification.from_pretrained(name)
    return transformer(network, {"pixel_values": torch.zeros(2, 3, 224, 224)}, ["logits"], {0: "N"})


def detr(name: str) -> Export:
    network = transformers.AutoModelForObjectDetection.from_pretrained(name)
    image = {"pixel_values": torch.zeros(1, 3, 480, 640)}
    return transformer(network, image, ["logits", "pred_boxes"], {})


def distilbert(name: str) -> Export:
    return text_model(transformers.AutoModelForSequenceClassification.from_pretrained(name))


def gpt2(name: str) -> Export:
    return text_model(transformers.AutoModelForCausalLM.from_pretrained(name, use_cache=False))


def whisper_encoder(name: str) -> Export:
    network = transformers.AutoModel.from_pretrained(name).get_encoder()
    features = {"input_features": torch.zeros(2, 80, 3000)}
    return transformer(network, features, ["last_hidden_state"], {0: "N"})


LOADERS: dict[str, Callable[[str], Export]] = {
    "vit_b16": vit,
    "detr_resnet50": detr,
    "distilbert": distilbert,
    "gpt2": gpt2,
    "whisper_tiny_encoder": whisper_encoder,
}


def save(export: Export, path: Path) -> None:
    """Writes the network as one file."""
    with staged(path) as draft:
        torch.onnx.export(
            export.network.eval(),
            tuple(export.inputs.values()),
            draft,
            input_names=list(export.inputs),
            output_names=export.outputs,
            dynamic_shapes=[export.symbolic] * len(export.inputs),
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
        help=f"one of {', '.join(TRANSFORMERS)}, {DECODER.stem}; {UNTRAINED} and a network of"
        " torchvision; or a timm model, OWNER/ARCHITECTURE.WEIGHTS, saved as ARCHITECTURE.onnx"
        " (default: %(default)s)",
    )
    for name in parser.parse_args().names:
        path = MODELS / f"{Path(name).stem}.onnx"
        if path.exists():
            print(f"{path} is there already; remove it to fetch it again")
            continue
        if path == DECODER:
            decoder.export(path)
        elif name == "minilm":
            with staged(path) as draft:
                shutil.copyfile(hf_hub_download(TRANSFORMERS[name], "onnx/model.onnx"), draft)
        elif name.startswith(UNTRAINED):
            save(untrained_classifier(name.removeprefix(UNTRAINED)), path)
        elif name in LOADERS:
            save(LOADERS[name](TRANSFORMERS[name]), path)
        else:
            save(timm_classifier(name), path)
        print(f"{name} is now {path}")


if __name__ == "__main__":
    main()
