"""Fixtures: the qmill binary, and the shared test data."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[1]
THREADED = ("calibrate", "compare", "quantize", "run")
QMILL = Path(os.environ.get("QMILL", ROOT / "build/qmill"))

# The Python package runs from its sources, on the libraries beside that binary.
os.environ["QMILL_BUILD"] = str(QMILL.parent)


class Qmill:
    """Calls the binary as a user would."""

    def __init__(self, binary, scratch):
        self.binary = binary
        self.scratch = scratch

    def call(self, *args, **options):
        command = [str(word) for word in (self.binary, *args)]
        # Tests run side by side, and have the processors busy already.
        if args and args[0] in THREADED and not any(w.startswith("--threads") for w in command):
            command.insert(2, "--threads=1")
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", check=False, **options
        )

    def __call__(self, *args):
        done = self.call(*args)
        assert done.returncode == 0, done.stderr
        return done

    def fails(self, *args, status=1):
        done = self.call(*args)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stderr

    def json(self, *args):
        return json.loads(self(*args, "--json").stdout)

    def run(self, model, feeds, *flags):
        """The model's outputs for a dict of arrays, by name."""
        inputs, outputs = self.scratch / "feeds.npz", self.scratch / "outputs.npz"
        np.savez(inputs, **feeds)
        self("run", model, "--input", inputs, "-o", outputs, *flags)
        with np.load(outputs) as archive:
            return dict(archive)

    def isas(self):
        """The instruction sets that this machine runs, from the plainest up."""
        names = ["scalar", "avx2", "avx512vnni"]
        best = self.json("bench", ROOT / "examples/demo/model.onnx", "--runs", 1)["isa"]
        return names[: names.index(best) + 1] if best in names else ["scalar", best]


@pytest.fixture(scope="session")
def qmill(tmp_path_factory):
    return Qmill(QMILL, tmp_path_factory.mktemp("qmill"))


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the folder ../shared, with real models and data, is absent")
    return folder
