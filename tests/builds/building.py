"""Configuring, building and installing qmill in other ways, and running the runtime's example."""

import json
import os
import subprocess

import numpy as np

from common import DATA, QMILL, ROOT

DEMO = ROOT / "examples/demo/model.onnx"


def attempt(*command, **environment):
    words = list(map(str, command))
    return subprocess.run(
        words, capture_output=True, text=True, env=os.environ | environment, check=False
    )


def call(*command, **environment):
    done = attempt(*command, **environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def toolchain(name):
    return f"-DCMAKE_TOOLCHAIN_FILE={ROOT}/cmake/toolchains/{name}.cmake"


def build(source, folder, *options):
    call("cmake", "-G", "Ninja", "-S", source, "-B", folder, *options)
    call("cmake", "--build", folder)
    return folder


def install(folder, *options):
    """Builds qmill in `folder`, and gives the prefix that it is installed under."""
    build(ROOT, folder / "build", "-DQMILL_WERROR=ON", "-DCMAKE_INSTALL_LIBDIR=lib", *options)
    call("cmake", "--install", folder / "build", "--prefix", folder / "prefix")
    return folder / "prefix"


def build_example(prefix, *options):
    package = f"-Dqmill_DIR={prefix}/lib/cmake/qmill"
    return build(ROOT / "examples/runtime", prefix.parent / "example", package, *options)


def symbols(library, *flags, nm="nm"):
    lines = call(nm, *flags, library).splitlines()
    return {line.split()[-1] for line in lines if len(line.split()) > 1}


class Case:
    """A model quantized on noise, an input in the example's format, and what `qmill run` gives."""

    def __init__(self, source, folder, *flags):
        folder.mkdir()
        self.model, self.input = folder / "model.onnx", folder / "input.bin"
        shape = [dim or 1 for dim in self.ports(source)[0]["shape"]]
        noise = np.random.default_rng(0).random([2, *shape], np.float32)
        np.save(folder / "calib.npy", noise)
        call(QMILL, "quantize", source, "--calib", folder / "calib.npy", "-o", self.model, *flags)

        given, result = self.ports(self.model)
        x = noise[0]
        if "scale" in given:
            x = np.rint(x / given["scale"] + given["zero_point"]).astype(given["dtype"])
        x.tofile(self.input)
        np.save(folder / "x.npy", x)
        call(QMILL, "run", self.model, "--input", folder / "x.npy", "-o", folder / "y.npz")
        y = np.load(folder / "y.npz")[result["name"]].astype(np.float32).ravel()
        self.expected = (y - result.get("zero_point", 0)) * np.float32(result.get("scale", 1))
        assert len(np.unique(self.expected)) > 2

    @staticmethod
    def ports(model):
        facts = json.loads(call(QMILL, "inspect", model, "--json"))
        return facts["inputs"][0], facts["outputs"][0]

    def check(self, *program, model=None, **environment):
        printed = call(*program, model or self.model, self.input, **environment)
        np.testing.assert_array_equal(np.float32(printed.split()), self.expected)


def integer_cases(folder):
    """Models that run in integers alone, and so give the same bits everywhere."""
    cases = [Case(DEMO, folder / "demo"), Case(DEMO, folder / "codes", "--io", "int8")]
    mobilenet = DATA / "models/mobilenet_v1_025_128.onnx"
    return cases + ([Case(mobilenet, folder / "mobilenet")] if mobilenet.is_file() else [])
