"""The dynamic and weight-only modes, against the float model and against ONNX Runtime."""

import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from graphs import (
    Graph,
    assert_close,
    assert_same,
    constants,
    declare,
    kernels,
    lowest_sqnr,
    ort_operators,
    run_ort,
    run_qmill,
)

DYNAMIC = ("--mode", "dynamic")
INT8, INT4, FP16 = (("--mode", "weight-only", "--weights", t) for t in ("int8", "int4", "fp16"))
STANDARD = "--standard-ops"

# The flags, the least SQNR against float, our kernel and ONNX Runtime's operators.
MODES = {
    "dynamic": (DYNAMIC, 34, "dynamic_u8", "DynamicQuantizeMatMul MatMulIntegerToFloat"),
    "per token": ((*DYNAMIC, "--per-token"), 34, "dynamic_u8", "MatMulInteger"),
    "int8": (INT8, 38, "blocks_i8", "MatMulNBits"),
    "int4": (INT4, 18, "blocks_i8", "MatMulNBits"),
    "int4 by 16": ((*INT4, "--group-size", 16), 18, "blocks_i8", "MatMulNBits"),
    "int4 by 128": ((*INT4, "--group-size", 128), 16, "blocks_i8", "MatMulNBits"),
    "standard int8": ((*INT8, STANDARD), 38, "blocks_f32", None),
    "standard int4": ((*INT4, STANDARD), 18, "blocks_f32", "MatMulNBits"),
    "fp16": (FP16, 68, "gemm_f16", None),
}
each_mode = pytest.mark.parametrize("mode", MODES)


def convert(qmill, model, *flags):
    result = model.with_suffix(".out.onnx")
    report = qmill.json("quantize", model, "-o", result, *flags)
    onnx.checker.check_model(result, full_check=True)
    if STANDARD in flags:
        assert {node.domain for node in onnx.load(result).graph.node} == {""}
    return result, report


def bits_by_node(model):
    nodes = onnx.load(model).graph.node
    return {node.name: a.i for node in nodes for a in node.attribute if a.name == "bits"}


def check_everywhere(qmill, model, result, samples, least, agreement=70):
    """Near the float model, and nearer still to ONNX Runtime and to the other engines."""
    theirs = run_ort(result, samples)
    ours = run_qmill(qmill, result, samples, "--threads", 1)
    assert lowest_sqnr(ours, run_ort(model, samples)) > least
    assert lowest_sqnr(run_ort(result, samples, optimize=True), run_ort(model, samples)) > least - 2
    assert lowest_sqnr(ours, theirs) > agreement
    assert_same(run_qmill(qmill, result, samples, "--threads", 3), ours)
    for flags in (("--engine", "reference"), ("--isa", "scalar")):
        assert lowest_sqnr(run_qmill(qmill, result, samples, *flags), ours) > max(agreement, 50)


@each_mode
def test_products(qmill, tmp_path, mode):
    flags, least, kernel, fused = MODES[mode]
    g = Graph(opset=13)
    tokens, rows = g.input([2, "T", 75]), g.input([40, 160])
    outputs = [
        g("Add", g("MatMul", tokens, g.weights(130, 75).T), g.normal(130)),
        g("MatMul", tokens, g("Transpose", g.weights(3, 75))),
        g("Gemm", rows, g.weights(33, 160), g.normal(40, 1), transB=1, alpha=0.5, beta=2.0),
        g("Gemm", rows, g.weights(7, 40).T, g.normal(7), transA=1),
    ]
    model = g.save(tmp_path / "products.onnx", *outputs)
    samples = g.samples(2, T=1) + g.samples(1, T=101)
    result, report = convert(qmill, model, *flags)
    assert (report["layers_quantized"], report["left_float"]) == (4, [])
    check_everywhere(qmill, model, result, samples, least)
    assert [name for _, name in kernels(qmill, result, samples[0])].count(kernel) == 4
    # After a DequantizeLinear, ONNX Runtime keeps the product with transA as a float Gemm.
    operators = ort_operators(result)
    assert not fused or sum(operators[op] for op in fused.split()) == 4 - (STANDARD in flags)


def language_model(g, table):
    tokens = g.input([1, 9], np.int64)
    stored = g.constant(table)
    rows = g("Gather", stored, tokens)
    return rows, g("MatMul", g.input([1, 9, table.shape[1]]), g("Transpose", stored))


@each_mode
@pytest.mark.parametrize("width", [64, 90])
def test_a_tied_embedding_is_stored_once(qmill, tmp_path, mode, width):
    flags, least, kernel, _ = MODES[mode]
    g = Graph()
    model = g.save(tmp_path / "tied.onnx", *language_model(g, g.normal(300, width)))
    samples = [{**sample, "x0": g.rng.integers(-300, 300, (1, 9))} for sample in g.samples(2)]
    result, _ = convert(qmill, model, *flags)
    assert sum(a.size >= 300 * 32 for a in constants(onnx.load(result)).values()) == 1
    check_everywhere(qmill, model, result, samples, least)
    assert kernel in [name for _, name in kernels(qmill, result, samples[0])]
    outside = {**samples[0], "x0": np.full((1, 9), 300)}
    np.savez(tmp_path / "outside.npz", **outside)
    message = qmill.fails("run", result, "--input", tmp_path / "outside.npz", "-o", tmp_path / "y")
    assert "300" in message


@pytest.mark.parametrize("mode", ["dynamic", "int4"])
@pytest.mark.parametrize(("alpha", "divisor"), [(0.5, 1.0), (1.0, 8.0), (-2.0, 3.0)])
def test_a_tied_embedding_is_stored_once_despite_a_factor(qmill, tmp_path, mode, alpha, divisor):
    flags, least, _, _ = MODES[mode]
    g = Graph()
    table = g.constant(g.normal(300, 64))
    rows = g("Gather", table, g.input([9], np.int64))
    scores = g("Gemm", g.input([9, 64]), table, g.normal(300), transB=1, alpha=alpha, beta=2.0)
    model = g.save(tmp_path / "tied.onnx", rows, g("Div", scores, divisor))
    samples = [{**sample, "x0": np.arange(9)} for sample in g.samples(2)]
    result, report = convert(qmill, model, *flags)
    assert report["layers_quantized"] == 2
    assert sum(a.size >= 300 * 32 for a in constants(onnx.load(result)).values()) == 1
    assert lowest_sqnr(run_qmill(qmill, result, samples), run_ort(model, samples)) > least


@pytest.mark.parametrize("flags", [DYNAMIC, INT8, INT4])
def test_huge_inputs_with_nearly_equal_weights_keep_their_effect(qmill, tmp_path, flags):
    g = Graph()
    table = g.normal(300, 64) / 8
    table[:, 5] = 0.25 + g.normal(300) / 1000
    rows, scores = language_model(g, table)
    model = g.save(tmp_path / "outlier.onnx", rows, g("Softmax", scores))
    samples = [{**sample, "x0": np.arange(9)[None]} for sample in g.samples(4)]
    for sample in samples:
        sample["x1"][..., 5] += 200
    assert refinement_gain(qmill, model, samples, flags) > 10


def refinement_gain(qmill, model, samples, flags):
    """In decibels. ONNX Runtime must agree with the refined model."""
    expected = run_ort(model, samples)
    plain = run_qmill(qmill, convert(qmill, model, *flags, "--effort", "fast")[0], samples)
    result, _ = convert(qmill, model, *flags)
    refined = run_qmill(qmill, result, samples)
    assert lowest_sqnr(refined, run_ort(result, samples)) > 45
    return lowest_sqnr(refined, expected) - lowest_sqnr(plain, expected)


@pytest.mark.parametrize(("flags", "least"), [(DYNAMIC, 5), (INT4, 1.5), ((*INT4, STANDARD), 1.5)])
@pytest.mark.parametrize("source", ["norm", "two norms", "product"])
def test_large_inputs_are_foreseen_from_the_weights(qmill, tmp_path, source, flags, least):
    g = Graph(opset=20)
    gains = np.where(np.arange(256) % 100 == 7, 14.0, 1.0)
    x, ones = g.input([2, 9, 256]), np.ones(256)
    if source == "product":
        x = g("Gelu", g("Add", g.normal(256), g("MatMul", x, g.weights(256, 256) * gains)))
    else:
        x = g("LayerNormalization", x, gains)
    if source == "two norms":
        x = g("LayerNormalization", g("Add", g.input([2, 9, 256]), x), ones)
    # Large inputs with small weights suffer from their own rounding, and others from the weights'.
    weights = g.weights(96, 256) / (gains if flags == DYNAMIC else 1)
    model = g.save(tmp_path / "large.onnx", g("MatMul", x, weights.T))
    assert refinement_gain(qmill, model, g.samples(2), flags) > least


def test_a_mask_stays_float_and_a_minor_table_int8(qmill, tmp_path):
    g = Graph()
    tokens = g.input([4], np.int64)
    tables = g.normal(900, 32), g.normal(16, 32), np.triu(np.full((16, 32), -np.inf), 1)
    model = g.save(tmp_path / "tables.onnx", *(g("Gather", table, tokens) for table in tables))
    result, report = convert(qmill, model, *INT4)
    assert [entry["node"] for entry in report["left_float"]] == ["gather2"]
    assert bits_by_node(result) == {"gather0": 4, "gather1": 8}
    check_everywhere(qmill, model, result, [{"x0": np.int64([0, 3, 15, 7])}], 18)


def test_scales_per_token_keep_small_tokens(qmill, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "tokens.onnx", g("MatMul", g.input([3, 64]), g.normal(64, 16)))
    x = g.normal(3, 64) * np.float32([[1000], [1], [0]])
    (expected,) = run_ort(model, [{"x0": x}])[0].values()
    (got,) = qmill.run(convert(qmill, model, *DYNAMIC, "--per-token")[0], {"x0": x}).values()
    assert lowest_sqnr([{"y": got[1]}], [{"y": expected[1]}]) > 34
    assert not got[2].any()


def test_dynamic_weights_have_safe_pairs(qmill, tmp_path):
    g = Graph()
    model = g.save(tmp_path / "pairs.onnx", g("MatMul", g.input([3, 64]), 1 + g.normal(64, 8) / 9))
    stored = constants(onnx.load(convert(qmill, model, *DYNAMIC)[0])).values()
    (codes,) = (array.astype(int) for array in stored if array.shape == (64, 8))
    assert 126 <= np.abs(codes[::2] + codes[1::2]).max() <= 128


@pytest.mark.parametrize("flags", [DYNAMIC, INT4])
def test_a_float16_model_keeps_its_types(qmill, tmp_path, flags):
    g = Graph()
    x = g.input([4, 64], np.float16)
    y = g("Gemm", x, g.weights(20, 64).astype(np.float16), np.ones(20, np.float16), transB=1)
    model = g.save(tmp_path / "half.onnx", y)
    samples = [{"x0": g.normal(4, 64).astype(np.float16)}]
    check_everywhere(qmill, model, convert(qmill, model, *flags)[0], samples, 18, agreement=55)


@pytest.mark.parametrize(
    ("flags", "least", "kernel"),
    [
        (DYNAMIC, 30, "recurrent_u8"),
        ((*DYNAMIC, STANDARD), 30, "recurrent_u8"),
        (FP16, 60, "recurrent_f32"),
        (INT8, 36, "recurrent_f32"),
    ],
)
@pytest.mark.parametrize(
    ("op", "blocks", "attributes"),
    [("LSTM", 4, {}), ("GRU", 3, {}), ("GRU", 3, {"linear_before_reset": 1}), ("RNN", 1, {})],
)
def test_recurrent_layers(qmill, tmp_path, op, blocks, attributes, flags, least, kernel):
    g = Graph()
    w, r = (g.weights(2 * blocks * 21, size).reshape(2, -1, size) / 2 for size in (13, 21))
    inputs = [g.input([7, 3, 13]), w, r, g.normal(2, 2 * blocks * 21) / 4, np.int32([7, 2, 5])]
    outputs = g(op, *inputs, outputs=2, hidden_size=21, direction="bidirectional", **attributes)
    model = g.save(tmp_path / "recurrent.onnx", *outputs)
    samples = g.samples(2)
    assert_close(run_qmill(qmill, model, samples), run_ort(model, samples))
    result, _ = convert(qmill, model, *flags)
    check_everywhere(qmill, model, result, samples, least, 30 if "dynamic" in flags else 70)
    assert kernel in [name for _, name in kernels(qmill, result, samples[0])]
    assert ("DynamicQuantizeLSTM" in ort_operators(result)) == (op == "LSTM" and flags == DYNAMIC)


def test_recurrent_layers_share_weights(qmill, tmp_path):
    g = Graph()
    w = g.constant(g.weights(27, 9)[None])
    outputs = [g("GRU", g.input([5, 2, 9]), w, w, hidden_size=9) for _ in range(2)]
    model, samples = g.save(tmp_path / "twins.onnx", *outputs), g.samples(1)
    result, _ = convert(qmill, model, *DYNAMIC)
    check_everywhere(qmill, model, result, samples, 30, agreement=30)
    assert [name for _, name in kernels(qmill, result, samples[0])].count("recurrent_u8") == 2


@pytest.mark.parametrize(
    ("bits", "zero_points", "level"),
    [(2, False, 0), (4, False, 4), (4, True, 0), (4, True, 4), (8, True, 0), (8, True, 4)],
)
def test_other_tools_matmulnbits(qmill, tmp_path, bits, zero_points, level):
    g = Graph()
    codes = g.rng.integers(0, 256, (19, 3, 32 * bits // 8), np.uint8)
    inputs = [g.input([6, 70]), codes, g.rng.uniform(0.5, 2, 19 * 3)]
    if zero_points:
        inputs.append(g.rng.integers(0, 256, 19 * -(-3 * bits // 8), np.uint8))
    settings = {"K": 70, "N": 19, "bits": bits, "block_size": 32, "accuracy_level": level}
    y = g("MatMulNBits", *inputs, domain="com.microsoft", **settings)
    model = g.save(tmp_path / "nbits.onnx", declare(y, np.float32, [6, 19]))
    samples = g.samples(2)
    for engine in ("fast", "reference"):
        got = run_qmill(qmill, model, samples, "--engine", engine)
        assert lowest_sqnr(got, run_ort(model, samples)) > 70


def test_a_matmulnbits_with_too_few_codes_is_refused(qmill, tmp_path):
    g = Graph()
    inputs = [g.input([1, 64]), np.zeros((4, 1, 16), np.uint8), np.ones(8)]
    y = g("MatMulNBits", *inputs, domain="com.microsoft", K=64, N=4, block_size=32)
    model = g.save(tmp_path / "short.onnx", declare(y, np.float32, [1, 4]))
    assert "matmulnbits0" in qmill.fails("bench", model)


def every_layer(g, width, mean=0):
    tokens, table = g.input([5, 1], np.int64), g.normal(70, width)
    rows = g("Gather", table, tokens)
    w, r = (g.weights(3 * 32, size)[None] for size in (width, 32))
    states = g("Squeeze", g("GRU", rows, w, r, hidden_size=32), [1, 2])
    return rows, g("Gemm", states, mean + g.normal(32, 8) / 9)


@pytest.mark.parametrize(
    ("target", "flags", "left"),
    [
        *(("host_int8", flags, "") for flags in (DYNAMIC, INT8, INT4, (*INT4, STANDARD), FP16)),
        ("qnnpack", DYNAMIC, ""),
        ("qnnpack", INT8, "gru1 gemm3"),
        ("qnnpack", INT4, "gru1 gemm3"),
        ("qnnpack", FP16, "gather0"),
        ("x86", DYNAMIC, ""),
        ("x86", INT4, "gru1 gemm3"),
        ("x86", FP16, "gather0"),
        ("xnnpack", DYNAMIC, "gather0 gru1"),
    ],
)
def test_a_target_gets_what_it_has_configs_for(qmill, tmp_path, target, flags, left):
    g = Graph()
    model = g.save(tmp_path / "layers.onnx", *every_layer(g, 300, mean=target == "x86"))
    result, report = convert(qmill, model, *flags, "--target", target)
    assert [entry["node"] for entry in report["left_float"]] == left.split()
    qmill("inspect", result, "--target", target)
    samples = [{"x0": np.int64([[3], [69], [-1], [0], [3]])}]
    assert lowest_sqnr(run_qmill(qmill, result, samples), run_ort(model, samples)) > 10
    run_ort(result, samples)  # it saturates on weights without safe pairs, but it must load them
    if (target, flags) == ("x86", DYNAMIC):
        (codes,) = (a for a in constants(onnx.load(result)).values() if a.shape == (32, 8))
        assert np.abs(codes[::2].astype(int) + codes[1::2]).max() <= 128


@pytest.mark.parametrize(("flags", "least"), [(INT8, 39), (INT4, 15)])
def test_a_bag_of_rows_with_one_scale_each(qmill, tmp_path, flags, least):
    g = Graph()
    table = (g.normal(40, 300) + 1) * g.rng.uniform(0.1, 9, (40, 1))
    bags = g("ReduceSum", g("Gather", table, g.input([4, 3], np.int64)), [1], keepdims=0)
    model = g.save(tmp_path / "bags.onnx", bags)
    result, _ = convert(qmill, model, *flags, "--target", "qnnpack")
    check_everywhere(qmill, model, result, [{"x0": g.rng.integers(0, 40, (4, 3))}], least)
    steps = qmill.json("bench", result, "--runs", 1, "--profile")["steps"]
    assert steps[0]["bytes"] < 40 * 300 * 4, "the table is no longer packed"


@pytest.mark.parametrize(
    ("target", "flags"), [("trt_int8", DYNAMIC), ("qnnpack", (*INT4, "--group-size", 32))]
)
def test_a_target_without_the_mode_is_refused(qmill, tmp_path, target, flags):
    g = Graph()
    model = g.save(tmp_path / "layers.onnx", *every_layer(g, 64))
    message = qmill.fails("quantize", model, "-o", tmp_path / "y.onnx", *flags, "--target", target)
    assert f"{target} takes none of the model's layers in the {flags[1]} mode" in message


def test_a_recipe_chooses_layers_and_widths(qmill, tmp_path):
    g = Graph()
    y = g("Flatten", g.conv(g.input([1, 2, 4, 4]), 2, 2))
    for _ in range(3):
        y = g("MatMul", y, g.normal(32, 32))
    recipe = tmp_path / "recipe.yaml"
    recipe.write_text(
        "version: 1\noverrides:\n"
        "  - {name: matmul2, platform: fp32}\n  - {name: matmul3, weight_bits: 8}\n"
    )
    model = g.save(tmp_path / "layers.onnx", y)
    result, report = convert(qmill, model, *INT4, "--recipe", recipe)
    assert [entry["node"] for entry in report["left_float"]] == ["conv0", "matmul2"]
    assert bits_by_node(result) == {"matmul3": 8, "matmul4": 4}
    assert "already quantized" in qmill.fails(
        "quantize", result, *INT8, "-o", tmp_path / "again.onnx", status=2
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--weights", "fp16"), "weight-only mode"),
        ((*DYNAMIC, "--weights", "int4"), "weight-only mode"),
        ((*DYNAMIC, "--group-size", 32), "group size"),
        ((*FP16, "--group-size", 32), "group size"),
        ((*INT4, "--group-size", 48), "16, 32, 64, 128 or 256"),
        ((*DYNAMIC, "--policy", "all-in"), "static mode"),
        ((*INT8, "--per-token"), "dynamic mode"),
    ],
)
def test_settings_of_another_mode_are_refused(qmill, tmp_path, flags, words):
    g = Graph()
    model = g.save(tmp_path / "one.onnx", g("MatMul", g.input([1, 32]), g.normal(32, 4)))
    assert words in qmill.fails("quantize", model, "-o", tmp_path / "out.onnx", *flags, status=2)


@pytest.mark.parametrize("flags", [DYNAMIC, INT4, FP16])
def test_zero_weights_stay_zero_and_a_nan_is_refused(qmill, tmp_path, flags):
    def model_of(value):
        g = Graph()
        return g.save(tmp_path / "w.onnx", g("MatMul", g.input([1, 32]), np.full((32, 70), value)))

    result, _ = convert(qmill, model_of(0.0), *flags)
    (y,) = qmill.run(result, {"x0": np.ones((1, 32), np.float32)}).values()
    assert not y.any()
    message = qmill.fails("quantize", model_of(np.nan), "-o", tmp_path / "nan.onnx", *flags)
    assert "'c0' hold a NaN" in message


@pytest.mark.parametrize("flags", [DYNAMIC, INT4])
def test_a_nan_input_is_refused_where_it_would_become_a_code(qmill, tmp_path, flags):
    g = Graph()
    model = g.save(tmp_path / "w.onnx", g("MatMul", g.input([1, 32]), g.weights(32, 70)))
    result, _ = convert(qmill, model, *flags)
    np.save(tmp_path / "x.npy", np.full((1, 32), np.nan, np.float32))
    assert "NaN" in qmill.fails(
        "run", result, "--input", tmp_path / "x.npy", "-o", tmp_path / "y.npz"
    )


def test_a_large_result_stays_out_of_private_memory(qmill, tmp_path):
    if b"__asan_init" in Path(qmill.binary).read_bytes():
        pytest.skip("the sanitizer needs more address space than the limit allows")
    count, width, limit = 16, 4096, 400 << 20
    g = Graph()
    y = g.input([1, width])
    for index in range(count):
        weights = TensorProto(name=f"w{index}", data_type=TensorProto.FLOAT, dims=[width, width])
        weights.data_location = TensorProto.EXTERNAL
        weights.external_data.add(key="location", value="weights")
        g.constants.append(weights)
        y = g("MatMul", y, g("Transpose", weights.name))
    np.ones((width, width), np.float32).tofile(tmp_path / "weights")
    model = tmp_path / "large.onnx"
    model.write_bytes(g.model(declare(y, np.float32, [1, width])).SerializeToString())
    result = tmp_path / "out.onnx"
    done = qmill.call(
        *("quantize", model, "-o", result, *FP16, "--threads", 1),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
    )
    assert done.returncode == 0, done.stderr
    assert result.stat().st_size > 2 * count * width * width > limit
    result.unlink()


@pytest.mark.parametrize("threads", [1, 2])
def test_the_example_decodes_with_a_cache(qmill, tmp_path, threads):
    g = Graph(seed=3)
    tokens, past = g.input([1, "T"], np.int64), g.input([1, "P", 32])
    table = g.constant(g.normal(26, 32))
    rows = g("Gather", table, tokens)
    cache = g("Concat", past, g("MatMul", rows, g.weights(32, 32)), axis=1)
    attention = g("Softmax", g("MatMul", rows, g("Transpose", cache, perm=[0, 2, 1])))
    state = g("Sin", g("MatMul", g("MatMul", attention, cache), g.normal(32, 32)))
    logits = g("MatMul", state, g("Transpose", table))
    model, _ = convert(qmill, g.save(tmp_path / "decoder.onnx", logits, cache), *FP16)

    text, feeds = "ab", {tokens: np.int64([[0, 1]]), past: np.zeros((1, 0, 32), np.float32)}
    for _ in range(12):
        (outputs,) = run_ort(model, [feeds])
        feeds = {tokens: outputs[logits][:, -1:].argmax(2), past: outputs[cache]}
        text += chr(ord("a") + feeds[tokens].item())
    assert len(set(text)) > 4
    vocabulary = tmp_path / "tokens"
    vocabulary.write_text("".join(f"{ord('a') + index:x}\n" for index in range(26)))
    command = [
        Path(qmill.binary).with_name("generate"),
        model,
        vocabulary,
        "ab",
        "12",
        str(threads),
    ]
    assert subprocess.check_output(command, text=True) == f"{text}\n"
