"""Whatever a user holds samples in, as batches with one array for each input."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from qmill._arrays import Array, as_array, type_number
from qmill._errors import DataError
from qmill._model import Port


def is_one_batch(data: Any) -> bool:
    return isinstance(data, Mapping) or hasattr(data, "__array__")


def items_of(data: Any) -> Iterator[Any]:
    if is_one_batch(data):
        return iter([data])
    if hasattr(data, "get_next"):  # a CalibrationDataReader of ONNX Runtime
        return iter(data.get_next, None)
    if not isinstance(data, bytes) and (isinstance(data, Iterable) or hasattr(data, "__getitem__")):
        items: Iterator[Any] = iter(data)
        return items
    raise TypeError(
        f"data is a path, an array, a dict or an iterable of those, not {type(data).__name__}"
    )


def _values(item: Any, ports: Sequence[Port]) -> Sequence[Any]:
    if isinstance(item, str | os.PathLike):
        raise DataError(
            f"is '{item}', not an array; tokenize text first, and give files as one folder"
        )
    values = item if isinstance(item, tuple | list) else [item]
    if values and isinstance(values[0], Mapping):
        for port in ports:
            if port.name not in values[0]:
                keys = ", ".join(map(repr, values[0]))
                raise DataError(f"has no array for input '{port.name}'; its keys are {keys}")
        return [values[0][port.name] for port in ports]
    if len(values) < len(ports):
        names = ", ".join(repr(port.name) for port in ports)
        raise DataError(f"has {len(values)} of the {len(ports)} inputs {names}")
    shapes = {getattr(value, "shape", None) for value in values}
    if len(values) > len(ports) + 1 and len(shapes) == 1 and None not in shapes:
        raise DataError(f"is a list of {len(values)} like arrays; stack them into one batch")
    return values[: len(ports)]


def arrays_of(item: Any, ports: Sequence[Port]) -> list[Array]:
    """Spare keys and trailing values, such as a DataLoader's labels, are passed over."""
    arrays = [as_array(value) for value in _values(item, ports)]
    for array in arrays:
        type_number(array.dtype)
    ranks = [(a.ndim, len(port.shape)) for a, port in zip(arrays, ports, strict=True) if port.shape]
    if ranks and all(given == wanted - 1 for given, wanted in ranks):  # one item, as a Dataset has
        return [a[None] if port.shape else a for a, port in zip(arrays, ports, strict=True)]
    return arrays


def labels_of(item: Any) -> list[Any]:
    """The classes that come last in a batch such as a DataLoader's, or under the key "labels"."""
    if isinstance(item, Mapping) and "labels" in item:
        return list(as_array(item["labels"]).flat)
    if isinstance(item, tuple | list) and len(item) > 1:
        return list(as_array(item[-1]).flat)
    raise DataError("has no labels: they come after the inputs, or under the key 'labels'")
