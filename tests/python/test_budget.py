"""A budget in the user's own metric."""

import numpy as np
import pytest

import qmill


def scores(model, x):
    session = qmill.Session(model, threads=1)
    return session.run(None, {session.get_inputs()[0].name: x})[0]


def test_a_metric_is_met_and_its_recipe_gives_the_same_model(model, x, tmp_path):
    def metric(candidate):
        return -float(np.abs(scores(candidate, x) - scores(model, x)).mean())

    options = {"weights": "int4", "threads": 1}
    allowed = -metric(qmill.quantize(model, x, **options)) / 3
    result = qmill.quantize(model, x, max_drop=allowed, metric=metric, **options)
    budget = result.report.budget
    assert budget.changed > 0 and budget.reached == -metric(result) <= allowed
    (recipe := tmp_path / "recipe.yaml").write_text(budget.recipe)
    assert bytes(qmill.quantize(model, x, recipe=recipe, **options)) == bytes(result)

    with pytest.raises(qmill.BudgetError) as missed:
        qmill.quantize(model, x, max_drop=0, metric=metric, **options)
    assert 0 < -metric(missed.value.model) <= allowed


def test_a_metric_without_a_score_is_refused(model, x):
    with pytest.raises(qmill.Error, match="no finite score"):
        qmill.quantize(model, x, max_drop=1, metric=lambda _: float("nan"))
