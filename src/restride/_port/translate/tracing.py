"""Translating a function by tracing it on fixed shapes, where its source does not suffice."""

import ast
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from restride._frontend.expressions import Expression
from restride._libraries.numpy import NUMPY
from restride._port.translate.decompose import rules_for
from restride._port.translate.findings import Findings
from restride._port.translate.given import Given
from restride._port.translate.notes import trap_notes
from restride._port.translate.render import hoisted, inlined, with_holes_filled
from restride._port.translate.running import SampleRun, fault_of, run_function
from restride._port.translate.samples import Case
from restride._port.translate.steps import TraceWriter
from restride._port.translate.symbols import UnwritableError
from restride._port.translate.writer import Target, Writer


class TracedCode(NamedTuple):
    inputs: list[str]
    statements: list[str]
    notes: list[str]


def as_function(text: str, names: Sequence[str], dialect: str) -> Callable[..., Any]:
    """An expression as a function of the named variables."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(name, kind) for name in names])

    def function(*args: Any, **kwargs: Any) -> Any:
        return Expression(text, dialect, names).run(
            NUMPY, signature.bind(*args, **kwargs).arguments
        )

    vars(function).update(__signature__=signature)
    return function


def by_tracing(function: Any, given: Given, dialect: str | None, target: Target) -> TracedCode:
    sample = given.sample()
    parameters = inspect.signature(getattr(function, "forward", function)).parameters
    if sample.keys() <= parameters.keys():
        sample = {name: sample[name] for name in parameters if name in sample}
    run = run_function(function, dialect, sample, given.values)
    holes = {name: f"_v{i}" for i, name in enumerate(sample)}
    run = SampleRun(
        run.graph, {holes[name]: value for name, value in run.inputs.items()}, run.result
    )
    case = Case({holes[name]: specs for name, specs in sample.items()}, run)
    try:
        code, notes = _checked(case, target, idioms=True)
    except UnwritableError:
        code, notes = _checked(case, target, idioms=False)
    if run.graph.captured:
        notes.append("An array that is not an argument is written out, with the values it has now.")
    findings = Findings(target.dialect, [], target, set(sample), False)
    names: dict[str, ast.expr] = {hole: ast.Name(name) for name, hole in holes.items()}
    result = with_holes_filled(code, names, names, findings.is_pure, findings.fresh)
    lines, result = hoisted(result, findings.temporaries, findings.is_pure)
    return TracedCode(list(sample), [*lines, f"return {ast.unparse(result)}"], notes)


def _checked(case: Case, target: Target, idioms: bool) -> tuple[str, list[str]]:
    writer = Writer(target, partial(rules_for, target), [case.sample], is_exact=True)
    for name, specs in case.sample.items():
        writer.given(name, (specs[0] if isinstance(specs, list) else specs).shape).is_named = True
    result = repr(TraceWriter(writer, case.run, idioms).tree(case.run.result))
    code = inlined(result, {name: term.code for name, term in writer.terms.items() if term.code})
    if fault := fault_of(Expression(code, target.name, ()), case.sample, case.run, False, False):
        raise UnwritableError(fault.reason)
    return code, list(trap_notes([case], writer.avoided, code))
