"""An installed qmill is found by CMake and by pkg-config, from C and from C++."""

import os
import subprocess
from pathlib import Path

import pytest

import common

PROGRAM = """#include <qmill/qmill.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    qm_model *model;
    if (argc != 2 || qm_model_load(argv[1], &model, NULL) != QM_OK)
        return 1;
    printf("%d", qm_model_input(model, 0)->shape.rank);
    qm_model_free(model);
    return 0;
}
"""

PROJECT = """cmake_minimum_required(VERSION 3.18)
project(user C)
find_package(qmill REQUIRED)
add_executable(program program.c)
target_link_libraries(program qmill::qmill)
"""


def call(*command, **options):
    return subprocess.check_output(list(map(str, command)), text=True, **options)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    call("cmake", "--install", common.QMILL.parent, "--prefix", folder)
    return folder


def assert_works(program, prefix):
    libraries = next(prefix.rglob("libqmill.so")).parent
    model = common.ROOT / "examples" / "demo" / "model.onnx"
    assert call(program, model, env={"LD_LIBRARY_PATH": str(libraries)}) == "4"


def test_cmake_finds_it(prefix, tmp_path):
    (tmp_path / "program.c").write_text(PROGRAM)
    (tmp_path / "CMakeLists.txt").write_text(PROJECT)
    call("cmake", "-G", "Ninja", "-B", tmp_path, "-S", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", tmp_path)
    assert_works(tmp_path / "program", prefix)


@pytest.mark.parametrize(("compiler", "source"), [("gcc", "program.c"), ("g++", "program.cpp")])
def test_pkg_config_finds_it(prefix, tmp_path, compiler, source):
    (tmp_path / source).write_text(PROGRAM)
    search = {**os.environ, "PKG_CONFIG_PATH": str(next(prefix.rglob("qmill.pc")).parent)}
    flags = call("pkg-config", "--cflags", "--libs", "qmill", env=search).split()
    call(compiler, "-Wall", "-Wpedantic", "-Werror", source, "-o", "program", *flags, cwd=tmp_path)
    assert_works(tmp_path / "program", prefix)


def test_the_shared_library_exports_only_what_the_headers_declare(prefix):
    headers = "".join(map(Path.read_text, prefix.rglob("*.h")))
    listing = call("nm", "--dynamic", "--defined-only", next(prefix.rglob("libqmill.so")))
    names = [line.split()[-1] for line in listing.splitlines()]
    assert "qm_quantize" in names
    assert [name for name in names if f"{name}(" not in headers] == []
    assert all(name.startswith("qm_") for name in names)


@pytest.mark.parametrize("name", ["libqmill.so", "libqmill_ops.so"])
def test_a_shared_library_has_a_soname(prefix, name):
    assert f"soname: [{name}.0]" in call("readelf", "--dynamic", next(prefix.rglob(name)))


def test_the_command_comes_with_its_manual_page_and_completion(prefix):
    files = {
        "--man-page": "man/man1/qmill.1",
        "--bash-completion": "bash-completion/completions/qmill",
    }
    for flag, file in files.items():
        assert (prefix / "share" / file).read_text() == call(prefix / "bin/qmill", flag)


@pytest.mark.slow
def test_the_debian_package(prefix, tmp_path):
    call("cpack", "--config", common.QMILL.with_name("CPackConfig.cmake"), "-B", tmp_path)
    (package,) = tmp_path.glob("qmill_*.deb")
    needs = call("dpkg-deb", "--field", package, "Depends")
    assert "libzip" in needs and "libprotobuf-c" in needs
    call("dpkg-deb", "--extract", package, tmp_path / "root")
    unpacked = tmp_path / "root/usr"
    ours, wanted = ({p.relative_to(top) for p in top.rglob("*")} for top in (unpacked, prefix))
    assert ours == wanted
    test_pkg_config_finds_it(unpacked, tmp_path, "gcc", "program.c")
    assert call(unpacked / "bin/qmill", "--version") == call(common.QMILL, "--version")
