"""The library's reports as plain values, with the fields that its header gives them."""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from qmill import _c
from qmill._callbacks import call_with_callbacks
from qmill._calls import decode


@dataclass
class Target:
    """A built-in target."""

    name: str
    description: str
    id: int
    """PPQ's number for the platform, or 0."""
    yaml: str = field(repr=False)
    checked: str
    """Against the vendor's "runtime", its "tool", or "documentation" only."""
    own_definition: bool
    """No vendor publishes these rules."""


@dataclass
class Step:
    """A step of the fast engine."""

    node: str
    kernel: str
    ms: float
    """The fastest of its runs."""
    macs: int
    bytes: int


@dataclass
class OutputReport:
    """An output, beside the float model's."""

    name: str
    sqnr_db: float
    """Infinite if the two models agree exactly."""
    shape_mismatches: int = 0
    """The samples where the shapes differ, and all of it counts as error."""


@dataclass
class LayerReport:
    """A quantized tensor, beside the float model's."""

    name: str
    sqnr_db: float
    """With all the error up to here."""
    node: str
    op: str
    own_sqnr_db: float
    """When the quantized tensors before it hold the float model's values."""
    clipped: float
    """The percentage of its values that lie beyond the codes."""
    min: float
    max: float
    low: float
    """What the first code stands for."""
    high: float


@dataclass
class Comparison:
    """What quantization lost. A notebook shows it as a page with each layer's error."""

    samples: int
    outputs: tuple[OutputReport, ...]
    layers: tuple[LayerReport, ...] = field(repr=False)
    agreement: float
    """In percent, as the next two. NaN unless the first output is a vector of scores."""
    top1_float: float
    """NaN without labels."""
    top1_quant: float
    html: str = field(repr=False)
    """A whole page that needs no other file."""

    def __str__(self) -> str:
        lines = [f"samples      {self.samples}", *_output_lines(self)]
        if not math.isnan(self.agreement):
            lines.append(f"agreement    {self.agreement:.1f}%")
        if not math.isnan(self.top1_float):
            lines.append(f"top-1        {self.top1_float:.1f}% -> {self.top1_quant:.1f}%")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        from html import escape

        if not self.html:
            return f"<pre>{escape(str(self))}</pre>"
        # A frame keeps the page's styles and the notebook's apart.
        attributes = 'sandbox="allow-scripts" style="width: 100%; height: 40em; border: 0"'
        return f'<iframe {attributes} srcdoc="{escape(self.html)}"></iframe>'


@dataclass
class NodeReport:
    """A string that does not apply is empty."""

    name: str
    op: str
    platform: str
    """A target's name, "fp32", "fp16" or "shape_or_index"."""
    group: str
    """The root of the nodes that run as one with it."""
    reason: str
    kernel: str
    """The fast engine's step, "reference", "fused" or "deferred"."""


@dataclass
class BudgetReport:
    """How a budget was met, or how close it came."""

    met: bool
    reached: float
    """Decibels, points dropped or bytes, as the budget is."""
    changed: int
    """Layers and other operators that have another width than without the budget."""
    int8_percent: float
    """The percentage of multiply-accumulates on at most 8 bits on both sides."""
    ms: float
    plain_ms: float
    """Of one run of the model without a budget."""
    recipe: str = field(repr=False)
    """YAML that gives the same model in place of the budget."""


@dataclass
class QuantizeReport:
    """What `quantize` did. Print it for a summary."""

    target: str
    bytes_before: int
    bytes_after: int
    layers: int
    """Convolutions and matrix products."""
    layers_quantized: int
    left_float: tuple[NodeReport, ...]
    calibration_samples: int
    check: Comparison | None
    """The outputs on a few of those samples."""
    blank_samples: bool
    budget: BudgetReport | None

    def __str__(self) -> str:
        lines = [
            f"target       {self.target}, with {self.layers_quantized} of {self.layers} layers",
            f"size         {self.bytes_before:,} -> {self.bytes_after:,} bytes",
            *(_output_lines(self.check) if self.check else ()),
        ]
        if self.budget:
            verdict = "met" if self.budget.met else "missed"
            lines += [
                f"budget       {verdict}, at {self.budget.reached:.6g}",
                f"cost         {self.budget.int8_percent:.0f}% of the multiply-accumulates are on "
                "8 bits or fewer",
                f"             a run takes {self.budget.ms:.3g} ms, "
                f"and {self.budget.plain_ms:.3g} ms without the budget",
            ]
        # A reason may end in the line of a recipe, and a budget's recipe has one for each layer.
        kinds = Counter((node.op, re.sub(r":\d+$", "", node.reason)) for node in self.left_float)
        lines += [f"left float   {count} {op}: {reason}" for (op, reason), count in kinds.items()]
        return "\n".join(lines)


@dataclass
class BrokenRule:
    """A rule of a target, as a sentence about the node that breaks it."""

    node: str
    op: str
    rule: str


@dataclass
class Inspection:
    """The nodes of a simplified model."""

    nodes: tuple[NodeReport, ...]
    opset: int
    bytes: int
    no_plan_reason: str
    """Why the nodes have no `kernel`, if they have none."""
    dispatched: bool
    """The nodes are as `quantize` would place them."""
    broken_rules: tuple[BrokenRule, ...]
    """Where quantized nodes break the rules of the target."""


@dataclass
class Part:
    """The nodes of one platform that run in a row, as they were exported."""

    platform: str
    format: str
    files: tuple[str, ...]
    note: str
    """What there is yet to see to."""


@dataclass
class Code:
    """Generated C."""

    name: str
    files: tuple[str, ...]
    flash_bytes: int
    """Of constants, on a 32-bit processor; the code comes on top."""
    arena_bytes: int
    io_bytes: int
    macs: int
    float_node: str
    """The first that needs floating point; empty if none does."""


def shape_doubts(comparison: Comparison | None) -> list[str]:
    """A sentence for each output whose shape differs between the two models."""
    if not comparison:
        return []
    return [
        f"output {each.name!r} differs in shape from the float model's on {each.shape_mismatches} "
        f"of {comparison.samples} samples, where all of it counts as error; "
        "judge it by a metric of your own"
        for each in comparison.outputs
        if each.shape_mismatches
    ]


def _output_lines(comparison: Comparison) -> Iterator[str]:
    return (f"SQNR         {each.sqnr_db:.1f} dB at {each.name!r}" for each in comparison.outputs)


_MAKERS: dict[type, Callable[..., object]] = {
    _c.TargetInfo: Target,
    _c.StepReport: Step,
    _c.Profile: lambda steps: steps,
    _c.TensorReport: OutputReport,
    _c.LayerReport: LayerReport,
    _c.Comparison: Comparison,
    _c.NodeReport: NodeReport,
    _c.BudgetReport: BudgetReport,
    _c.QuantizeReport: QuantizeReport,
    _c.BrokenRule: BrokenRule,
    _c.Inspection: Inspection,
    _c.OperatorList: lambda names: names,
    _c.PartReport: Part,
    _c.ExportReport: lambda parts: parts,
    _c.CodeReport: Code,
}


def read(value: Any) -> Any:
    """A copy of a field of a report, or of the report that `value` points at."""
    if value is None or isinstance(value, bytes):
        return decode(value)
    if not isinstance(value, ctypes._Pointer):
        return value
    if not value:
        return None
    report = value.contents
    copies = {}
    names = (name for name, _ in report._fields_)
    for name in names:
        item = getattr(report, name)
        if isinstance(item, ctypes._Pointer) and item._type_ not in _MAKERS:
            length = getattr(report, next(names))  # it follows its list
            copies[name] = tuple(map(read, item[:length]))
        else:
            copies[name] = read(item)
    return _MAKERS[type(report)](**copies)


def fetch(function: Any, *arguments: object) -> Any:
    """Calls a function that ends in a report and a qm_error, and gives the report."""
    report = function.argtypes[-2]._type_()
    try:
        call_with_callbacks(function, *arguments, report)
        return read(report)
    finally:
        _c.lib.qm_report_free(report)
