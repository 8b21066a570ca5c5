"""The fused steps for attention and for its Softmax, against ONNX Runtime's separate operators."""

import numpy as np
import pytest

from graphs import (
    Graph,
    assert_close,
    assert_same,
    kernels,
    lowest_sqnr,
    quantize,
    run_ort,
    run_qmill,
)

BATCH, HEADS, SIZE = 2, 3, 20
LOWEST = np.finfo(np.float32).min


def heads(g, length, perm=(0, 2, 1, 3), count=HEADS):
    x = g.input([BATCH, length, count * SIZE])
    return g("Transpose", g("Reshape", x, [BATCH, -1, count, SIZE]), perm=perm)


def mix(g, weights, count=HEADS, perm=(0, 2, 1, 3)):
    return g("Transpose", g("MatMul", weights, heads(g, "S", count=count)), perm=perm)


def scores(g, count=HEADS):
    return g("MatMul", heads(g, "T"), heads(g, "S", (0, 2, 3, 1), count))


def hidden(g, *shape):
    return g("Greater", g.input(shape), 0.5)


def bert(g):
    return mix(g, g("Softmax", g("Add", g("Div", scores(g), 4.5), g.input([BATCH, 1, 1, "S"]))))


def pytorch(g):
    """Its keys are transposed by way of three axes. Some queries see no key at all."""
    keys = g("Transpose", g("Reshape", heads(g, "S"), [BATCH * HEADS, -1, SIZE]), perm=[0, 2, 1])
    keys = g("Mul", 0.4, g("Reshape", keys, [BATCH, HEADS, SIZE, -1]))
    blind = g("Or", hidden(g, 1, "T", 1), hidden(g, BATCH, 1, 1, "S"))
    masked = g(
        "Add", g("Where", blind, -np.inf, 0.0), g("MatMul", g("Mul", heads(g, "T"), -0.6), keys)
    )
    weights = g("Softmax", masked)
    return mix(g, g("Where", g("IsNaN", weights), 0.0, weights))


def gpt2(g):
    causal = g("Where", hidden(g, "T", "S"), g("Mul", scores(g), 0.2), LOWEST)
    return mix(g, g("Softmax", g("Add", causal, g.input(["S"]))))


def shared_keys(g):
    return mix(g, g("Softmax", g("Where", hidden(g, HEADS, 1, "S"), -9.0, scores(g, 1))), 1)


def bart(g):
    """Its products have three axes, and its mask four."""
    q, k, v = (g("Reshape", heads(g, length), [BATCH * HEADS, -1, SIZE]) for length in "TSS")
    flat = g("MatMul", q, g("Transpose", k, perm=[0, 2, 1]))
    sides = g("Shape", flat, start=1)
    wide = g("Reshape", flat, g("Concat", [BATCH, HEADS], sides, axis=0))
    masked = g("Add", wide, g.input([BATCH, 1, "T", "S"]))
    narrow = g("Reshape", masked, g("Concat", [-1], sides, axis=0))
    return g("MatMul", g("Softmax", narrow), v)


def queries_by_column(g):
    queries = g("Transpose", g.input([SIZE, "T"]))
    weights = g("Softmax", g("MatMul", queries, g.input([SIZE, "S"])))
    return g("MatMul", weights, g("Mul", g.input(["S", 7]), 3.0))


def result_by_column(g):
    return mix(g, g("Softmax", scores(g)), perm=(3, 0, 2, 1))


def keys_across_heads(g):
    """The Reshape cuts the axes of the Transpose unevenly, so that no strides describe it."""
    keys = g("Reshape", heads(g, "S"), [BATCH, HEADS, SIZE, -1])
    return mix(g, g("Softmax", g("MatMul", heads(g, "T"), keys)))


def scaled_mask(g):
    return mix(g, g("Softmax", g("Mul", g("Add", scores(g), g.input(["T", "S"])), 0.3)))


def mask_by_row(g):
    return mix(g, g("Softmax", g("Add", scores(g), g.input(["T", 1]))))


def mask_widens_scores(g):
    narrow = g("MatMul", g.input(["T", SIZE]), g.input([SIZE, "S"]))
    return mix(g, g("Softmax", g("Add", narrow, g.input([BATCH, HEADS, 1, "S"]))))


def values_widen_weights(g):
    return mix(g, g("Softmax", g("MatMul", g.input(["T", SIZE]), g.input([SIZE, "S"]))))


def weights_as_output(g):
    weights = g("Softmax", g("Div", scores(g), 4.5))
    return mix(g, weights), weights


def scores_as_output(g):
    raw = scores(g)
    return mix(g, g("Softmax", raw)), raw


# The steps of each form, but for views.
FORMS = {
    bert: "attention_f32",
    pytorch: "reference reference reference reference attention_f32",
    gpt2: "reference attention_f32",
    shared_keys: "reference attention_f32",
    bart: "attention_f32",
    queries_by_column: "rearrange multiply_f32 attention_f32",
    result_by_column: "attention_f32 rearrange",
    keys_across_heads: "rearrange attention_f32",
    **dict.fromkeys((scaled_mask, mask_by_row, mask_widens_scores, values_widen_weights)),
    **dict.fromkeys((weights_as_output, scores_as_output)),
}


@pytest.fixture(scope="module")
def has_kernels(qmill):
    return qmill.isas() != ["scalar"]


@pytest.mark.parametrize("form", FORMS)
def test_attention(qmill, tmp_path, has_kernels, form):
    g = Graph()
    model = g.save(tmp_path / "attention.onnx", *np.atleast_1d(form(g)).tolist())
    lengths = ((53, 37), (1, 9), (2, 1), (8, 8))
    samples = [g.samples(1, T=queries, S=keys)[0] for queries, keys in lengths]
    ours = run_qmill(qmill, model, samples, "--threads", 1)
    assert_close(ours, run_ort(model, samples), share=1e-5)
    assert_same(run_qmill(qmill, model, samples, "--threads", 4), ours)
    steps = [name for _, name in kernels(qmill, model, samples[0]) if name not in ("view", "fused")]
    if has_kernels and FORMS[form]:
        assert sorted(steps) == sorted(FORMS[form].split())
    elif has_kernels:
        assert "softmax" in steps


def flat(g):
    """With many keys its weights are so small that each row gets its own scale."""
    return mix(g, g("Softmax", g("Add", g("Div", scores(g), 9.0), g.input([BATCH, 1, 1, "S"]))))


def flat_and_blind(g):
    blind = g("Or", hidden(g, "T", 1), hidden(g, "S"))
    weights = g("Softmax", g("Where", blind, -np.inf, g("Div", scores(g), 9.0)))
    return g("MatMul", g("Where", g("IsNaN", weights), 0.0, weights), heads(g, "S"))


def then_layer(g):
    """Its result is codes."""
    return g("MatMul", gpt2(g), g.weights(SIZE, 5))


def odd_size(g):
    weights = g("Softmax", g("MatMul", g.input(["T", 7]), g.input([7, "S"])))
    return g("MatMul", weights, g.input(["S", 70]))


@pytest.mark.parametrize(
    "form", [bert, pytorch, shared_keys, bart, then_layer, odd_size, flat, flat_and_blind]
)
def test_attention_on_codes(qmill, tmp_path, has_kernels, form):
    """The last bits of a softmax may move a few of its codes by one step."""
    g = Graph()
    keys = 601 if form in (flat, flat_and_blind) else 37
    model = g.save(tmp_path / "attention.onnx", form(g))
    samples = [*g.samples(2, T=53, S=keys), *g.samples(1, T=2, S=3)]
    result = quantize(qmill, model, samples[:2])
    operators = kernels(qmill, result, samples[0])
    assert not has_kernels or ("Softmax", "attention_u8") in operators
    assert keys == 37 or "ReduceMax" in dict(operators)
    expected = run_qmill(qmill, result, samples, "--engine", "reference")
    for isa in qmill.isas():
        ours = run_qmill(qmill, result, samples, "--isa", isa, "--threads", 1)
        assert lowest_sqnr(ours, expected) > 60
    assert_same(run_qmill(qmill, result, samples, "--isa", isa, "--threads", 4), ours)
