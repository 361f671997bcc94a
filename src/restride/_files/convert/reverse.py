"""Planning a conversion backwards.

The original's header is given, or else worked out from the converted one. The recipe is planned
forwards on that header, and each move is inverted.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from restride._errors import Error
from restride._files.convert import shapes
from restride._files.convert.inverse import invert
from restride._files.convert.matching import Match, match_rules
from restride._files.convert.moves import Move, Planner, Slot, Tensor, check_names, show, slots_of
from restride._files.convert.recipe import RecipeError, Rule, blaming
from restride._files.store import Member
from restride._plan.box import Shape

Tensors = Mapping[str, Sequence[Member]]  # a member for each rank
_LIKE = "give the original, or only its header, with --like"


def plan_backwards(planner: Planner, new: Tensors, original: Tensors | None) -> list[Move]:
    """The planner's inputs are the original's ranks, which are the outputs here."""
    if original is None:
        original = _Original(planner, new).tensors()
    # Only the shapes and the types count: what is written back is always in C order.
    old = {name: [_header(x.shape, x.dtype) for x in ranks] for name, ranks in original.items()}
    forward = planner.plan(old)
    moves = []
    for move in forward:
        with blaming(move.label):
            moves.append(_inverse(move, old, new, planner.ranks_out))
    made = {tensor.name for move in forward for tensor in move.targets}
    moves += [_swapped(planner.copy(None, name, name)) for name in new if name not in made]
    check_names(moves)
    return moves


def _no_data(scratch: object) -> NoReturn:
    raise AssertionError("a header has no data")


def _header(shape: Shape, dtype: np.dtype[Any]) -> Member:
    return Member(shape, dtype, _no_data)


def _swapped(copy: Move) -> Move:
    first, *others = copy.targets
    targets = dict.fromkeys([*copy.sources.values(), *copy.copies], 0)
    return Move(copy.rule, {first.name: first}, None, targets, dict.fromkeys(others, first))


def _inverse(move: Move, old: Tensors, new: Tensors, ranks: int) -> Move:
    if not move.targets:
        raise RecipeError("it loses data: it drops the tensor")
    for tensor in move.targets:
        if tensor.name not in new:
            raise RecipeError(f"it would become {tensor.name}, which the input does not have")
    if move.program is None:
        return _swapped(move)
    firsts: dict[int, Tensor] = {}
    for tensor, output in move.targets.items():
        firsts.setdefault(output, tensor)
        step, member = (
            move.program.steps[move.program.outputs[output]],
            new[tensor.name][tensor.rank],
        )
        if (step.shape, step.result_dtype.name) != (member.shape, member.dtype.name):
            raise RecipeError(
                f"it would make {show(tensor, ranks)} as {step.shape} {step.result_dtype}, and the "
                f"input has it as {member.shape} {member.dtype}"
            )
    sources = {show(tensor, ranks): tensor for _, tensor in sorted(firsts.items())}
    program, is_exact = invert(
        move.program,
        {label: old[name][rank] for label, (name, rank) in move.sources.items()},
        [(label, new[name][rank]) for label, (name, rank) in sources.items()],
    )
    targets = {tensor: output for output, tensor in enumerate(move.sources.values())}
    targets |= {copy: targets[source] for copy, source in move.copies.items()}
    copies = {x: firsts[output] for x, output in move.targets.items() if x != firsts[output]}
    return Move(move.rule, sources, program, targets, copies, None if is_exact else move)


class _Original:
    """Works out the original's names, shapes and types from the converted checkpoint."""

    def __init__(self, planner: Planner, new: Tensors) -> None:
        self._planner, self._new = planner, new
        self._found: dict[Any, dict[Slot, Member]] = {}

    def tensors(self) -> Tensors:
        rules, ranks = self._planner.rules, self._planner.ranks_in
        for rule in rules:
            with blaming(rule):
                _check_names_can_be_told(rule)
        tensors: dict[str, list[Member]] = {}
        for match in match_rules(rules, self._new, lambda rule: rule.targets):
            if isinstance(match, str):
                for rule in rules:
                    if any(pattern.match(match) is not None for pattern in rule.sources):
                        raise RecipeError(f"{rule}: the input still has {match}, its old name")
                found = {match: [self._new[match][0]] * ranks}
            else:
                found = {}
                with blaming(match.rule, match.names[0][0]):
                    for (place, number, _), member in sorted(self._members(match).items()):
                        name = match.rule.sources[place].format(match.values, number)
                        found.setdefault(name, []).append(member)
            if twice := found.keys() & tensors.keys():
                raise RecipeError(f"two tensors would get back the name {min(twice)}")
            tensors |= found
        return tensors

    def _members(self, match: Match) -> dict[Slot, Member]:
        planner, (rule, values, _) = self._planner, match
        if rule.do is None:
            named = slots_of(match, planner.ranks_in)
            return {slot: self._new[name][0] for slot, (name, _) in named.items()}
        named = slots_of(match, planner.ranks_out)
        new = {slot: self._new[name][rank] for slot, (name, rank) in named.items()}
        constants = planner.scope.bind(rule.do, rule.variables, values)[1]
        stated = [planner.scope.shape(text, values) for text in rule.shapes]
        key = rule, repr(constants), *stated, *[(at, x.shape, x.dtype) for at, x in new.items()]
        if key not in self._found:
            self._found[key] = self._search(match, new, stated)
        return self._found[key]

    def _search(
        self, match: Match, members: Mapping[Slot, Member], stated: Sequence[Shape]
    ) -> dict[Slot, Member]:
        rule, ranks = match.rule, self._planner.ranks_in
        new = {slot: member.shape for slot, member in members.items()}
        dtype = next(iter(members.values())).dtype

        def fits(old: shapes.Shapes) -> bool:
            return self._made(match, old, dtype) == new

        tries = shapes.with_stated(rule, stated, new, ranks) if stated else None
        old = shapes.first_fit(tries or shapes.guesses(rule, new, ranks), fits)
        if old is None and stated:
            raise RecipeError(f"the shapes in `shape` do not give {_listed(new)}; {_LIKE}")
        ask = f"say what they were with `shape` in the rule, or {_LIKE}"
        if old is None:
            raise RecipeError(f"the old shapes cannot be told from {_listed(new)}; {ask}")
        self._check_types(match, old, members)
        other = None if stated else next(filter(fits, shapes.neighbours(rule, old)), None)
        if other is None:
            return {slot: _header(shape, dtype) for slot, shape in old.items()}
        for guess in old, other:
            self._check_keeps_all(match, guess, dtype, is_certain=guess is old)
        if len(set(old.values())) == 1 < len(set(other.values())) and len(old) == len(other):
            ask = f"write same_shape = true in the rule if they were equal, or {ask}"
        raise RecipeError(f"the old shapes may be {_listed(old)} or {_listed(other)}; {ask}")

    def _made(self, match: Match, old: shapes.Shapes, dtype: np.dtype[Any]) -> shapes.Shapes:
        """The shapes that the rule makes of these. None at all, if it refuses them."""
        given = {slot: _header(shape, dtype) for slot, shape in old.items()}
        try:
            traced = self._planner.trace(match.rule, match.values, given)
        except Error:
            return {}
        return {slot: tuple(traced.arrays[at].shape) for slot, at in traced.targets.items()}

    def _check_types(self, match: Match, old: shapes.Shapes, new: Mapping[Slot, Member]) -> None:
        """The old type is the new one only if the rule has no cast. A cast to a tensor's own type
        leaves no trace, so two types are tried."""
        dtypes = {member.dtype for member in new.values()}
        casts = len(dtypes) > 1
        for probe in map(np.dtype, ("float32", "float64")):
            given = {slot: _header(shape, probe) for slot, shape in old.items()}
            graph = self._planner.trace(match.rule, match.values, given).graph
            casts |= any(call.operator is None for call in graph.calls)
        if casts:
            raise RecipeError(f"the old dtypes cannot be told, and a cast may lose data; {_LIKE}")

    def _check_keeps_all(
        self, match: Match, old: shapes.Shapes, dtype: np.dtype[Any], is_certain: bool
    ) -> None:
        """Refuses a rule that would lose data on these old shapes."""
        given = {slot: _header(shape, dtype) for slot, shape in old.items()}
        program, _ = self._planner.program(match.rule, match.values, given)
        steps = [program.steps[number] for number in program.outputs]
        new = [(str(i), _header(step.shape, dtype)) for i, step in enumerate(steps)]
        read = {source for step in program.steps.values() for source in step.plan.sources}
        pairs = zip(program.inputs.items(), sorted(given), strict=True)
        try:
            invert(program, {name: given[at] for (n, name), at in pairs if n in read}, new)
        except RecipeError as error:
            if is_certain:
                raise
            raise RecipeError(
                f"if the old shapes were {_listed(old)}, {error}. If they were not, say what they "
                f"were with `shape` in the rule, or {_LIKE}"
            ) from None


def _check_names_can_be_told(rule: Rule) -> None:
    if not rule.targets:
        raise RecipeError("it loses data: it drops its tensors")
    for target in rule.targets:
        if missing := rule.sources[0].fields - target.fields:
            raise RecipeError(f"{target.text} does not say what {{{min(missing)}}} was; {_LIKE}")
        if not target.has_text and target not in rule.sources:
            raise RecipeError(f"{target.text} would also match tensors that were kept; {_LIKE}")


def _listed(found: shapes.Shapes) -> str:
    each = [str(shape) for shape in found.values()]
    if len(each) > 2 and len(set(each)) == 1:
        return f"{len(each)} of {each[0]}"
    return " + ".join(each[:4]) + " + ..." * (len(each) > 4)
