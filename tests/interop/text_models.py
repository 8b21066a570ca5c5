"""Models in ONNX's text form: building them, quantizing them and judging the result."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

ENGINES = ["fast", "reference"]


def build(text, path, dtype=np.float32, external=None, opset=18, **weights):
    """Saves a model in ONNX's text form, with weights that are given, or seeded for a shape."""
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": {opset}, "my": 1]> {text}')
    random = np.random.default_rng(0)
    for name, given in weights.items():
        array = random.normal(0, 0.25, given) if isinstance(given, tuple) else given
        model.graph.initializer.append(numpy_helper.from_array(array.astype(dtype), name))
    onnx.save(model, path, save_as_external_data=bool(external), location=external)
    return path


def noise(seed, *shape, dtype=np.float32):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def sqnr(expected, actual):
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    signal, error = expected.astype(float), expected.astype(float) - actual
    return 10 * np.log10((signal**2).sum() / (error**2).sum()) if error.any() else np.inf


def run_theirs(path, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, feeds), strict=True))


def quantize(qmill, path, samples, *flags, layers):
    """Calibrates on a list of feeds."""
    folder, output = path.with_name("calib"), path.with_name("int8.onnx")
    folder.mkdir(exist_ok=True)
    for index, feeds in enumerate(samples):
        np.savez(folder / f"{index:03}.npz", **feeds)
    report = qmill.json("quantize", path, "--calib", folder, "-o", output, *flags)
    assert report["layers_quantized"] == layers
    onnx.checker.check_model(output, full_check=True)
    return output


def assert_follows(qmill, original, quantized, feeds, least_db=25):
    results = [qmill.run(quantized, feeds, "--engine", engine) for engine in ENGINES]
    for name, expected in run_theirs(original, feeds).items():
        for result in (*results, run_theirs(quantized, feeds)):
            assert sqnr(expected, result[name]) > least_db, name
