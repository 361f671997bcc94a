"""Steps in terms of other steps, for a target that has no operator for them."""

from restride._port.translate.decompose import blocks, copies, cuts, patterns, views
from restride._port.translate.entries import entry_rules
from restride._port.translate.writer import Rule, Target

_FALLBACKS = {
    step: rules
    for module in (views, cuts, copies, blocks, patterns)
    for step, rules in module.RULES.by_step.items()
}


def rules_for(target: Target, step: str) -> list[Rule]:
    """The target's own rules, then the entries that spell the step, then compositions."""
    spelled = entry_rules(target.dialect).get(step)
    return [*target.by_step.get(step, ()), *filter(None, [spelled]), *_FALLBACKS.get(step, ())]
