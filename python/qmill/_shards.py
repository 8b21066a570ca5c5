"""Cutting samples into shards, and handing those to a concurrent.futures executor."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from qmill import _c
from qmill._arrays import Array, view
from qmill._callbacks import call_with_callbacks, giving_status
from qmill._calls import Handle
from qmill._data import open_batches
from qmill._errors import ArgumentError
from qmill._model import Model

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

_SHARDS = 16  # unless there are fewer samples, or a shard would pass this size:
_SHARD_BYTES = 64 << 20
_MOST_WAITING = 32  # shards that are out at once, which bounds the memory that they take

Result = TypeVar("Result")


class Sample(NamedTuple):
    inputs: list[Array]
    rows: int
    items: int
    """The rows that are not padding."""
    classes: list[int] | None

    def real_rows(self, array: Array) -> Array:
        return array[: self.items] if array.shape[:1] == (self.rows,) else array


def open_samples(samples: Sequence[Sample], model: Model) -> Handle:
    """A qm_data that serves just these samples again."""

    def as_batch(sample: Sample) -> list[Array]:
        if sample.items < sample.rows or any(port.shape is None for port in model.inputs):
            return [sample.real_rows(array) for array in sample.inputs]
        return [array[None] for array in sample.inputs]  # a stack of one is never cut

    return open_batches([as_batch(sample) for sample in samples], model)


def map_shards(
    executor: Executor,
    work: Callable[[list[Sample]], Result],
    model: Model,
    data: Handle,
    labels: bytes | None,
    report: Callable[[int, int], object],
    watch: Callable[[Sample, int, int], None] | None = None,
) -> list[Result]:
    """The work's result for each shard, in order. The shards depend on the data alone.

    `watch` sees each sample with its index and their count, and `report` how many are done.
    """
    if model._states:
        raise ArgumentError(
            "the samples of a streaming model follow on, so they cannot be shared out"
        )
    waiting: deque[tuple[Future[Result], int, int]] = deque()
    results: list[Result] = []
    shard: list[Sample] = []
    size = 0

    def collect(leave: int) -> None:
        while len(waiting) > leave:
            future, done, total = waiting[0]
            results.append(future.result())
            waiting.popleft()
            report(done, total)

    def visit(found: Any) -> None:
        nonlocal shard, size
        info = found.contents
        inputs = [view(tensor).copy() for tensor in info.inputs[: len(model.inputs)]]
        items = info.rows - info.padding
        shard.append(Sample(inputs, info.rows, items, info.classes[:items] if labels else None))
        size += sum(array.nbytes for array in inputs)
        if watch:
            watch(shard[-1], info.index, info.count)
        is_full = len(shard) == math.ceil(info.count / _SHARDS) or size >= _SHARD_BYTES
        if is_full or info.index + 1 == info.count:
            waiting.append((executor.submit(work, shard), info.index + 1, info.count))
            shard, size = [], 0
            collect(_MOST_WAITING)

    try:
        callback = _c.VisitFn(giving_status(visit))
        call_with_callbacks(_c.lib.qm_data_visit, data, labels, callback, None)
        collect(0)
    finally:
        for future, _, _ in waiting:
            future.cancel()
    return results
