"""Files for the library to read in place of what a user holds in memory, and files to write."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager

from qmill._calls import PathLike
from qmill._errors import Error, FileError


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


def check_output(output: PathLike, inputs: Iterable[object]) -> None:
    """Refuses, before the work is done, an output that cannot be written or is among the inputs."""
    path = os.fspath(output)
    folder = os.path.dirname(path) or os.curdir
    files = [each for each in inputs if isinstance(each, str | os.PathLike)]
    for written in filter(os.path.exists, (path, f"{path}.data")):
        for file in filter(os.path.exists, files):
            if os.path.samefile(written, file):
                raise FileError(f"{written}: the output would overwrite the input {file}")
    problems = {
        errno.ENOENT: not os.path.isdir(folder),
        errno.EACCES: not os.access(folder, os.W_OK),
        errno.EISDIR: os.path.isdir(path),
    }
    for number, holds in problems.items():
        if holds:
            raise FileError(f"{path}: cannot write: {os.strerror(number)}")
