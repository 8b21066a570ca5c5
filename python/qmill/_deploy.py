"""Taking a quantized model to a device."""

import os
import warnings
from typing import Any

from qmill import _c
from qmill._calls import PathLike, encode, encode_path
from qmill._files import check_not_input, files_of, holds_any, temporary_folder
from qmill._model import Model, ModelLike, as_model
from qmill._progress import Progress, c_progress, reporter_for
from qmill._reports import Code, Part, fetch


def export(
    model: ModelLike,
    folder: PathLike,
    *,
    format: str | None = None,
    cache_header: str | None = None,
    progress: Progress = None,
) -> tuple[Part, ...]:
    """Writes the files that the toolchains of a quantized model's targets read, and a manifest.

    `format` is by default that of each part's target, and `cache_header` is the first line of
    TensorRT's cache. The folder gets all the files or none.
    """
    with reporter_for(progress) as report:
        options = _c.sized(
            _c.ExportOptions,
            format=None if format is None else encode(format),
            cache_header=None if cache_header is None else encode(cache_header),
            progress=c_progress(report),
        )
        parts: tuple[Part, ...] = _write(_c.lib.qm_export, as_model(model), folder, options)
    for part in parts:
        if part.note:
            warnings.warn(part.note, stacklevel=2)
    return parts


def codegen(model: ModelLike, folder: PathLike, *, name: str | None = None) -> Code:
    """Writes a quantized model as freestanding C99, for a microcontroller.

    `name` is that of the files and the prefix in C; by default, that of the model's file.
    """
    options = _c.sized(_c.CodeOptions, name=None if name is None else encode(name))
    code: Code = _write(_c.lib.qm_generate_code, as_model(model), folder, options)
    return code


def _write(function: Any, model: Model, folder: PathLike, options: Any) -> Any:
    """Calls a function that fills a folder, unless it would replace a source of the model."""
    path = encode_path(folder)
    # The library spares only the files that it read the model from, and only it knows the names of
    # its outputs. So where another source is in the folder, a rehearsal shows those names.
    spared = files_of(_c.lib.qm_model_file, model._handle)
    others = [file for file in model._files if file not in spared]
    if holds_any(folder, others):
        with temporary_folder() as rehearsal:
            fetch(function, model._handle, encode_path(rehearsal), options)
            for name in os.listdir(rehearsal):
                check_not_input(os.path.join(os.fsdecode(folder), name), others)
    return fetch(function, model._handle, path, options)
