"""The names of a chain's axes: the user's, an einops pattern's, or those of an operator's format.

A name then passes forwards and backwards to each tensor that has the same axis.
"""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from restride._errors import ArgumentError, ArgumentTypeError
from restride._figures.chain import Chain, Tensor
from restride._figures.story import Names, printable
from restride._frontend.expressions.parse import parse
from restride._graph.graph import Call
from restride._graph.lineage import axis_matches
from restride._support.user_text import plain_pattern, plain_punctuation, suggestion

_LONGEST = 16  # characters of a name
_SPATIAL = {1: ["W"], 2: ["H", "W"], 3: ["D", "H", "W"]}
# The plain axes and the stored ones.
_FORMATS = {
    "NC1HWC0": ("N C H W", "N C1 H W C0"),
    "NDC1HWC0": ("N C D H W", "N D C1 H W C0"),
    "FRACTAL_NZ": ("N C", "C1 N1 N0 C0"),
    "FRACTAL_Z": ("N C H W", "C1HW N1 N0 C0"),
}


def name_axes(chain: Chain, given: Any, code: str | Callable[..., Any]) -> None:
    """Sets `axes` on the chain's tensors. An earlier source of names wins over a later one."""
    for tensor, names in by_tensor(chain, given, "axes", chain.variables, _has_rank).items():
        if not all(isinstance(name, str) and len(name) <= _LONGEST for name in names):
            raise ArgumentError(f"draw: an axis's name is text of up to {_LONGEST} characters")
        if len(set(names)) < len(names):
            raise ArgumentError(f"draw: axes gives two axes of {tensor.name} one name")
        _offer(tensor, [printable(name) for name in names])
    for tensor, side in _from_patterns(chain, code):
        _offer(tensor, side)
    formats = [(call, _from_format(call)) for call in chain.calls]
    if not any(pair for _, pair in formats) and not any(t.axes for t in chain.tensors.values()):
        return
    for call, pair in formats:
        if pair:
            before, after = chain.tensors[call.operands[0]], chain.tensors[call.results[0]]
            _offer(before, pair[0])
            _offer(after, before.axes if pair[0] == pair[1] else pair[1])
        else:
            _pass_on(chain, call, forwards=True)
    for call, pair in reversed(formats):
        if not pair:
            _pass_on(chain, call, forwards=False)


def by_tensor(
    chain: Chain,
    given: Any,
    option: str,
    default: Sequence[Tensor],
    fits: Callable[[Tensor, list[Any]], bool],
) -> dict[Tensor, list[Any]]:
    """Reads an option that is a dict by tensor, or one value for each of `default` that it fits."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        items = _items(given, option)
        if found := {tensor: items for tensor in default if fits(tensor, items)}:
            return found
        raise ArgumentError(f"draw: {option} {_shown(items)} fits none of {_described(default)}")
    tensors, found = {tensor.name: tensor for tensor in chain.drawn}, {}
    for name, value in given.items():
        if name not in tensors:
            hint = suggestion(str(name), tensors)
            raise ArgumentError(f"draw: {option} names {name!r}, which is not in the figure{hint}")
        found[tensors[name]] = items = _items(value, option)
        if not fits(tensors[name], items):
            described = _described([tensors[name]])
            raise ArgumentError(f"draw: {option} {_shown(items)} does not fit {described}")
    return found


def _items(value: Any, option: str) -> list[Any]:
    if isinstance(value, str):
        return plain_punctuation(value).replace(",", " ").split()
    if not isinstance(value, list | tuple):
        raise ArgumentTypeError(
            f"draw: {option} must be text such as 'H,W' or a list, not {value!r}"
        )
    return list(value)


def _shown(items: Sequence[Any]) -> str:
    return ",".join(map(str, items))


def _described(tensors: Sequence[Tensor]) -> str:
    axes = [t.axes or [None] * len(t.shape) for t in tensors[:4]]
    listed = [_shown([name or i for i, name in enumerate(names)]) for names in axes]
    return "; ".join(f"{t.name}, with axes {x}" for t, x in zip(tensors, listed, strict=False))


def _has_rank(tensor: Tensor, names: list[Any]) -> bool:
    return len(names) == len(tensor.shape)


def _offer(tensor: Tensor, names: Sequence[str | None]) -> None:
    """Names the axes that have no name yet, but never two of them alike."""
    if len(names) == len(tensor.shape) and any(names):
        axes = list(tensor.axes or [None] * len(names))
        for axis, name in enumerate(names):
            if axes[axis] is None and name not in axes:
                axes[axis] = name
        tensor.axes = tuple(axes)


def _pass_on(chain: Chain, call: Call, forwards: bool) -> None:
    for value, matches in zip(call.results, axis_matches(call), strict=True):
        result = chain.tensors[value]
        for operand, match in zip(
            map(chain.tensors.__getitem__, call.operands), matches, strict=False
        ):
            if forwards and operand.axes:
                _offer(result, [None if i is None else operand.axes[i] for i in match])
            elif not forwards and result.axes:
                names = dict(zip(match, result.axes, strict=False))
                _offer(operand, [names.get(i) for i in range(len(operand.shape))])


def _from_format(call: Call) -> tuple[Names, Names] | None:
    """The names of an operator's input and result, where its arguments or its definition say."""
    if call.operator is None or call.operator.joins:
        return None
    name, rank = call.operator.name, call.operands[0].layout.ndim
    argument = next(iter(call.args), None)
    names: list[str] = []
    if name in ("batch_to_space_nd", "space_to_batch_nd") and rank > 2:
        block = list(call.kwargs.get("block_shape", argument))
        if block[:1] == [1] and len(block) == rank - 1 > 2:  # the way to say "channels first"
            names = ["N", "C", *_SPATIAL.get(rank - 2, [])]
        else:
            names = ["N", *_SPATIAL.get(len(block), []), *["C"] * (rank == len(block) + 2)]
    elif name in ("depth_to_space", "space_to_depth"):
        spatial, is_first = _SPATIAL.get(rank - 2, []), call.kwargs["layout"] == "channels_first"
        names = ["N", "C", *spatial] if is_first else ["N", *spatial, "C"]
    elif name in ("to_format", "from_format"):
        plain, stored = (text.split() for text in _FORMATS[call.kwargs.get("format", argument)])
        leading = (None,) * (rank - len(plain if name == "to_format" else stored))
        pair = (*leading, *plain), (*leading, *stored)
        return pair if name == "to_format" else pair[::-1]
    elif name == "im2col":
        return ("N", "C", "H", "W"), ("N", None, "L")
    return (tuple(names), tuple(names)) if len(names) == rank > 0 else None


def _from_patterns(chain: Chain, code: Any) -> Iterator[tuple[Tensor, Names]]:
    """A pattern names an input that einops is called on, and the result if einops gives it."""
    statements = _statements(code)
    inputs = {tensor.name: tensor for tensor in chain.variables}
    for statement in statements:
        for node in ast.walk(statement):
            if (found := _einops_call(node)) and getattr(found[0], "id", None) in inputs:
                tensor = inputs[found[0].id]  # type: ignore[attr-defined]
                yield tensor, _side(found[1], len(tensor.shape))
        stored = [x for x in ast.walk(statement) if isinstance(getattr(x, "ctx", None), ast.Store)]
        inputs = {k: v for k, v in inputs.items() if all(getattr(x, "id", "") != k for x in stored)}
    last = getattr(statements[-1], "value", None) if statements else None
    if (found := _einops_call(last)) and len(chain.outputs) == 1:
        yield chain.outputs[0], _side(found[2], len(chain.outputs[0].shape))


def is_one_einops_call(code: Any) -> bool:
    """Its reshapes and transposes are then einops' own, and not steps that the user wrote."""
    statements = _statements(code)
    found = len(statements) == 1 and _einops_call(getattr(statements[0], "value", None))
    return bool(found and isinstance(found[0], ast.Name))


def _statements(code: Any) -> Sequence[ast.stmt]:
    if isinstance(code, str):
        return parse(code)
    try:
        (definition,) = ast.parse(textwrap.dedent(inspect.getsource(code))).body
    except (OSError, TypeError, SyntaxError, ValueError):  # not every function has its source
        return []
    return definition.body if isinstance(definition, ast.FunctionDef) else []


def _einops_call(node: ast.AST | None) -> tuple[ast.expr, str, str] | None:
    """Its operand, and the two sides of its pattern."""
    match node:
        case ast.Call(
            ast.Name("rearrange" | "repeat") | ast.Attribute(_, "rearrange" | "repeat"),
            [operand, ast.Constant(str(pattern))],
        ):
            left, arrow, right = plain_pattern(pattern).partition("->")
            return (operand, left, right) if arrow else None
    return None


def _side(text: str, rank: int) -> Names:
    parts = re.findall(r"\([^()]*\)|[^\s()]+", text)
    names: list[str | None] = []
    for part in parts:
        is_name = "..." not in part and len(part) <= _LONGEST and re.search(r"[^\W\d]", part)
        if part == "...":
            names += [None] * (rank - len(parts) + 1)
        else:
            names.append(" ".join(part.split()) if is_name else None)
    return tuple(names)
