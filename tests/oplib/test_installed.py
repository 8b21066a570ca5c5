"""The manual's example, built against the installed library in each way that the manual offers."""

import os
import re
import subprocess

import pytest

from common import QMILL, ROOT

PRINTED = "-128 -64 -32 127\n"
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Werror")


def output_of(*command, **environment):
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | environment, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output_of("cmake", "--install", QMILL.parent, "--prefix", folder)
    return folder


@pytest.fixture
def example(tmp_path):
    manual = (ROOT / "docs/operator-library.md").read_text()
    (tmp_path / "example.c").write_text(re.search(r"```c\n(.*?)```", manual, re.DOTALL)[1])
    return tmp_path / "example.c"


@pytest.mark.parametrize(
    "compiler",
    [("cc", "-std=c99"), ("c++", "-std=c++11", "-x", "c++", "-include", "qmill/qmill.h")],
)
def test_pkg_config(prefix, example, compiler):
    folder = next(prefix.rglob("qmill_ops.pc")).parent
    flags = output_of("pkg-config", "--cflags", "--libs", "qmill_ops", PKG_CONFIG_PATH=str(folder))
    program = example.with_suffix("")
    output_of(*compiler, *STRICT, example, "-o", program, *flags.split())
    assert output_of(program, LD_LIBRARY_PATH=str(folder.parent)) == PRINTED


@pytest.mark.parametrize("target", ["qmill_ops", "qmill_ops_static"])
def test_cmake_package(prefix, example, target):
    example.with_name("CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\n"
        "project(example C)\n"
        "find_package(qmill REQUIRED)\n"
        "add_executable(example example.c)\n"
        f"target_link_libraries(example qmill::{target})\n"
    )
    build = example.with_name("build")
    output_of(
        "cmake", "-GNinja", "-S", example.parent, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"
    )
    output_of("cmake", "--build", build)
    assert output_of(build / "example") == PRINTED


def test_exports_its_header_and_imports_only_copies(prefix):
    def symbols(kind):
        listing = output_of("nm", "--dynamic", next(prefix.rglob("libqmill_ops.so")))
        return set(re.findall(rf" {kind} (\w+)", listing))

    header = (prefix / "include/qmill/ops.h").read_text()
    assert symbols("[TDBR]") == set(re.findall(r"QM_API [^(]*?(qm_ops_\w+)\(", header))
    # Some systems' compilers add checks of their own.
    assert {name for name in symbols("U") if "_chk" not in name} <= {"memcpy", "memset"}
