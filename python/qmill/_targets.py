"""Targets and recipes."""

import itertools
import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from qmill import _c
from qmill._calls import Handle, PathLike, call, decode, encode_path
from qmill._files import temporary_file
from qmill._reports import Target, read

Description = PathLike | Mapping[str, Any]
"""A YAML file, or what it would hold as a dict."""


def with_absolute_paths(content: Any, key: object = None) -> Any:
    """A dict names files from the current folder. No built-in name has a dot."""
    if isinstance(content, Mapping):
        return {name: with_absolute_paths(value, name) for name, value in content.items()}
    if isinstance(content, list | tuple):
        return [with_absolute_paths(each) for each in content]
    names_file = key in ("extends", "platform") and isinstance(content, str) and "." in content
    return os.path.abspath(content) if names_file else content


def as_yaml(content: Mapping[str, Any]) -> str:
    """JSON is YAML too. Python's is slow to import."""
    import json

    return json.dumps({"version": 1, **with_absolute_paths(content)}, indent=1, ensure_ascii=False)


def _load(
    load: Callable[..., int], handle: Handle, source: Description, name: str, stack: ExitStack
) -> Handle:
    if isinstance(source, Mapping):
        source = stack.enter_context(temporary_file(as_yaml(source), name))
    call(load, encode_path(source), handle.pointer)
    return handle


def load_target(source: Description | int, stack: ExitStack) -> Handle:
    source = str(source) if isinstance(source, int) else source
    return _load(_c.lib.qm_target_load, Handle(_c.lib.qm_target_free), source, "target", stack)


def load_recipe(source: Description, stack: ExitStack) -> Handle:
    return _load(_c.lib.qm_recipe_load, Handle(_c.lib.qm_recipe_free), source, "recipe", stack)


def targets() -> dict[str, Target]:
    """The built-in targets, by name."""
    names = map(decode, itertools.takewhile(bool, map(_c.lib.qm_target_builtin, itertools.count())))
    with ExitStack() as stack:
        loaded = {name: load_target(name, stack) for name in names}
    return {name: read(_c.lib.qm_target_describe(each)) for name, each in loaded.items()}
