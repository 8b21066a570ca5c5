"""Looking into a model."""

from contextlib import ExitStack

from qmill import _c
from qmill._model import ModelLike, as_model
from qmill._patterns import current_scope
from qmill._reports import Inspection, fetch
from qmill._settings import Policy, Settings
from qmill._targets import Description


def inspect(
    model: ModelLike,
    *,
    target: Description | int | None = None,
    recipe: Description | None = None,
    policy: Policy | None = None,
) -> Inspection:
    """The nodes of the simplified model, and what each runs as.

    With any option, or in a custom pattern's scope, a float model's nodes are as `quantize` would
    place them, and a quantized model's are held against the target's rules.
    """
    given = (target, recipe, policy, current_scope.get().handle)
    with ExitStack() as stack:
        placed = any(each is not None for each in given)
        options = Settings(target, recipe, policy).c_options(stack) if placed else None
        inspection: Inspection = fetch(_c.lib.qm_inspect, as_model(model)._handle, options)
    return inspection


def operators(model: ModelLike) -> tuple[str, ...]:
    """The operators that a build needs to run the model, as the option QMILL_OPS takes them."""
    names: tuple[str, ...] = fetch(_c.lib.qm_list_operators, as_model(model)._handle)
    return names
