"""The network operators on seeded random shapes and attributes, against ONNX Runtime.

Each function under `@case` makes one model from a seed. The node tests of the onnx package cover
what ONNX Runtime lacks.
"""

import numpy as np
import pytest

from small_models import Constant, one_node, refusal, run_ours, run_theirs

CASES = []


class Dice:
    def __init__(self, seed):
        self.random = np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def sizes(self, count, least=1, most=5):
        return self.random.integers(least, most + 1, count).tolist()

    def floats(self, *shape, low=-2.0, high=2.0):
        return np.asarray(self.random.uniform(low, high, shape), np.float32)

    def integers(self, *shape, low=0, high, dtype=np.int64):
        return np.asarray(self.random.integers(low, high, shape), dtype)

    def codes(self, dtype, *shape):
        return self.integers(*shape, high=256).astype(dtype)

    def axis(self, x):
        return int(self.random.integers(-x.ndim, x.ndim))

    def tensor(self, least_rank=1):
        return self.floats(*self.sizes(self.pick(*range(least_rank, 5))))

    def maybe(self, value):
        return self.pick(value, None)


def case(seeds):
    def register(make):
        CASES.extend(
            pytest.param(make, seed, id=f"{make.__name__}-{seed}") for seed in range(seeds)
        )
        return make

    return register


@case(8)
def lanes(d):
    x = d.tensor()
    return one_node(
        d.pick("Softmax", "LogSoftmax", "Hardmax", "LpNormalization"), x, axis=d.axis(x)
    )


@case(4)
def batch_norm(d):
    x = d.tensor(2)
    scale, bias, mean = d.floats(3, x.shape[1])
    variance = d.floats(x.shape[1], low=0)
    return one_node("BatchNormalization", x, scale, bias, mean, variance, epsilon=0.01)


@case(6)
def group_norm(d):
    groups, members = d.sizes(2, most=3)
    x = d.floats(2, groups * members, *d.sizes(d.pick(1, 2), least=3))
    scale, bias = d.floats(2, groups * members)
    if members == 1:
        return one_node("InstanceNormalization", x, scale, bias)
    return one_node("GroupNormalization", x, scale, bias, num_groups=groups)


@case(10)
def layer_norm(d):
    x = d.floats(*d.sizes(d.pick(1, 2, 3)), d.pick(7, 8, 33))
    axis = d.axis(x)
    shape = d.pick(x.shape[axis:], x.shape[-1:], x.shape)
    if d.pick(True, False):
        return one_node("RMSNormalization", x, d.floats(*shape), axis=axis, opset=23)
    parameters = d.floats(d.pick(1, 2), *shape)
    return one_node("LayerNormalization", x, *parameters, axis=axis, outputs=3)


@case(2)
def lrn(d):
    return one_node("LRN", d.floats(*d.sizes(4)), size=d.pick(1, 3, 5), alpha=0.3, bias=2.0)


TRANSFORMS = (
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
)
ROUNDINGS = "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"


def resize(d, x, axes, **attributes):
    attributes["coordinate_transformation_mode"] = d.pick(*TRANSFORMS)
    if d.pick(True, False):
        scales = [d.pick(0.5, 0.7, 1.5, 2, 3) if a in axes else 1 for a in range(x.ndim)]
        return one_node("Resize", x, None, Constant(scales, np.float32), **attributes)
    sizes = [d.pick(2, 3, 13, 16) if a in axes else size for a, size in enumerate(x.shape)]
    return one_node("Resize", x, None, None, Constant(sizes), **attributes)


@case(16)
def resize_nearest(d):
    x = d.codes(d.pick(np.uint8, np.int8, np.int32, np.float32), *d.sizes(4, 4, 10))
    return resize(d, x, d.pick((2, 3), (1, 2), (0, 3)), nearest_mode=d.pick(*ROUNDINGS))


@case(16)
def resize_smoothly(d):
    mode = d.pick("linear", "cubic")
    x = d.floats(2, 3, *d.sizes(2, 4, 12))
    return resize(d, x, (2, 3), mode=mode, exclude_outside=d.pick(0, int(mode == "cubic")))


@case(4)
def crop_and_resize(d):
    roi = Constant(
        [0, 0, *d.floats(2, low=-0.3, high=0.4), 1, 1, *d.floats(2, low=0.6, high=1.3)], np.float32
    )
    attributes = {
        "coordinate_transformation_mode": "tf_crop_and_resize",
        "extrapolation_value": 7.0,
    }
    x, sizes = d.floats(1, 2, 6, 7), Constant([1, 2, 9, 4])
    return one_node("Resize", x, roi, None, sizes, mode=d.pick("nearest", "linear"), **attributes)


def window(d, axes):
    return {
        "strides": d.sizes(axes, most=2),
        "dilations": d.sizes(axes, most=2),
        "pads": d.sizes(2 * axes, 0, 1),
    }


@case(5)
def lp_pool(d):
    axes = d.pick(1, 2, 3)
    x, p = d.floats(2, 2, *d.sizes(axes, 5, 7)), d.pick(1, 2, 3)
    if d.pick(True, False, False):
        return one_node("GlobalLpPool", x, p=p)
    return one_node("LpPool", x, p=p, kernel_shape=d.sizes(axes, 2, 3), **window(d, axes))


@case(4)
def conv_integer(d):
    groups = d.pick(1, 2)
    x, w = d.codes(np.uint8, 2, 2 * groups, 6, 7), d.codes(np.uint8, 4, 2, *d.sizes(2, most=3))
    zero_points = d.maybe(d.codes(np.uint8)), d.maybe(d.codes(np.uint8))
    return one_node("ConvInteger", x, w, *zero_points, group=groups, **window(d, 2))


@case(4)
def matmul_integer(d):
    rows, depth, columns = d.sizes(3, 2, 9)
    a, b = d.codes(np.uint8, 2, rows, depth), d.codes(np.uint8, depth, columns)
    return one_node(
        "MatMulInteger", a, b, d.codes(np.uint8), d.codes(np.uint8, *d.pick((), (columns,)))
    )


@case(3)
def col2im(d):
    image, block, settings = d.sizes(2, 5, 7), d.sizes(2, most=3), window(d, 2)
    pads = np.reshape(settings["pads"], (2, 2)).sum(0)
    spans = np.multiply(settings["dilations"], np.subtract(block, 1)) + 1
    places = (image + pads - spans) // settings["strides"] + 1
    x = d.floats(2, 3 * np.prod(block), places.prod())
    return one_node("Col2Im", x, Constant(image), Constant(block), **settings)


@case(2)
def max_unpool(d):
    x = d.floats(2, 2, 3, 3)
    indices = d.random.permutation(4 * x.size)[: x.size].reshape(x.shape)
    return one_node("MaxUnpool", x, indices, kernel_shape=[2, 2], strides=[2, 2])


@case(4)
def deform_conv(d):
    groups, offset_groups = d.sizes(2, most=2)
    x, w = d.floats(2, 4, 5, 6), d.floats(6, 4 // groups, 2, 3)
    offsets, mask = d.floats(2, offset_groups * 12, 6, 2), d.floats(2, offset_groups * 6, 6, 2)
    settings = {
        "group": groups,
        "offset_group": offset_groups,
        "pads": [1, 0, 1, 0],
        "strides": [1, 2],
    }
    return one_node("DeformConv", x, w, offsets, d.maybe(d.floats(6)), d.maybe(mask), **settings)


@case(16)
def grid_sample(d):
    mode = d.pick("nearest", "linear", "cubic")
    axes = 2 if mode == "cubic" else d.pick(2, 3)
    x, grid = d.floats(2, 2, *d.sizes(axes, least=2)), d.floats(2, *d.sizes(axes), axes)
    padding = d.pick("zeros", "border", "reflection")
    return one_node(
        "GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=d.pick(0, 1)
    )


@case(3)
def affine_grid(d):
    axes = d.pick(2, 3)
    size = Constant([2, 3, *d.sizes(axes, least=2)])
    return one_node("AffineGrid", d.floats(2, axes, axes + 1), size, align_corners=d.pick(0, 1))


def boxes(d, *shape):
    corners = d.floats(*shape, 2, low=-2, high=8)
    return np.concatenate([corners, corners + d.floats(*shape, 2, low=0, high=8)], -1)


@case(8)
def roi_align(d):
    inputs = d.floats(2, 3, 7, 9), boxes(d, 5), d.integers(5, high=2)
    settings = {
        "mode": d.pick("avg", "max"),
        "sampling_ratio": d.pick(0, 1, 2),
        "spatial_scale": d.pick(1.0, 0.6),
    }
    return one_node(
        "RoiAlign", *inputs, output_height=2, output_width=3, opset=d.pick(13, 16), **settings
    )


@case(3)
def max_roi_pool(d):
    rois = np.concatenate([d.integers(5, 1, high=2, dtype=np.float32), boxes(d, 5)], 1)
    return one_node(
        "MaxRoiPool", d.floats(2, 3, 7, 9), rois, pooled_shape=d.sizes(2, most=3), spatial_scale=0.8
    )


@case(6)
def suppression(d):
    scores = d.floats(2, 3, 30).round(1)  # with ties
    limits = Constant([d.pick(0, 3, 100)]), d.floats(1, low=0, high=0.6), d.maybe(d.floats(1))
    return one_node(
        "NonMaxSuppression", boxes(d, 2, 30), scores, *limits, center_point_box=d.pick(0, 1)
    )


@case(24)
def recurrent(d):
    op, blocks, gates = d.pick(("RNN", 1, 1), ("GRU", 3, 2), ("LSTM", 4, 3))
    direction, ways = d.pick(("forward", 1), ("reverse", 1), ("bidirectional", 2))
    steps, batch, width, hidden = *d.sizes(2), *d.sizes(2, most=20)
    rows = blocks * hidden
    inputs = [
        d.floats(steps, batch, width),
        d.floats(ways, rows, width) / 4,
        d.floats(ways, rows, hidden) / 8,
    ]
    lengths = d.integers(batch, low=1, high=steps + 1, dtype=np.int32)
    inputs += map(d.maybe, [d.floats(ways, 2 * rows), lengths, d.floats(ways, batch, hidden)])
    settings = {"direction": direction, "hidden_size": hidden, "clip": d.maybe(0.9)}
    if d.pick(True, False):
        settings["activations"] = ["HardSigmoid", "Softsign", "Tanh"][:gates] * ways
        settings |= {"activation_alpha": [0.3] * ways, "activation_beta": [0.4] * ways}
    if op == "GRU":
        settings["linear_before_reset"] = d.pick(0, 1)
    if op == "LSTM":
        inputs += map(d.maybe, [d.floats(ways, batch, hidden), d.floats(ways, 3 * hidden)])
        settings["input_forget"] = d.pick(0, 1)
    return one_node(op, *inputs, outputs=3 if op == "LSTM" else 2, **settings)


@case(8)
def attention(d):
    heads, sharing, length, past, size = d.sizes(5, most=3)
    q, (k, v) = d.floats(2, heads * sharing, length, size), d.floats(2, 2, heads, length, size)
    mask = d.pick(None, d.floats(length, past + length), d.floats(2, 1, length, past + length))
    settings = {"is_causal": d.pick(0, 1), "scale": d.maybe(0.4)}
    cache = d.floats(2, 2, heads, past, size)
    return one_node("Attention", q, k, v, mask, *cache, outputs=3, opset=23, **settings)


@case(3)
def rotary(d):
    pairs = d.pick(2, 4)
    inputs = d.floats(2, 3, 24), d.floats(9, pairs), d.floats(9, pairs), d.integers(2, 3, high=9)
    settings = {"num_heads": 3, "rotary_embedding_dim": 2 * pairs, "interleaved": d.pick(0, 1)}
    return one_node("RotaryEmbedding", *inputs, opset=23, **settings)


@case(4)
def loss(d):
    scores = d.tensor(2)
    labels = d.integers(scores.shape[0], *scores.shape[2:], high=scores.shape[1])
    weights = d.maybe(d.floats(scores.shape[1], low=0.1))
    op = d.pick("NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss")
    inputs = [scores, labels] if weights is None else [scores, labels, weights]
    return one_node(op, *inputs, reduction=d.pick("none", "sum", "mean"))


@case(2)
def det(d):
    side = d.pick(1, 4)
    return one_node("Det", d.floats(3, side, side))


@case(3)
def tables(d):
    op = d.pick("HannWindow", "HammingWindow", "BlackmanWindow")
    return one_node(op, np.array(d.pick(5, 16)), periodic=d.pick(0, 1))


@case(3)
def mel_weights(d):
    counts = map(Constant, [d.pick(8, 40), d.pick(64, 400), 16000])
    return one_node(
        "MelWeightMatrix", *counts, d.floats(low=0, high=300), d.floats(low=4000, high=8000)
    )


def assert_near(got, want):
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_allclose(got, want, rtol=1e-4 * (want.dtype.kind == "f"), atol=5e-5)


@pytest.mark.parametrize(("make", "seed"), CASES)
def test_agrees_with_onnx_runtime(qmill, make, seed):
    model, feed = make(Dice(seed))
    for got, want in zip(run_ours(qmill, model, feed), run_theirs(model, feed), strict=True):
        assert_near(got, want)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("ij,jk,kl", [(2, 3), (3, 4), (4, 5)]),
        ("...ij,...jk->...ik", [(3, 1, 2, 4), (5, 4, 2)]),
        ("iij,j->ji", [(3, 3, 2), (2,)]),
        ("aB,c", [(2, 3), (4,)]),
        ("ij,ij,->", [(2, 1), (2, 3), ()]),
        ("i,j,i->j", [(1,), (2,), (3,)]),
        ("ij,jk", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(qmill, equation, shapes):
    d = Dice(0)
    inputs = [d.floats(*shape) for shape in shapes]
    (got,) = run_ours(qmill, *one_node("Einsum", *inputs, equation=equation))
    assert_near(got, np.einsum(equation, *inputs))


@pytest.mark.parametrize(
    "gate", ["Relu", "Softplus", "LeakyRelu", "ThresholdedRelu", "Elu", "Affine", "ScaledTanh"]
)
def test_rare_gates(qmill, gate):
    d = Dice(0)
    inputs = d.floats(4, 2, 5), d.floats(1, 6, 5) / 2, d.floats(1, 6, 6) / 4
    settings = {"activations": [gate], "activation_alpha": [0.3], "activation_beta": [0.4]}
    made = one_node("RNN", *inputs, hidden_size=6, **settings)
    assert_near(run_ours(qmill, *made)[0], run_theirs(*made)[0])


def as_pairs(z):
    return np.stack([z.real, z.imag], -1).astype(np.float32)


@pytest.mark.parametrize("length", [1, 7, 12, 64, 75])
def test_dft_pads_or_cuts_to_any_length(qmill, length):
    x = Dice(0).floats(2, 20, 3, 2)
    z = x[..., 0] + 1j * x[..., 1]
    settings = Constant(length), Constant(1)
    (got,) = run_ours(qmill, *one_node("DFT", x, *settings))
    assert_near(got, as_pairs(np.fft.fft(z, length, 1)))
    (got,) = run_ours(qmill, *one_node("DFT", x, *settings, inverse=1, onesided=1))
    assert_near(got[..., 0], np.fft.irfft(z, length, 1).astype(np.float32))


def test_stft(qmill):
    signal, weights = Dice(0).floats(2, 50, 1), Dice(1).floats(12)
    frames = np.lib.stride_tricks.sliding_window_view(signal[..., 0], 12, 1)[:, ::5]
    (got,) = run_ours(qmill, *one_node("STFT", signal, Constant(5), weights))
    assert_near(got, as_pairs(np.fft.rfft(frames * weights)))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_resize_rounds_and_saturates_codes(qmill, dtype):
    x, scales = Dice(0).codes(dtype, 1, 2, 9, 9), Constant([1, 1, 2, 3], np.float32)
    (exact,) = run_theirs(*one_node("Resize", x.astype(np.float32), None, scales, mode="cubic"))
    (got,) = run_ours(qmill, *one_node("Resize", x, None, scales, mode="cubic"))
    assert np.abs(got - exact.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)).max() < 0.501


def zeros(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("made", "shape"),
    [
        (one_node("Softmax", zeros(2, 0)), (2, 0)),
        (one_node("LayerNormalization", zeros(0, 3), zeros(3)), (0, 3)),
        (one_node("Resize", zeros(0, 3), None, Constant([1, 2], np.float32)), (0, 6)),
        (one_node("LSTM", zeros(0, 2, 3), zeros(1, 4, 3), zeros(1, 4, 1), outputs=3), (0, 1, 2, 1)),
        (one_node("NonMaxSuppression", zeros(1, 0, 4), zeros(1, 2, 0), Constant(3)), (0, 3)),
        (one_node("RoiAlign", zeros(1, 2, 3, 3), zeros(0, 4), np.zeros(0, np.int64)), (0, 2, 1, 1)),
    ],
)
def test_empty_tensors(qmill, made, shape):
    assert run_ours(qmill, *made)[0].shape == shape


@pytest.mark.parametrize(
    ("made", "cause"),
    [
        (one_node("Softmax", zeros(2), axis=1), "axis 1 is outside"),
        (one_node("BatchNormalization", zeros(1, 3), *zeros(4, 2)), "must hold 3"),
        (one_node("LayerNormalization", zeros(2, 3), zeros(2)), "do not broadcast"),
        (one_node("Resize", zeros(2), None, Constant([1e30], np.float32)), "out of range"),
        (one_node("Resize", zeros(2), None, None, Constant([4]), mode="linar"), "'linear'?"),
        (one_node("GRU", zeros(1, 1, 2), zeros(1, 3, 5), zeros(1, 3, 1)), "needs [1,3,2]"),
        (one_node("RNN", *zeros(3, 1, 1, 1), None, np.int32([2])), "outside [0, 2)"),
        (one_node("RoiAlign", zeros(1, 1, 2, 2), zeros(1, 4), np.int64([1])), "outside [0, 1)"),
        (one_node("MaxUnpool", zeros(1, 1, 1), np.int64([[[-1]]]), kernel_shape=[2]), "holds -1"),
        (one_node("Einsum", zeros(2, 3), equation="ii"), "both 2 and 3"),
        (one_node("Einsum", zeros(2), equation="i->j"), "new or repeated"),
    ],
)
def test_refusals(qmill, made, cause):
    assert cause in refusal(qmill, *made)
