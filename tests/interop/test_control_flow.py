"""If, Loop, Scan and a model's own functions, against ONNX Runtime."""

import numpy as np
import onnx.parser
import pytest

from small_models import assert_agree, refusal, run_ours, run_theirs

X = np.random.default_rng(0).standard_normal((2, 3)).astype(np.float32)


def parse(text):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 18, "my": 1]>' + text)


def function(text, settings=""):
    return f'<domain: "my", opset_import: ["": 18, "my": 1]{settings}>' + text


def check(qmill, text, **feed):
    model = parse(text)
    feed = {name: np.asarray(value) for name, value in feed.items()}
    assert_agree(run_ours(qmill, model, feed), run_theirs(model, feed))


@pytest.mark.parametrize("outer", [False, True])
@pytest.mark.parametrize("inner", [False, True])
def test_nested_branches_capture_and_differ_in_shape(qmill, outer, inner):
    text = """g (float[2,3] x, bool p, bool q) => (float[?,?] y) {
        n = Neg(x)
        y = If(p) <
            then_branch = a () => (float[?,?] r) {
                r = If(q) <then_branch = b () => (float[?,?] s) { s = Mul(n, x) },
                           else_branch = c () => (float[?,?] t) { t = Transpose(n) }>
            },
            else_branch = d () => (float[?,?] u) { u = Concat<axis = 0>(x, n) }>
    }"""
    check(qmill, text, x=X, p=outer, q=inner)


@pytest.mark.parametrize(
    ("limit", "count", "go"),
    [
        ("count", 0, True),
        ("count", 2, True),
        ("count", 9, True),
        ("count", 9, False),
        ('""', 0, True),
    ],
)
def test_loop_stops_at_its_count_or_its_condition(qmill, limit, count, go):
    text = f"""g (float[2,3] x, int64 count, bool go) => (float[?,3] y, float[?,2,3] all) {{
        y, all = Loop({limit}, go, x) <body = b (int64 i, bool c, float[?,3] grown)
                => (bool more, float[?,3] next, float[2,3] each) <int64 last = {{3}}> {{
            more = Less(i, last)
            factor = Cast<to = 1>(i)
            each = Mul(x, factor)
            next = Concat<axis = 0>(grown, each)
        }}>
    }}"""
    check(qmill, text, x=X, count=np.int64(count), go=go)


@pytest.mark.parametrize(("axis", "backward"), [(0, 0), (1, 1), (-1, 0)])
@pytest.mark.parametrize(("out_axis", "out_backward"), [(0, 1), (-1, 0)])
def test_scan_axes_and_directions(qmill, axis, backward, out_axis, out_backward):
    text = f"""g (float[1] start, float[2,3] x) => (float[1] total, float[?,?] all) {{
        total, all = Scan(start, x) <
            num_scan_inputs = 1, scan_input_axes = [{axis}], scan_input_directions = [{backward}],
            scan_output_axes = [{out_axis}], scan_output_directions = [{out_backward}],
            body = b (float[1] sum, float[?] row) => (float[1] next, float[?] each) {{
                each = Add(row, sum)
                next = ReduceSum(each)
            }}>
    }}"""
    check(qmill, text, start=np.float32([1]), x=X)


def loop_of(body):
    return parse(f"""g (float[2,3] x) => (float[?,?] y, float[?,?,?] all)
            <bool yes = {{1}}, int64 three = {{3}}> {{
        y, all = Loop(three, yes, x) <body = b (int64 i, bool c, float[?,?] v)
            => (bool c, float[?,?] next, float[?,?] v) {{ {body} }}>
    }}""")


def test_an_endless_loop_is_stopped(qmill):
    model = parse("""g (bool go) => (bool y) {
        y = Loop("", go, go) <body = b (int64 i, bool c, bool v) => (bool c, bool v) {}>
    }""")
    assert "trips" in refusal(qmill, model, {"go": np.array(True)})


@pytest.mark.parametrize(
    ("body", "cause"),
    [("next = Transpose(v)", "changes its shape"), ("next = Cast<to = 3>(v)", "but gets int8")],
)
def test_a_body_must_keep_its_forms(qmill, body, cause):
    assert cause in refusal(qmill, loop_of(body), {"x": X})


def test_attributes_reach_through_nested_calls(qmill):
    text = """g (float[2,3] x) => (float[2,3] a, float[2,3] b, float[2,3] c) {
        a = my.Twice<slope = 0.5>(x)
        b = my.Twice(x)
        c = my.Leak(x)
    }"""
    text += function("""Twice <slope: float = 0.25> (x) => (y) {
        a = my.Leak<k: float = @slope>(x)
        y = my.Leak<k: float = @slope>(a)
    }""")
    text += function("Leak <k> (x) => (y) { y = LeakyRelu<alpha: float = @k>(x) }")
    check(qmill, text, x=X)


def test_inputs_may_be_left_out(qmill):
    text = """g (float[2,3] x) => (float[2,3] a, float[2,3] b) <float limit = {0.25}> {
        a, unused = my.Bound(x, limit)
        spare, b = my.Bound(x, "", limit)
    }"""
    text += function("Bound (x, low, high) => (y, z) { y = Clip(x, low, high) z = Neg(y) }")
    check(qmill, text, x=X)


@pytest.mark.parametrize("p", [False, True])
def test_calls_and_subgraphs_nest_in_each_other(qmill, p):
    text = """g (float[2,3] x, bool p) => (float[2,3] y) {
        t = my.Choose(x, p)
        y = If(p) <then_branch = a () => (float[2,3] r) { r = my.Choose(t, p) },
                   else_branch = b () => (float[2,3] s) { s = my.Square(t) }>
    }"""
    text += function("""Choose (v, p) => (y) {
        y = If(p) <then_branch = a () => (float[2,3] t) { t = my.Square(v) },
                   else_branch = b () => (float[2,3] x) { x = Neg(v) }>
    }""")
    text += function("Square (x) => (y) { y = Mul(x, x) }")
    check(qmill, text, x=X, p=p)


def test_overloads_are_told_apart(qmill):
    text = "g (float[2,3] x) => (float[2,3] y) { t = my.F:one(x) y = my.F:two(t) }"
    text += function("F (x) => (y) { y = Exp(x) }", ', overload: "one"')
    text += function("F (x) => (y) { y = Neg(x) }", ', overload: "two"')
    check(qmill, text, x=X)


def chain(length):
    """F0 calls F1, and so on. The last calls the first."""
    text = "g (float[2,3] x) => (float[2,3] y) { y = my.F0(x) }"
    for i in range(length):
        text += function(f"F{i} (x) => (y) {{ y = my.F{(i + 1) % length}(x) }}")
    return parse(text)


@pytest.mark.parametrize(
    ("length", "cause"), [(1, "calls itself"), (3, "calls itself"), (40, "deep")]
)
def test_recursion_is_refused(qmill, length, cause):
    assert cause in refusal(qmill, chain(length), {"x": X})
