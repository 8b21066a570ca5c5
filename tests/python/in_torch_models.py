"""Modules, DataLoaders and BackendConfigs. `make test-torch` runs this."""

import importlib

import numpy as np
import pytest
import torch
import torch.ao.quantization.backend_config.utils  # PyTorch needs it, but does not import it
from torch import nn
from torch.ao.quantization import backend_config, default_per_channel_qconfig
from torch.ao.quantization.utils import MatchAllNode
from torch.utils.data import DataLoader, TensorDataset

import qmill
from graphs import Graph
from qmill.torch import target_from_backend_config

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


@pytest.mark.parametrize("rows", [1, 2])
def test_a_module_and_a_loader(rows):
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(288, 10)
    module, x = nn.Sequential(*layers), torch.randn(40, 3, 8, 8)
    with torch.no_grad():
        wanted = module.eval()(x)
    module.train()[0].eval()
    dataset = TensorDataset(x, wanted.argmax(1))
    loader = DataLoader(dataset, batch_size=16, shuffle=True)

    result = qmill.quantize(module, loader, example=x[:rows])
    assert [each.training for each in module] == [False, True, True, True, True]
    assert result.report.layers_quantized == 2 and result.report.calibration_samples == 40
    (got,) = qmill.Session(result).run(None, {result.inputs[0].name: x.requires_grad_()})
    np.testing.assert_allclose(got, wanted, atol=0.05)
    original = qmill.Model(module, example=x[:rows])
    for data in (loader, dataset):
        assert qmill.compare(original, result, data, labels=True).top1_float == 100
    with pytest.raises(qmill.ArgumentError, match="needs an example"):
        qmill.quantize(module, loader)


def test_a_module_that_takes_names():
    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            self.linear = nn.Linear(8, 8)

        def forward(self, *, tokens, mask):
            return self.linear(tokens) * mask

    batch = {"tokens": torch.randn(6, 8), "mask": torch.ones(6, 1)}
    result = qmill.quantize(Masked(), [batch], example=batch)
    assert {port.name: port.shape for port in result.inputs} == {
        "tokens": (None, 8),
        "mask": (None, 1),
    }


def test_tokens_may_have_any_length():
    module = nn.Sequential(nn.Embedding(20, 8), nn.Linear(8, 8))
    model = qmill.Model(module, example=torch.randint(20, (2, 5)))
    assert model.inputs[0].shape == (None, None)


def target_file(folder, config, *arguments, more=""):
    path = folder / "target.yaml"
    path.write_text(target_from_backend_config(config, *arguments) + more)
    return path


def every_family():
    """Each operator of the backend, and some that it lacks, behind a layer of its own."""
    g = Graph(opset=21)
    x = g.input([1, 4, 8, 8])
    ones = np.ones(4)
    pool = {"kernel_shape": [2, 2]}
    plain = (
        "Relu Elu LeakyRelu HardSwish Sigmoid HardSigmoid Softmax Tanh GlobalAveragePool Flatten"
    )
    makers = [
        *(lambda y, op=op: g(op, y) for op in f"{plain} Transpose Gelu Abs".split()),
        *(lambda y, op=op: g(op, y, x) for op in ("Add", "Mul", "Sub", "MatMul")),
        *(lambda y, op=op: g("Relu", g(op, y, x)) for op in ("Add", "Mul")),
        *(lambda y, op=op: g(op, y, **pool) for op in ("MaxPool", "AveragePool")),
        *(lambda y, op=op: g(op, y, blocksize=2) for op in ("DepthToSpace", "SpaceToDepth")),
        lambda y: g("Clip", y, 0.0, 6.0),
        lambda y: g("PRelu", y, g.normal(4, 1, 1)),
        lambda y: g("Concat", y, x, axis=1),
        lambda y: g("InstanceNormalization", y, ones, ones),
        lambda y: g("GroupNormalization", y, ones, ones, num_groups=2),
        lambda y: g("Relu", g.batch_norm(g("Tanh", y), ones)),
        lambda y: g("ReduceMean", y, [1]),
        lambda y: g("Resize", y, "", [1.0, 1, 2, 2]),
        lambda y: g("Squeeze", g("Unsqueeze", g("Slice", y, [0], [2], [1]), [2]), [0]),
        lambda y: g("Tile", y, [1, 2, 1, 1]),
        lambda y: g("Pad", y, [0, 0, 0, 1] * 2),
        lambda y: g("ConvTranspose", y, g.weights(4, 4, 2, 2), ones),
        lambda y: g("Relu", g("Add", g("MatMul", y, g.weights(8, 4)), ones)),
        lambda y: g("Relu", g("Gemm", g("Reshape", y, [1, 256]), g.weights(256, 4), ones)),
    ]
    return g.model(*(make(g.conv(x, 4, 4)) for make in makers)), g.samples(4)


def without_data():
    g = Graph()
    rows = g("Gather", g.weights(50, 32), g.input([5, 1], np.int64))
    states = g("LSTM", rows, g.weights(1, 64, 32), g.weights(1, 64, 16), hidden_size=16)
    return g.model(g("MatMul", states, g.weights(16, 32)))


def test_the_converted_qnnpack_target_gives_the_models_of_ours(tmp_path):
    arithmetic = "reciprocal: true\nadd: shift_away\n"  # a BackendConfig does not describe it
    converted = target_file(tmp_path, backend_config.get_qnnpack_backend_config(), more=arithmetic)
    model, samples = every_family()
    calls = [
        (model, {"calib": samples, "policy": "all-in"}),
        (model, {"calib": samples, "effort": "fast"}),
        (without_data(), {"mode": "dynamic"}),
        *(
            (without_data(), {"mode": "weight-only", "weights": w})
            for w in ("int8", "int4", "fp16")
        ),
    ]
    for source, options in calls:
        a, b = (qmill.quantize(source, target=each, **options) for each in (converted, "qnnpack"))
        assert [n.name for n in a.report.left_float] == [n.name for n in b.report.left_float]
        assert bytes(a) == bytes(b), options.keys()


@pytest.mark.parametrize("name", ["x86", "fbgemm", "onednn", "executorch", "tensorrt", "native"])
def test_pytorchs_other_backends_convert(model, x, tmp_path, name):
    module = importlib.import_module(f"torch.ao.quantization.backend_config.{name}")
    target = target_file(tmp_path, getattr(module, f"get_{name}_backend_config")())
    result = qmill.quantize(model, x, target=target)
    assert result.report.layers_quantized == 3 and result.report.check.outputs[0].sqnr_db > 20
    assert not qmill.inspect(result, target=target).broken_rules


def test_a_backend_of_ones_own(model, x, tmp_path):
    types = backend_config.DTypeConfig(torch.quint8, torch.quint8, torch.qint8, torch.float)
    residual = (nn.ReLU, (torch.add, nn.Conv2d, MatchAllNode))
    patterns = [
        backend_config.BackendPatternConfig()._set_pattern_complex_format(residual),
        backend_config.BackendPatternConfig(nn.Fold),
    ]
    config = backend_config.BackendConfig("My chip")
    config.set_backend_pattern_configs([each.add_dtype_config(types) for each in patterns])
    with pytest.warns(UserWarning, match="'fold' has no form"):
        target = target_file(tmp_path, config, default_per_channel_qconfig)
    assert '"per": "channel"' in target.read_text()
    nodes = qmill.inspect(model, target=target).nodes
    assert [n.name for n in nodes if n.platform == "my_chip"] == ["conv2", "add3", "relu4"]
