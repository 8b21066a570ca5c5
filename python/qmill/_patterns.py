"""Custom patterns: the user's Python decides how a group of nodes is quantized."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from ctypes import POINTER, pointer, sizeof
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from qmill import _c
from qmill._arrays import (
    TYPE_NAMES,
    Array,
    Shape,
    as_array,
    read_shape,
    tensor_of,
    type_number,
    view,
)
from qmill._callbacks import giving_status
from qmill._calls import Handle, call, encode
from qmill._errors import ArgumentError, FormatError
from qmill._nodes import Node, c_array, c_node, read_node


@dataclass(frozen=True)
class Format:
    """A number format, with the keys of a target file's."""

    type: Literal["uint8", "int8", "int32"]
    range: tuple[int, int] | None = None
    symmetric: bool = False
    per_channel: bool = False
    safe_pairs: bool = False


_CODES = Format("uint8")
_WEIGHTS = Format("int8", (-127, 127), symmetric=True, per_channel=True, safe_pairs=True)
_BIAS = Format("int32")


@dataclass(frozen=True, kw_only=True)
class Plan:
    """How a builder's group is quantized: by default, as on host_int8. None leaves a part float."""

    input: Format | None = _CODES
    weight: Format | None = _WEIGHTS
    bias: Format | None = _BIAS
    output: Format | None = _CODES
    name: str | None = None
    """For reports; by default, the pattern."""
    root: str | None = None
    """The operator whose inputs and weights are quantized."""
    shared_output: bool = False
    """The output takes the scale and zero point of the input."""
    float_side_inputs: bool = False
    """Inputs of nodes other than the root stay float."""
    nodes: Sequence[Node] = ()
    """If there are any, they replace the group. The last has the outputs of the group's last."""
    constants: Mapping[str, Any] = field(default_factory=dict)
    """Arrays that those nodes read."""


@dataclass(frozen=True)
class Value:
    """An input or output of a node. Only a constant has `data`."""

    dtype: str
    shape: Shape | None
    data: Array | None
    producer: Node | None
    readers: tuple[Node, ...]
    is_output: bool


class Graph:
    """The simplified graph around a builder's nodes. It serves only until the builder returns."""

    def __init__(self, group: int) -> None:
        self._group: int | None = group
        self.opset: int = _c.lib.qm_group_opset(group)

    def value(self, name: str) -> Value:
        """An input or output of any node that the builder has been shown."""
        if self._group is None:
            raise ArgumentError("a builder's graph cannot be read after the builder has returned")
        found = POINTER(_c.ValueInfo)()
        call(_c.lib.qm_group_value, self._group, encode(name), found)
        info = found.contents
        return Value(
            dtype=TYPE_NAMES[info.tensor.dtype],
            shape=read_shape(info.tensor.shape),
            data=view(info.tensor).copy() if info.tensor.data else None,
            producer=read_node(info.producer.contents) if info.producer else None,
            readers=tuple(read_node(each.contents) for each in info.readers[: info.reader_count]),
            is_output=info.is_output,
        )


Builder = Callable[[list[Node], Graph], Plan | None]


class Scope(NamedTuple):
    handle: Handle | None = None
    layers: tuple[dict[Any, Builder], ...] = ()
    """What was entered, from the outermost in, for another process to enter too."""


_NO_SCOPE = Scope()
current_scope = ContextVar("qmill.custom_pattern_scope", default=_NO_SCOPE)


def _c_format(given: Format | None) -> Any:
    if given is None:
        return None
    low, high = given.range or (0, 0)
    if not -(2**31) <= low <= high < 2**31:
        raise ArgumentError(f"{given.range} is not a range of codes")
    flags = (given.symmetric, given.per_channel, given.safe_pairs)
    return pointer(
        _c.NumberFormat(sizeof(_c.NumberFormat), type_number(given.type), low, high, *flags)
    )


def _accept(group: int, plan: Plan) -> None:
    arrays = {name: as_array(value) for name, value in plan.constants.items()}
    constants = [_c.Constant(encode(name), tensor_of(array)) for name, array in arrays.items()]
    borrowed: list[object] = []
    parts = ("input", "weight", "bias", "output")
    c_plan = _c.sized(
        _c.GroupPlan,
        **{part: _c_format(getattr(plan, part)) for part in parts},
        name=encode(plan.name) if plan.name else None,
        root=encode(plan.root) if plan.root else None,
        shared_output=plan.shared_output,
        float_side_inputs=plan.float_side_inputs,
        nodes=c_array(_c.NodeInfo, [c_node(node, borrowed) for node in plan.nodes]),
        node_count=len(plan.nodes),
        constants=c_array(_c.Constant, constants),
        constant_count=len(constants),
    )
    # After a failure the library ends the quantization itself, and adds the place to the message.
    _c.lib.qm_group_accept(group, c_plan, None)


def _nodes_in_running_order(group: int) -> list[Node]:
    waiting: list[Node] = []
    while info := _c.lib.qm_group_node(group, len(waiting)):
        waiting.append(read_node(info.contents))
    ordered = []
    while waiting:
        unmade = {name for node in waiting for name in node.outputs if name}
        ordered.append(next(node for node in waiting if unmade.isdisjoint(node.inputs)))
        waiting = [node for node in waiting if node is not ordered[-1]]
    return ordered


def _build(builder: Builder, group: int) -> None:
    graph = Graph(group)
    try:
        plan = builder(_nodes_in_running_order(group), graph)
    finally:
        graph._group = None
    if isinstance(plan, Plan):
        _accept(group, plan)
    elif plan is not None:
        raise TypeError(f"a builder returns a qmill.Plan or None, not {plan!r}")


def _pattern_of(key: object) -> str:
    if isinstance(key, str):
        return key
    if not isinstance(key, tuple) or not key or not all(isinstance(op, str) for op in key):
        raise ArgumentError(f"a pattern is a string or a tuple of operators' names, not {key!r}")
    pattern = ""
    for op in key:
        if not re.fullmatch(r"[\w.|]+", op):
            raise ArgumentError(f"{key!r}: {op!r} is not the name of an operator")
        pattern = f"{op}({pattern})" if pattern else op
    return pattern


def _check_builder(key: object, builder: object) -> None:
    if not callable(builder):
        raise TypeError(f"the builder for {key!r} is not callable: {builder!r}")
    try:
        inspect.signature(builder).bind("nodes", "graph")
    except (TypeError, ValueError):
        raise TypeError(f"the builder for {key!r} must take two arguments: nodes, graph") from None


@contextmanager
def custom_pattern_scope(builders: Mapping[Any, Builder]) -> Iterator[None]:
    """Within this scope, `quantize` and `inspect` try these patterns before all others.

    A key is a tuple of operators that run in a row, such as `("Conv", "Relu")`, or one string in
    the language of target files, such as `"Relu(Add(Conv, *))"`. `builder(nodes, graph)` gets the
    matched nodes in running order. It returns a `Plan` to take them, or None to decline.

    Scopes nest, the inner before the outer, and belong to the thread or task that entered them.
    """
    if not isinstance(builders, Mapping):
        raise TypeError(f"expected a dict from patterns to builders, not {builders!r}")
    scope, layers = current_scope.get()
    # Each gets its own scope, so that a refusal can name its key. The last made is tried first.
    for key, builder in reversed(list(builders.items())):
        _check_builder(key, builder)
        build = _c.BuilderFn(giving_status(partial(_build, builder)))
        pattern = _c.CustomPattern(encode(_pattern_of(key)), build)
        outer, scope = scope, Handle(_c.lib.qm_pattern_scope_free, pattern, scope)
        try:
            call(_c.lib.qm_pattern_scope_create, outer, pattern, 1, scope.pointer)
        except FormatError as error:
            raise ArgumentError(str(error).replace("patterns[0]", repr(key), 1)) from None
    token = current_scope.set(Scope(scope, (*layers, dict(builders))))
    try:
        yield
    finally:
        current_scope.reset(token)
