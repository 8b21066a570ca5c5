"""Measuring what quantization lost."""

from __future__ import annotations

import warnings
from contextlib import ExitStack, suppress
from functools import partial
from typing import TYPE_CHECKING, Literal

from qmill import _c
from qmill._calls import choice, count
from qmill._data import Data
from qmill._errors import Error
from qmill._evaluation import compare_on
from qmill._labels import Labels, open_labelled
from qmill._model import Model, ModelLike, as_model
from qmill._progress import Progress, c_progress, reporter_for
from qmill._reports import Comparison, Inspection, fetch, shape_doubts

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
    with suppress(Error):  # comparing the models will say what is wrong with them
        if not _has_quantized_nodes(second) and _has_quantized_nodes(first):
            swapped = "the first model is quantized and the second is not; the float one goes first"
            warnings.warn(swapped, stacklevel=2)
    with ExitStack() as stack:
        report = stack.enter_context(reporter_for(progress))
        samples, labels_path = open_labelled(data, labels, first, report, stack)
        if executor:
            session = {"engine": engine, "threads": threads or 1}
            told = partial(report, "comparing")
            comparison = compare_on(executor, (first, second), session, samples, labels_path, told)
        else:
            options.labels, options.progress = labels_path, c_progress(report)
            comparison = fetch(_c.lib.qm_compare, first._handle, second._handle, samples, options)
    for doubt in shape_doubts(comparison):
        warnings.warn(doubt, stacklevel=2)
    return comparison


def _has_quantized_nodes(model: Model) -> bool:
    inspection: Inspection = fetch(_c.lib.qm_inspect, model._handle, None)
    return any(node.platform not in ("fp32", "shape_or_index") for node in inspection.nodes)
