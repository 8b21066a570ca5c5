"""qmill.quantization, against onnxruntime.quantization with the same arguments."""

import inspect

import numpy as np
import onnx
import pytest
from onnxruntime import quantization as theirs

import qmill
from graphs import Graph, Reader, constants, lowest_sqnr, run_ort
from qmill import quantization as ours

Type = theirs.QuantType


def rows_of(x):
    return [{"x0": row[None]} for row in x]


def described(path):
    """For each layer with quantized weights: the types and scales of its input and weights."""
    model = onnx.load(path)
    stored = constants(model)
    makers = {name: node for node in model.graph.node for name in node.output}
    layers = {}
    for node in model.graph.node:
        sources = [makers.get(name) for name in node.input[:2]]
        is_fed = all(each and each.op_type == "DequantizeLinear" for each in sources)
        if node.op_type in ("Conv", "Gemm") and is_fed and sources[1].input[0] in stored:
            codes, scales = (stored[name] for name in sources[1].input[:2])
            zero_point = stored[sources[0].input[2]]
            bits = int(np.ptp(codes.astype(int)) - 1).bit_length()
            layers[node.name] = (zero_point.dtype, zero_point == 0, codes.dtype, bits, scales.size)
    return layers


@pytest.mark.parametrize("name", ["quantize_static", "quantize_dynamic"])
def test_the_parameters_are_the_same(name):
    a, b = (inspect.signature(getattr(module, name)).parameters for module in (ours, theirs))
    assert list(a)[: len(b)] == list(b)
    for key in b.keys() - {"calibrate_method", "calibration_data_reader"}:
        assert repr(a[key].default) == repr(b[key].default)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"per_channel": True, "activation_type": Type.QUInt8},
        {"reduce_range": True, "calibrate_method": theirs.CalibrationMethod.MinMax},
        {"activation_type": Type.QUInt8, "weight_type": Type.QUInt8},
        {"activation_type": Type.QUInt16},
        {"activation_type": Type.QInt16, "weight_type": Type.QInt4, "per_channel": True},
        {"extra_options": {"ActivationSymmetric": True, "CalibMovingAverage": False}},
        {"op_types_to_quantize": ["Conv", "LSTM", "Attention"]},
        {"nodes_to_quantize": ["conv2", "gemm7"], "nodes_to_exclude": ["gemm7"]},
        {"nodes_to_exclude": ["conv0"], "use_external_data_format": True},
    ],
    ids=str,
)
def test_static_quantizes_the_same_layers_in_the_same_formats(model, x, tmp_path, arguments):
    paths = [tmp_path / "ours.onnx", tmp_path / "theirs.onnx"]
    for module, path in zip((ours, theirs), paths, strict=True):
        module.quantize_static(model, path, Reader(rows_of(x)), **arguments)
    assert described(paths[0]) == described(paths[1]) != {}
    unseen = rows_of(x[:, :, ::-1].copy())
    a, b = (lowest_sqnr(run_ort(path, unseen), run_ort(model, unseen)) for path in paths)
    assert a > b - 3
    assert paths[0].with_suffix(".onnx.data").exists() == ("use_external_data_format" in arguments)


def test_min_max_is_honoured(model, x, tmp_path):
    class Mine(ours.CalibrationDataReader):
        rows = iter(rows_of(x))

        def get_next(self):
            return next(self.rows, None)

    path = tmp_path / "q.onnx"
    ours.quantize_static(model, path, Mine(), calibrate_method=ours.CalibrationMethod.MinMax)
    result = onnx.load(path)
    (first,) = (node for node in result.graph.node if node.input[0] == "x0")
    assert constants(result)[first.input[1]] == pytest.approx(np.ptp(x) / 255, rel=0.01)


@pytest.mark.parametrize("method", ["Entropy", "Percentile"])
def test_the_other_methods_clip_an_outlier(model, tmp_path, method):
    x = np.random.default_rng(0).standard_normal((1024, 3, 8, 8), np.float32)
    x[0, 0, 0, 0] = 100
    path, reader = tmp_path / "q.onnx", Reader([{"x0": x}])
    ours.quantize_static(model, path, reader, calibrate_method=theirs.CalibrationMethod[method])
    result = onnx.load(path)
    (first,) = (node for node in result.graph.node if node.input[0] == "x0")
    assert 4 < 255 * constants(result)[first.input[1]] < 30


@pytest.mark.parametrize(
    ("arguments", "layers", "scales"),
    [
        ({}, 2, 1),
        ({"per_channel": True, "reduce_range": True}, 2, 32),
        ({"op_types_to_quantize": ["MatMul", "Conv"], "nodes_to_exclude": ["matmul0"]}, 1, 1),
    ],
)
def test_dynamic(tmp_path, arguments, layers, scales):
    g = Graph()
    hidden = g("Relu", g("MatMul", g.input([4, 32]), g.weights(32, 32)))
    model = g.save(tmp_path / "m.onnx", g("MatMul", hidden, g.weights(32, 32)))
    samples, kept = g.samples(), []
    for module in (ours, theirs):
        module.quantize_dynamic(model, tmp_path / "q.onnx", **arguments)
        result = onnx.load(tmp_path / "q.onnx")
        assert [node.op_type for node in result.graph.node].count("MatMulInteger") == layers
        floats = [each for each in constants(result).values() if each.dtype == np.float32]
        assert scales == min(len(np.unique(each)) for each in floats)
        kept.append(lowest_sqnr(run_ort(result, samples), run_ort(model, samples)))
    assert kept[0] > kept[1] - 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"quant_format": theirs.QuantFormat.QOperator}, "quant_format=QOperator"),
        ({"calibrate_method": theirs.CalibrationMethod.Distribution}, "Distribution"),
        ({"activation_type": Type.QFLOAT8E4M3FN}, "activation_type"),
        ({"calibration_providers": ["CUDAExecutionProvider"]}, "CUDA"),
        ({"calibration_cache_path": "cache.json"}, "calibration_cache_path"),
        ({"extra_options": {"AddQDQPairToWeight": True}}, "AddQDQPairToWeight"),
        ({"extra_options": {"Unheard": False}}, "Unheard"),
        ({"nodes_to_exclude": ["conv"]}, "nearest is 'conv0'"),
        ({"op_types_to_quantize": ["LSTM"]}, "has none"),
    ],
)
def test_static_refuses_what_it_cannot_honour(model, x, tmp_path, arguments, words):
    with pytest.raises(qmill.Error, match=words):
        ours.quantize_static(model, tmp_path / "q.onnx", Reader(rows_of(x)), **arguments)
    assert not any(tmp_path.iterdir())


def test_an_operator_is_quantized_or_refused(tmp_path):
    g = Graph()
    rows = g("Gather", g.weights(8, 32), g.input([4], np.int64))
    model = g.save(tmp_path / "m.onnx", g("Det", g("MatMul", rows, g.weights(32, 4))))
    path, samples = tmp_path / "q.onnx", [{"x0": np.arange(4)}]
    with pytest.raises(qmill.UnsupportedError, match="node 'det2'"):
        ours.quantize_static(model, path, Reader(samples), op_types_to_quantize=["MatMul", "Det"])
    ours.quantize_dynamic(model, path, op_types_to_quantize=["MatMul", "Gather"])
    matrices = [each for each in constants(onnx.load(path)).values() if each.size >= 128]
    assert [each.itemsize for each in matrices] == [1, 1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"weight_type": Type.QUInt8}, "it takes QInt8"),
        ({"op_types_to_quantize": ["Conv", "Gemm"]}, "node 'conv0'"),
        ({"op_types_to_quantize": ["Gemm", "MaxPool"]}, "node 'maxpool5'"),
        ({"nodes_to_quantize": ["conv2", "gemm7"]}, "node 'conv2'"),
        ({"extra_options": {"MatMulConstBOnly": False}}, "MatMulConstBOnly"),
    ],
)
def test_dynamic_refuses_what_it_cannot_honour(model, tmp_path, arguments, words):
    with pytest.raises(qmill.UnsupportedError, match=words):
        ours.quantize_dynamic(model, tmp_path / "q.onnx", **arguments)
    assert not any(tmp_path.iterdir())
