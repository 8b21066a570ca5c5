"""The nodes that builders and custom operators see."""

import ctypes
import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from qmill import _c
from qmill._arrays import as_array, tensor_of, view
from qmill._calls import decode, encode


@dataclass(frozen=True)
class Node:
    """An ONNX node. Values go by name, and an optional one that is left out is ""."""

    op: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    attributes: Mapping[str, Any] = field(default_factory=dict)
    """Numbers, strings, lists of those, and arrays. A subgraph is None."""
    name: str = ""


def _read_attribute(attribute: Any) -> Any:
    if attribute.tensor:
        return view(attribute.tensor.contents).copy()
    source = attribute.floats or attribute.ints or attribute.strings
    if not source:
        return [] if attribute.is_list else None
    items = [decode(item) if attribute.strings else item for item in source[: attribute.count]]
    return items if attribute.is_list else items[0]


def read_node(info: Any) -> Node:
    attributes = info.attributes[: info.attribute_count]
    return Node(
        op=decode(info.op),
        inputs=tuple(map(decode, info.inputs[: info.input_count])),
        outputs=tuple(map(decode, info.outputs[: info.output_count])),
        attributes={decode(each.name): _read_attribute(each) for each in attributes},
        name=decode(info.name),
    )


def c_array(kind: Any, items: Sequence[Any]) -> Any:
    return (kind * len(items))(*items)


def _c_strings(texts: Sequence[str]) -> Any:
    if isinstance(texts, str):
        raise TypeError(f"expected a list of names, not {texts!r}")
    return c_array(ctypes.c_char_p, [encode(text) for text in texts])


def _c_attribute(name: str, value: Any, borrowed: list[object]) -> Any:
    if isinstance(value, np.ndarray):
        array = as_array(value)
        borrowed.append(array)
        return _c.Attribute(encode(name), count=1, tensor=ctypes.pointer(tensor_of(array)))
    is_list = isinstance(value, list | tuple)
    items = value if is_list else [value]
    attribute = _c.Attribute(encode(name), is_list, len(items))
    if all(isinstance(item, numbers.Integral) for item in items):
        attribute.ints = c_array(ctypes.c_int64, items)
    elif all(isinstance(item, numbers.Real) for item in items):
        attribute.floats = c_array(ctypes.c_float, items)
    else:
        attribute.strings = _c_strings(items)
    return attribute


def c_node(node: Node, borrowed: list[object]) -> Any:
    """A qm_node_info. Arrays that it points into are added to `borrowed`."""
    attributes = [_c_attribute(name, value, borrowed) for name, value in node.attributes.items()]
    return _c.NodeInfo(
        encode(node.name),
        encode(node.op),
        _c_strings(node.inputs),
        len(node.inputs),
        _c_strings(node.outputs),
        len(node.outputs),
        c_array(_c.Attribute, attributes),
        len(attributes),
    )
