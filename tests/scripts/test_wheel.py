"""The wheel, and pip's build from a Git repository, each in a clean environment."""

import os
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from common import ROOT

SCRIPT = """
import numpy, qmill
from qmill.quantization import quantize_static

x = numpy.load("x.npy")
result = qmill.quantize("model.onnx", x)
assert bytes(result) == open("int8.onnx", "rb").read()
session = qmill.Session(result)
(y,) = session.run(None, {session.get_inputs()[0].name: x})
assert (y == numpy.load("y.npz")[session.get_outputs()[0].name]).all()
assert qmill.compare("model.onnx", result, x).outputs[0].sqnr_db > 20
print(open("/proc/self/maps").read())
"""


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    """Runs a command with no trace of the checkout, but with the objects that its build cached."""
    scratch = str(tmp_path_factory.mktemp("builds"))
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PYTHON", "QMILL", "LD_LIBRARY_PATH"))
    }
    environment |= {"TMPDIR": scratch, "CCACHE_BASEDIR": scratch, "SKBUILD_BUILD_DIR": "build"}
    environment.setdefault("CC", "cc")  # as CMake calls it; pip's build would say gcc
    environment["SKBUILD_CMAKE_DEFINE"] = "QMILL_WERROR=ON;CMAKE_C_COMPILER_LAUNCHER=ccache"

    def call(*command, cwd=scratch):
        done = subprocess.run(
            command, cwd=cwd, env=environment, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return call


@pytest.fixture(scope="module")
def dist(call, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, ROOT / "scripts/build_wheel.py", folder)
    return folder


def install_and_use(call, folder, requirement):
    """Gives the shared libraries that Python had loaded in the end."""
    python, command = folder / "venv/bin/python", folder / "venv/bin/qmill"
    call(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", requirement)
    installed = {path.name.split("-")[0] for path in folder.glob("venv/lib/*/*/*.dist-info")}
    assert installed == {"numpy", "qmill"}

    shutil.copy(ROOT / "examples/demo/model.onnx", folder)
    noise = "import numpy as n; n.save('x.npy', n.random.default_rng(0).random((8,1,28,28), 'f'))"
    call(python, "-c", noise, cwd=folder)
    call(command, "quantize", "model.onnx", "--calib", "x.npy", "-o", "int8.onnx", cwd=folder)
    call(command, "run", "int8.onnx", "--input", "x.npy", "-o", "y.npz", cwd=folder)
    return {Path(word) for word in call(python, "-c", SCRIPT, cwd=folder).split() if ".so" in word}


def test_the_wheel_is_small_and_self_contained(call, dist, tmp_path):
    (wheel,) = dist.glob("qmill-*-py3-none-manylinux*.whl")
    assert wheel.stat().st_size < 8e6
    names = zipfile.ZipFile(wheel).namelist()
    for wanted in (
        "py.typed",
        "libqmill_ops.so",
        "qmill.1",
        "completions/qmill",
        "licenses/libzip",
    ):
        assert any(wanted in name for name in names), wanted

    loaded = install_and_use(call, tmp_path, wheel)
    for name in ("libqmill", "libyaml", "libzip", "libjpeg", "libprotobuf-c"):
        (path,) = (each for each in loaded if each.name.startswith(name))
        assert path.is_relative_to(tmp_path)


def test_pip_builds_it_from_a_repository(call, dist, tmp_path):
    """The sdist's files make the repository, so that this tests the work tree and not a commit."""
    with tarfile.open(next(dist.glob("*.tar.gz"))) as sdist:
        sdist.extractall(tmp_path, filter="data")
    (source,) = tmp_path.iterdir()
    (source / "PKG-INFO").unlink()
    git = ("git", "-C", source, "-c", "user.name=test", "-c", "user.email=")
    for step in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "All"]):
        call(*git, *step)
    install_and_use(call, tmp_path, f"git+file://{source}")
