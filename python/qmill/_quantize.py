"""Quantizing a model."""

from __future__ import annotations

import ctypes
import operator
import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Literal

from qmill import _c
from qmill._arrays import type_number
from qmill._calibrate import calibrate_on
from qmill._callbacks import giving_status
from qmill._calls import Handle, PathLike, choice, count, encode_path
from qmill._data import Data, open_data
from qmill._errors import ArgumentError, Error
from qmill._files import check_model_output
from qmill._labels import Labels, open_labelled
from qmill._model import Model, ModelLike, as_model, serialize
from qmill._nodes import c_array
from qmill._progress import Progress, c_progress, reporter_for
from qmill._reports import QuantizeReport, fetch, shape_doubts
from qmill._settings import Effort, Policy, Settings, files_read
from qmill._targets import Description

if TYPE_CHECKING:
    from concurrent.futures import Executor

_FEW_SAMPLES = 32
_LEAST_USABLE_DB = 10


class QuantizedModel(Model):
    """What `quantize` gives: a model, and the report of its making."""

    report: QuantizeReport


class BudgetError(Error):
    """A budget could not be met. Nothing was written, but `model` is the one that came closest."""

    model: QuantizedModel


def quantize(
    model: ModelLike,
    calib: Data = None,
    *,
    output: PathLike | None = None,
    target: Description | int | None = None,
    recipe: Description | None = None,
    policy: Policy | None = None,
    effort: Effort = "default",
    mode: Literal["static", "dynamic", "weight-only"] = "static",
    weights: Literal["int8", "int4", "fp16"] = "int8",
    group_size: int | None = None,
    per_token: bool = False,
    standard_ops: bool = False,
    io: Literal["float", "int8", "uint8"] = "float",
    min_sqnr: float | None = None,
    max_drop: float | None = None,
    max_bytes: int | None = None,
    labels: Labels = None,
    metric: Callable[[Model], float] | None = None,
    validation: Data = None,
    stats: PathLike | Iterable[PathLike] = (),
    executor: Executor | None = None,
    example: Any = None,
    threads: int | None = None,
    progress: Progress = None,
) -> QuantizedModel:
    """Quantizes a float model. The options are the flags of `qmill quantize`.

    Args:
        model: a path, bytes, an onnx.ModelProto, a Model, or a torch.nn.Module with `example`.
        calib: about 100 real samples: a path, Images, an array, a dict of arrays, any iterable of
            those, a DataLoader or a CalibrationDataReader. Only the static mode needs them.
        output: where to save the result.
        target: a built-in one, a YAML file, or such a file's content as a dict.
        recipe: platforms, bit widths and patterns for chosen nodes: a YAML file, or a dict.
        policy: how much to quantize around the convolutions and matrix products.
        effort: "fast" takes the extremes and refines nothing; "best" takes as long as it needs.
        weights: how they are stored.
        group_size: in the weight-only mode, the weights that share a scale; by default, 32.
        per_token: in the dynamic mode, a scale for each row of activations.
        standard_ops: write no operator of the domain com.microsoft.
        io: make the float inputs and outputs integer codes.
        min_sqnr: a budget in decibels, at every output.
        max_drop: a budget in points of top-1 accuracy with `labels`, or of `metric`.
        max_bytes: a budget in bytes, for the model's file.
        labels: of the validation data, as `compare` takes them.
        metric: gives a score for a Model, where higher is better.
        validation: the data on which the budget is measured; by default, `calib`.
        stats: files that `calibrate` wrote. `calib` then serves the refinements alone.
        executor: calibrates on its workers.
        threads: by default, one per processor, and one for each task of an executor.
        progress: True, False, or a function of (stage, done, total). By default, a bar shows in a
            terminal or a notebook.
    """
    original = as_model(model, example)
    paths = [stats] if isinstance(stats, str | os.PathLike) else list(stats)
    has_budget = any(each is not None for each in (min_sqnr, max_drop, max_bytes))
    if executor and (calib is None or mode != "static" or has_budget):
        raise ArgumentError("an executor calibrates: it needs data, the static mode and no budget")
    settings = Settings(target, recipe, policy, effort, threads)

    with ExitStack() as stack:
        report = stack.enter_context(reporter_for(progress))
        options = settings.c_options(
            stack,
            mode=choice("mode", mode, _c.MODES),
            weights=choice("weights", weights, _c.WEIGHT_TYPES),
            group_size=count("group_size", group_size),
            per_token=per_token,
            standard_ops=standard_ops,
            io=type_number(io) if choice("io", io, ("float", "int8", "uint8")) else 0,
            progress=c_progress(report),
            **_budget(min_sqnr, max_drop, max_bytes, labels, metric, original),
        )
        measured = calib if validation is None else validation
        samples = held_out = None
        if measured is not None:
            held_out, options.labels = open_labelled(measured, labels, original, report, stack)
        elif labels is not None:
            raise ArgumentError("there are labels, but no data")
        if calib is not None:
            samples = held_out if validation is None else open_data(calib, original, report)
        _name_statistics(options, paths)
        inputs = files_read(original, options, samples, held_out)
        if output is not None:
            check_model_output(output, inputs)
        if executor and samples:
            taken, samples = calibrate_on(executor, original, samples, settings, report, stack)
            _name_statistics(options, [*paths, *taken])
        if held_out and validation is not None:
            options.validation = held_out.pointer
        result = _run(original, samples, options, inputs)

    _judge(result, io)
    if output is not None:
        result.save(output)
    return result


def _name_statistics(options: Any, paths: Sequence[PathLike]) -> None:
    options.stats = c_array(ctypes.c_char_p, [encode_path(path) for path in paths])
    options.stats_count = len(paths)


def _budget(
    min_sqnr: float | None,
    max_drop: float | None,
    max_bytes: int | None,
    labels: Labels,
    metric: Callable[[Model], float] | None,
    original: Model,
) -> dict[str, Any]:
    """The fields of a qm_quantize_options, in which a zero would stand for no budget."""
    if (max_drop is None) != (labels is None and metric is None):
        raise ArgumentError("max_drop goes with labels or a metric, and they with it")
    if min_sqnr is not None and not min_sqnr > 0:
        raise ArgumentError(f"min_sqnr is above 0 dB, not {min_sqnr}")
    if max_bytes is not None and not 0 < operator.index(max_bytes) < 2**63:
        raise ArgumentError(f"max_bytes is a whole number from 1 up, not {max_bytes}")
    fields = {"min_sqnr": min_sqnr or 0, "max_drop": max_drop or 0, "max_bytes": max_bytes or 0}
    if metric is None:
        return fields
    if not callable(metric):
        raise TypeError(f"the metric is not callable: {metric!r}")

    def measure(candidate: int, score: Any) -> None:
        # The candidate lasts for this call only, and the user may keep what they are given.
        copy = Model(serialize(candidate), states=original._states, ops=original._ops)
        score[0] = float(metric(copy))

    return {**fields, "metric": _c.Metric(_c.MetricFn(giving_status(measure)))}


def _run(
    original: Model, samples: Handle | None, options: Any, inputs: Sequence[PathLike]
) -> QuantizedModel:
    handle = Handle(_c.lib.qm_model_free, original)
    result = QuantizedModel.__new__(QuantizedModel)
    result.report = fetch(_c.lib.qm_quantize, original._handle, samples, options, handle.pointer)
    result._adopt(handle, original._states, original._ops, inputs)
    return result


def _float_ports(model: Model) -> list[str]:
    kinds = (
        ("input", model.inputs, "it is unread, or a setting"),
        ("output", model.outputs, "no node computes it"),
    )
    return [
        f"{kind} {port.name!r} stays float: {why}, or is paired as a state with one that stays so"
        for kind, ports, why in kinds
        for port in ports
        if "float" in port.dtype
    ]


def _judge(result: QuantizedModel, io: str) -> None:
    report = result.report
    if report.budget and not report.budget.met:
        missed = f"the budget cannot be met; the closest is {report.budget.reached:.6g}"
        error = BudgetError("; ".join([missed, *shape_doubts(report.check)]))
        error.model = result
        raise error
    doubts = [] if io == "float" else _float_ports(result)
    if report.layers_quantized == 0:
        doubts.append("the model has no convolution or matrix product that could be quantized")
    if report.blank_samples:
        doubts.append("the samples are blank; calibrate on real ones")
    doubts += shape_doubts(report.check)
    outputs = report.check.outputs if report.check else ()
    comparable = (each for each in outputs if not each.shape_mismatches)
    worst = min(comparable, key=lambda each: each.sqnr_db, default=None)
    if report.check and worst and worst.sqnr_db < _LEAST_USABLE_DB:
        layers = sorted(report.check.layers, key=lambda each: each.own_sqnr_db)[:3]
        count = report.calibration_samples
        few = f"; the samples may be too few, so give about 100, not {count}"
        doubts.append(
            f"output {worst.name!r} keeps only {worst.sqnr_db:.1f} dB; "
            + "".join(
                f"{each.node or each.name!r} keeps {each.own_sqnr_db:.1f} dB by itself; "
                for each in layers
            )
            + "min_sqnr gives more bits to the layers that lose it"
            + (few if layers and count < _FEW_SAMPLES else "")
        )
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=3)
