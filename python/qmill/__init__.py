"""Post-training quantization and an integer runtime for ONNX models.

`quantize` makes an int8 model, `compare` measures what that lost, and `Session` runs it.
`qmill.quantization` has ONNX Runtime's functions, and `qmill.torch` the operators for PyTorch.
"""

from qmill import _c
from qmill._calibrate import calibrate
from qmill._compare import compare
from qmill._custom_op import CustomOp
from qmill._data import Images
from qmill._deploy import codegen, export
from qmill._errors import (
    ArgumentError,
    DataError,
    Error,
    FileError,
    FormatError,
    UnsupportedError,
)
from qmill._inspect import inspect, operators
from qmill._model import Model, Port
from qmill._nodes import Node
from qmill._patterns import Format, Graph, Plan, Value, custom_pattern_scope
from qmill._quantize import BudgetError, QuantizedModel, quantize
from qmill._reports import (
    BrokenRule,
    BudgetReport,
    Code,
    Comparison,
    Inspection,
    LayerReport,
    NodeReport,
    OutputReport,
    Part,
    QuantizeReport,
    Step,
    Target,
)
from qmill._session import Session
from qmill._targets import targets

__all__ = [
    "ArgumentError",
    "BrokenRule",
    "BudgetError",
    "BudgetReport",
    "Code",
    "Comparison",
    "CustomOp",
    "DataError",
    "Error",
    "FileError",
    "Format",
    "FormatError",
    "Graph",
    "Images",
    "Inspection",
    "LayerReport",
    "Model",
    "Node",
    "NodeReport",
    "OutputReport",
    "Part",
    "Plan",
    "Port",
    "QuantizeReport",
    "QuantizedModel",
    "Session",
    "Step",
    "Target",
    "UnsupportedError",
    "Value",
    "calibrate",
    "codegen",
    "compare",
    "custom_pattern_scope",
    "export",
    "inspect",
    "operators",
    "quantize",
    "targets",
]

__version__: str = _c.lib.qm_version().decode()

# Tracebacks then name them as users do.
for _error in (Error, *Error.__subclasses__()):
    _error.__module__ = __name__
