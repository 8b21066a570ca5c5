"""The refinements that fit weights to samples, judged by ONNX Runtime on other samples."""

import numpy as np
import onnx
import pytest

from graphs import (
    Graph,
    assert_integer_in_ort,
    constants,
    lowest_sqnr,
    quantize,
    run_ort,
    run_qmill,
    write_samples,
)


def alike(g, count, axis, rank=4):
    """Samples whose channels are mixtures of a few, as real features are."""
    samples = g.samples(count)
    channels = samples[0]["x0"].shape[axis]
    mixer = g.normal(channels, rank) @ g.normal(rank, channels) / 4 + np.eye(channels) / 16
    mixed = (np.moveaxis(np.moveaxis(each["x0"], axis, -1) @ mixer, -1, axis) for each in samples)
    return [{"x0": np.ascontiguousarray(x, np.float32)} for x in mixed]


def quality(model, quantized, samples):
    return lowest_sqnr(run_ort(quantized, samples), run_ort(model, samples))


def conv(g, **attributes):
    return g.conv(g.input([2, 24, 9, 11]), 24, 18, **attributes), 1


LAYERS = {
    "conv": conv,
    "strided groups": lambda g: conv(
        g, group=2, strides=[2, 1], dilations=[1, 2], pads=[0, 2, 1, 1]
    ),
    "1-d": lambda g: (g("Conv", g.input([1, 24, 90]), g.weights(20, 24, 3)), 1),
    "matmul": lambda g: (g("MatMul", g.input([2, 30, 48]), g.normal(48, 20)), 2),
    "gemm": lambda g: (g("Gemm", g.input([40, 48]), g.normal(20, 48), g.normal(20), transB=1), 1),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_compensated_rounding_beats_plain_rounding_to_four_bits(qmill, tmp_path, layer):
    g = Graph()
    y, axis = LAYERS[layer](g)
    model, samples = g.save(tmp_path / "model.onnx", y), alike(g, 24, axis)
    calib, held, flags = samples[:16], samples[16:], ("--weights", "int4")
    plain = quality(model, quantize(qmill, model, calib, *flags, "--effort", "fast"), held)
    fitted = quantize(qmill, model, calib, *flags)
    assert quality(model, fitted, held) > plain + 6
    assert_integer_in_ort(fitted)
    assert onnx.TensorProto.INT4 in {t.data_type for t in onnx.load(fitted).graph.initializer}
    assert lowest_sqnr(run_qmill(qmill, fitted, held), run_ort(fitted, held)) > 45


@pytest.mark.parametrize("channels", [7, 8])
def test_fitted_weights_keep_safe_pairs(qmill, tmp_path, channels):
    g = Graph()
    weights = g.weights(16, channels, 3, 3)
    weights[:, 3] = weights[:, 2] = np.abs(weights).max((1, 2, 3), keepdims=True)[:, 0] * 0.51
    x = g.input([1, channels, 16, 16])
    model = g.save(tmp_path / "model.onnx", g("Conv", x, weights, g.normal(16)))
    samples = alike(g, 16, axis=1, rank=2)
    stored = constants(onnx.load(quantize(qmill, model, samples, "--effort", "best")))
    (codes,) = (array for array in stored.values() if array.ndim == 4)
    patch = codes.astype(int).transpose(0, 2, 3, 1).reshape(16, -1)
    sums = (patch[:, :-1] + patch[:, 1:])[:, :: 1 if channels % 2 else 2]
    assert np.abs(sums).max() == 128  # Plain rounding stays below it.


@pytest.mark.parametrize("standard", [(), ("--standard-ops",)])
def test_samples_guide_four_bit_groups(qmill, tmp_path, standard):
    g = Graph()
    hidden = g("Tanh", g("MatMul", g.input([1, 40, 80]), g.normal(80, 96) / 16))
    model = g.save(tmp_path / "model.onnx", g("MatMul", hidden, g.normal(96, 70)))
    samples = alike(g, 32, axis=2, rank=8)
    flags = ("--mode", "weight-only", "--weights", "int4", *standard)
    qmill("quantize", model, "-o", blind := tmp_path / "blind.onnx", *flags)
    guided = quantize(qmill, model, samples[:24], *flags)
    assert quality(model, guided, samples[24:]) > quality(model, blind, samples[24:]) + 4


@pytest.mark.parametrize("activation", [("Relu",), ("Clip", 0.0, 6.0), ("LeakyRelu",)])
def test_uneven_channels_survive_one_scale_for_all_weights(qmill, tmp_path, activation):
    g = Graph()
    sizes = np.geomspace(1, 1 / 200, 8).astype(np.float32).reshape(8, 1, 1, 1)
    x = g("Conv", g.input([1, 8, 12, 12]), g.weights(8, 8, 3, 3) * sizes)
    x = g("Conv", g(activation[0], x, *activation[1:]), g.weights(8, 1, 3, 3) / sizes, group=8)
    model, samples = g.save(tmp_path / "model.onnx", x), g.samples(24)
    calib, held, flags = samples[:16], samples[16:], ("--target", "ppl_dsp_int8")
    assert quality(model, quantize(qmill, model, calib, *flags, "--effort", "fast"), held) < 12
    assert quality(model, quantize(qmill, model, calib, *flags), held) > 25


@pytest.mark.parametrize("activation", [("Relu",), ("Clip", 0.0, 6.0)])
@pytest.mark.parametrize("floating", ["conv0", "conv2"])
def test_a_layer_in_float_does_not_make_its_neighbours_worse(qmill, tmp_path, activation, floating):
    g = Graph()
    sizes = np.geomspace(1, 1 / 16, 8).astype(np.float32).reshape(8, 1, 1, 1)
    x = g("Conv", g.input([1, 8, 12, 12]), g.weights(8, 8, 3, 3) * sizes)
    x = g("Conv", g(activation[0], x, *activation[1:]), g.weights(8, 1, 3, 3) / sizes, group=8)
    model, samples = g.save(tmp_path / "model.onnx", x), g.samples(24)
    calib, held, recipe = samples[:16], samples[16:], tmp_path / "recipe.yaml"
    recipe.write_text(f"version: 1\noverrides: [{{name: {floating}, platform: fp32}}]")
    whole = quality(model, quantize(qmill, model, calib), held)
    assert quality(model, quantize(qmill, model, calib, "--recipe", recipe), held) > whole


def test_a_channel_that_the_samples_leave_quiet_keeps_room(qmill, tmp_path):
    g = Graph()
    detectors = np.eye(16, dtype=np.float32).reshape(16, 16, 1, 1)
    x = g("Relu", g("Conv", g.input([1, 16, 12, 12]), detectors))
    x = g.conv(g("Relu", g.conv(x, 16, 16)), 16, 16)
    model, samples = g.save(tmp_path / "model.onnx", x), g.samples(24)
    for sample in samples[:16]:
        sample["x0"][:, :2] /= 10
    assert quality(model, quantize(qmill, model, samples[:16]), samples[16:]) > 28


def test_a_fit_that_only_learns_its_samples_is_dropped(qmill, tmp_path):
    """With 24 rows for 256 unrelated inputs, least squares has nothing true to find."""
    g = Graph()
    x = g("Tanh", g("Gemm", g.input([1, 256]), g.normal(256, 256) / 16))
    model, samples = g.save(tmp_path / "model.onnx", g("Gemm", x, g.normal(256, 64))), g.samples(88)
    calib, stats = write_samples(samples[:24], tmp_path / "calib"), tmp_path / "all.stats"
    qmill("calibrate", model, "--calib", calib, "-o", stats)
    qmill("quantize", model, "--stats", stats, "-o", unfitted := tmp_path / "unfitted.onnx")
    plain = quality(model, unfitted, samples[24:])
    best = quality(model, quantize(qmill, model, samples[:24], "--effort", "best"), samples[24:])
    assert best > plain - 0.5


@pytest.mark.parametrize(
    ("observer", "low", "high"), [("minmax", 99, 101), ("percentile", 3.9, 4.8), ("kl", 3, 12)]
)
def test_observers_and_an_outlier(qmill, tmp_path, observer, low, high):
    g = Graph()
    model = g.save(tmp_path / "model.onnx", g.conv(g.input([1, 4, 128, 128]), 4, 4, 1))
    samples, recipe = g.samples(16), tmp_path / "recipe.yaml"
    samples[5]["x0"][0, 0, 0, 0] = 100
    recipe.write_text(f"version: 1\noverrides: [{{op: Conv, observer: {observer}}}]")
    stored = constants(onnx.load(quantize(qmill, model, samples, "--recipe", recipe)))
    assert low < stored["x0_scale"] * (255 - int(stored["x0_zero_point"])) < high


@pytest.mark.parametrize(
    "flags", [("--effort", "best"), ("--mode", "weight-only", "--weights", "int4")]
)
def test_the_bytes_do_not_depend_on_the_threads(qmill, tmp_path, flags):
    g = Graph()
    x = g("Relu", g.conv(g.input([1, 16, 20, 20]), 16, 40))
    x = g("Relu", g("Add", x, g.conv(g("Relu", g.conv(x, 40, 40, group=40)), 40, 40)))
    model = g.save(
        tmp_path / "model.onnx", g("MatMul", g("Reshape", x, [40, 400]), g.normal(400, 70))
    )
    calib, results = write_samples(alike(g, 12, axis=1), tmp_path / "calib"), set()
    for threads in (1, 3):
        out = tmp_path / "out.onnx"
        qmill("quantize", model, "--calib", calib, "-o", out, "--threads", threads, *flags)
        results.add(out.read_bytes())
    assert len(results) == 1


@pytest.mark.parametrize("target", ["host_int8", "ncnn_int8"])
def test_layers_that_share_an_input_get_its_codes_in_turn(qmill, tmp_path, target):
    g = Graph()
    x, other = g("Sin", g.input([1, 4, 8, 8])), g.input([1, 4, 8, 8])
    heads = [g.conv(g.conv(each, 4, 4), 4, 4) for each in (x, other, x, x)]
    model, samples = g.save(tmp_path / "model.onnx", *heads), g.samples(16)
    assert quality(model, quantize(qmill, model, samples[:8], "--target", target), samples[8:]) > 25
