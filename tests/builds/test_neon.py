"""The programs of tests/kernels, built for 64-bit Arm, hold NEON's forms to the scalar ones."""

import shutil

import pytest

from building import build, call, toolchain
from common import ROOT

COMPILER, EMULATOR = "aarch64-linux-gnu-gcc", "qemu-aarch64"
KERNELS = ROOT / "tests/kernels"
HELPERS = ["kernels/harness.c", "kernels/stages.c", "kernels/emulated/table.c", "support/check.c"]
FLAGS = ["-O1", "-D_GNU_SOURCE", "-ffp-contract=off", "-ffunction-sections", "-static"]
FLAGS += [f"-I{ROOT / folder}" for folder in ("include", "src", "tests", "tests/builds/bare")]
UNTESTED = "neon cannot run here"


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    if not (shutil.which(COMPILER) and shutil.which(EMULATOR)):
        pytest.skip(f"{COMPILER} or {EMULATOR} is absent")
    options = (toolchain("arm64"), "-DQMILL_OPERATOR_LIBRARY_ONLY=ON", "-DQMILL_WERROR=ON")
    folder = build(ROOT, tmp_path_factory.mktemp("arm64"), *options)
    sources = [*(ROOT / "tests" / name for name in HELPERS), ROOT / "src/scheme/arithmetic.c"]
    call(COMPILER, *FLAGS, "-r", *sources, "-o", folder / "helpers.o")

    def link(name):
        parts = (KERNELS / f"{name}.c", folder / "helpers.o", folder / "libqmill_ops.a")
        call(COMPILER, *FLAGS, *parts, "-lm", "-Wl,--gc-sections", "-o", folder / name)
        return folder / name

    return link


@pytest.mark.parametrize(
    "family", ["curves", "elementwise", "moves", "products", "windows", "winograd"]
)
def test_neon_agrees_with_scalar(program, family):
    printed = call(EMULATOR, "-cpu", "neoverse-n1", program(f"test_{family}"), QMILL_TRIALS="48")
    assert UNTESTED not in printed


def test_a_processor_without_the_dot_product_is_told_apart(program):
    assert UNTESTED in call(EMULATOR, "-cpu", "cortex-a53", program("test_moves"))
