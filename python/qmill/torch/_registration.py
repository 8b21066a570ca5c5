"""Making the operators known to PyTorch's dispatcher."""

import importlib
import importlib.util
import re
from collections.abc import Mapping, Sequence
from functools import cache, partial
from typing import Any

import torch

from qmill.torch._library import run
from qmill.torch._schemas import OPERATORS, Operator

_THEIRS = "quantized_decomposed"
# With this, PyTorch can trace a call of an out-variant. Older versions lack it.
_OUT_TAGS = (torch.Tag.out,) if hasattr(torch.Tag, "out") else ()
# These give PyTorch's own integers. docs/operator-library.md has the ways in which others differ.
_SAME_AS_PYTORCH = re.compile(r"(de)?quantize_per_(tensor|channel)")


@cache
def _parameter_names(operator: Operator) -> list[str]:
    return re.findall(r" (\w+)(?:=None)?(?:,|$)", operator.parameters)


def _by_name(operator: Operator, placed: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Any]:
    """Every argument but the outputs, in order. The dispatcher leaves out those that are None."""
    names = _parameter_names(operator)
    return {name: named.get(name) for name in names} | dict(zip(names, placed, strict=False))


def _finish(operator: Operator, arguments: Mapping[str, Any], outputs: Any, computes: bool) -> Any:
    if computes:
        run(f"{_THEIRS}::{operator.name}.{operator.out_overload}", [*arguments.values()], outputs)
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _functional(operator: Operator, computes: bool, /, *placed: Any, **named: Any) -> Any:
    arguments = _by_name(operator, placed, named)
    results = operator.results(**arguments)
    outputs = [placed[0].new_empty(shape, dtype=dtype) for shape, dtype in results]
    return _finish(operator, arguments, outputs, computes)


def _out_variant(operator: Operator, computes: bool, /, *placed: Any, **named: Any) -> Any:
    arguments = _by_name(operator, placed, named)
    outputs = [named[name] for name in operator.outputs]
    for output, (shape, _) in zip(outputs, operator.results(**arguments), strict=True):
        if output.shape != shape:
            output.resize_(shape)
    return _finish(operator, arguments, outputs, computes)


def _functional_schema(operator: Operator) -> str:
    results = ", ".join(["Tensor"] * len(operator.outputs))
    return (
        f"{operator.name}.{operator.overload}".rstrip(".")
        + f"({operator.parameters}) -> ({results})"
    )


def _out_schema(operator: Operator) -> str:
    types = [f"Tensor({alias}!)" for alias in "ab"[: len(operator.outputs)]]
    outputs = ", ".join(map(" ".join, zip(types, operator.outputs, strict=True)))
    parameters = f"{operator.parameters}{'' if '*' in operator.parameters else ', *'}, {outputs}"
    return f"{operator.name}.{operator.out_overload}({parameters}) -> ({', '.join(types)})"


def _implement(library: Any, name: str, function: Any, operator: Operator) -> None:
    for key, computes in (("CPU", True), ("Meta", False)):
        if not torch._C._dispatch_has_kernel_for_dispatch_key(f"{library.ns}::{name}", key):
            library.impl(name, partial(function, operator, computes), key)


def _define_ours() -> Any:
    library = torch.library.Library("qmill", "DEF")
    for operator in OPERATORS:
        for schema, tags, function in (
            (_functional_schema(operator), (), _functional),
            (_out_schema(operator), _OUT_TAGS, _out_variant),
        ):
            library.define(schema, tags=tags)
            _implement(library, schema.partition("(")[0], function, operator)
    return library


_OURS = _define_ours()  # PyTorch forgets the operators when their library goes


@cache
def _fragment() -> Any:
    return torch.library.Library(_THEIRS, "FRAGMENT")


def register_out_variants() -> None:
    """Gives `quantized_decomposed` the out-variants that it lacks, running on qmill's kernels.

    It stands in for `import executorch.kernels.quantized`, which cannot follow it.
    """
    importlib.import_module("torch.ao.quantization.fx._decomposed")
    if importlib.util.find_spec("executorch"):  # it defines some schemas, and fails if they exist
        importlib.import_module("executorch.exir")
    for operator in OPERATORS:
        name = f"{operator.name}.{operator.out_overload}"
        if not torch._C._dispatch_has_kernel(f"{_THEIRS}::{name}"):
            _fragment().define(_out_schema(operator))
        _implement(_fragment(), name, _out_variant, operator)


def _counterpart(node: Any) -> Any:
    target = node.target
    if getattr(target, "namespace", None) != _THEIRS:
        return None
    name, _, overload = target.__name__.partition(".")
    types = [each for each in (*node.args, *node.kwargs.values()) if isinstance(each, torch.dtype)]
    has_codes = all(not each.is_floating_point or each == torch.float32 for each in types)
    if not _SAME_AS_PYTORCH.fullmatch(name) or not has_codes:
        return None
    return getattr(getattr(torch.ops.qmill, name), overload or "default", None)


def replace_operators(module: torch.fx.GraphModule) -> int:
    """Makes a module that PT2E has converted quantize and dequantize through `torch.ops.qmill`.

    It changes the module in place, and gives the number of calls that it replaced.
    """
    replaced = 0
    for part in module.modules():
        if isinstance(part, torch.fx.GraphModule):
            for node in part.graph.nodes:
                if ours := _counterpart(node):
                    node.target = ours
                    replaced += 1
            part.recompile()
    return replaced
