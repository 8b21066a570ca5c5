"""A build for size walks its tensors in another way, and must give the same results."""

import subprocess

import pytest

from common import ROOT
from operator_cases import cases_of, dequantize, quantize
from registry import Registry
from statements import assert_agree, stated


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    library = tmp_path_factory.mktemp("small") / "libsmall.so"
    folders = ("oplib", "kernels", "kernels/scalar")
    sources = [path for folder in folders for path in (ROOT / "src" / folder).glob("*.c")]
    flags = ("-Os", "-ffp-contract=off", "-shared", "-fPIC", "-Iinclude", "-Isrc")
    subprocess.run(["cc", *flags, *sources, "-o", library], cwd=ROOT, check=True)
    return Registry(library)


@pytest.mark.parametrize("family", [quantize, dequantize])
def test_statement(small, family):
    for case in cases_of(family):
        assert_agree(case, case.run(small), stated(family, case))
