"""The network that the package's tests work on."""

import numpy as np

from graphs import Graph


def classifier(batch="N", seed=0):
    """x0 [batch, 3, 8, 8] to 10 scores, through conv0, relu1, conv2, add3, relu4 and gemm7."""
    g = Graph(seed)
    first = g("Relu", g.conv(g.input([batch, 3, 8, 8]), 3, 8))
    second = g("Relu", g("Add", g.conv(first, 8, 8), first))
    features = g("Flatten", g("MaxPool", second, kernel_shape=[2, 2], strides=[2, 2]))
    weights = g.weights(10, 128)
    centred = weights - weights.mean(1, keepdims=True)  # or one class would always win
    return g.model(g("Gemm", features, centred, np.zeros(10), transB=1))
