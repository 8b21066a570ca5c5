"""The demo's data script, on a made-up data set, and its committed model."""

import gzip
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx

import fashion_mnist

MODEL = Path(fashion_mnist.__file__).with_name("model.onnx")


def prepare(dataset, output):
    command = [sys.executable, fashion_mnist.__file__, output, "--dataset", dataset]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def write_idx(path, shape, limit, seed):
    values = np.random.default_rng(seed).integers(limit, size=shape, dtype=np.uint8)
    header = struct.pack(f">HBB{len(shape)}I", 0, 8, len(shape), *shape)
    path.write_bytes(gzip.compress(header + values.tobytes()))
    return values


def test_calibration_and_evaluation_come_from_different_splits(tmp_path):
    training = write_idx(tmp_path / "train-images-idx3-ubyte.gz", (300, 28, 28), 256, seed=0)
    write_idx(tmp_path / "train-labels-idx1-ubyte.gz", (300,), 10, seed=1)
    test = write_idx(tmp_path / "t10k-images-idx3-ubyte.gz", (2100, 28, 28), 256, seed=2)
    classes = write_idx(tmp_path / "t10k-labels-idx1-ubyte.gz", (2100,), 10, seed=3)

    assert prepare(tmp_path, tmp_path).returncode == 0

    for name, pixels in (("calib.npy", training[:256]), ("eval.npy", test[:2000])):
        expected = (pixels[:, np.newaxis] / 255).astype(np.float32)
        np.testing.assert_array_equal(np.load(tmp_path / name), expected, strict=True)
    np.testing.assert_array_equal(np.loadtxt(tmp_path / "labels.txt"), classes[:2000])


def test_missing_data_set_names_its_package(tmp_path):
    result = prepare(tmp_path, tmp_path)
    assert result.returncode == 1
    assert "dataset-fashion-mnist" in result.stderr


def test_model_is_small_and_valid_with_a_symbolic_batch():
    onnx.checker.check_model(MODEL, full_check=True)
    dims = onnx.load(MODEL).graph.input[0].type.tensor_type.shape.dim
    assert [dim.dim_param or dim.dim_value for dim in dims] == ["N", 1, 28, 28]
    assert MODEL.stat().st_size < 1e6
