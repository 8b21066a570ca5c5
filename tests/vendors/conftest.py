"""Fixtures: the vendors' runtimes, which `make test-vendors` installs, and the real models."""

import importlib
import sys

import pytest

from exports import VENDORS, RealModels


def vendor(name):
    if not (VENDORS / "ready").exists():
        pytest.skip("the vendors' runtimes are absent; `make test-vendors` fetches them")
    if str(VENDORS) not in sys.path:
        sys.path.append(str(VENDORS))
    return importlib.import_module(name)


@pytest.fixture(scope="session")
def ncnn():
    return vendor("ncnn")


@pytest.fixture(scope="session")
def mnn():
    """Without MNN.tools, which reports each use to its makers."""
    return vendor("MNN")


@pytest.fixture(scope="session")
def openvino():
    """It sends nothing without the package openvino-telemetry, which is kept out."""
    sys.modules["openvino_telemetry"] = None
    return vendor("openvino")


@pytest.fixture(scope="session")
def real(qmill, shared, tmp_path_factory):
    return RealModels(qmill, shared, tmp_path_factory.mktemp("real"))
