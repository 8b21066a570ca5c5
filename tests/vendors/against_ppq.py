"""PPQ's scales with its min-max observer against ours at `--effort fast`, platform by platform.

It needs PyTorch, so only `make test-vendors` runs it.
"""

import importlib
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
import torch

from graphs import Graph, quantize
from target_rules import RULES, Quantized

# Those that PPQ has an integer quantizer for. Its RKNN rules are the first toolkit's, not ours.
TARGETS = [
    "mnn_int8",
    "trt_int8",
    "ncnn_int8",
    "openvino_int8",
    "tengine_int8",
    "asc_int8",
    "ppl_cuda_int8",
    "ppl_dsp_int8",
    "snpe_int8",
    "ppl_dsp_ti_int8",
    "qnn_dsp_int8",
    "nxp_int8",
    "fpga_int8",
    "metax_int8_c",
    "metax_int8_t",
]


@pytest.fixture(scope="module")
def ppq():
    """It imports a table that ONNX has since dropped, and needs protobuf's Python form."""
    types = {kind: onnx.helper.tensor_dtype_to_np_dtype(kind) for kind in range(1, 12)}
    onnx.mapping = SimpleNamespace(TENSOR_TYPE_TO_NP_TYPE=types)
    importlib.import_module("ppq.api")
    return importlib.import_module("ppq")


def quantize_in_ppq(ppq, model, samples, target):
    setting = ppq.QuantizationSettingFactory.default_setting()
    setting.quantize_activation_setting.calib_algorithm = "minmax"
    setting.quantize_parameter_setting.calib_algorithm = "minmax"
    batches = [torch.tensor(sample["x0"]) for sample in samples]
    return ppq.api.quantize_onnx_model(
        str(model),
        batches,
        calib_steps=len(batches),
        input_shape=list(batches[0].shape),
        platform=ppq.TargetPlatform(RULES[target].number),
        setting=setting,
        device="cpu",
    )


@pytest.mark.parametrize("target", TARGETS)
def test_scales_agree(qmill, ppq, tmp_path, target):
    g = Graph(opset=13)
    plain = {"strides": [1, 1], "dilations": [1, 1]}  # PPQ has no defaults for these.
    first = g("Relu", g.conv(g.input([1, 4, 8, 8]), 4, 8, kernel_shape=[3, 3], **plain))
    mixed = g.conv(first, 8, 8, 1, kernel_shape=[1, 1], **plain)
    second = g.conv(mixed, 8, 8, group=8, kernel_shape=[3, 3], **plain)
    model, samples = g.save(tmp_path / "model.onnx", second), g.samples(8)
    ours = Quantized(quantize(qmill, model, samples, "--target", target, "--effort", "fast"))
    theirs = quantize_in_ppq(ppq, model, samples, target)

    assert ppq.TargetPlatform(RULES[target].number).name.lower() == target
    for node in ours.nodes(target, "Conv"):
        configs = theirs.operations[node.name].config.input_quantization_config
        # For the codes -128 to 127, PPQ divides the extreme by 127.5, and we by 127. It finds the
        # extremes of activations with rounded weights.
        for name, config, share in zip(node.input, configs, (0.01, 0.004), strict=False):
            coded = ours.before(name)
            assert config.state != ppq.QuantizationStates.FP32
            ratios = coded.scale.ravel() / config.scale.numpy().ravel()
            if target == "openvino_int8" and coded.codes is not None:
                # Safe pairs make our weights' steps up to twice as coarse.
                assert 1 <= ratios.min() <= ratios.max() <= 2 * (1 + share)
            else:
                np.testing.assert_allclose(ratios, 1, rtol=share)
            np.testing.assert_array_equal(coded.zero_point.ravel(), config.offset.ravel())
