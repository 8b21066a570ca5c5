"""Running a model."""

import ctypes
import operator
import threading
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from qmill import _c
from qmill._arrays import Array, as_array, lend, numpy_type, view
from qmill._callbacks import call_with_callbacks
from qmill._calls import Handle, PathLike, choice, count, decode, encode, encode_path, error_of
from qmill._data import Data, open_data
from qmill._errors import ArgumentError, DataError
from qmill._files import check_output, files_of
from qmill._model import ModelLike, Port, as_model
from qmill._progress import Progress, c_progress, reporter_for
from qmill._reports import Step, fetch


class _Input:
    """A qm_tensor that is described anew only when an array differs from the one before."""

    def __init__(self, port: Port, tensor: Any) -> None:
        self._port, self._tensor = port, tensor
        self._layout: object = None

    def lend(self, value: Any) -> Array:
        """Gives the array that the tensor now points into."""
        if type(value) is np.ndarray and _layout_of(value) == self._layout and value.flags.aligned:
            self._tensor.data = value.ctypes.data
            return value
        if not hasattr(value, "dtype"):  # a number or a list has no type of its own
            given, value = value, np.array(value, numpy_type(self._port.dtype))
            if value.dtype.kind in "iu" and not np.array_equal(value, given):
                raise DataError(f"input '{self._port.name}' takes whole numbers")
        array, self._layout = as_array(value), None
        lend(self._tensor, array)
        self._layout = _layout_of(array)
        return array


_layout_of = operator.attrgetter("shape", "strides", "dtype")


class Session:
    """Runs a float or quantized model, as ONNX Runtime's InferenceSession does.

    Threads may share a session, and then take turns. To run at once, give each its own.

    Args:
        threads: by default, one per processor.
        engine: "reference" is plain and slow, and defines the results of integer steps.
        isa: an instruction set, such as "scalar" or "avx2"; by default, the best that runs here.
        profile: time every step, for `profile()`.
    """

    isa: str
    threads: int

    def __init__(
        self,
        model: ModelLike,
        *,
        threads: int | None = None,
        engine: Literal["fast", "reference"] = "fast",
        isa: str | None = None,
        profile: bool = False,
    ) -> None:
        options = _c.sized(
            _c.SessionOptions,
            engine=choice("engine", engine, _c.ENGINES),
            threads=count("threads", threads),
            isa=None if isa is None else encode(isa),
            profile=profile,
        )
        self._model = model = as_model(model)
        self._handle = Handle(_c.lib.qm_session_free, model)
        call_with_callbacks(_c.lib.qm_session_create, model._handle, options, self._handle.pointer)
        self.isa = decode(_c.lib.qm_session_isa(self._handle))
        self.threads = _c.lib.qm_session_threads(self._handle)

        # Made once, so that a run spends next to nothing in Python.
        self._lock = threading.Lock()
        self._tensors = (_c.Tensor * len(model.inputs))()
        self._inputs = {
            port.name: _Input(port, tensor)
            for port, tensor in zip(model.inputs, self._tensors, strict=True)
        }
        self._output_places = {port.name: place for place, port in enumerate(model.outputs)}
        self._results, self._err = ctypes.POINTER(_c.Tensor)(), _c.Error()
        self._results_size = ctypes.sizeof(_c.Tensor) * len(model.outputs)
        self._views: list[Array] = []
        self._viewed = b""  # the tensors that those are of

    def get_inputs(self) -> list[Port]:
        return list(self._model.inputs)

    def get_outputs(self) -> list[Port]:
        return list(self._model.outputs)

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Array]:
        """The outputs of these names, or all. They are new arrays; dense inputs are not copied."""
        places = self._places_of(output_names) if output_names else None
        with self._lock:
            arrays = self._lend(input_feed)  # an output may be a view of one of these
            arguments = (self._handle, self._tensors, len(arrays), self._results)
            if self._model._ops:
                call_with_callbacks(_c.lib.qm_session_run, *arguments)
            elif status := _c.lib.qm_session_run(*arguments, self._err):
                raise error_of(status, self._err)
            results = ctypes.string_at(self._results, self._results_size)
            if results != self._viewed:
                self._views = [view(each) for each in self._results[: len(self._model.outputs)]]
                self._viewed = results
            return [self._views[place].copy() for place in places or range(len(self._views))]

    def run_data(self, data: Data, output: PathLike, *, progress: Progress = None) -> None:
        """Runs every sample, feeding states back, and writes the outputs to a .npz file."""
        with reporter_for(progress) as report:
            samples = open_data(data, self._model, report)
            check_output(output, [*self._model._files, *files_of(_c.lib.qm_data_file, samples)])
            arguments = (self._handle, samples, encode_path(output), c_progress(report))
            with self._lock:
                call_with_callbacks(_c.lib.qm_session_run_data, *arguments)

    def profile(self) -> tuple[Step, ...]:
        """The fast engine's steps for the shapes of the last run."""
        with self._lock:
            steps: tuple[Step, ...] = fetch(_c.lib.qm_session_profile, self._handle)
        return steps

    def _places_of(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise TypeError(f"output_names is a list of names or None, not {names!r}")
        for name in names:
            if name not in self._output_places:
                raise ArgumentError(f"there is no output {name!r} among {[*self._output_places]}")
        return [self._output_places[name] for name in names]

    def _lend(self, feeds: Mapping[str, Any]) -> list[Array]:
        if not hasattr(feeds, "keys"):
            raise TypeError(f"the inputs go in a dict by name, not a {type(feeds).__name__}")
        if feeds.keys() != self._inputs.keys():
            raise DataError(f"the model takes the inputs {[*self._inputs]}, not {[*feeds]}")
        return [each.lend(feeds[name]) for name, each in self._inputs.items()]
