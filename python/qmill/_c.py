"""The headers of include/qmill in ctypes. tests/python/test_binding.py holds the two together."""

import ctypes
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_float,
    c_int,
    c_int32,
    c_int64,
    c_size_t,
    c_uint32,
    c_uint64,
    c_void_p,
)
from typing import Any

from qmill._native import native_file

MAX_RANK = 12
UNKNOWN = -1
OK, ERR_CANCELLED = 0, 7

# Each enum, as the words that Python takes in place of its numbers.
ENGINES = ("fast", "reference")
EFFORTS = ("default", "fast", "best")
POLICIES = (None, "conservative", "aggressive", "all-in", "connected")
MODES = ("static", "dynamic", "weight-only")
WEIGHT_TYPES = ("int8", "int4", "fp16")
PREPROCESSING = (None, "imagenet", "unit", "raw")

STRUCTS: dict[str, Any] = {}


def struct(name: str, /, **fields: Any) -> Any:
    """The type of the struct that C calls `name`."""
    STRUCTS[name] = type(name, (Structure,), {"_fields_": list(fields.items())})
    return STRUCTS[name]


def sized(kind: Any, /, **fields: Any) -> Any:
    """An options struct, which starts with its own size."""
    return kind(size=ctypes.sizeof(kind), **fields)


def list_of(kind: Any) -> Any:
    return POINTER(POINTER(kind))


Strings = POINTER(c_char_p)

# ---- types.h ----

Error = struct("qm_error", message=c_char * 1024)
Shape = struct("qm_shape", rank=c_int, dims=c_int64 * MAX_RANK)
Tensor = struct("qm_tensor", dtype=c_int, shape=Shape, data=c_void_p)

# ---- qmill.h ----

ProgressFn = CFUNCTYPE(c_bool, c_void_p, c_char_p, c_size_t, c_size_t)
Progress = struct("qm_progress", report=ProgressFn, user=c_void_p)
Port = struct("qm_port", name=c_char_p, dtype=c_int, shape=Shape, scale=c_float, zero_point=c_int32)
SaveOptions = struct("qm_save_options", size=c_size_t, external_data=c_bool)
DataOptions = struct(
    "qm_data_options",
    size=c_size_t,
    preprocess=c_int,
    resize=c_int * 2,
    crop=c_int * 2,
    letterbox=c_bool,
    bgr=c_bool,
    mean=POINTER(c_float),
    std=POINTER(c_float),
)
SampleInfo = struct(
    "qm_sample_info",
    index=c_size_t,
    count=c_size_t,
    inputs=POINTER(Tensor),
    rows=c_size_t,
    padding=c_size_t,
    classes=POINTER(c_int64),
)
VisitFn = CFUNCTYPE(c_int, c_void_p, POINTER(SampleInfo), POINTER(Error))
SessionOptions = struct(
    "qm_session_options",
    size=c_size_t,
    engine=c_int,
    threads=c_size_t,
    isa=c_char_p,
    profile=c_bool,
)
StepReport = struct(
    "qm_step_report", node=c_char_p, kernel=c_char_p, ms=c_double, macs=c_uint64, bytes=c_uint64
)
Profile = struct("qm_profile", steps=list_of(StepReport), step_count=c_size_t)
TargetInfo = struct(
    "qm_target_info",
    name=c_char_p,
    description=c_char_p,
    id=c_int,
    yaml=c_char_p,
    checked=c_char_p,
    own_definition=c_bool,
)
TensorReport = struct(
    "qm_tensor_report", name=c_char_p, sqnr_db=c_double, shape_mismatches=c_size_t
)
LayerReport = struct(
    "qm_layer_report",
    name=c_char_p,
    sqnr_db=c_double,
    node=c_char_p,
    op=c_char_p,
    own_sqnr_db=c_double,
    clipped=c_double,
    min=c_double,
    max=c_double,
    low=c_double,
    high=c_double,
)
Comparison = struct(
    "qm_comparison",
    samples=c_size_t,
    outputs=list_of(TensorReport),
    output_count=c_size_t,
    layers=list_of(LayerReport),
    layer_count=c_size_t,
    agreement=c_double,
    top1_float=c_double,
    top1_quant=c_double,
    html=c_char_p,
)
CompareOptions = struct(
    "qm_compare_options",
    size=c_size_t,
    threads=c_size_t,
    engine=c_int,
    labels=c_char_p,
    progress=Progress,
    html=c_bool,
)
MetricFn = CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(c_double), POINTER(Error))
Metric = struct("qm_metric", measure=MetricFn, user=c_void_p)
QuantizeOptions = struct(
    "qm_quantize_options",
    size=c_size_t,
    target=c_void_p,
    effort=c_int,
    policy=c_int,
    threads=c_size_t,
    progress=Progress,
    recipe=c_void_p,
    patterns=c_void_p,
    mode=c_int,
    weights=c_int,
    group_size=c_size_t,
    per_token=c_bool,
    standard_ops=c_bool,
    io=c_int,
    stats=Strings,
    stats_count=c_size_t,
    min_sqnr=c_double,
    max_drop=c_double,
    max_bytes=c_size_t,
    labels=c_char_p,
    metric=Metric,
    validation=c_void_p,
)
NodeReport = struct(
    "qm_node_report",
    name=c_char_p,
    op=c_char_p,
    platform=c_char_p,
    group=c_char_p,
    reason=c_char_p,
    kernel=c_char_p,
)
BudgetReport = struct(
    "qm_budget_report",
    met=c_bool,
    reached=c_double,
    changed=c_size_t,
    int8_percent=c_double,
    ms=c_double,
    plain_ms=c_double,
    recipe=c_char_p,
)
QuantizeReport = struct(
    "qm_quantize_report",
    target=c_char_p,
    bytes_before=c_size_t,
    bytes_after=c_size_t,
    layers=c_size_t,
    layers_quantized=c_size_t,
    left_float=list_of(NodeReport),
    left_float_count=c_size_t,
    calibration_samples=c_size_t,
    check=POINTER(Comparison),
    blank_samples=c_bool,
    budget=POINTER(BudgetReport),
)
BrokenRule = struct("qm_broken_rule", node=c_char_p, op=c_char_p, rule=c_char_p)
Inspection = struct(
    "qm_inspection",
    nodes=list_of(NodeReport),
    node_count=c_size_t,
    opset=c_int64,
    bytes=c_size_t,
    no_plan_reason=c_char_p,
    dispatched=c_bool,
    broken_rules=list_of(BrokenRule),
    broken_rule_count=c_size_t,
)
OperatorList = struct("qm_operator_list", names=Strings, count=c_size_t)
ExportOptions = struct(
    "qm_export_options", size=c_size_t, format=c_char_p, progress=Progress, cache_header=c_char_p
)
PartReport = struct(
    "qm_part_report",
    platform=c_char_p,
    format=c_char_p,
    files=Strings,
    file_count=c_size_t,
    note=c_char_p,
)
ExportReport = struct("qm_export_report", parts=list_of(PartReport), part_count=c_size_t)
CodeOptions = struct("qm_code_options", size=c_size_t, name=c_char_p)
CodeReport = struct(
    "qm_code_report",
    name=c_char_p,
    files=Strings,
    file_count=c_size_t,
    flash_bytes=c_size_t,
    arena_bytes=c_size_t,
    io_bytes=c_size_t,
    macs=c_uint64,
    float_node=c_char_p,
)

# ---- patterns.h ----

BuilderFn = CFUNCTYPE(c_int, c_void_p, c_void_p, POINTER(Error))
CustomPattern = struct("qm_custom_pattern", match=c_char_p, build=BuilderFn, user=c_void_p)
Attribute = struct(
    "qm_attribute",
    name=c_char_p,
    is_list=c_bool,
    count=c_size_t,
    floats=POINTER(c_float),
    ints=POINTER(c_int64),
    strings=Strings,
    tensor=POINTER(Tensor),
)
NodeInfo = struct(
    "qm_node_info",
    name=c_char_p,
    op=c_char_p,
    inputs=Strings,
    input_count=c_size_t,
    outputs=Strings,
    output_count=c_size_t,
    attributes=POINTER(Attribute),
    attribute_count=c_size_t,
)
ValueInfo = struct(
    "qm_value_info",
    tensor=Tensor,
    producer=POINTER(NodeInfo),
    readers=list_of(NodeInfo),
    reader_count=c_size_t,
    is_output=c_bool,
)
NumberFormat = struct(
    "qm_number_format",
    size=c_size_t,
    dtype=c_int,
    min=c_int32,
    max=c_int32,
    symmetric=c_bool,
    per_channel=c_bool,
    safe_pairs=c_bool,
)
Constant = struct("qm_constant", name=c_char_p, tensor=Tensor)
GroupPlan = struct(
    "qm_group_plan",
    size=c_size_t,
    input=POINTER(NumberFormat),
    weight=POINTER(NumberFormat),
    bias=POINTER(NumberFormat),
    output=POINTER(NumberFormat),
    name=c_char_p,
    root=c_char_p,
    shared_output=c_bool,
    float_side_inputs=c_bool,
    nodes=POINTER(NodeInfo),
    node_count=c_size_t,
    constants=POINTER(Constant),
    constant_count=c_size_t,
)

# ---- custom_op.h ----

CustomCall = struct(
    "qm_custom_call", node=POINTER(NodeInfo), inputs=POINTER(Tensor), outputs=POINTER(Tensor)
)
CustomFn = CFUNCTYPE(c_int, c_void_p, POINTER(CustomCall), POINTER(Error))
CustomOp = struct(
    "qm_custom_op",
    size=c_size_t,
    name=c_char_p,
    run=CustomFn,
    shape=CustomFn,
    shape_inputs=c_uint32,
    output_types=POINTER(c_int),
    output_type_count=c_size_t,
    user=c_void_p,
)

# ---- Functions: the type of the result, and then those of the parameters ----

_HANDLE, _OUT = c_void_p, POINTER(c_void_p)


def _fallible(*parameters: Any) -> tuple[Any, ...]:
    return (c_int, *parameters, POINTER(Error))


def _report(kind: Any) -> Any:
    return POINTER(POINTER(kind))


FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "qm_version": (c_char_p,),
    "qm_dtype_name": (c_char_p, c_int),
    "qm_model_load": _fallible(c_char_p, _OUT),
    "qm_model_from_bytes": _fallible(c_char_p, c_size_t, c_char_p, _OUT),
    "qm_model_free": (None, _HANDLE),
    "qm_model_save": _fallible(_HANDLE, c_char_p, POINTER(SaveOptions)),
    "qm_model_to_bytes": _fallible(_HANDLE, c_void_p, c_size_t, POINTER(c_size_t)),
    "qm_model_file": (c_char_p, _HANDLE, c_size_t),
    "qm_model_input": (POINTER(Port), _HANDLE, c_size_t),
    "qm_model_output": (POINTER(Port), _HANDLE, c_size_t),
    "qm_model_set_shape": _fallible(_HANDLE, c_char_p, POINTER(Shape)),
    "qm_model_add_state": _fallible(_HANDLE, c_char_p, c_char_p),
    "qm_model_add_op": _fallible(_HANDLE, POINTER(CustomOp)),
    "qm_data_open": _fallible(c_char_p, _HANDLE, POINTER(DataOptions), _OUT),
    "qm_data_from_arrays": _fallible(POINTER(Tensor), c_size_t, _HANDLE, _OUT),
    "qm_data_file": (c_char_p, _HANDLE, c_size_t),
    "qm_data_free": (None, _HANDLE),
    "qm_data_visit": _fallible(_HANDLE, c_char_p, VisitFn, c_void_p),
    "qm_session_create": _fallible(_HANDLE, POINTER(SessionOptions), _OUT),
    "qm_session_free": (None, _HANDLE),
    "qm_session_isa": (c_char_p, _HANDLE),
    "qm_session_threads": (c_size_t, _HANDLE),
    "qm_session_run": _fallible(_HANDLE, POINTER(Tensor), c_size_t, _report(Tensor)),
    "qm_session_run_data": _fallible(_HANDLE, _HANDLE, c_char_p, POINTER(Progress)),
    "qm_session_profile": _fallible(_HANDLE, _report(Profile)),
    "qm_target_builtin": (c_char_p, c_size_t),
    "qm_target_load": _fallible(c_char_p, _OUT),
    "qm_target_describe": (POINTER(TargetInfo), _HANDLE),
    "qm_target_file": (c_char_p, _HANDLE, c_size_t),
    "qm_target_free": (None, _HANDLE),
    "qm_recipe_load": _fallible(c_char_p, _OUT),
    "qm_recipe_file": (c_char_p, _HANDLE, c_size_t),
    "qm_recipe_free": (None, _HANDLE),
    "qm_compare": _fallible(
        _HANDLE, _HANDLE, _HANDLE, POINTER(CompareOptions), _report(Comparison)
    ),
    "qm_quantize": _fallible(
        _HANDLE, _HANDLE, POINTER(QuantizeOptions), _OUT, _report(QuantizeReport)
    ),
    "qm_calibrate": _fallible(
        _HANDLE, _HANDLE, POINTER(QuantizeOptions), c_char_p, POINTER(c_size_t)
    ),
    "qm_inspect": _fallible(_HANDLE, POINTER(QuantizeOptions), _report(Inspection)),
    "qm_list_operators": _fallible(_HANDLE, _report(OperatorList)),
    "qm_export": _fallible(_HANDLE, c_char_p, POINTER(ExportOptions), _report(ExportReport)),
    "qm_generate_code": _fallible(_HANDLE, c_char_p, POINTER(CodeOptions), _report(CodeReport)),
    "qm_report_free": (None, c_void_p),
    "qm_pattern_scope_create": _fallible(_HANDLE, POINTER(CustomPattern), c_size_t, _OUT),
    "qm_pattern_scope_free": (None, _HANDLE),
    "qm_group_node": (POINTER(NodeInfo), _HANDLE, c_size_t),
    "qm_group_value": _fallible(_HANDLE, c_char_p, _report(ValueInfo)),
    "qm_group_opset": (c_int64, _HANDLE),
    "qm_group_accept": _fallible(_HANDLE, POINTER(GroupPlan)),
}


def load(name: str, functions: dict[str, tuple[Any, ...]]) -> ctypes.CDLL:
    """A library of the package. ctypes releases the GIL during each call of it."""
    library = ctypes.CDLL(native_file(name))
    for function, (result, *parameters) in functions.items():
        getattr(library, function).restype = result
        getattr(library, function).argtypes = parameters
    return library


lib = load("libqmill.so", FUNCTIONS)
