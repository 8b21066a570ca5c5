"""A torch.nn.Module as ONNX, through PyTorch's own exporter."""

import importlib.util
from collections.abc import Mapping
from typing import Any

import torch
from torch.utils._pytree import tree_map

from qmill._errors import ArgumentError, UnsupportedError


def _open_axes(value: torch.Tensor) -> range:
    """The batch, and the length of what looks like tokens or their mask."""
    is_text = value.dim() == 2 and not value.is_floating_point()
    return range(2 if is_text else min(value.dim(), 1))


def export_module(module: torch.nn.Module, example: Any) -> bytes:
    """Exports the module as it evaluates, with those axes open where its code allows it."""
    if example is None:
        raise ArgumentError(
            "a torch.nn.Module needs an example input: give example= to quantize or to Model"
        )
    if not importlib.util.find_spec("onnxscript"):
        raise UnsupportedError("PyTorch's exporter needs onnxscript; pip install qmill[torch]")
    named = dict(example) if isinstance(example, Mapping) else {}
    placed = () if named else tuple(example) if isinstance(example, tuple | list) else (example,)

    shapes = torch.export.ShapesCollection()

    def with_open_axes(value: Any) -> Any:
        if hasattr(value, "__array__"):
            value = torch.as_tensor(value)
            if axes := _open_axes(value):
                shapes[value] = dict.fromkeys(axes, torch.export.Dim.AUTO)
        return value

    placed, named = tree_map(with_open_axes, (placed, named))
    modes = [(each, each.training) for each in module.modules()]
    try:
        program = torch.onnx.export(
            module.eval(),
            placed,
            kwargs=named,
            dynamic_shapes=shapes.dynamic_shapes(module, placed, named),
            dynamo=True,
            verbose=False,
        )
    finally:
        for each, training in modes:
            each.training = training
    assert program is not None
    return bytes(program.model_proto.SerializeToString())
