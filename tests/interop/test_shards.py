"""Calibrating in shards, and merging their statistics."""

from itertools import permutations

import numpy as np
import pytest

from graphs import Graph, lowest_sqnr, run_ort, write_samples


def network(path, seed=0):
    g = Graph(seed)
    x = g("Relu", g.conv(g.input([1, 3, 8, 8]), 3, 8))
    y = g("Add", x, g.conv(g("Relu", g.conv(x, 8, 8, group=8)), 8, 8))
    y = g("Gemm", g("Flatten", g("GlobalAveragePool", y)), g.normal(8, 5), g.normal(5))
    return g.save(path, y), g.samples(9)


@pytest.fixture
def split(qmill, tmp_path):
    """The model, all its samples, and a function that calibrates three shards of unlike range."""
    model, samples = network(tmp_path / "model.onnx")
    samples = [{"x0": each["x0"] * np.float32(1 + i // 3)} for i, each in enumerate(samples)]

    def calibrate(*flags):
        paths = [tmp_path / f"{i}.stats" for i in range(3)]
        for i, path in enumerate(paths):
            shard = write_samples(samples[3 * i : 3 * i + 3], tmp_path / f"shard{i}")
            assert qmill.json("calibrate", model, "--calib", shard, "-o", path, *flags) == {
                "samples": 3
            }
        return paths

    return model, samples, calibrate


def quantized(qmill, model, *flags):
    qmill("quantize", model, *flags, "-o", model.with_name("out.onnx"))
    return model.with_name("out.onnx").read_bytes()


@pytest.mark.parametrize("target", ["host_int8", "cmsis_nn", "ppl_dsp_ti_int8"])
@pytest.mark.parametrize("taken_at", ["fast", "default"])
def test_fast_shards_give_the_bytes_of_one_process(qmill, split, tmp_path, target, taken_at):
    model, samples, calibrate = split
    flags = ("--effort", "fast", "--target", target)
    whole = quantized(qmill, model, "--calib", write_samples(samples, tmp_path / "all"), *flags)
    paths = calibrate("--effort", taken_at, "--target", target)
    for order in permutations(paths):
        assert quantized(qmill, model, "--stats", *order, *flags) == whole
    assert quantized(qmill, model, "--stats", *paths[:2], *flags) != whole


def test_default_shards_merge_in_any_order_and_take_samples_beside_them(qmill, split, tmp_path):
    model, samples, calibrate = split
    paths, out = calibrate(), tmp_path / "out.onnx"
    for extra in [(), ("--calib", write_samples(samples, tmp_path / "all"))]:
        orders = {quantized(qmill, model, "--stats", *each, *extra) for each in permutations(paths)}
        assert len(orders) == 1
        assert (b"_equalized" in orders.pop()) == bool(extra)
        assert lowest_sqnr(run_ort(out, samples), run_ort(model, samples)) > 30


def test_unfit_statistics_are_refused_by_name(qmill, split, tmp_path):
    model, _, calibrate = split
    good, bad, _ = calibrate("--effort", "fast")
    out, content = tmp_path / "out.onnx", bad.read_bytes()

    def refusal(model, *flags):
        message = qmill.fails("quantize", model, "--stats", bad, good, "-o", out, *flags)
        assert str(bad) in message and not out.exists()
        return message

    fast = ("--effort", "fast")
    assert "another model" in refusal(network(tmp_path / "other.onnx", seed=1)[0], *fast)
    assert "other tensors" in refusal(model, "--target", "cmsis_nn", *fast)
    assert "fast effort" in refusal(model)
    start = len(b"qmill statistics\n")
    bad.write_bytes(content[:start] + b"\2" + content[start + 1 :])
    assert "version 2 need a newer" in refusal(model, *fast)
    for at in range(start + 1, len(content), 7):
        bad.write_bytes(content[:at])
        assert "damaged" in refusal(model, *fast)
        bad.write_bytes(content[:at] + bytes([content[at] ^ 4]) + content[at + 1 :])
        assert "damaged" in refusal(model, *fast)
    bad.write_bytes(model.read_bytes())
    assert "not a file that 'qmill calibrate' wrote" in refusal(model, *fast)
    assert "overwrite" in qmill.fails("quantize", model, "--stats", good, "-o", good)
