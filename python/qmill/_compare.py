"""Measuring what quantization lost."""

from __future__ import annotations

from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Literal

from qmill import _c
from qmill._calls import choice, count
from qmill._data import Data
from qmill._evaluation import compare_on
from qmill._labels import Labels, open_labelled
from qmill._model import ModelLike, as_model
from qmill._progress import Progress, c_progress, reporter_for
from qmill._reports import Comparison, fetch

if TYPE_CHECKING:
    from concurrent.futures import Executor


def compare(
    original: ModelLike,
    quantized: ModelLike,
    data: Data,
    *,
    labels: Labels = None,
    engine: Literal["fast", "reference"] = "fast",
    threads: int | None = None,
    executor: Executor | None = None,
    progress: Progress = None,
) -> Comparison:
    """Runs both models on the data, and measures the difference at the outputs and at each layer.

    Args:
        labels: for top-1 accuracy: a labels file, a class for each item in order, or True if each
            batch ends in its classes, as a DataLoader's does.
        executor: shares the samples out among its workers. The result then has no layers.
    """
    options = _c.sized(
        _c.CompareOptions,
        threads=count("threads", threads),
        engine=choice("engine", engine, _c.ENGINES),
        html=True,
    )
    first, second = as_model(original), as_model(quantized)
    with ExitStack() as stack:
        report = stack.enter_context(reporter_for(progress))
        samples, labels_path = open_labelled(data, labels, first, report, stack)
        if executor:
            session = {"engine": engine, "threads": threads or 1}
            told = partial(report, "comparing")
            return compare_on(executor, (first, second), session, samples, labels_path, told)
        options.labels, options.progress = labels_path, c_progress(report)
        handles = (first._handle, second._handle, samples)
        comparison: Comparison = fetch(_c.lib.qm_compare, *handles, options)
    return comparison
