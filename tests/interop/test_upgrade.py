"""Models of opsets 7 to 12 keep their meaning, and become valid models of opset 13."""

import numpy as np
import pytest
from onnx import helper

from small_models import (
    Constant,
    assert_agree,
    declare,
    model_of,
    one_node,
    refusal,
    run_ours,
    run_theirs,
)


def noise(*shape, dtype=np.float32):
    return np.random.default_rng(shape).normal(size=shape).astype(dtype)


def scales(*values):
    return Constant([1, 1, *values], np.float32)


def batch_norm(*shape, spatial):
    parameters = [Constant(abs(noise(*shape)) + offset, np.float32) for offset in range(4)]
    return one_node("BatchNormalization", X, *parameters, spatial=spatial, opset=7)


def in_a_branch():
    nodes = [
        helper.make_node("Clip", ["x"], ["clipped"], min=-0.5),
        helper.make_node("Softmax", ["clipped"], ["soft"]),
        helper.make_node("Unsqueeze", ["soft"], ["inner"], axes=[0]),
    ]
    branch = helper.make_graph(nodes, "branch", [], [declare("inner", X[None])])
    node = helper.make_node("If", ["flag"], ["y"], then_branch=branch, else_branch=branch)
    return model_of([node], {"x": X, "flag": np.array(True)}, ["y"], opset=9)


def of_unknown_rank():
    nodes = [helper.make_node("Squeeze", ["x"], ["s"]), helper.make_node("Softmax", ["s"], ["y"])]
    return model_of(nodes, {"x": X[None]}, ["y"], opset=11)


X = noise(2, 3, 4, 5)
CASES = {
    "Clip, both bounds": one_node("Clip", X, min=-0.5, max=0.25, opset=7),
    "Clip, upper bound only": one_node("Clip", X, max=0.25, opset=10),
    "Clip, new already": one_node("Clip", X, Constant(0, np.float32), opset=11),
    "Pad with a value": one_node("Pad", X, pads=[0, 0, 1, 2, 0, 0, 3, -1], value=1.5, opset=7),
    "Pad, reflecting": one_node("Pad", X, pads=[0, 0, 1, 2] * 2, mode="reflect", opset=10),
    "Slice": one_node("Slice", X, starts=[1, -3], ends=[99, -1], axes=[1, 3], opset=9),
    "Slice without axes": one_node("Slice", X, starts=[1], ends=[2], opset=7),
    "Squeeze": one_node("Squeeze", noise(1, 3, 1), axes=[-1], opset=11),
    "Squeeze without axes": one_node("Squeeze", noise(1, 3, 1), opset=7),
    "Unsqueeze": one_node("Unsqueeze", X, axes=[0, 3], opset=9),
    "Split": one_node("Split", X, axis=3, split=[1, 4], outputs=2, opset=11),
    "Split evenly": one_node("Split", X, axis=2, outputs=2, opset=7),
    "ReduceSum": one_node("ReduceSum", X, axes=[1, 3], keepdims=0, opset=12),
    "ReduceSum of all": one_node("ReduceSum", X, opset=7),
    "TopK": one_node("TopK", X, k=2, outputs=2, opset=9),
    "Dropout": one_node("Dropout", X, ratio=0.5, opset=7),
    "Scatter": one_node("Scatter", noise(3, 2), Constant([[2, 0]]), noise(1, 2), opset=9),
    "Upsample by attribute": one_node("Upsample", X, scales=[1.0, 1.0, 2.0, 1.5], opset=7),
    "Upsample, linear": one_node("Upsample", X, scales(2, 3), mode="linear", opset=9),
    "Resize, growing": one_node("Resize", X, scales(1.5, 2.5), opset=10),
    "Resize, shrinking": one_node("Resize", X, scales(0.6, 0.7), opset=10),
    "Resize, both ways": one_node("Resize", X, scales(0.6, 1.5), opset=10),
    "Resize by an input": one_node("Resize", X, scales(1.5, 0.7).array, opset=10),
    "Resize, linear": one_node("Resize", X, scales(0.6, 1.5), mode="linear", opset=10),
    "Resize-11": one_node("Resize", X, Constant([], np.float32), scales(2, 1.5), opset=11),
    "BatchNormalization by channel": batch_norm(3, spatial=1),
    "BatchNormalization by element": batch_norm(3, 4, 5, spatial=0),
    "Softmax flattens from axis 1": one_node("Softmax", X, opset=7),
    "Softmax on the last axis": one_node("Softmax", X, axis=3, opset=11),
    "Softmax before axes of 1": one_node("Softmax", noise(2, 5, 1, 1), opset=9),
    "Softmax of unknown rank": of_unknown_rank(),
    "LogSoftmax": one_node("LogSoftmax", X, axis=-2, opset=12),
    "Hardmax": one_node("Hardmax", X, axis=2, opset=11),
    "in a subgraph": in_a_branch(),
}


@pytest.mark.parametrize("name", CASES)
def test_results_are_kept(qmill, name):
    assert_agree(run_ours(qmill, *CASES[name]), run_theirs(*CASES[name]))


def test_bounds_take_the_type_of_the_data(qmill):
    x = noise(9, dtype=np.float16)
    ours = run_ours(qmill, *one_node("Clip", x, min=-0.5, max=0.25, opset=7))
    assert_agree(ours, [x.clip(-0.5, 0.25)])


def test_the_old_dropout_mask_has_the_type_of_the_data(qmill):
    ours = run_ours(qmill, *one_node("Dropout", X, outputs=2, opset=7))
    assert_agree(ours, [X, np.ones_like(X)])


@pytest.mark.parametrize("opset", [6, 30])
def test_other_opsets_are_refused(qmill, opset):
    model, feed = one_node("Relu", X)
    model.opset_import[0].version = opset
    assert f"opset {opset} is not supported" in refusal(qmill, model, feed)
