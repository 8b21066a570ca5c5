"""Files that are given as the model but are none, and external data that lies elsewhere."""

import io
import pickle
import struct
import zipfile

import numpy as np
import onnx
import pytest

from text_models import build

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1024\n"
WEIGHTS = np.arange(256, dtype=np.float32)


def checkpoint():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("model/data.pkl", pickle.dumps({}, protocol=2))
    return file.getvalue()


NO_MODELS = {
    "a Git LFS pointer": LFS_POINTER,
    "a PyTorch file; convert": checkpoint(),
    "a TensorFlow Lite model; convert": struct.pack("<I4s", 28, b"TFL3") + bytes(40),
    "a safetensors file": struct.pack("<Q", 10) + b'{"w": {}} ',
    "a GGUF model": b"GGUF" + struct.pack("<I", 3) + bytes(16),
    "a web page": b"<!DOCTYPE html>\n<title>Sign in</title>",
    "text, which starts with '<html>'": b"\r\n<html>\r\n<head><title>404</title></head>",
    """text, which starts with '{"error":"Not found"}'""": b'{"error":"Not found"}',
    "the file is empty": b"",
    "truncated or not ONNX": bytes(5000),
}


@pytest.mark.parametrize("words", NO_MODELS)
def test_another_kind_of_file_is_named(qmill, tmp_path, words):
    (tmp_path / "m.onnx").write_bytes(NO_MODELS[words])
    message = qmill.fails("inspect", tmp_path / "m.onnx")
    assert "m.onnx: " in message
    assert words in message


def test_a_download_that_broke_off_is_named(qmill, tmp_path):
    path = build("g () => (float[256] y) { y = Neg(w) }", tmp_path / "m.onnx", w=WEIGHTS)
    whole = path.read_bytes()
    # Before the graph, inside it, and between it and the opsets that ONNX writes after it.
    without_opsets = onnx.load(path)
    del without_opsets.opset_import[:]
    for size in (2, 500, without_opsets.ByteSize(), len(whole) - 1):
        path.write_bytes(whole[:size])
        assert "truncated" in qmill.fails("inspect", path)


# ---- External data ----


def save_with_data(path, location, **entries):
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["": 18]> g () => (y) {y = Neg(w)}'
    )
    tensor = model.graph.initializer.add(name="w", data_type=onnx.TensorProto.FLOAT, dims=[256])
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        tensor.external_data.add(key=key, value=str(value))
    path.write_bytes(model.SerializeToString())
    return path


@pytest.fixture
def home(tmp_path):
    """The model's folder. The same data lies in it, below it, and in a folder of a like name."""
    for folder in ("model", "model/sub", "model2"):
        (tmp_path / folder).mkdir()
        WEIGHTS.tofile(tmp_path / folder / "data")
    (tmp_path / "model/near").symlink_to("sub/data")
    (tmp_path / "model/far").symlink_to("../model2/data")
    (tmp_path / "model/door").symlink_to("../model2")
    (tmp_path / "model/pointer").write_bytes(LFS_POINTER)
    return tmp_path / "model"


def assert_runs(qmill, path, output, **options):
    done = qmill.call("run", path, "-o", output, **options)
    assert done.returncode == 0, done.stderr
    np.testing.assert_array_equal(np.load(output)["y"], -WEIGHTS)


@pytest.mark.parametrize(
    ("location", "entries", "words"),
    [
        ("{home}/data", {}, "outside the model's folder"),
        ("../model2/data", {}, "outside the model's folder"),
        ("sub/../../model2/data", {}, "outside the model's folder"),
        ("far", {}, "a link leads out of the model's folder"),
        ("door/data", {}, "a link leads out of the model's folder"),
        ("missing", {}, "missing: cannot open: No such file"),
        ("sub", {}, "a folder"),
        ("pointer", {}, "Git LFS pointer"),
        ("data", {"offset": 4}, "needs 1024 bytes at offset 4"),
        ("data", {"offset": 2**63 - 1, "length": 2**63 - 1}, "has only 1024"),
        ("data", {"offset": -4}, "has the offset '-4'"),
        ("data", {"offset": 2**64}, "has the offset"),
        ("data", {"length": 1020}, "has 1020 bytes"),
    ],
)
def test_data_from_elsewhere_is_refused(qmill, home, location, entries, words):
    path = save_with_data(home / "m.onnx", location.format(home=home), **entries)
    message = qmill.fails("inspect", path)
    assert "m.onnx: tensor 'w': " in message
    assert words in message


@pytest.mark.parametrize("location", ["data", "./sub/data", "near"])
def test_data_in_the_folder_is_found(qmill, home, tmp_path, location):
    save_with_data(home / "m.onnx", location)
    (tmp_path / "alias").symlink_to(home)
    assert_runs(qmill, "m.onnx", tmp_path / "y.npz", cwd=home)
    assert_runs(qmill, tmp_path / "alias/m.onnx", tmp_path / "y.npz")


def test_a_model_in_the_hugging_face_cache_opens(qmill, tmp_path):
    blobs, snapshot = tmp_path / "blobs", tmp_path / "snapshots/main/onnx"
    blobs.mkdir()
    snapshot.mkdir(parents=True)
    save_with_data(blobs / "1f", "model.onnx_data")
    WEIGHTS.tofile(blobs / "2e")
    (snapshot / "model.onnx").symlink_to("../../../blobs/1f")
    (snapshot / "model.onnx_data").symlink_to("../../../blobs/2e")
    assert_runs(qmill, snapshot / "model.onnx", tmp_path / "y.npz")
