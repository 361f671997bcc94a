"""Writing a trace, call by call. It serves calls that state no meaning, and functions that have no
source. Whatever the result does not need is left out."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from restride._dialects.meaning import read_meanings
from restride._dialects.table import Use
from restride._dispatch.arrays import as_value, is_array
from restride._frontend.fingerprint import Spec, constant_in
from restride._graph.graph import Call, Value, value_of
from restride._port.translate.code import ALL, constant
from restride._port.translate.decompose.general import from_plan
from restride._port.translate.meanings import STEPS, meaning_of_operator, read_arguments
from restride._port.translate.running import SampleRun
from restride._port.translate.symbols import Symbol, UnwritableError
from restride._port.translate.writer import Term, Writer
from restride._support.pytree import parts_of

_CUTS = ("tensor_split", "split", "unstack", "meshgrid")  # even one result of these is in a list
_Maker = str | int  # an input's name, or the number of a call


def outline(run: SampleRun) -> str:
    """The same for traces that make the same calls with the same arguments."""
    calls = [(c.operator and c.operator.name, c.args, c.kwargs) for c in run.graph.calls]
    return repr([calls, *run.graph.captured.values()])


class TraceWriter:
    """With `idioms`, a dialect's call is written as its own step where it has one."""

    def __init__(self, writer: Writer, run: SampleRun, idioms: bool) -> None:
        self._writer, self._graph = writer, run.graph
        self._uses: dict[int, Use] = {use.calls[-1]: use for use in run.graph.uses if use.calls}
        self._idioms = idioms
        self._makers: dict[Value, tuple[_Maker, int | None]] = {}  # and which of its pieces it is
        self._pieces: dict[_Maker, Sequence[Value]] = {}
        self._made: dict[Any, Term] = {}
        for name, given in run.inputs.items():
            self._register(name, given)
        for number, call in enumerate(run.graph.calls):
            is_cut = call.operator and call.operator.name in _CUTS
            is_one = len(call.results) == 1 and not is_cut
            self._register(number, call.results[0] if is_one else list(call.results))

    def _register(self, maker: _Maker, made: Value | list[Value]) -> None:
        if isinstance(made, list):
            self._pieces[maker] = made
            self._makers |= {value: (maker, i) for i, value in enumerate(made)}
        else:
            self._makers[made] = maker, None

    def tree(self, node: Any) -> Any:
        """The result's structure, with a term in place of each array."""
        if is_array(node):
            return self._of(as_value(self._graph, node))
        parts = parts_of(tuple(node) if isinstance(node, tuple) else node)
        if parts is None and (node is None or type(node) in (bool, int, str)):
            return node
        if parts is None or (isinstance(parts, dict) and not isinstance(node, dict)):
            raise UnwritableError(f"the result holds a {type(node).__name__}")
        if isinstance(parts, dict):
            return {key: self.tree(part) for key, part in parts.items()}
        if (maker := self._maker_of([value_of(part) for part in parts])) is not None:
            return self._by(maker)
        return (list if isinstance(node, list) else tuple)(map(self.tree, parts))

    def _maker_of(self, values: Sequence[Value | None]) -> _Maker | None:
        """The one whose pieces are exactly these."""
        return next((key for key, made in self._pieces.items() if made == list(values)), None)

    def _of(self, value: Value) -> Term:
        if value not in self._made:
            maker, piece = self._makers.get(value, (None, None))
            term = self._constant(value) if maker is None else self._by(maker)
            if piece is not None and not self._writer.is_exact:
                raise UnwritableError("it depends on the number of pieces")
            self._made[value] = term if piece is None else term.do("item", index=piece)
        return self._made[value]

    def _constant(self, value: Value) -> Term:
        number = value.layout.source
        if self._graph.library.tracks([self._graph.captured[number]]):
            raise UnwritableError("it reads a parameter; pass that as an argument")
        values, writer = constant_in(self._graph, number), self._writer
        if len({item.tobytes() for item in values.ravel()}) > 1:
            specs: list[Any] = [Spec(values.shape, values.dtype)] * len(writer.samples)
            return writer.term(constant(writer.target, values), specs, values.shape)
        fill = values.flat[0].item() if values.size else 0
        like = next(iter(writer.terms.values()), None) or writer.nothing()
        return like.filled(values.shape, fill, values.dtype)

    def _operand(self, given: Value | Sequence[Value]) -> Term:
        if isinstance(given, Value):
            return self._of(given)
        maker = self._maker_of(given)
        return self._writer.listed([*map(self._of, given)]) if maker is None else self._by(maker)

    def _by(self, maker: _Maker) -> Term:
        if isinstance(maker, str):
            return self._writer.terms[maker]
        if maker not in self._made:
            call, use = self._graph.calls[maker], self._uses.get(maker)
            is_idiom = use is not None and (self._idioms or use.overload.converts)
            idiom = self._idiom(use) if use and is_idiom else None
            self._made[maker] = idiom or self._call(call, bool(use and len(use.calls) > 1))
        return self._made[maker]

    def _idiom(self, use: Use) -> Term | None:
        first = next(iter(use.arguments.values()))
        values = [value_of(x) for x in (first if isinstance(first, list | tuple) else [first])]
        traced = [value for value in values if value]
        calls = self._graph.calls[use.calls.start : use.calls.stop]
        is_promoted = not use.overload.converts and any(c.operator is None for c in calls)
        if len(traced) != len(values) or is_promoted:
            return None
        given = dict(use.arguments)
        for meaning in use.overload.meanings:
            for name in meaning.parameters.values():
                owner, _, member = name.partition(".")
                if member and (other := value_of(given[owner])):
                    dtype = Symbol(
                        f"{self._of(other)}.dtype", [other.layout.dtype] * len(self._writer.samples)
                    )
                    given[name] = other.layout.shape if member == "shape" else dtype
            if meaning.step in STEPS and STEPS[meaning.step].run:
                x = self._operand(traced if isinstance(first, list | tuple) else traced[0])
                try:
                    return x.do(meaning.step, **read_arguments(meaning, given))
                except UnwritableError:
                    continue
        return None

    def _call(self, call: Call, is_part: bool) -> Term:
        """`is_part` if it is one of several canonical calls that a dialect's call made."""
        operator = call.operator
        x = self._operand(call.operands if operator and operator.joins else call.operands[0])
        if operator is None:
            return x.do("cast", dtype=call.args[0])
        if operator.name == "copy" and is_part:
            return x
        bound = inspect.signature(operator.define).bind(
            *operator.as_written(call.operands, call.args), **call.kwargs
        )
        bound.apply_defaults()
        reasons = []
        for meaning in read_meanings(meaning_of_operator(operator.name)):
            try:
                return _write(x, meaning.step, read_arguments(meaning, bound.arguments))
            except UnwritableError as reason:
                reasons.append(reason)
        try:
            return from_plan(call, [self._of(value) for value in call.operands])
        except UnwritableError as reason:
            raise (reasons or [reason])[-1] from None


def _write(x: Term, step: str, arguments: Mapping[str, Any]) -> Term:
    if step == "select":
        key = [_tidied(entry) for entry in arguments["key"]]
        while key and key[-1] in (ALL, ...) and ... not in key[:-1]:
            key.pop()
        return x.do("select", key=tuple(key)) if key else x
    if not STEPS[step].run:
        raise UnwritableError(x.writer.lacks(step))
    return x.do(step, **arguments)


def _tidied(entry: Any) -> Any:
    if not isinstance(entry, slice) or entry.step not in (None, 1):
        return entry
    return slice(entry.start or None, entry.stop)
