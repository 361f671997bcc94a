"""`translate`: from one framework's call to another's, through the canonical operators.

The source is traced on the given shapes, or on samples of all that it accepts (`source`). Its calls
become steps (`steps`), each written by the target's rules (`targets`) or composed from other steps
(`compose`). Each step and the whole are traced in the target's dialect and compared (`drafts`).
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from restride._dialects import ROOTS
from restride._dispatch.arrays import is_array
from restride._errors import ArgumentError, TraceError
from restride._frontend.readings import ambiguity, is_accident
from restride._port.translate.drafts import best_draft
from restride._port.translate.notes import notes_on, trap_text
from restride._port.translate.running import specs_in
from restride._port.translate.source import Case, Source
from restride._port.translate.symbols import UnwritableError
from restride._port.translate.targets import target_named
from restride._port.translate.writer import Target
from restride._support.pytree import leaves

__all__ = ["Translation", "translate"]

_MAX_REREAD = 40  # samples that are traced again in each other dialect


@dataclass(frozen=True)
class Translation:
    """`code` is one expression over the inputs and the target's root name. `notes` are the traps
    nearby and the conditions under which it holds. `module` is the same code as a function, with
    its import."""

    code: str
    notes: list[str]
    module: str = field(repr=False)

    def __str__(self) -> str:
        return "\n".join([self.code, *[f"# {note}" for note in self.notes]])


def translate(
    call: str | Callable[..., Any],
    *,
    to: str,
    shapes: Mapping[str, Any] | None = None,
    dtypes: Mapping[str, Any] | None = None,
    dialect: str | None = None,
) -> Translation:
    """Rewrites an expression, or a traceable function, for another framework.

    With `shapes` the code is for those shapes, in which a string is an axis of any length. Without
    them it is for every shape, or a note states its condition, or a ValueError asks for the shape.
    Inputs are float32 unless `dtypes` names them. `dialect` says whose methods `x.view(...)` means.

    >>> rs.translate("torch.tensor_split(x, sections=3, dim=1)", to="paddle").code
    'paddle.tensor_split(x, 3, axis=1)'
    """
    target, source = target_named(to), Source(call, shapes, dtypes)
    if (root := ROOTS[target.name][0]) in source.inputs:
        raise ArgumentError(f"an input is named {root}, as {target.name} itself is; rename it")
    cases = _cases(source, dialect, target)
    results = [leaves(case.run.result) for case in cases]
    if any(results) and not any(is_array(leaf) for result in results for leaf in result):
        raise ArgumentError(f"the result is {cases[0].run.result!r}, which is not an array")
    try:
        draft = best_draft(cases, target)
    except UnwritableError as reason:
        if source.is_fixed:
            raise ArgumentError(f"cannot write this for {target.name}: {reason}") from None
        wanted = "every length" if source.patterns else "the shape"
        hint = "" if source.patterns else " (a name in a shape, as in B,3,H,W, is any length)"
        raise ArgumentError(
            f"give {wanted} of {' and '.join(source.inputs)}{hint}: no one piece of {target.name} "
            f"code was found for all shapes, since {reason}"
        ) from None
    except RecursionError:
        raise TraceError("the chain is too long to translate; do it in parts") from None
    notes = list(dict.fromkeys(notes_on(draft, source, cases)))
    return Translation(draft.code, notes, _module(source, target, draft.statements, notes))


def _cases(source: Source, dialect: str | None, target: Target) -> list[Case]:
    """Methods alone name no framework. All that take them must agree."""
    readings = [dialect] if dialect else source.dialects
    refusals = []
    for i, name in enumerate(readings):
        try:
            cases = source.cases(name)
        except source.refusal as refusal:
            refusals.append(refusal)
            continue
        # Code that is being ported to a framework is not that framework's already.
        for other in readings[i + 1 :]:
            if other != target.name and _differs(source, other, cases):
                raise ambiguity(name, other)
        return cases
    if traps := getattr(refusals[0], "traps", ()):
        raise ArgumentError(f"{refusals[0]}. {trap_text('The real one', traps[0])}")
    raise refusals[0]


def _differs(source: Source, dialect: str | None, cases: list[Case]) -> bool:
    run = source.runner(dialect)
    # Frameworks part on empty arrays over almost any call, which says nothing about its meaning.
    cases = [case for case in cases if not _has_empty(case)] or cases
    for case in cases[:: 1 + len(cases) // _MAX_REREAD]:
        try:
            other = run(case.sample)
            if not is_accident(other.graph) and other.fingerprint != case.run.fingerprint:
                return True
        except source.refusal:
            continue
    return False


def _has_empty(case: Case) -> bool:
    return any(0 in spec.shape for kind in case.sample.values() for spec in specs_in(kind))


def _module(source: Source, target: Target, statements: list[str], notes: list[str]) -> str:
    shapes = [
        f"{name} of shape {shape}".replace("'", "") for name, shape in source.patterns.items()
    ]
    remarks = [f"For {' and '.join(shapes)}."] * bool(shapes) + notes
    body = [*[f"# {' '.join(remark.split())}" for remark in remarks], *statements]
    lines = [target.imports, "", "", f"def {source.name}({', '.join(source.inputs)}):"]
    return "\n".join([*lines, *[f"    {line}" for line in body], ""])
