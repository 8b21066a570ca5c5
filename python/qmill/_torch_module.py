"""A torch.nn.Module as ONNX, through PyTorch's own exporter."""

import importlib.util
from collections.abc import Mapping
from typing import Any

import torch
from torch.utils._pytree import tree_map

from qmill._errors import ArgumentError, UnsupportedError


def export_module(module: torch.nn.Module, example: Any) -> bytes:
    """Exports the module as it evaluates, with an open batch where its code allows one."""
    if example is None:
        raise ArgumentError(
            "a torch.nn.Module needs an example input: give example= to quantize or to Model"
        )
    if not importlib.util.find_spec("onnxscript"):
        raise UnsupportedError("PyTorch's exporter needs onnxscript; pip install qmill[torch]")
    named = dict(example) if isinstance(example, Mapping) else {}
    placed = () if named else tuple(example) if isinstance(example, tuple | list) else (example,)

    shapes = torch.export.ShapesCollection()

    def with_open_batch(value: Any) -> Any:
        if hasattr(value, "__array__"):
            value = torch.as_tensor(value)
            if value.dim() > 0:
                shapes[value] = {0: torch.export.Dim.AUTO}
        return value

    placed, named = tree_map(with_open_batch, (placed, named))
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
