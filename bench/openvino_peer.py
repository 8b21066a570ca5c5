"""OpenVINO and its quantizer NNCF, without their telemetry."""

import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

Feeds = dict[str, NDArray[Any]]


def runtime() -> Any:
    """Both packages fall back to a stub if they cannot import the one that reports usage."""
    modules: dict[str, ModuleType | None] = sys.modules  # type: ignore[assignment]
    modules["openvino_telemetry"] = None
    import openvino

    return openvino


def read(model: Path, feeds: Feeds) -> Any:
    """With fixed shapes, which it runs fastest."""
    network = runtime().Core().read_model(model)
    network.reshape({name: list(array.shape) for name, array in feeds.items()})
    return network


def bind(model: Path, feeds: Feeds, threads: int) -> Callable[[], object]:
    """A function that runs the model, with no copy of its inputs or outputs."""
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_HYPER_THREADING": True,  # Or it may take fewer threads than it is given.
    }
    compiled = runtime().Core().compile_model(read(model, feeds), "CPU", settings)
    request = compiled.create_infer_request()
    return partial(request.infer, feeds, share_inputs=True, share_outputs=True)


def quantize(model: Path, samples: Sequence[Feeds], transformer: bool, to: Path) -> None:
    """Writes the .xml file `to` and its .bin, as NNCF's defaults make them."""
    network = read(model, samples[0])
    import nncf

    nncf.set_log_level(40)  # errors only
    kind = nncf.ModelType.TRANSFORMER if transformer else None
    result = nncf.quantize(
        network, nncf.Dataset(samples), subset_size=len(samples), model_type=kind
    )
    runtime().save_model(result, to, compress_to_fp16=False)
