"""What decides which tensors get codes. `quantize`, `calibrate` and `inspect` share it."""

import os
from contextlib import ExitStack
from typing import Any, Literal, NamedTuple

from qmill import _c
from qmill._calls import Handle, PathLike, choice, count
from qmill._files import files_of
from qmill._model import Model
from qmill._patterns import current_scope
from qmill._targets import Description, load_recipe, load_target, with_absolute_paths

Effort = Literal["fast", "default", "best"]
Policy = Literal["conservative", "aggressive", "all-in", "connected"]


class Settings(NamedTuple):
    target: Description | int | None
    recipe: Description | None
    policy: Policy | None
    effort: Effort = "default"
    threads: int | None = None

    def c_options(self, stack: ExitStack, **others: Any) -> Any:
        """A qm_quantize_options, which serves as long as the stack lasts."""
        handles = {
            "target": None if self.target is None else load_target(self.target, stack),
            "recipe": None if self.recipe is None else load_recipe(self.recipe, stack),
            "patterns": current_scope.get().handle,
        }
        stack.callback(handles.clear)
        return _c.sized(
            _c.QuantizeOptions,
            **{name: handle.pointer for name, handle in handles.items() if handle},
            effort=choice("effort", self.effort, _c.EFFORTS),
            policy=choice("policy", self.policy, _c.POLICIES),
            threads=count("threads", self.threads),
            **others,
        )

    def for_worker(self) -> "Settings":
        """A worker has a folder of its own, and shares its processors with other tasks."""

        def anchored(given: Any) -> Any:
            is_file = isinstance(given, str | os.PathLike) and os.path.isfile(given)
            return os.path.abspath(given) if is_file else with_absolute_paths(given)

        return self._replace(
            target=anchored(self.target), recipe=anchored(self.recipe), threads=self.threads or 1
        )


def files_read(model: Model, options: Any, *data: Handle | None) -> list[PathLike]:
    """The files behind the model, a qm_quantize_options and samples."""
    named = [options.labels, *options.stats[: options.stats_count]]
    return [
        *model._files,
        *files_of(_c.lib.qm_target_file, options.target),
        *files_of(_c.lib.qm_recipe_file, options.recipe),
        *(path for samples in data for path in files_of(_c.lib.qm_data_file, samples)),
        *(os.path.abspath(os.fsdecode(path)) for path in named if path),
    ]
