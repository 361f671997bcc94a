"""Planning a conversion from headers: for each use of a rule, what it reads and what it makes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from restride._dispatch.arrays import is_array
from restride._files.convert.matching import Match, match_rules
from restride._files.convert.recipe import Recipe, RecipeError, Rule, blaming
from restride._files.convert.scope import Scope
from restride._files.pipeline import FilePlan, add_member, to_program
from restride._files.store import Member
from restride._frontend.readings import trace_expression
from restride._graph.graph import Graph


class Tensor(NamedTuple):
    """A tensor of a checkpoint. Its rank is the number of the input or the output that holds it."""

    name: str
    rank: int


class Slot(NamedTuple):
    """A tensor's place in a rule's `from` or `to`."""

    pattern: int
    number: int  # in a gathered list; otherwise 0
    rank: int


class Move(NamedTuple):
    rule: Rule | None  # None for a tensor that is carried over
    sources: dict[str, Tensor]  # by the program's names for them
    program: FilePlan | None  # None if the one source is copied, or if the sources are dropped
    targets: dict[Tensor, int]  # which of the program's outputs each is
    copies: dict[Tensor, Tensor]  # tensors that are not read, with the source that each must equal
    undoes: "Move | None" = None  # a move that must give this one's sources from its targets

    @property
    def label(self) -> str:
        name = next(iter(self.sources.values())).name
        return f"{self.rule}: {name}" if self.rule else name


class Traced(NamedTuple):
    graph: Graph
    inputs: dict[int, str]  # the name of each buffer that is an input
    arrays: list[Any]
    targets: dict[Slot, int]  # which of `arrays` each is


class Planner:
    def __init__(self, recipe: Recipe, scope: Scope, ranks_in: int, ranks_out: int) -> None:
        self.rules, self.scope = recipe.rules, scope
        self.ranks_in, self.ranks_out = ranks_in, ranks_out
        self._programs: dict[Any, tuple[FilePlan, dict[Slot, int]]] = {}

    def plan(self, tensors: Mapping[str, Sequence[Member]]) -> list[Move]:
        """`tensors` has a member for each rank."""
        moves: list[Move] = []
        for match in match_rules(self.rules, tensors, lambda rule: rule.sources):
            if isinstance(match, str):
                moves.append(self.copy(None, match, match))
                continue
            with blaming(match.rule, match.names[0][0]):
                moves += self._apply(match, tensors)
        check_names(moves)
        return moves

    def copy(self, rule: Rule | None, old: str, new: str) -> Move:
        targets = {Tensor(new, rank): 0 for rank in range(self.ranks_out)}
        copies = {Tensor(old, rank): Tensor(old, 0) for rank in range(1, self.ranks_in)}
        return Move(rule, {old: Tensor(old, 0)}, None, targets, copies)

    def trace(self, rule: Rule, values: Mapping[str, str], given: Mapping[Slot, Member]) -> Traced:
        assert rule.do is not None
        expression, constants = self.scope.bind(rule.do, rule.variables, values)
        inputs: dict[int, str] = {}

        def bind(graph: Graph) -> dict[str, Any]:
            lists: list[dict[int, list[Any]]] = [defaultdict(list) for _ in rule.sources]
            for slot, member in sorted(given.items(), key=lambda item: item[0]):
                value = add_member(graph, name := self._name(rule, slot), member)
                inputs[value.layout.source] = name
                lists[slot.pattern][slot.number].append(graph.wrap(value))
            names = dict(constants)
            for variable, pattern, listed in zip(rule.variables, rule.sources, lists, strict=True):
                each = [ranks if self.ranks_in > 1 else ranks[0] for ranks in listed.values()]
                names[variable] = each if pattern.gathers else each[0]
            return names

        _, graph, returned = trace_expression(expression, bind)
        return Traced(graph, inputs, *self._place(rule, returned))

    def _apply(self, match: Match, tensors: Mapping[str, Sequence[Member]]) -> Iterator[Move]:
        rule, values, _ = match
        named = slots_of(match, self.ranks_in)
        given = {slot: tensors[name][rank] for slot, (name, rank) in named.items()}
        self._check_shapes(match, named, given)
        if not rule.targets:
            yield Move(rule, {str(slot): tensor for slot, tensor in named.items()}, None, {}, {})
        elif rule.do is None:
            for (pattern, number, rank), (name, _) in named.items():
                if rank == 0:
                    yield self.copy(rule, name, rule.targets[pattern].format(values, number))
        else:
            program, targets = self.program(rule, values, given)
            read = {source for step in program.steps.values() for source in step.plan.sources}
            used = {name for number, name in program.inputs.items() if number in read}
            sources = {
                self._name(rule, slot): tensor
                for slot, tensor in named.items()
                if self._name(rule, slot) in used or not math.prod(given[slot].shape)
            }
            made = [
                (Tensor(rule.targets[pattern].format(values, number), rank), output)
                for (pattern, number, rank), output in targets.items()
            ]
            if len(dict(made)) < len(made):
                raise RecipeError("two of the names in `to` are the same")
            yield Move(rule, sources, program, dict(made), _unread(named, sources))

    def program(
        self, rule: Rule, values: Mapping[str, str], given: Mapping[Slot, Member]
    ) -> tuple[FilePlan, dict[Slot, int]]:
        """A model's layers have the same shapes, so most of them share a program."""
        assert rule.do is not None
        constants = self.scope.bind(rule.do, rule.variables, values)[1]
        kinds = [(at, x.shape, x.dtype, x.strides, bool(x.axes)) for at, x in given.items()]
        key = rule, repr(constants), tuple(kinds)
        if key not in self._programs:
            graph, inputs, arrays, targets = self.trace(rule, values, given)
            members = {self._name(rule, slot): member for slot, member in given.items()}
            self._programs[key] = to_program(graph, arrays, inputs, members), targets
        return self._programs[key]

    def _name(self, rule: Rule, slot: Slot) -> str:
        """As the expression would write it."""
        number = f"[{slot.number}]" * rule.sources[slot.pattern].gathers
        return rule.variables[slot.pattern] + number + f"[{slot.rank}]" * (self.ranks_in > 1)

    def _place(self, rule: Rule, returned: Any) -> tuple[list[Any], dict[Slot, int]]:
        """Takes the result apart: by the names in `to`, then by {*}, then by the outputs."""
        arrays: list[Any] = []
        targets = {}
        count = len(rule.targets)
        parts = _listed(returned, count, f"`to` has {count} names") if rule.is_list else [returned]
        for place, (pattern, part) in enumerate(zip(rule.targets, parts, strict=True)):
            items = _listed(part, None, f"{pattern.text} is a list") if pattern.gathers else [part]
            for number, item in enumerate(items):
                outputs = f"there are {self.ranks_out} outputs"
                reason = outputs if self.ranks_out > 1 else f"{pattern.text} is one tensor"
                ranks = [item] if is_array(item) else _listed(item, self.ranks_out, reason)
                if not all(map(is_array, ranks)):
                    raise RecipeError(f"`do` gives no tensor for {pattern.text}")
                for rank in range(self.ranks_out):
                    targets[Slot(place, number, rank)] = len(arrays) + rank % len(ranks)
                arrays += ranks
        return arrays, targets

    def _check_shapes(
        self, match: Match, named: Mapping[Slot, Tensor], given: Mapping[Slot, Member]
    ) -> None:
        rule, first = match.rule, next(iter(given.values())).shape
        stated = [self.scope.shape(text, match.values) for text in rule.shapes]
        for slot, member in given.items():
            has = f"{show(named[slot], self.ranks_in)} has shape {member.shape}"
            if stated and member.shape != stated[slot.pattern]:
                raise RecipeError(f"{has}, and `shape` says {stated[slot.pattern]}")
            if rule.same_shape and member.shape != first:
                raise RecipeError(f"{has}, and `same_shape` says that it is {first}")


def slots_of(match: Match, ranks: int) -> dict[Slot, Tensor]:
    return {
        Slot(place, number, rank): Tensor(name, rank)
        for place, names in enumerate(match.names)
        for number, name in enumerate(names)
        for rank in range(ranks)
    }


def show(tensor: Tensor, ranks: int) -> str:
    return tensor.name + f" of rank {tensor.rank}" * (ranks > 1)


def check_names(moves: Sequence[Move]) -> None:
    makers: dict[Tensor, Move] = {}
    for move in moves:
        for tensor in move.targets:
            if (other := makers.setdefault(tensor, move)) is not move:
                both = [m.label if m.rule else f"{m.label}, which is kept" for m in (other, move)]
                raise RecipeError(
                    f"two tensors would be named {tensor.name}, from {' and from '.join(both)}"
                )


def _unread(named: Mapping[Slot, Tensor], sources: Mapping[str, Tensor]) -> dict[Tensor, Tensor]:
    """An expression may leave out a rank's tensor, if it reads an equal one from another rank."""
    read, copies = set(sources.values()), {}
    first = {tensor.name: tensor for tensor in list(sources.values())[::-1]}
    for tensor in named.values():
        if tensor.name not in first:
            raise RecipeError(
                f"`do` uses none of the values of {tensor.name}; to drop it, give it a rule with "
                "drop = true"
            )
        if tensor not in read:
            copies[tensor] = first[tensor.name]
    return copies


def _listed(value: Any, count: int | None, reason: str) -> Sequence[Any]:
    is_list = isinstance(value, list | tuple)
    if is_list and value and count in (None, len(value)):
        return list(value)
    given = f"a list of {len(value)}" if is_list else "one tensor" if is_array(value) else None
    raise RecipeError(f"{reason}, and `do` gives {given or repr(value)[:80]}")
