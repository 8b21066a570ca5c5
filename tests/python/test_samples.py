"""Every form of data gives the model that the command gives for a file."""

import numpy as np
import pytest
from PIL import Image

import qmill
from classifier import classifier
from graphs import Graph, Reader


def reusing_one_buffer(x):
    buffer = np.empty_like(x[:4])
    for batch in np.split(x, 6):
        buffer[:] = batch
        yield buffer


FORMS = {
    "array": lambda x: x,
    "float64": lambda x: x.astype(float),
    "stack": lambda x: x[:, None],
    "dict": lambda x: {"x0": x, "spare": "words"},
    "list": lambda x: [x[:5], x[5:]],
    "items": list,
    "generator": reusing_one_buffer,
    "loader": lambda x: iter([[batch, np.zeros(4, int)] for batch in np.split(x, 6)]),
    "reader": lambda x: Reader({"x0": row[None]} for row in x),
}


@pytest.mark.parametrize("batch", ["N", 5])
@pytest.mark.parametrize("form", FORMS)
def test_forms_agree_with_the_command(command, x, tmp_path, form, batch):
    if (form, batch) == ("stack", 5):
        x = x[:20]
        data = x.reshape(4, 5, 3, 8, 8)
    else:
        data = FORMS[form](x)
    model, samples, theirs = (tmp_path / name for name in ("m.onnx", "x.npy", "q.onnx"))
    model.write_bytes(classifier(batch).SerializeToString())
    np.save(samples, x)
    command("quantize", model, "--calib", samples, "--effort", "fast", "-o", theirs)
    result = qmill.quantize(model, data, effort="fast")
    assert bytes(result) == theirs.read_bytes()
    assert result.report.calibration_samples == len(x)


def test_data_that_can_be_read_once_serves_every_refinement(model, x):
    assert bytes(qmill.quantize(model, iter([x]))) == bytes(qmill.quantize(model, x))


def two_inputs():
    g = Graph()
    return g.model(g("Mul", g("MatMul", g.input(["N", 8]), g.weights(8, 8)), g.input([])))


def test_several_inputs_go_by_name_or_place(tmp_path):
    rows, gain = np.random.default_rng(0).random((3 << 15, 8), np.float32), np.float32(3)
    np.savez(tmp_path / "data.npz", x0=rows, x1=gain)  # more than one piece
    session = qmill.Session(two_inputs())
    forms = [tmp_path / "data.npz", {"x1": gain, "x0": rows}, [(rows, gain)], iter([(rows, 3.0)])]
    for data in forms:
        session.run_data(data, tmp_path / "y.npz")
        (wanted,) = session.run(None, {"x0": rows, "x1": gain})
        np.testing.assert_allclose(np.load(tmp_path / "y.npz")["mul1_0"], wanted, atol=1e-5)
    with pytest.raises(qmill.DataError, match="the data: has 1 of the 2 inputs 'x0', 'x1'"):
        qmill.quantize(two_inputs(), rows)


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({"preprocess": "imagenet"}, "--preprocess imagenet"),
        ({"resize": 12, "crop": 8, "mean": 0.5}, "--resize 12 --crop 8 --mean 0.5"),
        ({"resize": (8, 8), "std": [1, 2, 3], "bgr": True}, "--resize 8x8 --std 1,2,3 --bgr"),
        ({"preprocess": "raw", "letterbox": True}, "--preprocess raw --letterbox"),
    ],
)
def test_images(command, model, tmp_path, settings, flags):
    photo, ours, theirs = (tmp_path / name for name in ("photo.png", "ours.npz", "theirs.npz"))
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)).save(photo)
    command("run", model, "--input", photo, "-o", theirs, *flags.split())
    qmill.Session(model).run_data(qmill.Images(photo, **settings), ours)
    assert ours.read_bytes() == theirs.read_bytes()
    with pytest.raises(qmill.Error, match=r"qmill\.Images"):
        qmill.quantize(model, photo)


def spoiled(x):
    x[7, 1, 2, 3] = np.nan
    return np.split(x, 6)


def failing(x):
    yield x
    raise ConnectionError("the stream broke")


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda x: None, qmill.ArgumentError, "needs sample data"),
        (lambda x: [], qmill.DataError, "no samples"),
        (lambda x: iter([]), qmill.DataError, "no samples"),
        (lambda x: 3, TypeError, "not int"),
        (lambda x: b"photos", TypeError, "not bytes"),
        (lambda x: [x, {"y": x}], qmill.DataError, "batch 1: has no array for input 'x0'.*'y'"),
        (lambda x: [x, x[:, :2]], qmill.DataError, r"batch 1: .*\[24,2,8,8\]"),
        (lambda x: x.astype(np.uint8), qmill.DataError, "takes float32, but the data is uint8"),
        (lambda x: iter(["photo.jpg"]), qmill.DataError, "batch 0: is 'photo.jpg', not an array"),
        (spoiled, qmill.DataError, r"batch 1: .*\[3,1,2,3\]"),
        (failing, ConnectionError, "the stream broke"),
    ],
)
def test_refusals(model, x, tmp_path, make, error, words):
    with pytest.raises(error, match=words):
        qmill.quantize(model, make(x), output=tmp_path / "q.onnx")
    assert not any(tmp_path.iterdir())
