"""Batches that can be read only once, kept on the disk for the passes that follow."""

import mmap
import tempfile
from collections.abc import Iterable

import numpy as np

from qmill._arrays import Array

_ALIGNMENT = 64


def spool(batches: Iterable[list[Array]]) -> list[list[Array]]:
    """The same batches, as views of a mapped file that has no name and goes when they do."""
    with tempfile.TemporaryFile() as file:

        def write(array: Array) -> tuple[tuple[int, ...], np.dtype[np.generic], int]:
            offset = file.tell()
            file.write(array.reshape(-1).view(np.uint8).data)
            file.write(bytes(-file.tell() % _ALIGNMENT))
            return array.shape, array.dtype, offset

        places = [[write(array) for array in batch] for batch in batches]
        file.write(b"\0")  # an empty file cannot be mapped
        file.flush()
        memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return [[np.ndarray(shape, dtype, memory, at) for shape, dtype, at in each] for each in places]
