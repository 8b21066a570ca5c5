"""Operators that qmill does not know, run by the user's Python."""

import ctypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from qmill import _c
from qmill._arrays import as_array, read_shape, shape_of, type_number, view
from qmill._callbacks import giving_status
from qmill._calls import encode
from qmill._errors import ArgumentError, DataError
from qmill._nodes import Node, c_array, read_node


@dataclass(frozen=True)
class CustomOp:
    """An operator whose outputs differ from its first input in shape or type.

    `run(*inputs, **attributes)` returns an array, or a tuple of them. `shape` is called likewise,
    with the inputs' shapes, and returns a list of the outputs' shapes. For the inputs whose places
    are in `shape_inputs`, it gets the arrays instead. An input that is left out is None.
    """

    run: Callable[..., Any]
    shape: Callable[..., Sequence[Sequence[int]]] | None = None
    shape_inputs: Sequence[int] = ()
    output_types: Sequence[Any] = ()


def _outputs(call: Any, node: Node, results: Sequence[Any]) -> Any:
    if len(results) != len(node.outputs):
        raise DataError(
            f"node '{node.name}' has {len(node.outputs)} outputs, "
            f"but the code for {node.op} gave {len(results)}"
        )
    return zip(call.contents.outputs[: len(results)], results, strict=True)


def _run(op: CustomOp, call: Any) -> None:
    node = read_node(call.contents.node.contents)
    tensors = call.contents.inputs[: len(node.inputs)]
    given = op.run(*(view(t).copy() if t.dtype else None for t in tensors), **node.attributes)
    for tensor, value in _outputs(call, node, given if isinstance(given, tuple) else (given,)):
        result, wanted = as_array(value), read_shape(tensor.shape)
        if result.shape != wanted:
            raise DataError(
                f"node '{node.name}': the code for {node.op} gave the shape {result.shape}, not "
                f"{wanted}; a qmill.CustomOp can state another"
            )
        np.copyto(view(tensor), result)


def _shape(op: CustomOp, call: Any) -> None:
    def shown(place: int, tensor: Any) -> Any:
        if not tensor.dtype:
            return None
        return view(tensor).copy() if place in op.shape_inputs else read_shape(tensor.shape)

    assert op.shape
    node = read_node(call.contents.node.contents)
    inputs = [shown(*each) for each in enumerate(call.contents.inputs[: len(node.inputs)])]
    for tensor, dims in _outputs(call, node, op.shape(*inputs, **node.attributes)):
        tensor.shape = shape_of(dims)


def c_custom_op(name: str, given: CustomOp | Callable[..., Any]) -> Any:
    """A qm_custom_op, which must last as long as the models that have it."""
    op = given if isinstance(given, CustomOp) else CustomOp(given)
    if not callable(op.run):
        raise TypeError(f"the code for {name} is not callable: {op.run!r}")
    if not all(place in range(32) for place in op.shape_inputs):
        raise ArgumentError(f"the shape_inputs of {name} must be from 0 to 31")
    made = _c.sized(
        _c.CustomOp,
        name=encode(name),
        run=_c.CustomFn(giving_status(lambda call: _run(op, call))),
        shape_inputs=sum(1 << place for place in set(op.shape_inputs)),
        output_types=c_array(ctypes.c_int, [type_number(each) for each in op.output_types]),
        output_type_count=len(op.output_types),
    )
    if op.shape:
        made.shape = _c.CustomFn(giving_status(lambda call: _shape(op, call)))
    return made
