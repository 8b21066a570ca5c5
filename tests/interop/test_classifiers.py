"""The whole way, on small forms of the common classifiers and on real MobileNets."""

import dataclasses

import numpy as np
import onnx
import pytest

import accuracy
import subjects
import survey
from networks import Network, Written, sqnr

CHANNELS = 8


def stage(net, name, x, activation="Relu", **attributes):
    x = net.batch_norm(f"{name}/bn", net.conv(f"{name}/conv", x, **attributes))
    if activation == "Relu6":
        return net.add(f"{name}/act", "Clip", x, net.constant(0), net.constant(6))
    if activation == "SiLU":
        return net.add(f"{name}/act", "Mul", x, net.add(f"{name}/gate", "Sigmoid", x))
    return net.add(f"{name}/act", activation, x) if activation else x


def resnet(net, x):
    x = net.add("pool", "MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    y = stage(net, "b", stage(net, "a", x), None)
    return net.add("relu", "Relu", net.add("add", "Add", y, x))


def mobilenet(net, x):
    y = stage(net, "depthwise", stage(net, "expand", x, "Relu6"), "Relu6", group=CHANNELS)
    return net.add("add", "Add", stage(net, "project", y, None), x)


def efficientnet(net, x):
    x = stage(net, "depthwise", x, "SiLU", group=CHANNELS)
    squeezed = net.add("squeeze", "GlobalAveragePool", x)
    gate = net.add("excite", "Sigmoid", stage(net, "reduce", squeezed, None))
    return stage(net, "project", net.add("scale", "Mul", x, gate), None)


@pytest.fixture(params=[resnet, mobilenet, efficientnet])
def net(request, qmill, tmp_path):
    net = Network(qmill, tmp_path, (4, CHANNELS, 22, 22))
    x = net.add("mean", "GlobalAveragePool", request.param(net, stage(net, "stem", "x")))
    x = net.add("flat", "Flatten", x)
    x = net.add("fc", "Gemm", x, net.weights(10, CHANNELS, fan_in=8), net.weights(10), transB=1)
    net.add("scores", "Reshape", x, net.constant([4, 10, 1, 1], np.int64))
    return net


@pytest.mark.parametrize("effort", ["default", "fast"])
def test_both_runtimes_run_every_layer_on_integers(qmill, net, effort):
    written = net.quantize("--effort", effort)
    assert written.quality() > 30
    assert not {"Conv", "FusedConv", "Gemm", "Add", "Mul"} & set(written.their_operators())
    steps = {node["kernel"] for node in qmill.json("inspect", written.path)["nodes"]}
    assert not [step for step in steps if step == "reference" or step.endswith("_f32")]


def test_every_instruction_set_and_thread_count_gives_the_same_bytes(qmill, net):
    written = net.quantize()
    want = written.run_ours("reference")
    for isa in qmill.isas():
        for threads in (1, 2, 5):
            (got,) = qmill.run(written.path, net.feed, "--isa", isa, "--threads", threads).values()
            assert got.tobytes() == want.tobytes(), (isa, threads)


def test_the_thread_count_does_not_change_the_file(net):
    assert len({net.quantize("--threads", n).path.read_bytes() for n in (1, 3)}) == 1


def test_compare_reports_what_the_runs_give(qmill, net):
    written = net.quantize()
    model, samples = net.save(), net.folder / "samples.npz"
    want, got = written.run_theirs(model), written.run_ours()
    report = qmill.json("compare", model, written.path, "--data", samples)
    assert report["outputs"][0]["sqnr_db"] == pytest.approx(sqnr(want, got), abs=0.05)
    layers = {layer["name"]: layer["sqnr_db"] for layer in report["layers"]}
    assert {"x", "stem/act_out", "mean_out"} <= set(layers)
    assert 20 < min(layers.values()) <= max(layers.values()) < 70


def test_external_data_goes_in_and_out(qmill, net):
    plain = net.quantize().run_ours()
    model, output = net.folder / "split.onnx", net.folder / "split_int8.onnx"
    onnx.save(onnx.load(net.save()), model, save_as_external_data=True, size_threshold=0)
    samples = net.folder / "samples.npz"
    qmill("quantize", model, "--calib", samples, "-o", output, "--external-data")
    assert np.array_equal(Written(net, output).run_ours(), plain)


def test_a_weak_channel_keeps_its_precision(qmill, tmp_path):
    """The depthwise layer amplifies a channel that min-max alone would give few codes."""
    net = Network(qmill, tmp_path, (4, CHANNELS, 12, 12))
    gains = np.array([1, 0.07] * (CHANNELS // 2)).reshape(-1, 1, 1, 1)
    first = net.constant(net.random.normal(size=(CHANNELS, CHANNELS, 1, 1)) * gains)
    second = net.constant(net.random.normal(size=(CHANNELS, 1, 3, 3)) / gains)
    x = net.add("relu", "Relu", net.add("first", "Conv", "x", first))
    net.add("second", "Conv", x, second, group=CHANNELS)
    assert net.quantize().quality() > net.quantize("--effort", "fast").quality() + 6


@pytest.mark.parametrize("name", ["mobilenet_v1_025_128", "mobilenet_v1_025_leaky"])
def test_mobilenets_beat_onnx_runtimes_quantizer(shared, tmp_path, name):
    subject = dataclasses.replace(subjects.SUBJECTS[name], counts=(64, 50))
    trial = survey.Trial(name, subject, tmp_path)
    ours, theirs = trial.quantize(), accuracy.lowest(trial.measure_peer("MinMax"))
    onnx.checker.check_model(ours, full_check=True)
    assert accuracy.lowest(trial.measure(ours)) > theirs + 6
    assert min(trial.run_qmill(ours).values()) > theirs + 6


@pytest.mark.parametrize(
    ("shape", "filters", "pads"),
    [
        ((1, 32, 12, 12), 32, [1, 1, 1, 1]),
        ((3, 48, 7, 9), 40, [1, 1, 1, 1]),
        ((1, 32, 41, 38), 33, [0, 0, 0, 0]),
        ((2, 64, 1, 30), 32, [2, 0, 1, 3]),
    ],
)
def test_winograds_tiles_give_the_plain_result(qmill, tmp_path, shape, filters, pads):
    if "avx2" not in qmill.isas():
        pytest.skip("only AVX2 has this kernel")
    net = Network(qmill, tmp_path, shape)
    net.add("conv", "Conv", "x", net.weights(filters, shape[1], 3, 3), pads=pads)
    written = net.quantize()
    profile = qmill("bench", written.path, "--isa", "avx2", "--profile", "--runs", 1)
    assert "winograd_u8" in profile.stdout
    want = written.run_ours("reference")
    for threads in (1, 3):
        (got,) = qmill.run(written.path, net.feed, "--isa", "avx2", "--threads", threads).values()
        assert np.array_equal(got, want)
