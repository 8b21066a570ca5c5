"""A model that the library has read."""

import ctypes
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeAlias, Union

from qmill import _c
from qmill._arrays import TYPE_NAMES, Shape, read_shape, shape_of
from qmill._calls import Handle, PathLike, call, decode, encode, encode_path
from qmill._custom_op import CustomOp, c_custom_op
from qmill._errors import ArgumentError
from qmill._files import check_model_output, files_of


class ModelProto(Protocol):
    def SerializeToString(self) -> bytes: ...


class TorchModule(Protocol):
    def named_modules(self) -> Any: ...


ModelLike: TypeAlias = Union[PathLike, bytes, ModelProto, TorchModule, "Model"]


@dataclass(frozen=True)
class Port:
    """An input or output of a model."""

    name: str
    dtype: str
    shape: Shape | None
    """A symbolic dimension is None, and so is the shape if the model does not state its rank."""
    scale: float
    """If it holds 8-bit codes, each stands for scale * (code - zero_point). Else both are 0."""
    zero_point: int


class Model:
    """An ONNX model. Every function that takes a path, bytes or a ModelProto takes this too.

    Args:
        source: a path, bytes, an onnx.ModelProto, another Model or a torch.nn.Module.
        example: for a torch.nn.Module, a tensor, tuple or dict that it can be called with.
        shapes: fixes the symbolic dimensions of inputs, by name.
        states: for a streaming model, the input that each of these outputs is fed back to.
        ops: the code for operators that qmill does not know, by domain and name.
    """

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]

    def __init__(
        self,
        source: ModelLike,
        *,
        example: Any = None,
        shapes: Mapping[str, Sequence[int]] | None = None,
        states: Mapping[str, str] | None = None,
        ops: Mapping[str, CustomOp | Callable[..., Any]] | None = None,
    ) -> None:
        if isinstance(source, Model):
            states = {**source._states, **(states or {})}
            ops = {**source._ops, **(ops or {})}
        handle = _read(source, example)
        for name, dims in (shapes or {}).items():
            call(_c.lib.qm_model_set_shape, handle, encode(name), shape_of(dims))
        for name, op in (ops or {}).items():
            handle.borrowed.append(c_custom_op(name, op))
            call(_c.lib.qm_model_add_op, handle, handle.borrowed[-1])
        files = (
            source._files if isinstance(source, Model) else files_of(_c.lib.qm_model_file, handle)
        )
        self._adopt(handle, states or {}, ops or {}, files)

    def _adopt(
        self,
        handle: Handle,
        states: Mapping[str, str],
        ops: Mapping[str, Any],
        files: Sequence[PathLike],
    ) -> None:
        for output, state in states.items():
            call(_c.lib.qm_model_add_state, handle, encode(output), encode(state))
        self._handle, self._states, self._ops = handle, dict(states), dict(ops)
        self._files: Sequence[PathLike] = files  # that it was made from
        self.inputs = _ports(_c.lib.qm_model_input, handle)
        self.outputs = _ports(_c.lib.qm_model_output, handle)

    def save(self, path: PathLike, *, external_data: bool = False) -> None:
        """Writes the model whole or not at all, and never over a file that it was made from.

        External data goes to PATH.data, as it always does past 2 GB.
        """
        check_model_output(path, self._files)
        options = _c.sized(_c.SaveOptions, external_data=external_data)
        call(_c.lib.qm_model_save, self._handle, encode_path(path), options)

    def __bytes__(self) -> bytes:
        """The model as one ONNX file, for `onnx.load_from_string` or ONNX Runtime."""
        return serialize(self._handle)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (bytes(self), self._states, self._ops), {"_files": self._files}

    def __repr__(self) -> str:
        def listed(ports: Sequence[Port]) -> str:
            return ", ".join(f"{port.name}: {port.dtype} {port.shape}" for port in ports)

        return f"<qmill.{type(self).__name__} {listed(self.inputs)} -> {listed(self.outputs)}>"

    def _fed_inputs(self) -> list[Port]:
        return [port for port in self.inputs if port.name not in self._states.values()]


def as_model(source: ModelLike, example: Any = None) -> Model:
    if isinstance(source, Model) and example is None:
        return source
    return Model(source, example=example)


def serialize(handle: Handle | int) -> bytes:
    size = ctypes.c_size_t()
    call(_c.lib.qm_model_to_bytes, handle, None, 0, size)
    buffer = ctypes.create_string_buffer(size.value)
    call(_c.lib.qm_model_to_bytes, handle, buffer, len(buffer), size)
    return buffer.raw


def _unpickle(content: bytes, states: Mapping[str, str], ops: Mapping[str, Any]) -> Model:
    return Model(content, states=states, ops=ops)


def _ports(port_at: Callable[[Handle, int], Any], handle: Handle) -> tuple[Port, ...]:
    ports: list[Port] = []
    while found := port_at(handle, len(ports)):
        port = found.contents
        dtype, shape = TYPE_NAMES[port.dtype], read_shape(port.shape)
        ports.append(Port(decode(port.name), dtype, shape, port.scale, port.zero_point))
    return tuple(ports)


def _read(source: Any, example: Any) -> Handle:
    name, torch = "model", sys.modules.get("torch")
    if torch and isinstance(source, torch.nn.Module):
        from qmill._torch_module import export_module

        name, source = type(source).__name__, export_module(source, example)
    elif example is not None:
        raise ArgumentError("an example is only for a torch.nn.Module")

    if isinstance(source, str | os.PathLike):
        handle = Handle(_c.lib.qm_model_free)
        call(_c.lib.qm_model_load, encode_path(source), handle.pointer)
        return handle
    if hasattr(source, "SerializeToString"):
        source = source.SerializeToString()
    if not isinstance(source, bytes | bytearray | memoryview | Model):
        raise TypeError(
            f"a model is a path, bytes, a ModelProto or a Module, not {type(source).__name__}"
        )
    content = bytes(source)
    handle = Handle(_c.lib.qm_model_free, content)
    call(_c.lib.qm_model_from_bytes, content, len(content), encode(name), handle.pointer)
    return handle
