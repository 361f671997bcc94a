"""A trace as a list of steps, which leaves out whatever the result does not need."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from restride._dialects.table import Use
from restride._dispatch.arrays import as_value, is_array
from restride._frontend.fingerprint import constant_in
from restride._graph.graph import Value, value_of
from restride._port.translate.arguments import read_call, read_idiom
from restride._port.translate.fitting import Axis
from restride._port.translate.running import Run
from restride._port.translate.symbols import UnwritableError
from restride._support.pytree import parts_of


class Step(NamedTuple):
    """Besides those in `meanings` there are "input", "constant" and "list"."""

    name: str
    operands: tuple[int, ...]  # earlier steps
    readings: list[dict[str, Any]]


@dataclass(frozen=True)
class Output:
    step: int


class Steps:
    """With `idioms`, a dialect's call stays whole where it has a meaning of its own."""

    def __init__(self, run: Run, idioms: bool) -> None:
        self.steps: list[Step] = []
        self._run, self._graph = run, run.graph
        self._uses: dict[int, Use] = {
            use.calls[-1]: use for use in run.graph.uses if use.calls and idioms
        }
        # Who makes each value: an input's name or a call's number, and which of its pieces it is.
        self._makers: dict[Value, tuple[str | int, int | None]] = {}
        self._pieces: dict[str | int, Sequence[Value]] = {}
        self._made: dict[Any, int] = {}
        self._outputs: set[Value] = set()
        for name, given in run.inputs.items():
            self._register(name, given)
        for number, call in enumerate(run.graph.calls):
            is_cut = call.operator and call.operator.name in ("tensor_split", "split", "unstack")
            self._register(number, list(call.results) if is_cut else call.results[0])
        self.result = self._tree(run.result)

    @property
    def outline(self) -> tuple[Any, ...]:
        """The same for traces that differ only in their arguments."""
        return tuple([(step.name, step.operands) for step in self.steps])

    def _register(self, maker: str | int, made: Value | list[Value]) -> None:
        if isinstance(made, list):
            self._pieces[maker] = made
            self._makers |= {value: (maker, i) for i, value in enumerate(made)}
        else:
            self._makers[made] = maker, None

    def _tree(self, node: Any) -> Any:
        if is_array(node):
            value = as_value(self._graph, node)
            self._outputs.add(value)
            return Output(self._of(value))
        parts = parts_of(tuple(node) if isinstance(node, tuple) else node)
        if parts is None:
            if node is not None and type(node) not in (bool, int, str):
                raise UnwritableError(f"the result holds a {type(node).__name__}")
            return node
        if isinstance(parts, dict):
            if not isinstance(node, dict):
                raise UnwritableError(f"the result holds a {type(node).__name__}")
            return {key: self._tree(part) for key, part in parts.items()}
        if (maker := self._whole([value_of(part) for part in parts])) is not None:
            return Output(self._by(maker))
        return (list if isinstance(node, list) else tuple)(map(self._tree, parts))

    def _whole(self, values: Sequence[Value | None]) -> str | int | None:
        """Who makes exactly these pieces."""
        return next((key for key, made in self._pieces.items() if made == list(values)), None)

    def _add(self, key: Any, name: str, operands: Sequence[int], *readings: Any) -> int:
        self.steps.append(Step(name, tuple(operands), list(readings)))
        self._made[key] = len(self.steps) - 1
        return self._made[key]

    def _of(self, value: Value) -> int:
        if value in self._made:
            return self._made[value]
        if value not in self._makers:
            array = self._graph.captured[value.layout.source]
            if self._graph.library.tracks([array]):
                raise UnwritableError("it reads a parameter; pass that as an argument")
            values = constant_in(self._graph, value.layout.source)
            return self._add(value, "constant", [], {"values": values})
        maker, piece = self._makers[value]
        if piece is None:
            return self._by(maker)
        index = Axis(piece, len(self._pieces[maker]))
        return self._add(value, "item", [self._by(maker)], {"index": index}, {"index": piece})

    def _of_all(self, values: Sequence[Value]) -> int:
        maker = self._whole(values)
        if maker is not None:
            return self._by(maker)
        return self._add(object(), "list", [self._of(value) for value in values], {})

    def _by(self, maker: str | int) -> int:
        if maker in self._made:
            return self._made[maker]
        if isinstance(maker, str):
            return self._add(maker, "input", [], {"name": maker})
        call, use = self._graph.calls[maker], self._uses.get(maker)
        idiom = use and read_idiom(use, self._graph.calls[use.calls.start : use.calls.stop])
        operands, joins = call.operands, call.operator and call.operator.joins
        if use and idiom:
            first = next(iter(use.arguments.values()))
            traced = [value_of(x) for x in (first if joins else [first])]
            if None in traced:
                idiom = None
            else:
                operands = [value for value in traced if value]
        name, readings = idiom or read_call(call)
        operand = self._of_all(operands) if joins else self._of(operands[0])
        is_incidental = name == "contiguous" or (name == "copy" and use and len(use.calls) > 1)
        if is_incidental and (name == "copy" or call.results[0] not in self._outputs):
            return operand  # no later step needs it, since none depends on strides
        return self._add(maker, name, [operand], *readings)
