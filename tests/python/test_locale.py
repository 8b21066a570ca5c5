"""The host program's locale changes nothing that the library reads or writes."""

import locale
import subprocess
from contextlib import contextmanager

import numpy as np
import pytest

import qmill
from graphs import Graph

# One for each export format.
VENDORS = [
    "asc",
    "fpga",
    "mnn",
    "ncnn",
    "nxp",
    "openvino",
    "ppl_cuda",
    "qnn_dsp",
    "rknn",
    "tengine",
    "trt",
]
TARGET = """
version: 1
name: coarse
extends: host_int8
formats: {activation: {type: uint8, min_scale: 0.625}}
"""
# A glob matches bytes, so it takes two marks for the accent.
RECIPE = "version: 1\noverrides: [{glob: 'caf??', weight_bits: 4}]"


@contextmanager
def host_locale(folder, mark):
    """UTF-8 text, and numbers with this decimal mark."""
    fields = f'decimal_point "<U{ord(mark):04X}>"\nthousands_sep ""\ngrouping -1\n'
    source = f"LC_NUMERIC\n{fields}END LC_NUMERIC\n"
    name = f"mark{ord(mark)}"
    # It warns of the other categories, and says so in its status.
    command = ["localedef", "--force", "--charmap", "UTF-8", folder / name]
    subprocess.run(command, input=source, text=True, capture_output=True, check=False)
    before = locale.setlocale(locale.LC_ALL)
    try:
        with pytest.MonkeyPatch.context() as patch:
            locale.setlocale(locale.LC_CTYPE, "C.UTF-8")
            patch.setenv("LOCPATH", str(folder))
            locale.setlocale(locale.LC_NUMERIC, name)
        yield
        assert locale.localeconv()["decimal_point"] == mark
    finally:
        locale.setlocale(locale.LC_ALL, before)


def everything(home, folder):
    """All that the library makes of the files in `home`, by name."""
    model, samples, target = home / "m.onnx", home / "x.npy", home / "t.yaml"
    folder.mkdir()
    qmill.quantize(model, samples, target=target, recipe=home / "r.yaml", output=folder / "t.onnx")
    plain = qmill.quantize(model, samples)
    qmill.codegen(plain, folder / "c")
    for vendor in VENDORS:
        qmill.export(qmill.quantize(model, samples, target=f"{vendor}_int8"), folder / vendor)
    files = {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
    comparison = qmill.compare(model, plain, samples, labels=home / "labels.txt")
    rules = [each.rule for each in qmill.inspect(plain, target=target).broken_rules]
    assert any("0.625" in rule for rule in rules)
    return files | {"page": comparison.html, "rules": rules}


@pytest.mark.parametrize("mark", [",", "\N{ARABIC DECIMAL SEPARATOR}"])
def test_results_do_not_follow_the_locale(tmp_path, mark):
    g = Graph()
    y = g("Flatten", g.conv(g.input([1, 3, 4, 4]), 3, 2))
    g.nodes[0].name = "café"
    g.save(tmp_path / "m.onnx", y)
    np.save(tmp_path / "x.npy", g.normal(2, 3, 4, 4))
    (tmp_path / "t.yaml").write_text(TARGET)
    (tmp_path / "r.yaml").write_text(RECIPE)
    (tmp_path / "labels.txt").write_text("3.0\n1.2e1\n")
    want = everything(tmp_path, tmp_path / "plain")
    with host_locale(tmp_path, mark):
        assert everything(tmp_path, tmp_path / "local") == want
