"""MNN's converter makes an int8 model of our files, which computes what qmill forecasts."""

import json
import subprocess
import sys

import numpy as np
import pytest

from exports import (
    LAYERS,
    OTHERS,
    REQUIRED,
    VENDORS,
    assert_within_a_step,
    code_differences,
    conv,
    export_graph,
    exported_case,
    mostly_slow,
    network,
    steps_of,
)
from graphs import Graph, assert_close

TARGET = "mnn_int8"
# The command `mnnconvert` is this call, and then a report to MNN's makers.
CONVERTER = "import sys, _tools; _tools.mnnconvert(sys.argv)"


def mnnconvert(*arguments):
    command = [sys.executable, "-S", "-c", CONVERTER, *map(str, arguments)]
    subprocess.run(command, env={"PYTHONPATH": str(VENDORS)}, check=True, capture_output=True)


def entries(made):
    (algorithm,) = json.loads(made.file("compression").read_text())["algo"]
    return algorithm["quant_params"]["layer"]


def convert(made):
    """The model, and the names of its tensors. The converter must find every layer."""
    model, listing = made.folder / "model.mnn", made.folder / "listing.json"
    source = [
        "--modelFile",
        made.file("float"),
        "--compressionParamsFile",
        made.file("compression"),
    ]
    mnnconvert("-f", "ONNX", *source, "--MNNModel", model)
    mnnconvert("-f", "MNN", "--modelFile", model, "--JsonFile", listing)
    net = json.loads(listing.read_text())
    weights = {entry["weight"][0]["name"] for entry in entries(made)}
    assert 0 < len(weights) == sum("symmetricQuan" in op.get("main", {}) for op in net["oplists"])
    return model, set(net["tensorName"])


def run(mnn, model, sample, names):
    expr = mnn.expr
    module = mnn.nn.load_module_from_file(str(model), list(sample), list(names), thread_num=1)
    inputs = [expr.const(x, list(x.shape), expr.NCHW, expr.float) for x in sample.values()]
    results = [expr.convert(y, expr.NCHW) for y in module.forward(inputs)]
    return {name: np.array(y.read()) for name, y in zip(names, results, strict=True)}


def differences(mnn, made):
    model, _ = convert(made)
    steps = steps_of(made.quantized)
    pairs = zip(made.samples, made.forecast(), strict=True)
    return np.concatenate([code_differences(run(mnn, model, x, y), y, steps) for x, y in pairs])


@pytest.mark.parametrize("name", LAYERS)
def test_layer_gives_the_forecast_codes(qmill, mnn, tmp_path, name):
    gaps = differences(mnn, exported_case(qmill, tmp_path, TARGET, *LAYERS[name]))
    # MNN truncates the bias of a depthwise layer to the unit of its sums.
    assert gaps.max() <= name.startswith("depthwise")
    assert gaps.mean() < 0.02


def test_ties_go_as_forecast(qmill, mnn, tmp_path):
    made = exported_case(qmill, tmp_path, TARGET, *conv(8, 8, 1))
    halves = np.arange(8 * 13 * 11, dtype=np.float32) % 261 - 130.5
    step = np.float32(steps_of(made.quantized)["x0_dequantized"])
    made.samples = [{"x0": halves.reshape(1, 8, 13, 11) * step}]
    assert differences(mnn, made).max() == 0


def assert_layers_agree(mnn, made):
    """Compares the tensors around each convolution, and the outputs."""
    (sample,) = made.samples
    model, tensors = convert(made)
    wanted = {entry[side][0]["name"] for entry in entries(made) for side in ("input", "output")}
    wanted = (wanted & tensors) | {port["name"] for port in made.part["outputs"]}
    # A Gemm has become a convolution between tensors with two more axes.
    sources = {n: s for n in made.float_tensors() for s in (f"{n}_planar", n) if s in wanted}
    shown, whole = run(mnn, model, sample, list(sources.values())), made.tensors(sample, sources)
    theirs = {name: shown[source].reshape(whole[name].shape) for name, source in sources.items()}
    ours, steps = made.forecast_by_layer(sample, theirs), steps_of(made.quantized)
    for name in ours:
        # A layer's input may be shown as it was before rounding.
        if step := steps.get(name) or steps.get(f"{name}_dequantized"):
            steps[name] = step
            for tensors in (ours, theirs):
                tensors[name] = tensors[name].clip(-127 * step, 127 * step)
    assert_within_a_step(theirs, ours, steps)


def test_network_agrees_layer_by_layer(qmill, mnn, tmp_path):
    g = Graph()
    made = export_graph(qmill, tmp_path, g, network(g), TARGET)
    del made.samples[1:]
    assert_layers_agree(mnn, made)


def wide_pool(g, x):
    pool = g("MaxPool", g.conv(x, 8, 8), kernel_shape=[7, 7], pads=[3, 3, 3, 3])
    return g.conv(pool, 8, 8)


def average(g, x):
    return g.conv(g("GlobalAveragePool", g.conv(x, 8, 8)), 8, 8, 1)


def resized(g, x):
    return g.conv(g("Resize", g.conv(x, 8, 8), "", [1.0, 1.0, 2.0, 2.0], mode="linear"), 8, 8)


def uneven_parts(g, x):
    small, large = g.conv(x, 8, 8), g("Mul", g.conv(x, 8, 8), 9.0)
    return g("MaxPool", g("Concat", small, large, axis=1), kernel_shape=[2, 2])


@pytest.mark.parametrize("build", [wide_pool, average, resized, uneven_parts])
def test_no_scale_is_lent_to_a_tensor_that_it_does_not_fit(qmill, mnn, tmp_path, build):
    made = exported_case(qmill, tmp_path, TARGET, [1, 8, 12, 12], build)
    (model, _), forecast = convert(made), made.forecast()
    assert_close([run(mnn, model, x, forecast[0]) for x in made.samples], forecast, share=1e-5)


@pytest.mark.parametrize("name", mostly_slow([*REQUIRED, *OTHERS], "mobilenet_v1_025_128"))
def test_real_model_agrees_layer_by_layer(mnn, real, name):
    made = real.export(name, TARGET)
    assert_layers_agree(mnn, made)
    names = [port["name"] for port in made.part["outputs"]]
    made.assert_as_accurate(lambda x: run(mnn, made.folder / "model.mnn", x, names))
