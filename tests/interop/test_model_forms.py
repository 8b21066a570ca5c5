"""Streaming, float16, external data, changing shapes and control flow, from quantize to run."""

import numpy as np
import onnx
import pytest

from text_models import ENGINES, assert_follows, build, noise, quantize, run_theirs, sqnr

# ---- Streaming ----

# The sum grows far beyond any one sample, so a range from zero states would clip it.
ACCUMULATOR = """g (float[N, 8] sum, float[N, 8] x, float[N, P, 8] past)
    => (float[N, 8] y, float[N, 8] next, float[N, Q, 8] all) {
    next = Add(sum, x)
    y = MatMul(sum, w)
    one = Constant<value_ints = [1]>()
    row = Unsqueeze(x, one)
    all = Concat<axis = 1>(past, row)
}"""
STATES = ["--state", "next=sum", "--state", "all=past"]


@pytest.fixture
def accumulator(tmp_path):
    return build(ACCUMULATOR, tmp_path / "float.onnx", w=(8, 8))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("shape", [(5, 1, 8), (5, 3, 8), (5, 8)])
def test_states_start_from_zeros_and_are_fed_back(qmill, accumulator, engine, shape):
    x = noise(1, *shape)
    result = qmill.run(accumulator, {"x": x}, *STATES, "--engine", engine)
    np.testing.assert_array_equal(result["next"], x.cumsum(0))
    np.testing.assert_array_equal(result["all/4"], x.reshape(5, -1, 8).swapaxes(0, 1))


@pytest.mark.parametrize("engine", ENGINES)
def test_states_may_pass_through_and_swap(qmill, tmp_path, engine):
    text = """g (float[2] x, float[2] a, float[2] b) => (float[2] p, float[2] q) {
        p = Identity(b)
        q = Add(a, x)
    }"""
    flags = ["--state", "p=a", "--state", "q=b", "--engine", engine]
    feeds = {"x": np.ones((5, 2), np.float32)}
    result = qmill.run(build(text, tmp_path / "m.onnx"), feeds, *flags)
    assert result["p"][:, 0].tolist() == [0, 1, 1, 2, 2]


def test_calibration_and_comparison_follow_the_state(qmill, accumulator):
    x = np.abs(noise(1, 40, 1, 8))
    quantized = quantize(qmill, accumulator, [{"x": step} for step in x], *STATES, layers=1)
    expected, actual = (qmill.run(m, {"x": x}, *STATES)["y"] for m in (accumulator, quantized))
    assert sqnr(expected, actual) > 30
    data = accumulator.with_name("calib")
    report = qmill.json("compare", accumulator, quantized, "--data", data, *STATES)
    assert report["outputs"][0]["sqnr_db"] == pytest.approx(sqnr(expected, actual), abs=0.01)


@pytest.mark.parametrize(
    ("states", "status", "words"),
    [
        (["next"], 2, "--state takes OUTPUT=INPUT"),
        (["nxet=sum"], 1, "no output 'nxet' among 'y', 'next', 'all'; did you mean 'next'?"),
        (["next=some"], 1, "no input 'some'"),
        (["next=sum", "y=sum"], 1, "input 'sum' is a state already"),
        (["all=sum", "next=past"], 1, "sample 0: a state cannot be fed back: input 'sum'"),
    ],
)
def test_bad_states_are_refused(qmill, accumulator, tmp_path, states, status, words):
    np.save(tmp_path / "x.npy", noise(1, 2, 1, 8))
    call = ["run", accumulator, "--input", tmp_path / "x.npy", "-o", tmp_path / "y.npz"]
    assert words in qmill.fails(*call, *(f"--state={state}" for state in states), status=status)
    assert not (tmp_path / "y.npz").exists()


# ---- Other forms of model ----


def test_float16_keeps_its_inputs_outputs_and_tables(qmill, tmp_path):
    text = """g (float16[N, 4, 6, 6] x, int64[1] id, bool flag)
        => (float16[N, 4, 6, 6] inner, float16[N, 4, 6, 6] y) {
        inner = Conv<pads = [1, 1, 1, 1]>(x, w, b)
        r = Relu(inner)
        row = Gather(table, id)
        size = Shape(r)
        half = ConstantOfShape<value = float16[1] {14336}>(size)
        wide = Cast<to = 1>(row)
        back = Cast<to = 10>(wide)
        s = Sum(r, back, half)
        m = MatMul(s, v)
        y = If(flag) <
            then_branch = a () => (float16[N, 4, 6, 6] t) { t = Add(m, r) },
            else_branch = b () => (float16[N, 4, 6, 6] e) { e = Mul(m, half) }>
    }"""
    shapes = {"w": (4, 4, 3, 3), "b": (4,), "v": (6, 6), "table": (50, 6)}
    path = build(text, tmp_path / "half.onnx", np.float16, **shapes)
    feeds = [
        {"x": noise(i, 2, 4, 6, 6, dtype=np.float16), "id": np.array([i]), "flag": np.array(i < 49)}
        for i in range(50)
    ]
    quantized = quantize(qmill, path, feeds[:48], layers=2)
    before, after = onnx.load(path).graph, onnx.load(quantized).graph
    assert (after.input, after.output) == (before.input, before.output)
    assert {t.name: t.data_type for t in after.initializer}["table"] == onnx.TensorProto.FLOAT16
    for held_out in feeds[48:]:
        assert_follows(qmill, path, quantized, held_out)
    report = qmill.json("compare", path, quantized, "--data", tmp_path / "calib")
    assert {layer["name"] for layer in report["layers"]} >= {"s"}


def test_shapes_may_change_and_be_empty(qmill, tmp_path):
    text = """g (float[N, 4, H, W] x, float[N, T, 6] z) => (float[N, 4, H, W] y, float[N, T, T] a) {
        c = Conv<pads = [1, 1, 1, 1]>(x, w)
        r = Relu(c)
        s = Add(r, c)
        y = Conv<pads = [1, 1, 1, 1]>(s, w)
        q = MatMul(z, v)
        k = Transpose<perm = [0, 2, 1]>(q)
        a = MatMul(q, k)
    }"""
    path = build(text, tmp_path / "float.onnx", w=(4, 4, 3, 3), v=(6, 6))
    sizes = [(1, 9, 9, 0), (0, 5, 5, 3), (30, 12, 7, 9), (2, 3, 11, 1), (0, 4, 4, 2), (1, 2, 2, 0)]
    feeds = [
        {"x": noise(h, n, 4, h, w), "z": noise(w, n, t, 6).clip(-1, 1)} for n, h, w, t in sizes
    ]
    quantized = quantize(qmill, path, feeds[:3], layers=4)
    for held_out in feeds[3:]:
        expected = run_theirs(path, held_out)
        for engine in ENGINES:
            result = qmill.run(quantized, held_out, "--engine", engine)
            assert all(sqnr(expected[name], result[name]) > 20 for name in expected)
    assert_follows(qmill, path, quantized, feeds[3], least_db=20)


def test_bodies_and_functions_survive(qmill, tmp_path):
    text = """g (float[4, 8] x) => (float[4, 8] y, float[4, 8] scanned) {
        h = my.Dense(x, w)
        three = Constant<value = int64 {3}>()
        looped = Loop(three, "", h) <body = b (int64 i, bool c, float[4, 8] a)
            => (bool d, float[4, 8] t) {
            d = Identity(c)
            p = my.Dense(a, w)
            t = Add(p, h)
        }>
        last, scanned = Scan(start, looped) <num_scan_inputs = 1, body = s (float[8] a, float[8] e)
            => (float[8] n, float[8] o) {
            n = Add(a, e)
            o = Neg(n)
        }>
        y = MatMul(looped, w)
    }
    <domain: "my", opset_import: ["": 18]> Dense (x, w) => (y) {
        m = MatMul(x, w)
        y = Relu(m)
    }"""
    path = build(text, tmp_path / "float.onnx", w=(8, 8), start=(8,))
    quantized = quantize(qmill, path, [{"x": noise(i, 4, 8)} for i in range(32)], layers=2)
    assert {"Loop", "Scan"} <= {node.op_type for node in onnx.load(quantized).graph.node}
    assert_follows(qmill, path, quantized, {"x": noise(99, 4, 8)})


def test_a_model_without_inputs_runs_without_data(qmill, accumulator, tmp_path):
    path = build("g () => (float[2, 3] y) { y = Neg(w) }", tmp_path / "m.onnx", w=(2, 3))
    qmill("run", path, "-o", tmp_path / "y.npz")
    assert sqnr(run_theirs(path, {})["y"], np.load(tmp_path / "y.npz")["y"]) == np.inf
    assert "needs --input" in qmill.fails("run", accumulator, "-o", tmp_path / "y.npz", status=2)


# ---- External data ----

DENSE = "g (float[N, 64] x) => (float[N, 64] y) { y = MatMul(x, w) }"


def test_external_data_is_read_and_written(qmill, tmp_path):
    path = build(DENSE, tmp_path / "float.onnx", external="weights", w=(64, 64))
    quantized = quantize(qmill, path, [{"x": noise(0, 99, 64)}], "--external-data", layers=1)
    assert quantized.stat().st_size < 64 * 64 <= (tmp_path / "int8.onnx.data").stat().st_size
    assert_follows(qmill, path, quantized, {"x": noise(1, 3, 64)})


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("quantize", "float.onnx"),
        ("quantize", "old.data"),
        ("quantize", "old"),
        ("quantize", "link/float.onnx"),
        ("run", "old.data"),
    ],
)
def test_no_file_of_the_input_is_overwritten(qmill, tmp_path, command, output):
    path = build(DENSE, tmp_path / "float.onnx", external="old.data", w=(64, 64))
    (tmp_path / "link").symlink_to(tmp_path)
    np.save(tmp_path / "x.npy", noise(0, 9, 64))
    before = {file: file.read_bytes() for file in tmp_path.glob("*.*")}
    flags = ["--external-data", "--calib"] if command == "quantize" else ["--input"]
    message = qmill.fails(command, path, "-o", tmp_path / output, *flags, tmp_path / "x.npy")
    assert "the output would overwrite the input" in message
    assert {file: file.read_bytes() for file in tmp_path.glob("*.*")} == before
