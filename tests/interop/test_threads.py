"""No result depends on the number of threads, or on other sessions of the same model."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import graphs
import qmill as package
from graphs import Graph


def network(folder, batch):
    g = Graph()
    x = g("Relu", g.conv(g.input([batch, 3, 24, 24]), 3, 32))
    y = g.conv(g.conv(g("Add", x, g.conv(x, 32, 32)), 32, 32, group=32), 32, 8, kernel=1)
    return g, g.save(folder / "model.onnx", y)


@pytest.mark.parametrize("batch", [1, 5])
def test_images_are_decoded_ahead_in_their_order(qmill, tmp_path, batch):
    g, model = network(tmp_path, batch)
    (photos := tmp_path / "photos").mkdir()
    for index in range(43):
        Image.fromarray(g.rng.integers(0, 256, (30, 40, 3), np.uint8)).save(
            photos / f"{index:02}.png"
        )

    def command(threads):
        flags = ("--preprocess", "unit", "-o", tmp_path / f"{threads}.npz", "--threads", threads)
        return "run", model, "--input", photos, *flags

    qmill(*command(1))
    qmill(*command(3))
    graphs.assert_same(*([dict(np.load(tmp_path / f"{threads}.npz"))] for threads in (1, 3)))
    (photos / "17.png").write_bytes((photos / "17.png").read_bytes()[:200])
    assert "17.png" in qmill.fails(*command(3))


def test_sessions_share_a_model_from_different_threads(qmill, tmp_path):
    g, path = network(tmp_path, 1)
    samples = g.samples(4)
    model = package.Model(graphs.quantize(qmill, path, samples))

    def results(threads):
        session = package.Session(model, threads=threads)
        return [session.run(None, sample)[0].copy() for sample in samples * 5]

    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(results, [1, 2, 1, 3]):
            np.testing.assert_array_equal(found, results(1))
