"""Shards, on threads, on processes and on a Dask cluster."""

import multiprocessing
import os
import signal
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client

import qmill
from builders import take_it
from classifier import classifier
from graphs import Graph, declare


@pytest.fixture
def threads():
    with ThreadPoolExecutor(2) as pool:
        yield pool


@pytest.mark.parametrize("batch", ["N", 5])
def test_the_model_is_that_of_one_process(threads, x, batch):
    model, data = classifier(batch), np.array_split(x, 7)
    result = qmill.quantize(model, data, effort="fast", executor=threads)
    assert bytes(result) == bytes(qmill.quantize(model, data, effort="fast"))
    assert result.report.calibration_samples == 24


def test_the_ranges_come_from_all_samples_and_the_refinements_from_some(threads, model):
    rows = np.random.default_rng(0).standard_normal((600, 1, 3, 8, 8), np.float32)
    rows[599] *= 8
    fast = qmill.quantize(model, rows, effort="fast", executor=threads)
    assert bytes(fast) == bytes(qmill.quantize(model, rows, effort="fast"))
    shared, alone = (qmill.quantize(model, rows[:599], executor=each) for each in (threads, None))
    ours, wanted = (qmill.compare(model, each, rows[:99]).outputs[0] for each in (shared, alone))
    assert ours.sqnr_db == pytest.approx(wanted.sqnr_db, abs=1)


def test_processes_get_the_settings_and_the_patterns(model, x, tmp_path, monkeypatch):
    (tmp_path / "recipe.yaml").write_text("{version: 1, overrides: [{op: Gemm, platform: fp32}]}")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        list(pool.map(abs, range(8)))  # they start in another folder
        monkeypatch.chdir(tmp_path)
        options = {"effort": "fast", "target": "xnnpack", "recipe": "recipe.yaml"}
        with qmill.custom_pattern_scope({("Conv", "Add", "Relu"): take_it}):
            result = qmill.quantize(model, list(x), executor=pool, **options)
            assert bytes(result) == bytes(qmill.quantize(model, x, **options))


@pytest.mark.parametrize(("batch", "io"), [("N", "float"), (5, "int8")])
def test_compare_gives_the_figures_of_one_process(threads, x, batch, io):
    model = classifier(batch)
    result = qmill.quantize(model, x / 8, io=io, effort="fast")  # so that it clips, and errs
    labels = np.arange(24) % 10
    data = np.array_split(x, 7)
    alone = qmill.compare(model, result, data, labels=labels)
    shared = qmill.compare(model, result, data, labels=labels, executor=threads)
    assert 0 < alone.agreement < 100 and alone.top1_float > 0
    for figure in ("samples", "agreement", "top1_float", "top1_quant"):
        assert getattr(shared, figure) == pytest.approx(getattr(alone, figure)), figure
    assert shared.outputs[0].sqnr_db == pytest.approx(alone.outputs[0].sqnr_db)
    assert np.isnan(qmill.compare(model, result, data, executor=threads).top1_float)
    with pytest.raises(qmill.DataError, match="0 to 9"):
        qmill.compare(model, result, data, labels=labels + 1, executor=threads)


def test_statistics_merge_and_those_of_another_model_are_refused(model, x, tmp_path):
    paths = [tmp_path / "a.stats", tmp_path / "b.stats"]
    counts = [
        qmill.calibrate(model, shard, path, effort="fast")
        for shard, path in zip((x[:10], x[10:]), paths, strict=True)
    ]
    assert counts == [10, 14]
    merged = qmill.quantize(model, stats=paths, effort="fast")
    assert bytes(merged) == bytes(qmill.quantize(model, x, effort="fast"))
    with pytest.raises(qmill.DataError, match=r"a\.stats: .*another model"):
        qmill.quantize(classifier(seed=1), stats=paths[0], effort="fast")


def test_what_cannot_be_shared_out_is_refused(threads, model, x):
    for options in ({"mode": "dynamic"}, {"min_sqnr": 30}):
        with pytest.raises(qmill.ArgumentError, match="an executor calibrates"):
            qmill.quantize(model, x, executor=threads, **options)
    g = Graph()
    proto = g.model(g("Add", g.input([1, 2]), g.input([1, 2])))
    with pytest.raises(qmill.ArgumentError, match="streaming"):
        stream = qmill.Model(proto, states={"add0_0": "x1"})
        qmill.quantize(stream, np.ones((4, 2)), executor=threads)


def test_dask_survives_a_worker_that_is_killed_midway(children_find_qmill, x, tmp_path):
    g = Graph()
    passed = g("Fuse", g.conv(g.input(["N", 3, 8, 8]), 3, 8), domain="test")
    proto = g.model(declare(g.conv(passed, 8, 8), np.float32, ["N", 8, 8, 8]))
    client_pid, calls, death = os.getpid(), tmp_path / "calls", tmp_path / "death"

    def fuse(value):
        """Kills its worker in the middle of a shard, once, when several shards are done."""
        if os.getpid() != client_pid:
            with calls.open("a") as file:
                print(os.getpid(), file=file)
            if len(calls.read_text().split()) > 9 and not death.exists():
                death.touch()
                os.kill(os.getpid(), signal.SIGKILL)
        return value

    model = qmill.Model(proto, ops={"test.Fuse": fuse})
    options = {"n_workers": 2, "threads_per_worker": 1, "local_directory": tmp_path}
    with Client(dashboard_address=None, host="127.0.0.1", **options) as client:
        result = qmill.quantize(model, list(x), effort="fast", executor=client.get_executor())
        shared = qmill.compare(model, result, list(x), executor=client.get_executor())
    assert death.exists() and len(set(calls.read_text().split())) >= 2
    assert bytes(result) == bytes(qmill.quantize(model, list(x), effort="fast"))
    alone = qmill.compare(model, result, x)
    assert shared.outputs[0].sqnr_db == pytest.approx(alone.outputs[0].sqnr_db)
