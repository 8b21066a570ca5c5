"""Comparing two models' outputs on an executor, in sums that add up over shards."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qmill._arrays import Array
from qmill._calls import Handle
from qmill._errors import DataError
from qmill._model import Model, Port
from qmill._reports import Comparison, OutputReport
from qmill._session import Session
from qmill._shards import Sample, map_shards

if TYPE_CHECKING:
    from concurrent.futures import Executor


class _Sums(NamedTuple):
    energies: Array
    """The signal and the noise of each output."""
    shape_mismatches: Array
    """Of each output, in items."""
    counts: Counter[str]


def _encoded(port: Port, array: Array) -> Array:
    if not port.scale or array.dtype == port.dtype:
        return array
    limits = np.iinfo(port.dtype)
    codes = np.rint(array.astype(np.float32) / np.float32(port.scale)) + port.zero_point
    return np.asarray(codes.clip(limits.min, limits.max), port.dtype)


def _decoded(port: Port, array: Array) -> Array:
    return (array.astype(np.float32) - port.zero_point) * port.scale if port.scale else array


def _run(session: Session, sample: Sample) -> list[Array]:
    inputs = zip(session.get_inputs(), sample.inputs, strict=True)
    outputs = session.run(None, {port.name: _encoded(port, array) for port, array in inputs})
    return [_decoded(*each) for each in zip(session.get_outputs(), outputs, strict=True)]


def _energies(wanted: Array, got: Array) -> tuple[float, float]:
    """An output of another shape is all error. An infinity or NaN that both sides have is none."""
    x = wanted.astype(np.float64).ravel()
    y = got.astype(np.float64).ravel() if got.shape == wanted.shape else np.zeros_like(x)
    differs = (x != y) & ~(np.isnan(x) & np.isnan(y))
    noise = float(np.square(x[differs] - y[differs]).sum())
    return float(np.square(x[np.isfinite(x)]).sum()), math.inf if math.isnan(noise) else noise


def _answers(sample: Sample, wanted: Array, got: Array) -> dict[str, int]:
    classes = wanted.size // max(sample.rows, 1)
    is_scores = classes > 1 and classes * sample.rows == wanted.size and classes in wanted.shape
    if not is_scores or "float" not in wanted.dtype.name:
        if sample.classes is None:
            return {}
        raise DataError(
            "labels need a vector of scores for each item, "
            f"but the first output has shape {wanted.shape}"
        )
    if max(sample.classes or [0]) >= classes:
        raise DataError(f"a label is beyond the model's classes, 0 to {classes - 1}")
    if got.shape != wanted.shape:
        return {}
    first, second = (each.reshape(-1, classes)[: sample.items].argmax(1) for each in (wanted, got))
    pairs: dict[str, Any] = {"agreement": (first, second)}
    if sample.classes is not None:
        pairs |= {"top1_float": (first, sample.classes), "top1_quant": (second, sample.classes)}
    return {"scored": sample.items} | {name: int(np.sum(a == b)) for name, (a, b) in pairs.items()}


def _shard_sums(models: Sequence[Model], options: Mapping[str, Any], shard: list[Sample]) -> _Sums:
    sessions = [Session(model, **options) for model in models]
    outputs = len(models[0].outputs)
    sums = _Sums(np.zeros((outputs, 2)), np.zeros(outputs, np.int64), Counter())
    for sample in shard:
        wanted, got = (_run(session, sample) for session in sessions)
        for place, pair in enumerate(zip(wanted, got, strict=True)):
            sums.energies[place] += _energies(*map(sample.real_rows, pair))
            sums.shape_mismatches[place] += sample.items * (pair[0].shape != pair[1].shape)
        sums.counts.update(_answers(sample, wanted[0], got[0]), items=sample.items)
    return sums


def compare_on(
    executor: Executor,
    models: tuple[Model, Model],
    options: Mapping[str, Any],
    data: Handle,
    labels: bytes | None,
    report: Callable[[int, int], object],
) -> Comparison:
    """The figures of qm_compare() for the outputs. `options` are those of the sessions."""
    first, second = ([port.name for port in model.inputs + model.outputs] for model in models)
    if first != second:
        raise DataError(f"one model has the inputs and outputs {first}, and the other {second}")
    work = partial(_shard_sums, models, options)
    shards = map_shards(executor, work, models[0], data, labels, report)
    signal, noise = np.sum([shard.energies for shard in shards], axis=0).T
    mismatches = np.sum([shard.shape_mismatches for shard in shards], axis=0).tolist()
    counts = sum((shard.counts for shard in shards), Counter[str]())
    with np.errstate(all="ignore"):
        decibels = np.where(noise == 0, np.inf, 10 * np.log10(signal / noise)).tolist()
    percent = 100 / counts["items"] if counts["scored"] == counts["items"] > 0 else math.nan
    names = (port.name for port in models[0].outputs)
    return Comparison(
        samples=counts["items"],
        outputs=tuple(map(OutputReport, names, decibels, mismatches)),
        layers=(),
        agreement=percent * counts["agreement"],
        top1_float=percent * counts["top1_float"] if labels else math.nan,
        top1_quant=percent * counts["top1_quant"] if labels else math.nan,
        html="",
    )
