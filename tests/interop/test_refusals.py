"""Bad input gives one clear message and status 1, and leaves the output as it was."""

import numpy as np
import onnx
import pytest

from graphs import Graph
from networks import Network


@pytest.fixture
def job(qmill, tmp_path):
    """The arguments of a quantization that works, for a test to spoil."""
    net = Network(qmill, tmp_path)
    net.conv("second", net.add("relu", "Relu", net.conv("first", "x")))
    (tmp_path / "out").mkdir()
    return {
        "net": net,
        "model": net.save(),
        "data": tmp_path / "samples.npz",
        "output": tmp_path / "out" / "result",
    }


def missing_model(job):
    job["model"].unlink()
    return "float.onnx", "No such file"


def truncated_model(job):
    job["model"].write_bytes(job["model"].read_bytes()[:3000])
    return "float.onnx", "cut short"


def unknown_operators(job):
    model = onnx.load(job["model"])
    model.graph.node[0].op_type, model.graph.node[2].op_type = "Frobnicate", "Twiddle"
    onnx.save(model, job["model"])
    return "float.onnx", "Frobnicate", "Twiddle"


def wrong_shape(job):
    np.savez(job["data"], x=np.zeros((1, 8, 10, 11), np.float32))
    return "samples.npz", "'x'", "[1,8,10,11]", "[1,8,10,10]"


def wrong_type(job):
    np.savez(job["data"], x=np.zeros((1, 8, 10, 10), np.uint8))
    return "samples.npz", "uint8", "float32"


def wrong_name(job):
    np.savez(job["data"], y=job["net"].feed["x"])
    return "samples.npz", "'x'"


def empty_folder(job):
    job["data"] = job["data"].with_name("photos")
    job["data"].mkdir()
    return ("photos",)


def nan_in_a_sample(job):
    samples = np.zeros((3, 1, 8, 10, 10), np.float32)
    samples[2, 0, 1, 2, 3] = np.nan
    np.savez(job["data"], x=samples)
    return "samples.npz", "sample 2", "NaN"


def unwritable_output(job):
    job["output"] = job["output"].parent / "nowhere" / "result"
    return ("nowhere",)


FAULTS = [
    missing_model,
    truncated_model,
    unknown_operators,
    wrong_shape,
    wrong_type,
    wrong_name,
    empty_folder,
    nan_in_a_sample,
    unwritable_output,
]


@pytest.mark.parametrize("earlier", [None, b"an earlier result"])
@pytest.mark.parametrize(("command", "flag"), [("quantize", "--calib"), ("run", "--input")])
@pytest.mark.parametrize("spoil", FAULTS)
def test_a_fault_is_named_and_nothing_is_written(qmill, job, spoil, command, flag, earlier):
    if command == "run":
        job["net"].quantize().path.replace(job["model"])
    folder = job["output"].parent
    if earlier:
        job["output"].write_bytes(earlier)
    words = spoil(job)

    message = qmill.fails(command, job["model"], flag, job["data"], "-o", job["output"])
    assert len(message.splitlines()) == 1
    assert all(word in message for word in words), message
    assert [path.read_bytes() for path in folder.iterdir()] == ([earlier] if earlier else [])


@pytest.mark.parametrize(
    ("command", "flag", "name"), [("quantize", "--calib", "m.tflite"), ("run", "--input", "y.npy")]
)
def test_an_output_is_not_named_for_another_format(qmill, job, command, flag, name):
    output = job["output"].with_name(name)
    message = qmill.fails(command, job["model"], flag, job["data"], "-o", output)
    assert f"cannot write {output.suffix} files" in message
    assert not output.exists()


def test_bench_offers_the_shapes_that_it_lacks(qmill, tmp_path):
    g = Graph()
    total = g("Add", g("Add", g.input(["N", "T", 4]), g.input(["N", 4])), g.input([1, "T", 1]))
    model = g.save(tmp_path / "m.onnx", total)
    flags = "--shape x0=1x128x4 --shape x2=1x128x1"
    assert f"as in {flags};" in qmill.fails("bench", model, status=2)
    qmill("bench", model, "--runs", 1, *flags.split())


def test_a_float_model_passes_a_nan_on(qmill, job):
    job["net"].feed["x"][0, 0, 0, 0] = np.nan
    (result,) = qmill.run(job["model"], job["net"].feed).values()
    assert np.isnan(result[0, :, 0, 0]).all()
    assert np.isfinite(result[0, :, 9, 9]).all()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["quantise"], "qmill --help"),
        (["quantize", "m.onnx", "--calibration", "d", "-o", "q.onnx"], "--calib"),
        (["quantize", "m.onnx", "--calib", "d"], "-o"),
        (["bench", "m.onnx", "--runs", "0"], "--runs"),
        (["bench", "m.onnx", "--threads"], "--threads"),
        (["compare", "m.onnx"], "compare"),
    ],
)
def test_a_wrong_call_has_status_2(qmill, arguments, words):
    assert words in qmill.fails(*arguments, status=2)
