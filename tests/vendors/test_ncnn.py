"""ncnn loads our .param and .bin files, and computes what qmill forecasts."""

import numpy as np
import pytest

from exports import (
    LAYERS,
    OTHERS,
    REQUIRED,
    awkward_model,
    conv,
    export,
    exported_case,
    mostly_slow,
)
from graphs import Graph, assert_close, declare, lowest_sqnr

TARGET = "ncnn_int8"


def run(ncnn, made, sample, names=None, edition=""):
    """Blobs by name; by default, the outputs."""
    net = ncnn.Net()
    net.opt.num_threads, net.opt.lightmode = 1, names is None
    net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = net.opt.use_bf16_storage = False
    assert net.load_param(str(made.file(f"{edition}param"))) == 0
    assert net.load_model(str(made.file(f"{edition}bin"))) == 0
    outputs = {port["name"]: port.get("alias", port["name"]) for port in made.part["outputs"]}
    blobs = {}
    with net.create_extractor() as extractor:
        for port in made.part["inputs"]:
            x = sample[port["name"]]
            x = np.ascontiguousarray(x[0] if x.ndim > 1 and len(x) == 1 else x)
            assert extractor.input(port.get("alias", port["name"]), ncnn.Mat(x).clone()) == 0
        for name in names or outputs:
            status, blob = extractor.extract(outputs.get(name, name))
            assert status == 0, name
            blobs[name] = np.array(blob)
    return blobs


def shaped(blobs, like):
    """An output lacks only its batch."""
    for name, tensor in like.items():
        if 1 < tensor.ndim <= 5 and len(tensor) == 1:
            assert blobs[name].shape == tensor.shape[1:], name
    return {name: blobs[name].reshape(tensor.shape) for name, tensor in like.items()}


def both_results(ncnn, made):
    forecast = made.forecast()
    return [
        shaped(run(ncnn, made, sample), ours)
        for sample, ours in zip(made.samples, forecast, strict=True)
    ], forecast


def param_layers(path):
    """The type, name, results and settings of each layer."""
    for line in path.read_text().splitlines()[2:]:
        kind, name, inputs, outputs, *rest = line.split()
        first, end = int(inputs), int(inputs) + int(outputs)
        yield kind, name, rest[first:end], dict(word.split("=") for word in rest[end:])


@pytest.mark.parametrize("name", LAYERS)
def test_layer_runs_in_int8(qmill, ncnn, tmp_path, name):
    made = exported_case(qmill, tmp_path, TARGET, *LAYERS[name])
    weighted = [s for kind, _, _, s in param_layers(made.file("param")) if kind[:4] in "ConvInne"]
    assert weighted
    assert all("8" in settings for settings in weighted)
    # A wrong code would move a result by a thousandth of the range. On x86, ncnn scales the sums of
    # a depthwise layer by an approximate reciprocal.
    assert_close(*both_results(ncnn, made), share=5e-4 if name == "depthwise" else 1e-6)


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_activations_inside_layers(qmill, ncnn, tmp_path, op):
    def build(g, x):
        x = g("Conv", x, g.weights(8, 8, 1))
        layers = [g(op, x, g.weights(8, 8, 3)) for _ in range(4)]
        ends = [g("Relu", layers[0]), g("LeakyRelu", layers[1]), g("Clip", layers[2], -0.5, 0.3)]
        read_again = g("Relu", layers[3])
        return [g("Sum", *ends, read_again), read_again]

    made = exported_case(qmill, tmp_path, TARGET, [1, 8, 20], build)
    fused = [settings.get("9") for _, _, _, settings in param_layers(made.file("param"))]
    assert sorted(filter(None, fused)) == ["1", "2", "3"]
    assert_close(*both_results(ncnn, made), share=1e-5)


def test_ties_go_as_forecast(qmill, ncnn, tmp_path):
    made = exported_case(qmill, tmp_path, TARGET, *conv(8, 8, 1))
    inverse = np.float32(made.file("table").read_text().split()[-1])
    halves = np.arange(8 * 13 * 11, dtype=np.float32) % 261 - 130.5
    # On x86, ncnn rounds by adding a half, which takes the float just below a half up to 1.
    halves[abs(halves) < 1] = 0
    made.samples = [{"x0": halves.reshape(1, 8, 13, 11) / inverse}]
    assert_close(*both_results(ncnn, made), share=1e-6)


def node(op, *operands, **attributes):
    return lambda g, x: g(op, x, *operands, **attributes)


def resize(mode, transform, scale, **attributes):
    attributes |= {"mode": mode, "coordinate_transformation_mode": transform}
    return node("Resize", "", [1.0, 1.0, *scale], **attributes)


def mean(g, x, *axes):
    return g("ReduceMean", x, list(axes))


def norm(op, *rows, **attributes):
    return lambda g, x: g(op, x, *(np.abs(g.normal(count)) + 0.5 for count in rows), **attributes)


UNARY = "Relu LeakyRelu Sigmoid Tanh Mish Softplus Erf HardSwish HardSigmoid Elu Selu Gelu Abs Neg"
UNARY += " Floor Ceil Exp Sin Cos GlobalAveragePool GlobalMaxPool Flatten Identity Transpose"
REDUCTIONS = {"Sum": [1], "Mean": [-1, 1], "Max": [2], "Min": [3], "Prod": [2], "L2": [1, 2]}
POOL = {"kernel_shape": [3, 2], "strides": [2, 3]}
# Each takes a tensor of 1x8x6x10.
OPERATORS = {
    **{op: node(op) for op in UNARY.split()},
    **{op: lambda g, x, op=op: g(op, g("Exp", x)) for op in ("Sqrt", "Log", "Reciprocal")},
    **{
        f"{op}_{name}": lambda g, x, op=op, pick=pick: g(op, *pick(g, g("Exp", x)))
        for op in ("Add", "Sub", "Mul", "Div", "Max", "Min", "Pow")
        for name, pick in {
            "number": lambda g, x: (x, 1.5),
            "reversed": lambda g, x: (1.5, x),
            "channels": lambda g, x: (mean(g, x, 2, 3), x),
            "stored_rows": lambda g, x: (x, g.normal(6, 1)),
        }.items()
    },
    "outer": lambda g, x: g("Sub", mean(g, x, 1, 2), mean(g, x, 3)),
    "six_axes": lambda g, x: g("Mul", g("Reshape", x, [2, 2, 2, 6, 2, 5]), g.normal(6, 1, 1)),
    "square": node("Pow", 2.0),
    "Sum": lambda g, x: g("Sum", x, mean(g, x, 1), x),
    "Clip": node("Clip", -0.5, 0.25),
    "Clip_above": node("Clip", "", 0.25),
    "Gelu_tanh": node("Gelu", approximate="tanh"),
    "PRelu": lambda g, x: g("PRelu", x, g.normal(8, 1, 1)),
    "BatchNormalization": norm("BatchNormalization", 8, 8, 8, 8),
    "InstanceNormalization": norm("InstanceNormalization", 8, 8),
    "GroupNormalization": norm("GroupNormalization", 8, 8, num_groups=2),
    "LayerNormalization": norm("LayerNormalization", 10, 10),
    "LRN": node("LRN", size=3, alpha=0.5),
    **{f"Softmax_{axis}": node("Softmax", axis=axis) for axis in range(4)},
    **{
        f"Reduce{kind}": node(f"Reduce{kind}", axes, keepdims=len(axes) % 2)
        for kind, axes in REDUCTIONS.items()
    },
    "MaxPool": node("MaxPool", **POOL, pads=[1, 0, 1, 1]),
    "MaxPool_ceil": node("MaxPool", **POOL, ceil_mode=1),
    "AveragePool": node("AveragePool", **POOL, pads=[1, 1, 0, 1], ceil_mode=1),
    "AveragePool_padded": node("AveragePool", **POOL, pads=[1, 1, 1, 1], count_include_pad=1),
    "AveragePool_same": node("AveragePool", **POOL, auto_pad="SAME_UPPER"),
    "nearest": resize("nearest", "asymmetric", [2, 1.5], nearest_mode="floor"),
    "nearest_centred": resize("nearest", "half_pixel", [3, 2]),
    "linear": resize("linear", "half_pixel", [2, 0.5]),
    "linear_corners": resize("linear", "align_corners", [2, 3]),
    "ConvTranspose": lambda g, x: g(
        "ConvTranspose", x, g.weights(8, 5, 3, 4), g.normal(5), strides=[2, 3], pads=[1, 0, 0, 2]
    ),
    "ConvTranspose_groups": lambda g, x: g(
        "ConvTranspose", x, g.weights(8, 3, 3, 3), group=2, strides=[2, 2], output_padding=[1, 0]
    ),
    "MatMul": lambda g, x: g("MatMul", x, g("Transpose", x, perm=[0, 1, 3, 2])),
    "Slice": node("Slice", [1, -4], [7, 99], [1, 3]),
    "Slice_steps": node("Slice", [1, 0, 1], [99, 5, 99], [1, 2, 3], [3, 2, 2]),
    "Split": lambda g, x: g("Concat", *g("Split", x, [3, 5], axis=1, outputs=2)[::-1], axis=1),
    "Gather": node("Gather", -2, axis=2),
    **{f"Concat_{a}": lambda g, x, a=a: g("Concat", x, g("Neg", x), axis=a) for a in range(4)},
    "Concat_stored": lambda g, x: g("Concat", g.normal(1, 3, 6, 10), x, axis=1),
    "Pad": node("Pad", [0, 1, 2, -1, 0, 2, 0, 3], 0.5),
    "Pad_reflect": node("Pad", [0, 1, 2, 1, 0, 0, 1, 3], mode="reflect"),
    "Pad_edge": node("Pad", [0, 0, 2, 1, 0, 2, 1, 3], mode="edge"),
    "Expand": lambda g, x: g("Expand", mean(g, x, 1, 3), [2, 4, 6, 3]),
    "Tile": node("Tile", [1, 2, 1, 3]),
    "channels_last": node("Transpose", perm=[0, 2, 3, 1]),
    "Transpose_six_axes": lambda g, x: g(
        "Transpose", g("Reshape", x, [2, 2, 2, 3, 4, 5]), perm=[4, 1, 5, 0, 3, 2]
    ),
    "DepthToSpace": node("DepthToSpace", blocksize=2),
    "DepthToSpace_CRD": node("DepthToSpace", blocksize=2, mode="CRD"),
    "SpaceToDepth": node("SpaceToDepth", blocksize=2),
    "shape_arithmetic": lambda g, x: g(
        "Reshape", x, g("Concat", g("Shape", x, end=2), [-1], axis=0)
    ),
}


def operator_model(qmill, folder, operators):
    """The operators side by side after one layer, whose result is an output too."""
    g = Graph(opset=21)
    x = g.conv(g.input([1, 4, 6, 10]), 4, 8)
    results = {name: build(g, x) for name, build in operators.items()}
    ports = [declare(name, np.float32) for name in (x, *results.values())]
    return g.save(folder / "model.onnx", *ports), g.samples(1), results


def test_float_operators(qmill, ncnn, tmp_path):
    model, samples, results = operator_model(qmill, tmp_path, OPERATORS)
    (theirs,), (ours,) = both_results(ncnn, export(qmill, model, samples, TARGET))
    wrong = [
        name
        for name, y in results.items()
        if not np.allclose(theirs[y], ours[y], rtol=1e-4, atol=1e-4)
    ]
    assert not wrong


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (node("CumSum", 1), "no layer"),
        (node("Slice", [5], [0], [2], [-1]), "backward"),
        (node("MaxPool", kernel_shape=[2, 2], dilations=[2, 2]), "dilated"),
        (resize("linear", "asymmetric", [2, 2]), "other places"),
        (resize("nearest", "half_pixel", [0.5, 0.5], nearest_mode="ceil"), "other places"),
        (lambda g, x: g("PRelu", x, g.normal(10)), "slopes"),
        (node("Gather", [0, 2], axis=1), "more than one index"),
    ],
)
def test_what_has_no_layer_is_refused_by_name(qmill, tmp_path, build, cause):
    model, samples, results = operator_model(qmill, tmp_path, {"only": build})
    with pytest.raises(AssertionError, match=f"node '{results['only'][:-2]}'.*{cause}"):
        export(qmill, model, samples, TARGET)
    assert not model.with_suffix(f".{TARGET}").exists()


def int8_from_table(made):
    """The data that ncnn2int8 makes of the float model and the table, if every layer with data has
    weights and a bias."""
    table = {key: np.float32(row) for key, *row in map(str.split, made.file("table").open())}
    floats, data = np.fromfile(made.file("float_bin"), np.float32), b""
    for kind, name, _, settings in param_layers(made.file("float_param")):
        if kind[:4] not in "ConvInne":
            continue
        count, outputs = int(settings["2" if kind == "InnerProduct" else "6"]), int(settings["0"])
        tag, weights, bias, floats = np.split(floats, np.cumsum([1, count, outputs]))
        assert tag == 0
        scales = table.pop(f"{name}_param_0")
        codes = np.rint(weights.reshape(outputs, -1) * scales[:, None]).astype(np.int8).tobytes()
        data += np.uint32(0x000D4B38).tobytes() + codes + bytes(-count % 4)
        data += bias.tobytes() + scales.tobytes() + table.pop(name).tobytes()
    assert not table
    assert floats.size == 0
    return data


def test_table_and_float_model_give_the_int8_one(ncnn, real):
    made = real.export("mobilenet_v1_025_128", TARGET)
    assert int8_from_table(made) == made.file("bin").read_bytes()
    forecast = made.forecast()
    floats = shaped(run(ncnn, made, made.samples[0], edition="float_"), forecast[0])
    assert 10 < lowest_sqnr([floats], forecast) < 80


@pytest.mark.parametrize("name", mostly_slow([*REQUIRED, *OTHERS, "vittrack"], "ultraface_rfb320"))
def test_real_model_agrees_layer_by_layer(ncnn, real, name):
    made = real.export(name, TARGET)
    (sample,) = made.samples
    blobs = {blob for _, _, results, _ in param_layers(made.file("param")) for blob in results}
    names = [name for name in made.float_tensors() if name in blobs]
    whole = made.tensors(sample, names)
    theirs = {n: x.reshape(whole[n].shape) for n, x in run(ncnn, made, sample, names).items()}
    assert_close([theirs], [made.forecast_by_layer(sample, theirs)], share=2e-3)
    outputs = {port["name"]: whole[port["name"]] for port in made.part["outputs"]}
    made.assert_as_accurate(lambda x: shaped(run(ncnn, made, x), outputs))


def test_awkward_names_break_no_file(qmill, ncnn, tmp_path):
    made = export(qmill, *awkward_model(tmp_path), TARGET)
    assert_close(*both_results(ncnn, made), share=0.02)
    assert int8_from_table(made) == made.file("bin").read_bytes()
    keys = [line.split(" ")[0] for line in made.file("table").read_text("ascii").splitlines()]
    assert ["_param_" in key for key in keys] == [True] * 7 + [False] * 7
    assert max(map(len, keys)) < 256
