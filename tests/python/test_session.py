"""Session, against ONNX Runtime's."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest

import qmill
from graphs import Graph, ort_session


@pytest.mark.parametrize("options", [{}, {"engine": "reference"}, {"isa": "scalar", "threads": 2}])
def test_it_gives_what_onnx_runtime_gives(model, x, options):
    ours, theirs = qmill.Session(model, **options), ort_session(model)
    for rows in (x, x[:1], x[:5], x[5:10]):
        feeds = {ours.get_inputs()[0].name: rows}
        np.testing.assert_allclose(ours.run(None, feeds), theirs.run(None, feeds), atol=1e-5)
    assert [port.name for port in ours.get_outputs()] == [p.name for p in theirs.get_outputs()]


def test_outputs_are_chosen_by_name_and_outlast_the_session():
    g = Graph()
    x = g.input(["N"])
    session = qmill.Session(g.model(g("Neg", x), g("Identity", x)))
    given = np.float32([1, 2])
    same, negated = session.run(["identity1_0", "neg0_0"], {"x0": given})
    given[:] = 7
    assert session.run(None, {"x0": []})[0].shape == (0,)
    session.run(None, {"x0": np.zeros(1000, np.float32)})
    del session
    assert (same.tolist(), negated.tolist()) == ([1, 2], [-1, -2])


def test_dense_inputs_are_not_copied():
    g = Graph()
    session = qmill.Session(g.model(g("ReduceMax", g.input(["N"]), keepdims=0)))
    x = np.arange(1 << 20, dtype=np.float32)
    x.flags.writeable = False
    tracemalloc.start()
    (largest,) = session.run(None, {"x0": x})
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert largest == x[-1] and peak < x.nbytes / 10


def test_any_layout_is_taken(model, x):
    session = qmill.Session(model)
    (wanted,) = session.run(None, {"x0": x})
    unaligned = np.frombuffer(b"\0" + x.tobytes(), np.float32, offset=1).reshape(x.shape)
    strided = np.repeat(x, 2, 0)[::2]
    for form in (np.asfortranarray(x), x.astype(">f4"), strided, unaligned, x.tolist()):
        np.testing.assert_array_equal(session.run(None, {"x0": form})[0], wanted)


@pytest.mark.parametrize("dtype", [bool, np.int64, np.float16, ml_dtypes.bfloat16, ml_dtypes.int4])
def test_types_make_the_round_trip(dtype):
    g = Graph(opset=21)
    proto = g.model(g("Transpose", g.input([2, 3], dtype)))
    x = np.arange(-3, 3).reshape(2, 3).astype(dtype)
    (y,) = qmill.Session(proto).run(None, {"x0": x})
    assert y.dtype == x.dtype and y.tolist() == x.T.tolist()


def test_threads_may_share_one(model, x):
    session = qmill.Session(model, threads=1)
    (wanted,) = session.run(None, {"x0": x})
    sizes = list(range(1, 25)) * 8
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda rows: session.run(None, {"x0": x[:rows]})[0], sizes)
    for rows, got in zip(sizes, results, strict=True):
        np.testing.assert_allclose(got, wanted[:rows], atol=1e-5)


def test_states_are_fed_back(tmp_path):
    g = Graph()
    proto = g.model(g("Add", g.input([1, 2]), g.input([1, 2])))
    session = qmill.Session(qmill.Model(proto, states={"add0_0": "x1"}))
    steps = np.arange(8, dtype=np.float32).reshape(4, 2)
    session.run_data(steps, tmp_path / "sums.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "sums.npz")["add0_0"], steps.cumsum(0))


def test_profile(model, x):
    session = qmill.Session(model, profile=True, threads=1, isa="scalar")
    session.run(None, {"x0": x[:1]})
    assert (session.isa, session.threads) == ("scalar", 1)
    assert {step.node: step.macs for step in session.profile()}["gemm7"] == 1280


@pytest.mark.parametrize(
    ("names", "feeds", "error", "words"),
    [
        (None, {}, qmill.DataError, r"takes the inputs \['x0'\], not \[\]"),
        (None, {"x": 0}, qmill.DataError, r"not \['x'\]"),
        (None, [0], TypeError, "in a dict"),
        (None, {"x0": np.zeros((1, 3, 8, 8))}, qmill.DataError, "net.onnx.*float32.*float64"),
        (None, {"x0": np.zeros(3, "f")}, qmill.DataError, r"input 'x0'.*\[3\]"),
        (None, {"x0": np.array(["a"])}, qmill.DataError, "no tensors of str"),
        (["y"], {}, qmill.ArgumentError, "no output 'y'"),
        ("gemm7_0", {}, TypeError, "a list of names"),
    ],
)
def test_a_bad_run_is_refused_and_the_next_works(model, x, names, feeds, error, words):
    session = qmill.Session(model)
    with pytest.raises(error, match=words):
        session.run(names, feeds)
    assert session.run(None, {"x0": x})[0].shape == (24, 10)


def test_bad_options_and_operators_are_refused(model):
    for options in ({"threads": -1}, {"threads": 0}, {"engine": "slow"}, {"isa": "mmx"}):
        with pytest.raises(qmill.ArgumentError):
            qmill.Session(model, **options)
    proto = onnx.load(model)
    proto.graph.node[1].op_type = "Unheard"
    with pytest.raises(qmill.UnsupportedError, match="Unheard"):
        qmill.Session(proto)
