"""The elementwise operators on the types that have functions of their own."""

import numpy as np
import pytest

from small_models import one_node, run_ours, run_theirs

FUNCTIONS = [
    "Abs",
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "Ceil",
    "Cos",
    "Cosh",
    "Elu",
    "Erf",
    "Exp",
    "Floor",
    "Gelu",
    "HardSigmoid",
    "HardSwish",
    "LeakyRelu",
    "Log",
    "Mish",
    "Neg",
    "Reciprocal",
    "Relu",
    "Round",
    "Selu",
    "Shrink",
    "Sigmoid",
    "Sign",
    "Sin",
    "Sinh",
    "Softplus",
    "Softsign",
    "Sqrt",
    "Tan",
    "Tanh",
    "ThresholdedRelu",
]
PAIRS = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Max": np.maximum,
    "Min": np.minimum,
    "Equal": np.equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "PRelu": lambda a, b: np.where(a < 0, a * b, a),
    "Mod": np.fmod,
    "Div": lambda a, b: a / b if a.dtype.kind == "f" else (a - np.fmod(a, b)) // b,
}
NUMBERS = {
    np.float64: [-7.5, -1e-300, 2, 1 + 2**-40, 1, 1e30],
    np.int64: [-(2**62), -7, -1, 3, 2**53 + 1, 2**53],
    np.uint64: [1, 7, 2**53 + 1, 2**63, 2**63 + 9, 2**64 - 1],
}


@pytest.mark.parametrize("op", FUNCTIONS)
def test_functions_of_float64_agree_with_those_of_float32(qmill, op):
    x = np.linspace(-2.9, 3.1, 26, dtype=np.float32)
    (got,) = run_ours(qmill, *one_node(op, x.astype(np.float64)))
    (want,) = run_theirs(*one_node(op, x))
    assert got.dtype == np.float64
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("dtype", NUMBERS)
@pytest.mark.parametrize("op", PAIRS)
def test_wide_pairs_lose_no_bits(qmill, op, dtype):
    a, b = np.meshgrid(*[np.array(NUMBERS[dtype], dtype)] * 2)
    (got,) = run_ours(qmill, *one_node(op, a, b, **({"fmod": 1} if op == "Mod" else {})))
    with np.errstate(over="ignore"):
        np.testing.assert_array_equal(got, PAIRS[op](a, b), strict=True)
