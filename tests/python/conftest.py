"""Fixtures: a small classifier with its samples, and the command under a name of its own."""

import os

import numpy as np
import pytest

from classifier import classifier
from common import ROOT


@pytest.fixture(scope="session")
def command(qmill):
    return qmill


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "net.onnx"
    path.write_bytes(classifier().SerializeToString())
    return path


@pytest.fixture
def x():
    return np.random.default_rng(1).standard_normal((24, 3, 8, 8), np.float32)


@pytest.fixture
def children_find_qmill(monkeypatch):
    folders = (ROOT / "python", ROOT / "tests/python", ROOT / "tests/interop")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, folders)))
