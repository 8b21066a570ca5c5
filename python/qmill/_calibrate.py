"""Taking the statistics of shards, here or on an executor's workers."""

from __future__ import annotations

import ctypes
import math
import os
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any

from qmill import _c
from qmill._callbacks import call_with_callbacks
from qmill._calls import Handle, PathLike, encode_path
from qmill._data import Data, open_data
from qmill._files import check_output, temporary_folder
from qmill._model import Model, ModelLike, as_model
from qmill._patterns import Builder, Scope, current_scope, custom_pattern_scope
from qmill._progress import Progress, Reporter, c_progress, reporter_for
from qmill._settings import Effort, Policy, Settings, files_read
from qmill._shards import Sample, map_shards, open_samples
from qmill._targets import Description

if TYPE_CHECKING:
    from concurrent.futures import Executor

_ITEMS_FOR_REFINEMENTS = 256


def _write_statistics(model: Model, data: Handle, options: Any, path: PathLike) -> int:
    items = ctypes.c_size_t()
    arguments = (model._handle, data, options, encode_path(path), items)
    call_with_callbacks(_c.lib.qm_calibrate, *arguments)
    return items.value


def calibrate(
    model: ModelLike,
    calib: Data,
    output: PathLike,
    *,
    target: Description | int | None = None,
    recipe: Description | None = None,
    policy: Policy | None = None,
    effort: Effort = "default",
    threads: int | None = None,
    progress: Progress = None,
) -> int:
    """Writes the statistics of a shard of the samples, and gives the number of its items.

    `quantize(stats=[...])` merges such files. It must get the same model and options.
    """
    loaded = as_model(model)
    with ExitStack() as stack:
        report = stack.enter_context(reporter_for(progress))
        settings = Settings(target, recipe, policy, effort, threads)
        options = settings.c_options(stack, progress=c_progress(report))
        samples = open_data(calib, loaded, report)
        check_output(output, files_read(loaded, options, samples))
        return _write_statistics(loaded, samples, options, output)


def _shard_statistics(
    model: Model, settings: Settings, scopes: Sequence[dict[Any, Builder]], shard: list[Sample]
) -> bytes:
    with ExitStack() as stack:
        # A worker that was forked inside the scopes has them already.
        stack.callback(current_scope.reset, current_scope.set(Scope()))
        for builders in scopes:
            stack.enter_context(custom_pattern_scope(builders))
        path = os.path.join(stack.enter_context(temporary_folder()), "statistics")
        _write_statistics(model, open_samples(shard, model), settings.c_options(stack), path)
        with open(path, "rb") as file:
            return file.read()


def calibrate_on(
    executor: Executor,
    model: Model,
    data: Handle,
    settings: Settings,
    report: Reporter,
    stack: ExitStack,
) -> tuple[list[str], Handle]:
    """Files with the statistics of all the data, and an even part of it for the refinements."""
    kept: list[Sample] = []
    stride = 0

    def keep(sample: Sample, index: int, count: int) -> None:
        nonlocal stride
        stride = stride or math.ceil(count * max(sample.rows, 1) / _ITEMS_FOR_REFINEMENTS)
        if index % stride == 0:
            kept.append(sample)

    work = partial(_shard_statistics, model, settings.for_worker(), current_scope.get().layers)
    contents = map_shards(executor, work, model, data, None, partial(report, "calibrating"), keep)
    folder = stack.enter_context(temporary_folder())
    paths = [os.path.join(folder, f"shard {index}") for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        with open(path, "wb") as file:
            file.write(content)
    return paths, open_samples(kept, model)
