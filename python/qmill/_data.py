"""Opening samples for a model."""

import ctypes
import numbers
import os
from collections.abc import Iterator, Sequence, Sized
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeAlias

from qmill import _c
from qmill._arrays import Array, lend
from qmill._batches import arrays_of, is_one_batch, items_of, labels_of
from qmill._calls import Handle, PathLike, call, choice, count, encode_path
from qmill._errors import ArgumentError, DataError, Error
from qmill._model import Model
from qmill._progress import Reporter

Data: TypeAlias = Any
"""A path, Images, an array, a dict of arrays, an iterable of those, or a CalibrationDataReader."""


@dataclass(frozen=True)
class Images:
    """A JPEG or PNG file, or a folder of them, and how they become a model's input.

    `preprocess` is torchvision's steps, pixels from 0 to 1, or from 0 to 255. Each other setting
    overrides its part of that, as the command's flag of the same name does.
    """

    path: PathLike
    preprocess: Literal["imagenet", "unit", "raw"] | None = None
    _: KW_ONLY
    resize: int | tuple[int, int] | None = None
    crop: int | tuple[int, int] | None = None
    letterbox: bool = False
    mean: float | Sequence[float] | None = None
    std: float | Sequence[float] | None = None
    bgr: bool = False


def _size(argument: str, given: Any, square: bool) -> tuple[int, ...]:
    if isinstance(given, Sequence) and len(given) == 2:
        return tuple(count(argument, side) for side in given)
    return count(argument, given), count(argument, given) if square else 0


def _channels(argument: str, given: Any) -> Any:
    if given is None:
        return None
    values: list[Any] = [given] if isinstance(given, numbers.Real) else list(given)
    if len(values) not in (1, 3):
        raise ArgumentError(f"{argument} is one number or three, not {given}")
    return (ctypes.c_float * 3)(*(values * 3)[:3])


def _open_files(files: Images, model: Model) -> Handle:
    options = _c.sized(
        _c.DataOptions,
        preprocess=choice("preprocess", files.preprocess, _c.PREPROCESSING),
        resize=_size("resize", files.resize, square=False),
        crop=_size("crop", files.crop, square=True),
        letterbox=files.letterbox,
        bgr=files.bgr,
        mean=_channels("mean", files.mean),
        std=_channels("std", files.std),
    )
    handle = Handle(_c.lib.qm_data_free)
    try:
        call(_c.lib.qm_data_open, encode_path(files.path), model._handle, options, handle.pointer)
    except Error as error:
        if "--preprocess" not in str(error):
            raise
        raise type(error)(f"{error}; in Python, these are arguments of qmill.Images") from None
    return handle


def _batches(
    data: Data, model: Model, report: Reporter, labels: list[Any] | None
) -> Iterator[list[Array]]:
    ports = model._fed_inputs()
    try:
        total = len(data) if isinstance(data, Sized) and not is_one_batch(data) else 0
    except (TypeError, NotImplementedError):  # a loader of a stream, or a reader
        total = 0
    for index, item in enumerate(items_of(data)):
        report("reading", index, total)
        try:
            arrays = arrays_of(item, ports)
            if labels is not None:
                labels += labels_of(item)
        except DataError as error:
            place = "the data" if is_one_batch(data) else f"batch {index}"
            raise DataError(f"{place}: {error}") from None
        yield arrays


def open_batches(batches: Sequence[Sequence[Array]], model: Model) -> Handle:
    arrays = [array for batch in batches for array in batch]
    tensors = (_c.Tensor * len(arrays))()
    for tensor, array in zip(tensors, arrays, strict=True):
        lend(tensor, array)
    handle = Handle(_c.lib.qm_data_free, arrays)
    call(_c.lib.qm_data_from_arrays, tensors, len(batches), model._handle, handle.pointer)
    return handle


def is_files(data: Data) -> bool:
    return isinstance(data, str | os.PathLike | Images)


def open_data(
    data: Data, model: Model, report: Reporter, labels: list[Any] | None = None
) -> Handle:
    """A qm_data. The classes that the batches bring are added to `labels`, if that is given."""
    if is_files(data):
        return _open_files(data if isinstance(data, Images) else Images(data), model)
    batches = _batches(data, model, report, labels)
    if is_one_batch(data) or isinstance(data, list | tuple):
        return open_batches(list(batches), model)
    from qmill._spool import spool  # tempfile is slow to import

    return open_batches(spool(batches), model)
