"""The true classes of samples, which the library reads from a file."""

import operator
import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Literal, TypeAlias

from qmill._arrays import as_array
from qmill._calls import Handle, PathLike, encode_path
from qmill._data import Data, is_files, open_data
from qmill._errors import ArgumentError, DataError
from qmill._files import temporary_file
from qmill._model import Model
from qmill._progress import Reporter

Labels: TypeAlias = PathLike | Iterable[int] | Literal[True] | None
"""A labels file, a class for each item in order, or True if the batches bring them."""


def _lines(classes: Any) -> str:
    try:
        flat = as_array(classes).flat if hasattr(classes, "__array__") else classes
        return "".join(f"{operator.index(each)}\n" for each in flat)
    except TypeError as error:
        raise DataError(f"labels are whole numbers: {error}") from None


def open_labelled(
    data: Data, labels: Labels, model: Model, report: Reporter, stack: ExitStack
) -> tuple[Handle, bytes | None]:
    """A qm_data, and the path of its labels file, which lasts as long as the stack."""
    if labels is True and is_files(data):
        raise ArgumentError("files bring no labels; give a labels file, or the classes")
    brought: list[Any] | None = [] if labels is True else None
    samples = open_data(data, model, report, brought)
    if labels is None:
        return samples, None
    if not isinstance(labels, str | os.PathLike):
        text = _lines(labels if brought is None else brought)
        labels = stack.enter_context(temporary_file(text, "labels"))
    return samples, encode_path(labels)
