"""The layering check accepts what the architecture allows, and fails on the rest."""

import subprocess
import sys

import pytest

import check_layers


def check(src, file, text):
    (src / file).parent.mkdir(parents=True, exist_ok=True)
    (src / file).write_text(f"/* A file. */\n{text}\n")
    command = [sys.executable, check_layers.__file__, src]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("file", "header"),
    [
        ("graph/graph.c", '"graph/graph.h"'),
        ("graph/graph.c", '"base/error.h"'),
        ("base/error.h", "<qmill/qmill.h>"),
        ("base/file.c", "<sys/mman.h>"),
        ("kernels/x86/gemm.c", '"kernels/gemm.h"'),
        ("kernels/x86/gemm.c", "<immintrin.h>"),
        ("kernels/gemm.h", "<stdint.h>"),
        ("oplib/add.c", '"kernels/coding.h"'),
        ("oplib/add.c", "<qmill/ops.h>"),
        ("cli/main.c", '"cli/options.h"'),
        ("cli/main.c", "<qmill/qmill.h>"),
        ("cli/main.c", "<stdio.h>"),
    ],
)
def test_allowed_include(tmp_path, file, header):
    result = check(tmp_path, file, f"#include {header}")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("file", "header", "reason"),
    [
        ("base/error.c", '"graph/graph.h"', "base may not use graph"),
        ("base/error.h", "<graph/graph.h>", "base may not use graph"),
        ("base/error.c", '"base/../graph/graph.h"', "base may not use graph"),
        ("base/error.c", '"../graph/graph.h"', "FOLDER/name.h"),
        ("base/error.c", '"error.h"', "FOLDER/name.h"),
        ("kernels/scalar/gemm.c", "<stdlib.h>", "freestanding"),
        ("kernels/scalar/gemm.c", "<qmill/qmill.h>", "freestanding"),
        ("kernels/scalar/gemm.c", '"base/error.h"', "freestanding"),
        ("oplib/add.c", "<string.h>", "freestanding"),
        ("oplib/add.c", '"base/error.h"', "oplib may not use base"),
        ("engine/engine.c", '"oplib/check.h"', "a library of its own"),
        ("cli/main.c", '"api/model.h"', "only through <qmill/...>"),
    ],
)
def test_forbidden_include(tmp_path, file, header, reason):
    result = check(tmp_path, file, f"#  include {header}")
    assert result.returncode == 1
    assert result.stderr.startswith(f"{tmp_path / file}:2: {header[1:-1]}: ")
    assert reason in result.stderr


@pytest.mark.parametrize("file", ["misc/extra.c", "stray.c"])
def test_unknown_folder(tmp_path, file):
    result = check(tmp_path, file, "")
    assert result.returncode == 1
    assert "not in a known folder" in result.stderr
