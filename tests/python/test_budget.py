"""Budgets, with labels and with a metric in Python."""

import numpy as np
import pytest

import qmill
from graphs import Graph

# Its last layer is so coarse that every budget has work to do.
COARSE = {
    "name": "coarse",
    "extends": "host_int8",
    "formats": {"signs": {"type": "int8", "range": [-1, 1], "symmetric": True}},
    "configs": {"coarse": {"input": "activation", "weight": "signs", "bias": "bias"}},
    "patterns": [{"match": "Gemm", "configs": "coarse"}],
}


def scores(model, x):
    return qmill.Session(model, threads=1).run(None, {"x0": x})[0]


def test_a_metric_is_held_to_its_drop_and_may_keep_its_models(model, x):
    wanted, seen = scores(model, x), []

    def closeness(candidate):
        seen.append(candidate)
        return -np.abs(scores(candidate, x) - wanted).mean()

    drop = -closeness(qmill.quantize(model, x, target=COARSE)) / 2
    seen.clear()
    result = qmill.quantize(model, x, target=COARSE, metric=closeness, max_drop=drop)
    assert len(seen) > 2
    assert 0 in map(closeness, list(seen))  # the float model, after the call that lent it
    assert result.report.budget.met and result.report.budget.changed > 0
    assert result.report.budget.reached == pytest.approx(-closeness(result))
    assert result.report.budget.reached <= drop


def test_a_broken_result_names_its_worst_layer_and_a_budget_says_its_cost():
    g = Graph()
    lifted = g("Gemm", g.input([32, 8]), np.eye(8), np.full(8, 1000.0))
    lowered = g("Gemm", lifted, np.eye(8), np.full(8, -1000.0))
    model, samples = g.model(g("Gemm", lowered, g.normal(8, 8))), g.samples(4)
    with pytest.warns(UserWarning, match="keeps only .* dB; 'gemm1' keeps .* min_sqnr"):
        qmill.quantize(model, samples)
    with pytest.warns(UserWarning, match="give about 100, not 8$"):
        qmill.quantize(model, g.normal(8, 8))
    summary = str(qmill.quantize(model, samples, min_sqnr=25).report)
    assert "33% of the multiply" in summary and "ms without the budget" in summary
    assert "left float   2 Gemm" in summary


def test_a_metrics_failure_is_raised(model, x):
    for metric, error in ((lambda _: 1 / 0, ZeroDivisionError), (lambda _: None, TypeError)):
        with pytest.raises(error):
            qmill.quantize(model, x, metric=metric, max_drop=1)
    with pytest.raises(qmill.DataError, match="no finite score"):
        qmill.quantize(model, x, max_drop=1, metric=lambda _: float("nan"))


def test_labels_belong_to_the_validation_data(model, x):
    others = np.random.default_rng(2).standard_normal((100, 3, 8, 8), np.float32)
    classes = scores(model, others).argmax(1)
    plain = qmill.quantize(model, x, target=COARSE)
    assert qmill.compare(model, plain, others, labels=classes).top1_quant < 90
    loader = iter([(others, classes)])
    result = qmill.quantize(model, x, target=COARSE, validation=loader, labels=True, max_drop=10)
    assert np.mean(scores(result, others).argmax(1) == classes) >= 0.9


def test_the_recipe_gives_the_model_again(model, x, tmp_path):
    options = {"target": COARSE, "effort": "fast"}
    result = qmill.quantize(model, x, min_sqnr=25, **options)
    assert qmill.compare(model, result, x).outputs[0].sqnr_db >= 25
    (tmp_path / "recipe.yaml").write_text(result.report.budget.recipe)
    assert bytes(qmill.quantize(model, x, recipe=tmp_path / "recipe.yaml", **options)) == bytes(
        result
    )


def test_a_budget_that_cannot_be_met_is_an_error_with_the_closest_model(model, x, tmp_path):
    with pytest.raises(qmill.BudgetError, match="the closest is") as caught:
        qmill.quantize(model, x, max_bytes=100, output=tmp_path / "q.onnx")
    closest = caught.value.model
    assert len(bytes(closest)) == closest.report.budget.reached
    assert "missed" in str(closest.report) and not any(tmp_path.iterdir())


def test_a_notebook_shows_the_page_with_each_layer(model, x):
    comparison = qmill.compare(model, qmill.quantize(model, x), x)
    assert comparison.layers
    for layer in comparison.layers:
        assert (layer.node or layer.name) in comparison._repr_html_()
    assert comparison._repr_html_().startswith("<iframe")
