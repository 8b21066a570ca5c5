"""Every built-in target exports real models, and ONNX Runtime runs the QDQ form of each."""

import onnx
import pytest

import common
from exports import REQUIRED, export_graph, network
from graphs import Graph, assert_close, assert_same, run_ort
from tables import READERS, requantized

TARGETS = sorted(path.stem for path in (common.ROOT / "targets").glob("*.yaml"))


def assert_sound(made):
    assert {path.name for path in made.folder.iterdir()} == {
        "manifest.json",
        *made.part["files"].values(),
    }
    onnx.checker.check_model(made.file("qdq"))
    expected = run_ort(made.quantized, made.samples)
    assert_same(run_ort(made.file("qdq"), made.samples), expected)
    if made.part["format"] in READERS and "float" in made.part["files"]:
        assert_close(run_ort(requantized(made), made.samples), expected, 1e-5)


@pytest.mark.parametrize("target", TARGETS)
def test_small_network(qmill, tmp_path, target):
    g = Graph()
    assert_sound(export_graph(qmill, tmp_path, g, network(g), target))


@pytest.mark.slow
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", REQUIRED)
def test_real_model(real, name, target):
    assert_sound(real.export(name, target, "--effort", "fast"))
