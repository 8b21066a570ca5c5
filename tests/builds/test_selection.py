"""QMILL_OPS and QMILL_RUNTIME_ONLY."""

import ctypes
import json
import re
import shutil

import numpy as np
import onnx
import pytest

from building import (
    DEMO,
    attempt,
    build_example,
    call,
    install,
    integer_cases,
    symbols,
    toolchain,
)
from common import QMILL, ROOT

UNOPTIMIZED = "-DCMAKE_BUILD_TYPE=None"
LIBRARY_ONLY = "-DQMILL_OPERATOR_LIBRARY_ONLY=ON"
Q_DQ = {
    f"{way}_per_{form}"
    for way in ("quantize", "dequantize")
    for form in ("tensor.out", "tensor.Tensor_out", "channel.out")
}


def configure(folder, operators):
    options = (LIBRARY_ONLY, f"-DQMILL_OPS={operators}")
    return attempt("cmake", "-G", "Ninja", "-S", ROOT, "-B", folder, *options)


def registered(library):
    name_at = ctypes.CDLL(str(library)).qm_ops_name
    name_at.restype, name_at.argtypes = ctypes.c_char_p, [ctypes.c_size_t]
    names = {name_at(index) for index in range(100)} - {None}
    return {name.decode().removeprefix("quantized_decomposed::") for name in names}


def test_a_wrong_list_fails_the_configuration(tmp_path):
    for operators, said in [
        ("Conv,Rellu", "there is no operator 'Rellu'. Did you mean one of Relu?"),
        ("q_dq;add.Tensor_out", "there is no operator 'add.Tensor_out'"),
        ("QGemm", "there is no operator 'QGemm'"),
        ("all Conv", "`all` stands alone"),
        ("", "QMILL_OPS is empty"),
    ]:
        done = configure(tmp_path, operators)
        assert done.returncode != 0
        assert said in " ".join(done.stderr.split())


def test_every_operator_can_be_selected(tmp_path):
    sources = "".join(path.read_text() for path in (ROOT / "src/ops").glob("*.c"))
    tables = re.findall(r"^const qm_op qm_\w+_ops\[\] = .*?^};", sources, re.DOTALL | re.MULTILINE)
    standard = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    names = standard & set(re.findall(r'[("](\w+)"?,', "".join(tables)))
    assert len(names) > 150
    schemas = registered(QMILL.with_name("libqmill_ops.so"))
    done = configure(tmp_path, " ".join([*names, *(f"quantized_decomposed::{s}" for s in schemas)]))
    assert done.returncode == 0, done.stderr


def test_q_dq_fits_a_cortex_m4(tmp_path):
    if not shutil.which("arm-none-eabi-gcc"):
        pytest.skip("arm-none-eabi-gcc is absent")
    options = (toolchain("cortex-m4"), "-DCMAKE_BUILD_TYPE=MinSizeRel", "-DQMILL_OPS=q_dq")
    library = install(tmp_path, *options) / "lib/libqmill_ops.a"
    code = int(call("arm-none-eabi-size", "--format=gnu", library).splitlines()[1].split()[0])
    assert 1000 < code < 4096
    needed = symbols(library, "--undefined-only", nm="arm-none-eabi-nm")
    assert {name for name in needed if not name.startswith("__aeabi_")} <= {"memcpy", "memset"}


def test_the_whole_runtime_is_under_1_5_mb(tmp_path):
    call("strip", QMILL.parent / "tests/libruntime_only.so", "-o", tmp_path / "stripped.so")
    assert (tmp_path / "stripped.so").stat().st_size < 1_500_000


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return integer_cases(tmp_path_factory.mktemp("cases"))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, cases):
    """A runtime for the cases, beside an operator library of q_dq and one more."""
    listed = call(QMILL, "inspect", "--ops", *(case.model for case in cases))
    options = ("-DQMILL_RUNTIME_ONLY=ON", f"-DQMILL_OPS={listed};q_dq embedding_4bit.out")
    return install(tmp_path_factory.mktemp("selected"), UNOPTIMIZED, *options)


@pytest.fixture(scope="module")
def run_model(prefix):
    return build_example(prefix) / "run_model"


def test_the_list_is_the_sorted_union(cases):
    models = [DEMO, *(case.model for case in cases)]
    each = [json.loads(call(QMILL, "inspect", "--ops", m, "--json"))["ops"] for m in models]
    assert "QuantizeLinear" in set(each[1]) - set(each[0])
    assert call(QMILL, "inspect", "--ops", *models) == ",".join(sorted(set().union(*each))) + "\n"
    assert attempt(QMILL, "inspect", *models).returncode == 2


def test_the_example_runs_the_listed_models(run_model, cases):
    for case in cases:
        case.check(run_model)


def test_a_missing_operator_is_refused_by_name(run_model, tmp_path):
    header = '<ir_version: 8, opset_import: ["": 17]> g (float[3] x) => (float[3] y)'
    onnx.save(onnx.parser.parse_model(header + "{ y = Softmax(x) }"), tmp_path / "m.onnx")
    np.zeros(3, np.float32).tofile(tmp_path / "x.bin")
    done = attempt(run_model, tmp_path / "m.onnx", tmp_path / "x.bin")
    assert done.returncode == 1
    assert "Softmax (node 'y')" in done.stderr
    assert "QMILL_OPS" in done.stderr


def test_the_registry_follows_the_selection(prefix):
    assert registered(prefix / "lib/libqmill_ops.so") == Q_DQ | {"embedding_4bit.out"}


@pytest.mark.parametrize("suffix", ["a", "so"])
@pytest.mark.parametrize(
    ("library", "kept", "gone"),
    [
        ("qmill", "qm_lower_conv", {"einsum", "softmax", "qm_lower_recurrent", "qm_quantize"}),
        ("qmill_ops", "qm_ops_embedding_4bit", {"qm_ops_embedding_2bit", "qm_add_codes_scalar"}),
    ],
)
def test_other_code_is_gone(prefix, suffix, library, kept, gone):
    assert gone <= symbols(QMILL.with_name(f"lib{library}.{suffix}"))
    names = symbols(prefix / f"lib/lib{library}.{suffix}")
    assert kept in names
    assert not gone & names


def test_the_runtime_needs_one_library(prefix):
    listing = call("readelf", "--dynamic", prefix / "lib/libqmill.so")
    needed = set(re.findall(r"NEEDED.*\[lib([\w-]+)", listing)) - {"c", "m", "pthread", "gcc_s"}
    assert needed == {"protobuf-c"}
    assert not (prefix / "bin").exists()


def test_both_static_libraries_link_into_one_program(prefix, cases, tmp_path):
    search = {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = call("pkg-config", "--static", "--cflags", "--libs", "qmill", "qmill_ops", **search)
    flags = re.sub(r"-l(qmill\w*)", r"-l:lib\1.a", flags).split()
    source, program = ROOT / "examples/runtime/run_model.c", tmp_path / "program"
    call("cc", source, "-Wl,--require-defined=qm_ops_call", *flags, "-o", program)
    cases[0].check(program)


@pytest.mark.parametrize("standard", ["c++11", "c++20"])
def test_each_header_compiles_as_cpp(standard):
    headers = sorted((ROOT / "include/qmill").glob("*.h"))
    strict = ("-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{ROOT}/include")
    call("c++", f"-std={standard}", *strict, "-fsyntax-only", "-x", "c++", *headers)
    for header in headers:
        text = header.read_text()
        assert 'extern "C"' in text or not re.search("^QM_API", text, re.MULTILINE), header
