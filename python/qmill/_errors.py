"""An exception for each status of the C library. Each carries the library's message."""


class Error(Exception):
    """The base of qmill's exceptions."""


class ArgumentError(Error, ValueError):
    """The call itself is wrong."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class FormatError(Error, ValueError):
    """A model, target, recipe or data file is not valid."""


class UnsupportedError(Error, NotImplementedError):
    """An operator, type or feature is valid, but not handled."""


class DataError(Error, ValueError):
    """The data does not fit the model."""


BY_STATUS: dict[int, type[Exception]] = {
    1: ArgumentError,
    2: FileError,
    3: FormatError,
    4: UnsupportedError,
    5: DataError,
    6: MemoryError,
}
