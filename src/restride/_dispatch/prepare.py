"""Planning one call of one operator. The result is cached, and serves every equal call."""

from typing import Any

from restride._backends.interface import Spec, View, check_copyable, layout_of
from restride._backends.runner import Runner
from restride._dispatch.views import Recipe, derive, derive_split
from restride._plan.layout import Layout
from restride._plan.operator import Operator, Outcome
from restride._plan.work import Work

PreparedResult = View | Recipe | Runner
Prepared = PreparedResult | list[PreparedResult]


def prepare(
    operator: Operator, ways: frozenset[str], specs: list[Spec], args: Any, kwargs: Any
) -> Prepared:
    """`ways` says how the library can make views. A view that it cannot make becomes a copy."""
    layouts: list[Layout] = []
    units, last = {}, None
    for i, spec in enumerate(specs):
        if spec != last:  # the inputs of a long join are mostly alike
            last, (x, unit) = spec, layout_of(spec, i)
        layouts.append(Layout(x.shape, x.strides, 0, i, x.dtype))
        units[i] = unit
    outcome = operator.apply(layouts, args, kwargs)
    x = layouts[0]

    def copied(work: Work) -> Runner:
        check_copyable(x.dtype)
        return Runner.of(work, x.dtype, units)

    def again(other: Layout) -> Outcome:
        return operator.apply([other], args, kwargs)

    def strided(view: Layout) -> PreparedResult:
        if "negative strides" in ways or ("strides" in ways and min(view.strides, default=0) >= 0):
            return View.of(view, units[0])
        return copied(view.plan())

    if not isinstance(outcome, Layout | list):
        return copied(outcome)
    if isinstance(outcome, list) and "split" in ways and (split := derive_split(again, x)):
        return split
    views = outcome if isinstance(outcome, list) else [outcome]
    recipes = derive(again, x, views, ways) if "reshape" in ways else [None] * len(views)
    pieces = [recipe or strided(view) for recipe, view in zip(recipes, views, strict=True)]
    return pieces if isinstance(outcome, list) else pieces[0]


def weight_of(prepared: Prepared) -> int:
    """Roughly the bytes that it holds."""
    if isinstance(prepared, list):
        return sum(map(weight_of, prepared))
    if isinstance(prepared, Recipe) and prepared.steps[0][0] == "split":
        return 500 + 200 * len(prepared.steps[0][2])
    return prepared.weight if isinstance(prepared, Runner) else 500
