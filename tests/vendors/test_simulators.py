"""Qualcomm's AIMET and Rockchip's RKNN-Toolkit2 read our exports, and simulate what we forecast."""

import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import common
from exports import LAYERS, SHUFFLES, code_differences, export_graph, export_shuffle, steps_of
from graphs import Graph

pytestmark = pytest.mark.slow

SIMULATORS = {"qnn_dsp_int8": "aimet", "snpe_int8": "aimet", "hexagon_int8": "aimet"}
SIMULATORS["rknn_int8"] = "rknn"


def simulate(made, sample):
    name = SIMULATORS[made.part["platform"]]
    if not (common.CACHE / name / "ready").exists():
        pytest.skip(f"{name} is absent; `make test-vendors` fetches it")
    inputs, outputs = made.folder / "inputs.npz", made.folder / "outputs.npz"
    np.savez(inputs, **sample)
    script = Path(__file__).with_name("simulators.py")
    command = [common.CACHE / name / "bin/python", script, name, made.folder, inputs, outputs]
    done = subprocess.run(command, cwd=made.folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    with np.load(outputs) as archive:
        return dict(archive)


@pytest.mark.parametrize("target", SIMULATORS)
def test_layers_agree(qmill, tmp_path, target):
    """Side by side in one model, since a simulator takes seconds to start."""
    g = Graph(opset=17)
    images = [case for case in LAYERS.values() if len(case[0]) == 4]
    made = export_graph(
        qmill, tmp_path, g, [build(g, g.input(shape)) for shape, build in images], target
    )
    gaps = code_differences(
        simulate(made, made.samples[0]), made.forecast()[0], steps_of(made.quantized)
    )
    assert gaps.max() <= 1
    assert gaps.mean() < 0.01


@pytest.mark.parametrize("opset", [17, 18])
def test_rknn_averages_as_forecast(qmill, tmp_path, opset):
    g = Graph(opset=opset)
    layers = [g("Relu", g.conv(g.input([1, 8, size, size]), 8, 32)) for size in (7, 12)]
    pools = [g("GlobalAveragePool", x) for x in layers]
    pools.append(g("AveragePool", layers[1], kernel_shape=[4, 4], strides=[4, 4]))
    in_float = g("GlobalAveragePool", g("Relu", g.conv(g.input([1, 8, 56, 56]), 8, 32)))
    outputs = [*(g.conv(pool, 32, 32, 1) for pool in pools), in_float]
    made = export_graph(qmill, tmp_path, g, outputs, "rknn_int8")
    theirs, ours = simulate(made, made.samples[0]), made.forecast()[0]
    assert code_differences(theirs, ours, steps_of(made.quantized)).max() <= 1


@pytest.mark.parametrize("case", SHUFFLES)
def test_rknn_shuffles_channels_as_forecast(qmill, tmp_path, case):
    made = export_shuffle(qmill, tmp_path, case)
    made.held_out = made.samples[:1]
    made.assert_as_accurate(lambda x: simulate(made, x))


@pytest.mark.parametrize(
    ("name", "target"),
    [
        *product(
            ["resnet18", "mobilenet_v1_025_128", "ultraface_rfb320"], ["qnn_dsp_int8", "rknn_int8"]
        ),
        ("vittrack", "rknn_int8"),
        ("sinet", "rknn_int8"),
    ],
)
def test_real_model_is_as_accurate_as_forecast(real, name, target):
    made = real.export(name, target)
    made.assert_as_accurate(lambda x: simulate(made, x))
