"""Taking a quantized model to a device."""

import warnings

from qmill import _c
from qmill._calls import PathLike, encode, encode_path
from qmill._model import ModelLike, as_model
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
        handle = as_model(model)._handle
        parts: tuple[Part, ...] = fetch(_c.lib.qm_export, handle, encode_path(folder), options)
    for part in parts:
        if part.note:
            warnings.warn(part.note, stacklevel=2)
    return parts


def codegen(model: ModelLike, folder: PathLike, *, name: str | None = None) -> Code:
    """Writes a quantized model as freestanding C99, for a microcontroller.

    `name` is that of the files and the prefix in C; by default, that of the model's file.
    """
    options = _c.sized(_c.CodeOptions, name=None if name is None else encode(name))
    handle = as_model(model)._handle
    code: Code = fetch(_c.lib.qm_generate_code, handle, encode_path(folder), options)
    return code
