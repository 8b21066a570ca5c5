"""A BackendConfig of PyTorch as a target file."""

import json
import re
import warnings
from collections.abc import Sequence
from typing import Any

import torch

from qmill._errors import UnsupportedError

_STORED = "({0}, stored)"
# What a module, function or method is in ONNX, by its plain name. {0} is its first input.
_FORMS = {
    "conv": [f"Conv{_STORED}"],
    "convtranspose": [f"ConvTranspose{_STORED}"],
    "linear": [f"Add(MatMul{_STORED}, stored)", f"Gemm|MatMul{_STORED}"],
    "embedding": ["Gather(stored)"],
    "embeddingbag": ["Gather(stored)"],
}
_NAMES = {
    "Add": "add",
    "AveragePool": "avgpool",
    "BatchNormalization": "batchnorm",
    "Clip": "clamp hardtanh relu6",
    "Concat": "cat stack",
    "DepthToSpace": "pixelshuffle",
    "Dropout": "dropout",
    "Elu": "elu",
    "Flatten": "flatten",
    "Gelu": "gelu",
    "Gemm": "addmm",
    "GlobalAveragePool": "adaptiveavgpool",
    "GroupNormalization": "groupnorm",
    "GRU": "gru grucell",
    "HardSigmoid": "hardsigmoid",
    "HardSwish": "hardswish",
    "Identity": "identity contiguous detach",
    "InstanceNormalization": "instancenorm",
    "LayerNormalization": "layernorm",
    "LeakyRelu": "leakyrelu",
    "LSTM": "lstm lstmcell",
    "MatMul": "matmul bmm",
    "MaxPool": "maxpool",
    "Mul": "mul",
    "Pad": "pad",
    "PRelu": "prelu",
    "ReduceMean": "mean",
    "Relu": "relu",
    "Reshape": "reshape view resize",
    "Resize": "interpolate",
    "RNN": "rnn rnncell",
    "Sigmoid": "sigmoid",
    "Slice": "narrow",
    "Softmax": "softmax",
    "SpaceToDepth": "pixelunshuffle",
    "Squeeze": "squeeze",
    "Sub": "sub",
    "Tanh": "tanh",
    "Tile": "repeat repeatinterleave",
    "Transpose": "transpose permute",
    "Unsqueeze": "unsqueeze",
}
_OPS = {name: op for op, names in _NAMES.items() for name in names.split()}
_NEVER_QUANTIZED = {"floordiv", "shape", "size"}
_FOLDS_BATCH_NORM = {"conv", "convtranspose", "linear"}
_TYPES = {
    "quint8": "uint8",
    "qint8": "int8",
    "quint4x2": "uint4",
    "uint8": "uint8",
    "int8": "int8",
    "uint16": "uint16",
    "int16": "int16",
    "float16": "float16",
}


def _plain_name(op: Any) -> str:
    return re.sub(r"_|[123]d$", "", getattr(op, "__name__", str(op)).lower())


def _nested(config: Any) -> Any:
    """The pattern in PyTorch's form that starts at the last operator."""
    if config.pattern is None:
        return config._pattern_complex_format
    first, *rest = config.pattern if isinstance(config.pattern, tuple) else (config.pattern,)
    for op in rest:
        first = (op, first)
    return first


def _matches(pattern: Any) -> list[str]:
    """The pattern in the language of target files. A KeyError has a name that is unknown."""
    op, *inputs = pattern if isinstance(pattern, tuple) else (pattern,)
    name = _plain_name(op)
    if name == "matchallnode":
        return ["*"]
    if name == "batchnorm" and inputs and _plain_name(inputs[0]) in _FOLDS_BATCH_NORM:
        return _matches(inputs[0])
    lists = [""]
    for each in inputs:
        lists = [f"{before}, {one}".lstrip(", ") for before in lists for one in _matches(each)]
    if name in _FORMS:
        return [form.format(each or "*") for form in _FORMS[name] for each in lists]
    return [f"{_OPS[name]}({each})" if each else _OPS[name] for each in lists]


def _format(constraints: Any, observer: Any) -> dict[str, Any]:
    """What the backend allows, narrowed to what the observer asks for if that has its type."""
    kind = _TYPES.get(str(constraints.dtype).removeprefix("torch."))
    if not kind:
        raise UnsupportedError(f"a target has no format for {constraints.dtype}")
    made: dict[str, Any] = {"type": kind}
    if constraints.scale_exact_match is not None:
        zero_point = constraints.zero_point_exact_match or 0
        return made | {"scale": constraints.scale_exact_match, "zero_point": zero_point}
    low, high = constraints.quant_min_lower_bound, constraints.quant_max_upper_bound
    least_scale = constraints.scale_min_lower_bound or 0
    if observer and observer.dtype == constraints.dtype:
        low = observer.quant_min if low is None else max(low, observer.quant_min)
        high = observer.quant_max if high is None else min(high, observer.quant_max)
        least_scale = max(least_scale, float(observer.eps))
        made["symmetric"] = "symmetric" in str(observer.qscheme)
    if low is not None and high is not None:
        made["range"] = [low, high]
    bounds = {"min_scale": least_scale, "max_scale": constraints.scale_max_upper_bound}
    return made | {key: bound for key, bound in bounds.items() if bound}


class _Sections:
    """The formats and configs of the file, each under a name of its own."""

    def __init__(self, qconfig: Any) -> None:
        self.activation, self.weight = qconfig.activation(), qconfig.weight()
        self.formats: dict[str, Any] = {}
        self.configs: dict[str, Any] = {}

    def _named(self, section: dict[str, Any], stem: str, entry: Any) -> str:
        for name, known in section.items():
            if known == entry:
                return name
        name = f"{stem}_{len(section) + 1}"
        section[name] = entry
        return name

    def _config(self, given: Any, per_channel: bool) -> dict[str, str]:
        parts: dict[str, Any] = {}
        mode = "dynamic" if given.is_dynamic else "static"
        if given.weight_dtype == torch.float16 and given.is_dynamic:
            mode = "weight-only"  # its kernel takes float32 activations
            parts["weight"] = {"type": "float16"}
        elif given.input_dtype == torch.float32:
            mode = "weight-only"
            parts["weight"] = _format(given.weight_dtype_with_constraints, None) | {
                "per": "channel"
            }
        else:
            source = given.input_dtype_with_constraints
            # PyTorch states a fixed scale for both sides, and means the output.
            free = type(source)(source.dtype) if source.scale_exact_match else source
            parts["input"] = _format(free, self.activation)
            if given.output_dtype not in (None, torch.float32):
                parts["output"] = _format(given.output_dtype_with_constraints, self.activation)
            if given.weight_dtype == torch.float16:
                parts["weight"] = {"type": "float16"}
            elif given.weight_dtype not in (None, torch.float32):
                weight = _format(given.weight_dtype_with_constraints, self.weight)
                parts["weight"] = weight | {"per": "channel" if per_channel else "tensor"}
                if mode == "static":  # stored as a float, but added as an integer
                    parts["bias"] = {"type": "int32"}
        named = {
            part: self._named(self.formats, each["type"], each) for part, each in parts.items()
        }
        return {"mode": mode} | named

    def name_of(self, dtype_configs: Sequence[Any], per_channel: bool) -> str:
        """A target takes the first config, so the one that the QConfig asks for comes first."""
        ordered = sorted(dtype_configs, key=lambda each: each.input_dtype != self.activation.dtype)
        per_channel &= "per_channel" in str(self.weight.qscheme)
        return self._named(self.configs, "config", [self._config(c, per_channel) for c in ordered])


def _patterns(backend: Any, sections: _Sections) -> list[dict[str, str]]:
    entries: dict[str, dict[str, str]] = {}
    for config in backend.configs:
        # Fused and fake-quantized modules repeat the patterns that they come from.
        is_repeat = getattr(config.pattern, "__module__", "").startswith("torch.ao.nn")
        if is_repeat or not config.dtype_configs:
            continue
        try:
            matches = _matches(_nested(config))
        except KeyError as unknown:
            if unknown.args[0] not in _NEVER_QUANTIZED:
                warnings.warn(f"{unknown} has no form in ONNX, and is left out", stacklevel=3)
            continue
        for match in matches:
            configs = sections.name_of(config.dtype_configs, "ConvTranspose" not in match)
            output = "shared" if "SHARE" in config.observation_type.name else "own"
            entries.setdefault(match, {"match": match, "configs": configs, "output": output})
    # The first that fits wins, so the ones with the most terms come first.
    return sorted(entries.values(), key=lambda entry: -len(re.findall("[(,]", entry["match"])))


def target_from_backend_config(backend_config: Any, qconfig: Any = None) -> str:
    """The text of a target file with the patterns and types of a torch.ao BackendConfig.

    The QConfig says which of those types are wanted, and whether weights have a scale per channel.
    By default it is PyTorch's for the backend, or for QNNPACK if there is none. Neither describes
    a device's arithmetic, so the file has ONNX Runtime's until you add the keys for that.
    """
    from torch.ao.quantization import get_default_qconfig

    if qconfig is None:
        has_default = backend_config.name in ("fbgemm", "x86", "onednn")
        qconfig = get_default_qconfig(backend_config.name if has_default else "qnnpack")
    sections = _Sections(qconfig)
    patterns = _patterns(backend_config, sections)
    name = re.sub(r"[^a-z0-9]+", "_", backend_config.name.lower()) or "backend"
    lines = ["version: 1", f"name: {name}", "description: converted from a PyTorch BackendConfig"]
    for title, section in (("formats", sections.formats), ("configs", sections.configs)):
        lines += [
            "",
            f"{title}:",
            *(f"  {key}: {json.dumps(each)}" for key, each in section.items()),
        ]
    lines += ["", "patterns:", *(f"  - {json.dumps(entry)}" for entry in patterns)]
    return "\n".join(lines) + "\n"
