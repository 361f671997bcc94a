"""Any operator on fixed shapes, composed from its plan. It needs no rule of its own.

The plan is restated as for a compiler: as slices, reshapes, permutations and joins.
"""

from collections.abc import Sequence
from typing import Any

from restride._graph.graph import Call, Graph
from restride._libraries.numpy import NUMPY
from restride._libraries.symbolic import terms
from restride._libraries.symbolic.lowering import Lowered, outcomes_of
from restride._plan.layout import Layout
from restride._port.translate.code import sliced
from restride._port.translate.decompose.parts import joined, permuted, reshaped
from restride._port.translate.symbols import UnwritableError
from restride._port.translate.writer import Term


def from_plan(call: Call, operands: Sequence[Term]) -> Term:
    assert call.operator
    writer = operands[0].writer
    if not writer.is_exact:
        raise UnwritableError(f"{call.operator.name} is written only for fixed shapes")
    graph = Graph(NUMPY, lambda value: value)
    layouts = [Layout.dense(x.layout.shape, 0, x.layout.dtype) for x in call.operands]
    inputs = [graph.add_input(layout, layout.dtype.itemsize) for layout in layouts]
    result = graph.apply(call.operator, inputs, call.args, call.kwargs)
    lowered, made = Lowered(graph, outcomes_of(graph), native=False), {}

    def written(term: terms.Term) -> Any:
        if term not in made:
            made[term] = _write(term, [written(each) for each in term.operands], operands)
        return made[term]

    if isinstance(result, list):
        return writer.listed([written(lowered.term(piece)) for piece in result])
    return written(lowered.term(result))  # type: ignore[no-any-return]


def _write(term: terms.Term, parts: list[Any], inputs: Sequence[Term]) -> Any:
    match term.name, term.arguments:
        case "given", (number,):
            return inputs[number]
        case "constant", (values,):
            return values
        case "full", (shape, value):
            return inputs[0].filled(shape, value.item())
        case "copy" | "dense", _:
            return parts[0]
        case "reshape", (shape,):
            return reshaped(parts[0], shape)
        case "permute", (axes,):
            return permuted(parts[0], axes)
        case "narrow", (axis, start, count, step):
            return sliced(parts[0], axis, start, start + max((count - 1) * step + 1, 0), step)
        case "concat", (axis,):
            return joined("concat", parts, axis)
        case "gather", (axis,):
            return parts[0].do("take", indices=parts[1], axis=axis)
        case "flip", (axes,):
            return parts[0].do("flip", axis=axes)
        case "expand", (shape,):
            return parts[0].do("broadcast_to", shape=shape)
        case "split", (axis, sizes):
            return parts[0].do("split_sizes", sizes=sizes, axis=axis)
        case "piece", (index,):
            return parts[0].do("item", index=index)
    raise UnwritableError(f"its plan needs a {term.name}, which has no translation")
