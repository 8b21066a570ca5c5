"""Trains the demo's classifier on Fashion-MNIST and writes it beside this file as model.onnx.

Needs the packages of requirements/bench.txt, and under four minutes on one thread.
"""

from pathlib import Path

import onnx
import onnxscript.optimizer
import torch
from torch import nn

from fashion_mnist import DATASET, SIDE, read_split

MODEL = Path(__file__).with_name("model.onnx")
EPOCHS = 2
BATCH = 64
PEAK_LEARNING_RATE = 4e-3


class Residual(nn.Sequential):
    """Its layers, plus a shortcut around them, then a ReLU."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(x + super().forward(x))


class Classifier(nn.Linear):
    """A linear layer on the mean of each channel."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x.mean(dim=(2, 3), keepdim=True).reshape(-1, self.in_features))


def convolution(
    inputs: int, outputs: int, *, size: int = 3, stride: int = 1, groups: int = 1
) -> nn.Module:
    """A convolution with its batch norm."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    )


def separable(inputs: int, outputs: int, *, stride: int = 1) -> nn.Module:
    """A depthwise convolution, then a pointwise one."""
    return nn.Sequential(
        convolution(inputs, inputs, stride=stride, groups=inputs),
        nn.ReLU(),
        convolution(inputs, outputs, size=1),
    )


def network() -> nn.Module:
    """About 120,000 weights, and 20 million multiply-accumulates an image."""
    return nn.Sequential(
        convolution(1, 32),
        nn.ReLU(),
        convolution(32, 64, stride=2),
        nn.ReLU(),
        Residual(convolution(64, 64), nn.ReLU(), convolution(64, 64)),
        separable(64, 128, stride=2),
        nn.ReLU(),
        Residual(separable(128, 128)),
        Classifier(128, 10),
    )


def load(split: str) -> tuple[torch.Tensor, torch.Tensor]:
    """A split's images, from 0 to 1, and their classes."""
    pixels, classes = (
        torch.frombuffer(bytearray(values), dtype=torch.uint8)
        for values in read_split(DATASET, split)
    )
    return pixels.reshape(-1, 1, SIDE, SIDE) / 255, classes.long()


def train(model: nn.Module, images: torch.Tensor, classes: torch.Tensor) -> None:
    batches = [batch for _ in range(EPOCHS) for batch in torch.randperm(len(images)).split(BATCH)]
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PEAK_LEARNING_RATE, len(batches))
    for batch in batches:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), classes[batch]).backward()
        optimizer.step()
        schedule.step()


def top1(model: nn.Module, images: torch.Tensor, classes: torch.Tensor) -> float:
    with torch.no_grad():
        answers = torch.cat([model(batch).argmax(dim=1) for batch in images.split(BATCH)])
    return 100 * float((answers == classes).float().mean())


def export(model: nn.Module) -> None:
    """Writes the model with a symbolic batch size, leaving the batch norms for qmill to fold."""
    proto = torch.onnx.export(
        model,
        (torch.zeros(BATCH, 1, SIDE, SIDE),),
        input_names=["image"],
        output_names=["logits"],
        dynamic_shapes=({0: "N"},),
        optimize=False,
        verbose=False,
    ).model_proto
    onnxscript.optimizer.fold_constants(proto)
    onnxscript.optimizer.remove_unused_nodes(proto)
    # The exporter's notes hold stack traces, with paths from the machine that ran it.
    graph = proto.graph
    values = (*graph.input, *graph.output, *graph.initializer, *graph.value_info)
    for part in (graph, *graph.node, *values):
        part.ClearField("metadata_props")
    onnx.save(proto, MODEL)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model = network().to(memory_format=torch.channels_last)  # It trains faster on a CPU.
    train(model, *load("train"))
    model.eval()
    print(f"Top-1 on the test split: {top1(model, *load('t10k')):.1f}%")
    export(model.to(memory_format=torch.contiguous_format))


if __name__ == "__main__":
    main()
