"""Files for the library to read in place of what a user holds in memory, and files to write."""

import errno
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from qmill._calls import PathLike
from qmill._errors import Error, FileError

# Whoever gives such a name expects a format that the file would not have.
_FOREIGN_ENDINGS = (".gguf", ".npy", ".pt", ".pte", ".pth", ".safetensors", ".tflite")


@contextmanager
def temporary_file(text: str, name: str) -> Iterator[str]:
    """The path of a file with this text. Errors in the block call it by `name`."""
    import tempfile  # slow to import

    with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="surrogateescape") as file:
        file.write(text)
        file.flush()
        try:
            yield file.name
        except Error as error:
            error.args = (str(error).replace(file.name, name),)
            raise


def temporary_folder() -> AbstractContextManager[str]:
    import tempfile

    return tempfile.TemporaryDirectory()


def files_of(file_at: Callable[..., bytes | None], handle: object) -> list[str]:
    """All that a function such as qm_model_file lists, in paths that outlast a change of folder."""
    names = (file_at(handle, index) for index in itertools.count()) if handle else ()
    return [os.path.abspath(os.fsdecode(name or b"")) for name in itertools.takewhile(bool, names)]


def _same_among(path: str, others: Sequence[PathLike]) -> PathLike | None:
    existing = filter(os.path.exists, others if os.path.exists(path) else ())
    return next((other for other in existing if os.path.samefile(path, other)), None)


def _identities(paths: Iterable[PathLike]) -> set[tuple[int, int]]:
    return {(file.st_dev, file.st_ino) for file in map(os.stat, filter(os.path.exists, paths))}


def holds_any(folder: PathLike, files: Sequence[PathLike]) -> bool:
    """Whether one of the files may be in the folder, under any name or link."""
    if not files or not os.path.isdir(folder):
        return False
    if not os.access(folder, os.R_OK):
        return True
    inside = (os.path.join(folder, name) for name in os.listdir(folder))
    return not _identities(files).isdisjoint(_identities(inside))


def check_not_input(path: str, inputs: Sequence[PathLike]) -> None:
    if same := _same_among(path, inputs):
        raise FileError(f"{path}: the output would overwrite the input {same}")


def check_output(output: PathLike, inputs: Sequence[PathLike]) -> None:
    """Refuses, before the work is done, an output that cannot be written or is among the inputs."""
    path = os.fspath(output)
    check_not_input(path, inputs)
    if (ending := os.path.splitext(path)[1]) in _FOREIGN_ENDINGS:
        raise FileError(
            f"{path}: cannot write {ending} files: a model is written as .onnx, and results as .npz"
        )
    folder = os.path.dirname(path) or os.curdir
    problems = {
        errno.ENOENT: not os.path.isdir(folder),
        errno.EACCES: not os.access(folder, os.W_OK),
        errno.EISDIR: os.path.isdir(path),
    }
    for number, holds in problems.items():
        if holds:
            raise FileError(f"{path}: cannot write: {os.strerror(number)}")


def check_model_output(output: PathLike, inputs: Sequence[PathLike]) -> None:
    """The same for a model, which may need a file for its external data."""
    data = f"{os.fsdecode(output)}.data"
    check_output(output, inputs)
    check_output(data, inputs)
    if _same_among(data, [output]):
        raise FileError(
            f"{data}: the output would overwrite another: it is the same file as {output}"
        )
