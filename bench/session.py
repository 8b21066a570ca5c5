"""A session of libqmill in this process, so that it can take turns with a peer on real inputs."""

import ctypes
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from common import QMILL
from registry import Tensor, tensor_of


class Options(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_size_t),
        ("engine", ctypes.c_int),
        ("threads", ctypes.c_size_t),
        ("isa", ctypes.c_char_p),
        ("profile", ctypes.c_bool),
    )


class Session:
    def __init__(self, model: Path, threads: int, isa: str | None = None) -> None:
        self.library = ctypes.CDLL(str(QMILL.with_name("libqmill.so")))
        self.model, self.session = ctypes.c_void_p(), ctypes.c_void_p()
        self.message = ctypes.create_string_buffer(1024)
        settings = Options(ctypes.sizeof(Options), threads=threads, isa=isa and isa.encode())
        options = ctypes.byref(settings)
        self.call("qm_model_load", bytes(model), ctypes.byref(self.model))
        self.call("qm_session_create", self.model, options, ctypes.byref(self.session))

    def __del__(self) -> None:
        self.library.qm_session_free(self.session)
        self.library.qm_model_free(self.model)

    def call(self, function: str, *arguments: object) -> None:
        if self.library[function](*arguments, self.message):
            raise ValueError(self.message.value.decode())

    def bind(self, inputs: Sequence[NDArray[Any]]) -> Callable[[], None]:
        """A function that runs the model on these inputs, which are in the model's order."""
        tensors = (Tensor * len(inputs))(*map(tensor_of, inputs))
        outputs = ctypes.byref(ctypes.c_void_p())
        # Naming `inputs` here keeps the arrays alive.
        return lambda: self.call(
            "qm_session_run", self.session, tensors, ctypes.c_size_t(len(inputs)), outputs
        )
