"""ONNX Runtime's quantization functions: import them from here instead of onnxruntime.quantization.

The arguments become a target and a recipe for `qmill.quantize`. One that cannot be honoured is an
UnsupportedError. ONNX Runtime's own enums and readers are taken too.
"""

import abc
import enum
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import qmill
from qmill._calls import PathLike
from qmill._errors import DataError, UnsupportedError
from qmill._files import check_model_output, temporary_file
from qmill._model import ModelLike, as_model
from qmill._targets import as_yaml

__all__ = [
    "CalibrationDataReader",
    "CalibrationMethod",
    "QuantFormat",
    "QuantType",
    "quantize_dynamic",
    "quantize_static",
]


class QuantType(enum.Enum):
    QInt8 = 0
    QUInt8 = 1
    QFLOAT8E4M3FN = 2
    QInt16 = 3
    QUInt16 = 4
    QInt4 = 5
    QUInt4 = 6


class QuantFormat(enum.Enum):
    QOperator = 0
    QDQ = 1


class CalibrationMethod(enum.Enum):
    MinMax = 0
    Entropy = 1
    Percentile = 2
    Distribution = 3


class CalibrationDataReader(abc.ABC):
    @abc.abstractmethod
    def get_next(self) -> Mapping[str, Any] | None:
        """The next sample, by input name, or None after the last."""

    def __iter__(self) -> Iterator[Mapping[str, Any]]:
        return iter(self.get_next, None)


_ACTIVATION_TYPES = {"QInt8": "int8", "QUInt8": "uint8", "QInt16": "int16", "QUInt16": "uint16"}
# The type, its codes, and those with reduce_range.
_WEIGHT_TYPES = {
    "QInt8": ("int8", (-127, 127), (-64, 64)),
    "QUInt8": ("uint8", (0, 255), (0, 127)),
    "QInt4": ("int4", (-8, 7), (-4, 3)),
    "QUInt4": ("uint4", (0, 15), (0, 7)),
}
_OBSERVERS = {"MinMax": "minmax", "Entropy": "kl", "Percentile": "percentile"}

# These only bound the memory of ONNX Runtime's calibration, and qmill's is bounded anyway.
_HINTS = ("CalibMaxIntermediateOutputs", "CalibStridedMinMax")
# These ask for nothing as long as they are false or empty.
_SWITCHES = (
    "ActivationRestrictedAsymmetric",
    "ActivationSymmetric",
    "AddQDQPairToWeight",
    "CalibMovingAverage",
    "CalibTensorRangeSymmetric",
    "DedicatedQDQPair",
    "EnableSubgraph",
    "ForceQuantizeNoInputCheck",
    "MinimumRealRange",
    "OpTypesToExcludeOutputQuantization",
    "QDQDisableWeightAdjustForInt32Bias",
    "QDQKeepRemovableActivations",
    "QDQOpTypePerChannelSupportToAxis",
    "SmoothQuant",
    "TensorQuantOverrides",
    "UseQDQContribOps",
)


def _pick(argument: str, value: Any, choices: Mapping[str, Any]) -> Any:
    name = getattr(value, "name", value)
    if name not in choices:
        raise UnsupportedError(
            f"qmill cannot honour {argument}={name}; it takes {', '.join(choices)}"
        )
    return choices[name]


def _refuse_others(options: Mapping[str, Any], **usual: bool) -> None:
    for key, value in options.items():
        expected = usual.get(key, False if key in _SWITCHES else None)
        if key not in _HINTS and bool(value) is not expected:
            raise UnsupportedError(f"qmill cannot honour the extra option {key}={value!r}")


def _weight_format(
    weight_type: Any, symmetric: bool | None, per_channel: bool, reduce_range: bool
) -> dict[str, Any]:
    name, full, reduced = _pick("weight_type", weight_type, _WEIGHT_TYPES)
    symmetric = name.startswith("int") if symmetric is None else bool(symmetric)
    return {
        "type": name,
        "range": reduced if reduce_range else full,
        "symmetric": symmetric,
        "per": "channel" if per_channel else "tensor",
        "safe_pairs": symmetric and name == "int8",
    }


def _ops_at_hand(model: qmill.Model, ops: Sequence[str]) -> list[str]:
    """Those that a recipe can name. ONNX Runtime passes over the others too."""
    remaining = {node.op for node in qmill.inspect(model).nodes}

    def answers(op: str) -> bool:  # a node that was rewritten answers to its former operator
        try:
            qmill.inspect(model, recipe={"overrides": [{"op": op, "platform": "fp32"}]})
        except (DataError, qmill.FormatError):
            return False
        return True

    return [op for op in ops if op in remaining or (op in qmill.operators(model) and answers(op))]


def _refuse_ignored(
    model: qmill.Model,
    result: qmill.QuantizedModel,
    ops: Sequence[str],
    nodes: Sequence[str],
    excluded: Sequence[str],
) -> None:
    """Refuses a node that was asked for and stayed float, and an operator whose nodes all did."""
    floats = [node.name for node in qmill.inspect(result).nodes if node.platform == "fp32"]
    reasons = dict.fromkeys(floats, "this mode quantizes only products, tables and recurrences")
    reasons |= {node.name: node.reason for node in result.report.left_float}
    groups = [[name] for name in nodes]
    if ops and not nodes:
        present = qmill.inspect(model).nodes
        groups = [[node.name for node in present if node.op == op] for op in ops]
    for group in groups:
        asked = [name for name in group if name not in excluded]
        if asked and all(name in reasons for name in asked):
            raise UnsupportedError(f"qmill cannot quantize node '{asked[0]}': {reasons[asked[0]]}")


def _quantize(
    model_input: ModelLike,
    model_output: PathLike,
    formats: Mapping[str, Any],
    choice: tuple[Sequence[str] | None, ...],
    external_data: bool,
    overrides: Sequence[Mapping[str, Any]] = (),
    **options: Any,
) -> None:
    model = as_model(model_input)
    check_model_output(model_output, model._files)
    asked_ops, nodes, excluded = (list(each or ()) for each in choice)
    ops = _ops_at_hand(model, asked_ops) if asked_ops else []
    if asked_ops and not ops:
        raise DataError(f"op_types_to_quantize: the model has none of {asked_ops}")
    content = {"name": "onnxruntime", "extends": "onnxruntime", "formats": formats}
    with temporary_file(as_yaml(content), "the types") as target:
        chosen = {key: value for key, value in (("op", ops), ("name", nodes)) if value}
        rules = [*overrides]
        if chosen:
            rules += [{"glob": "*", "platform": "fp32"}, {**chosen, "platform": target}]
        if excluded:
            rules.append({"name": excluded, "platform": "fp32"})
        recipe = {"overrides": rules} if rules else None
        result = qmill.quantize(model, target=target, recipe=recipe, **options)
    _refuse_ignored(model, result, ops, nodes, excluded)
    result.save(model_output, external_data=external_data)


def quantize_static(
    model_input: ModelLike,
    model_output: PathLike,
    calibration_data_reader: Any = None,
    quant_format: Any = QuantFormat.QDQ,
    op_types_to_quantize: Sequence[str] | None = None,
    per_channel: bool = False,
    reduce_range: bool = False,
    activation_type: Any = QuantType.QInt8,
    weight_type: Any = QuantType.QInt8,
    nodes_to_quantize: Sequence[str] | None = None,
    nodes_to_exclude: Sequence[str] | None = None,
    use_external_data_format: bool = False,
    calibrate_method: Any = None,
    calibration_providers: Sequence[str] | None = None,
    extra_options: Mapping[str, Any] | None = None,
    calibration_cache_path: PathLike | None = None,
) -> None:
    """Quantizes weights and activations. Without a `calibrate_method`, qmill fits the ranges."""
    _pick("quant_format", quant_format, {"QDQ": None})
    for provider in calibration_providers or ():
        _pick("calibration_providers", provider, {"CPUExecutionProvider": None})
    if calibration_cache_path is not None:
        raise UnsupportedError("qmill cannot honour calibration_cache_path; see qmill.calibrate")
    extra = dict(extra_options or {})
    formats = {
        "activation": {
            "type": _pick("activation_type", activation_type, _ACTIVATION_TYPES),
            "symmetric": bool(extra.pop("ActivationSymmetric", False)),
        },
        "weight": _weight_format(
            weight_type, extra.pop("WeightSymmetric", None), per_channel, reduce_range
        ),
    }
    _refuse_others(extra, MatMulConstBOnly=False)
    overrides = []
    if calibrate_method is not None:
        observer = _pick("calibrate_method", calibrate_method, _OBSERVERS)
        overrides.append({"glob": "*", "observer": observer})
    _quantize(
        model_input,
        model_output,
        formats,
        (op_types_to_quantize, nodes_to_quantize, nodes_to_exclude),
        use_external_data_format,
        overrides,
        calib=calibration_data_reader,
        policy="all-in" if op_types_to_quantize or nodes_to_quantize else None,
    )


def quantize_dynamic(
    model_input: ModelLike,
    model_output: PathLike,
    op_types_to_quantize: Sequence[str] | None = None,
    per_channel: bool = False,
    reduce_range: bool = False,
    weight_type: Any = QuantType.QInt8,
    nodes_to_quantize: Sequence[str] | None = None,
    nodes_to_exclude: Sequence[str] | None = None,
    use_external_data_format: bool = False,
    extra_options: Mapping[str, Any] | None = None,
) -> None:
    """Quantizes the weights of products, tables and recurrent layers. Convolutions stay float."""
    _pick("weight_type", weight_type, {"QInt8": None})
    _refuse_others(extra_options or {}, MatMulConstBOnly=True, WeightSymmetric=True)
    _quantize(
        model_input,
        model_output,
        {"weight": _weight_format(weight_type, True, per_channel, reduce_range)},
        (op_types_to_quantize, nodes_to_quantize, nodes_to_exclude),
        use_external_data_format,
        mode="dynamic",
    )
