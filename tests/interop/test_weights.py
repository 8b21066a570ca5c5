"""How weights are rounded."""

import numpy as np
import onnxruntime
import pytest

from networks import Network, sqnr


@pytest.mark.parametrize(
    ("op", "input_shape", "weight_shape", "attributes"),
    [
        ("Conv", (1, 16, 9, 9), (16, 16, 3, 3), {}),
        ("Conv", (1, 3, 9, 9), (16, 3, 3, 3), {}),
        ("Conv", (1, 1, 9, 9), (16, 1, 3, 3), {}),
        ("Conv", (1, 6, 9, 9), (8, 3, 2, 2), {"group": 2}),
        ("Conv", (1, 4, 9, 9), (8, 1, 3, 3), {"group": 4}),
        ("Gemm", (5, 33), (16, 33), {"transB": 1}),
        ("Gemm", (5, 32), (32, 16), {}),
        ("MatMul", (2, 5, 33), (33, 16), {}),
    ],
)
def test_no_pair_of_products_overflows_16_bits(
    qmill, tmp_path, op, input_shape, weight_shape, attributes
):
    """Large weights of one sign, on inputs near their top, are the worst case for AVX2."""
    net = Network(qmill, tmp_path, input_shape)
    net.feed["x"] = net.random.uniform(0.8, 1, input_shape).astype(np.float32)
    net.add("layer", op, "x", net.constant(net.random.uniform(0, 1, weight_shape)), **attributes)
    written = net.quantize()

    codes = written.decoded("layer", 1)[0].astype(int)
    filters = codes if op == "Conv" or attributes else codes.T
    patches = np.moveaxis(filters, 1, -1).reshape(len(filters), -1)
    assert 120 < np.abs(patches[:, :-1:2] + patches[:, 1::2]).max() <= 128
    (plain,) = onnxruntime.InferenceSession(written.path).run(None, net.feed)
    assert sqnr(written.run_ours(), plain) > 45


def test_the_rounding_errors_of_a_kernel_cancel(qmill, tmp_path):
    net = Network(qmill, tmp_path)
    exact = net.random.laplace(size=(8, 8, 3, 3)).astype(np.float32)
    net.add("layer", "Conv", "x", net.constant(exact))

    def errors(*flags):
        codes, scales, _ = net.quantize(*flags).decoded("layer", 1)
        return codes - exact / scales.reshape(-1, 1, 1, 1)

    nearest, balanced = errors("--effort", "fast"), errors()
    assert np.abs(nearest).max() <= 0.501
    assert np.abs(nearest.sum(axis=(2, 3))).max() > 1
    assert np.abs(balanced).max() < 1
    assert np.abs(balanced.sum(axis=(2, 3))).max() <= 0.501
