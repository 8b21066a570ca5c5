"""BrainChip's own quantizer against `--target akida --effort fast`, which takes the same extremes.

It needs TensorFlow, so only `make test-vendors` runs it.
"""

import numpy as np
import pytest
from quantizeml.models import QuantizationParams
from quantizeml.models import quantize as quantize_for_akida

from graphs import Graph, quantize, run_ort, run_qmill
from target_rules import Quantized


def residual(g, x):
    y = g("Relu", g.conv(x, 8, 8))
    return g("Add", y, g.conv(y, 8, 8, 1))


def pooled(g, x):
    return g("MaxPool", g("Relu", g.conv(x, 8, 8)), kernel_shape=[2, 2], strides=[2, 2])


# The model, and the share of its codes that must be equal. The rest may differ by one step.
CASES = {
    "conv": (lambda g, x: g.conv(x, 8, 16), 1),
    "conv_relu": (lambda g, x: g("Relu", g.conv(x, 8, 16, strides=[2, 2], pads=[0, 0, 1, 1])), 1),
    "depthwise_clip": (lambda g, x: g("Clip", g.conv(x, 8, 8, group=8), 0.0, 2.0), 1),
    "max_pool": (pooled, 1),
    "chain": (lambda g, x: g.conv(g("Relu", g.conv(x, 8, 8, group=8)), 8, 8, 1), 1),
    "global_pool": (lambda g, x: g("GlobalAveragePool", g("Relu", g.conv(x, 8, 16))), 0.5),
    "add": (residual, 0.5),  # Their powers of two are by channel, and ours by tensor.
}


def both(qmill, folder, build):
    g = Graph(opset=17)
    model, samples = g.model(build(g, g.input([1, 8, 10, 10]))), g.samples(16)
    path = g.save(folder / "model.onnx", *model.graph.output)
    ours = quantize(qmill, path, samples, "--target", "akida", "--effort", "fast")
    theirs = quantize_for_akida(
        model,
        samples=np.concatenate([sample["x0"] for sample in samples]),
        num_samples=len(samples),
        batch_size=1,
        qparams=QuantizationParams(input_dtype="int8"),
    )
    results = run_qmill(qmill, ours, samples, "--engine", "reference"), run_ort(theirs, samples)
    return Quantized(ours), *(
        np.concatenate([y for r in each for y in r.values()]) for each in results
    )


@pytest.mark.parametrize("case", CASES)
def test_the_forecast_is_their_result(qmill, tmp_path, case):
    build, equal = CASES[case]
    file, ours, theirs = both(qmill, tmp_path, build)
    step = file.before(file.model.graph.output[0].name).scale.reshape(-1, 1, 1)
    gaps = np.abs(np.rint((ours - theirs) / step))
    assert gaps.max() <= 1
    assert np.mean(gaps == 0) >= equal


def test_a_dense_layer_ends_in_unrounded_sums(qmill, tmp_path):
    def build(g, x):
        return g("Gemm", g("Flatten", pooled(g, x)), g.weights(10, 200), g.normal(10), transB=1)

    _, ours, theirs = both(qmill, tmp_path, build)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
