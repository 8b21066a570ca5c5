"""The node tests of the onnx package, through `qmill run`."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest

import node_cases
from node_cases import Verdict


@pytest.fixture(scope="module")
def outcomes(qmill):
    return node_cases.judge_all(qmill.binary)


def having(outcomes, *verdicts):
    return [outcome for outcome in outcomes if outcome.verdict in verdicts]


def test_nearly_all_pass(outcomes):
    assert len(having(outcomes, Verdict.PASSED)) >= 0.95 * len(outcomes) > 1000


def test_none_is_wrong_or_crashes(outcomes):
    failures = having(outcomes, Verdict.WRONG, Verdict.CRASHED)
    assert not {outcome.case.name: outcome.message for outcome in failures}


def test_a_refusal_names_its_cause(outcomes):
    for outcome in having(outcomes, Verdict.REFUSED):
        model = outcome.case.model
        names = [node.op_type for node in node_cases.all_nodes(model.graph)]
        names += [f"opset {opset.version}" for opset in model.opset_import]
        assert any(re.search(rf"\b{name}\b", outcome.message) for name in names), outcome.case.name
        assert "Sanitizer" not in outcome.message
        assert "runtime error" not in outcome.message


def test_the_disputed_cases_agree_with_onnx_runtime(outcomes):
    for outcome in having(outcomes, Verdict.DISPUTED):
        case = outcome.case
        inputs, expected = node_cases.data_of(case)
        feed = dict(zip((port.name for port in case.model.graph.input), inputs, strict=True))
        theirs = onnxruntime.InferenceSession(case.model.SerializeToString()).run(None, feed)[0]
        they_pass = np.allclose(theirs, expected[0], rtol=case.rtol, atol=case.atol)
        assert not they_pass or theirs.dtype == np.float16, case.name
        tolerance = 4 * np.finfo(theirs.dtype).eps * max(abs(theirs).max(), 1)
        np.testing.assert_allclose(outcome.outputs[0], theirs, rtol=0, atol=tolerance)


def test_the_table_in_the_docs_is_current(outcomes):
    page = node_cases.PAGE.read_text()
    if f"With onnx {onnx.__version__}," not in page:
        pytest.skip("the table is for another release of onnx")
    assert page == node_cases.updated_page(outcomes), "run scripts/node_cases.py build/qmill"
