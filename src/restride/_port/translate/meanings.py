"""The steps that a translation is made of: their parameters, and what each does.

Most are canonical operators. The others are idioms that several frameworks share. They stay whole
so that the target's own operator can be used. An entry of a dialect names its step with `means=`.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from restride import _ops as rs
from restride._dialects import common
from restride._dialects.common import rank_of, shape_of
from restride._dialects.dtypes import DTYPES
from restride._dialects.indexing import entries_of, index
from restride._dialects.meaning import Meaning
from restride._dialects.padding import filled_like
from restride._dispatch.arrays import cast
from restride._errors import ArgumentTypeError, Error
from restride._ops.arguments import integer, integer_array, is_sequence, plain, shown
from restride._port.translate.symbols import (
    Indices,
    Spread,
    Symbol,
    Unevaluated,
    UnwritableError,
    require_listed,
)

LAYOUTS = {"NCHW": "channels_first", "NHWC": "channels_last"}
SPLIT_AXES = {"vsplit": 0, "hsplit": 1, "dsplit": 2}
QUERIES = ("shape", "shape_tensor", "rank", "count")  # these give numbers; `rewrite` writes them


class Parameter(NamedTuple):
    """A role says what a variable holds, so that `samples` can choose values for it."""

    read: Callable[[Any], Any]  # gives the argument in the one form that rules take
    roles: tuple[str, ...] = ()  # of a variable that is the whole argument, likeliest first
    inner: tuple[str, ...] = ()  # of a variable inside the argument


def _int(value: Any) -> Any:
    return value if isinstance(value, Symbol) else integer(_known(value), "the argument")


def _known(value: Any) -> Any:
    if isinstance(value, Unevaluated):
        raise UnwritableError(f"it depends on the value of {value.code}")
    return plain(value)


def _list(value: Any) -> tuple[Any, ...]:
    if not is_sequence(items := _known(value)):
        raise ArgumentTypeError(f"{shown(value)} is not a sequence")
    return tuple([item if isinstance(item, Spread) else _int(item) for item in items])


def _ints(value: Any) -> tuple[Any, ...]:
    return _list(value) if is_sequence(plain(value)) else (_int(value),)


def _int_or_list(value: Any) -> Any:
    return _list(value) if is_sequence(plain(value)) else _int(value)


def _counts(value: Any) -> Any:
    if isinstance(value, Indices):
        return value
    counts = _ints(value)
    require_listed(counts)
    return counts[0] if len(counts) == 1 else counts


def _pair(value: Any) -> tuple[Any, ...]:
    pair = _ints(value)
    require_listed(pair)
    return pair * 2 if len(pair) == 1 else pair


def _rows(value: Any) -> tuple[Any, ...]:
    rows = tuple(map(_list, plain(value))) if is_sequence(plain(value)) else ((),)
    require_listed(*rows)
    if any(len(row) != 2 for row in rows):
        raise ArgumentTypeError(f"{shown(value)} is not a list of pairs")
    return rows


def _is_nested(value: Any) -> bool:
    return is_sequence(value := plain(value)) and any(is_sequence(plain(row)) for row in value)


def _margins(value: Any) -> tuple[Any, ...]:
    """Of an image. Four numbers are top, left, bottom and right."""
    if _is_nested(value):
        return _rows(value)
    sides = _pair(value)
    return tuple(zip(sides[:2], sides[-2:], strict=True))


def _widths(value: Any) -> dict[int | None, Any]:
    rows = _rows(value) if _is_nested(value) else _rows([_pair(value)])
    return {None: rows[0]} if len(rows) == 1 else dict(enumerate(rows))


def read_table(value: Any) -> Any:
    try:
        return value if isinstance(value, Indices | Symbol) else integer_array(value, "indices")
    except Error as error:
        raise UnwritableError(str(error)) from None


def _mask(value: Any) -> Any:
    if not isinstance(value, Indices):
        raise UnwritableError("a constant mask is written as the places that it names")
    return value


def _key(value: Any) -> tuple[Any, ...]:
    def entry(item: Any) -> Any:
        if isinstance(item, slice):
            parts = (item.start, item.stop, item.step)
            return slice(*[None if part is None else _int(part) for part in parts])
        return item if item is None or item is ... else plain(item)

    return tuple(map(entry, entries_of(value)))


def _number(value: Any) -> Any:
    return 0 if value is None else plain(value)


def _dtype(value: Any) -> Any:
    if isinstance(value, Symbol):
        return value
    if isinstance(value, str) and value not in DTYPES:
        raise ArgumentTypeError(f"{value!r} is not a dtype")
    return DTYPES[value] if isinstance(value, str) else np.dtype(value)


def _optional(parameter: Parameter) -> Parameter:
    return parameter._replace(read=lambda value: None if value is None else parameter.read(value))


INT, AXIS = Parameter(_int, ("int",)), Parameter(_int, ("axis",))
LIST = Parameter(_list, ("ints",), ("int",))
SHAPE = Parameter(_ints, ("ints", "int"), ("int",))
INTS = Parameter(_ints, ("int", "ints"), ("int",))
AXES = Parameter(_ints, ("axis", "axes"), ("axis",))
ORDER = Parameter(_ints, ("axes", "axis"), ("axis",))
CUTS = Parameter(_int_or_list, ("int", "ints"), ("int",))
COUNTS = Parameter(_counts, ("int", "counts"), ("int",))
PAIR = Parameter(_pair, ("int", "ints"), ("int",))
MARGINS = Parameter(_margins, ("int", "ints"), ("int",))
ROWS = Parameter(_rows, (), ("int",))
WIDTHS = Parameter(_widths, ("int",), ("int",))
TABLE = Parameter(read_table, ("indices", "int"))
POSITIONS = Parameter(read_table, ("positions",))
LITERAL_TABLE = Parameter(read_table)  # a variable's values cannot be sampled for it
MASK = Parameter(_mask, ("mask",))
KEY = Parameter(_key, ("index", "indices"), ("index", "indices"))
NUMBER = Parameter(_number, ("number",))
DTYPE = Parameter(_dtype, ("dtype",))
TEXT = Parameter(_known)
MODE = Parameter(lambda mode: "constant" if mode is None else str(_known(mode)).lower())
LAYOUT = Parameter(lambda name: LAYOUTS.get(_known(name), name))
SIZES = Parameter(dict, (), ("int",))


class StepDefinition(NamedTuple):
    parameters: Mapping[str, Parameter]
    run: Callable[..., Any] | None  # None for a step that no rule is composed of


def _step(run: Callable[..., Any] | None = None, /, **parameters: Parameter) -> StepDefinition:
    return StepDefinition(parameters, run)


def _pad(x: Any, widths: Mapping[int | None, Any], mode: str, value: Any) -> Any:
    """`widths` has a pair for some axes. The axis None stands for every axis."""
    rows = [widths.get(None, (0, 0))] * rank_of(x)
    for axis, pair in widths.items():
        if axis is not None:
            rows[axis] = pair
    return rs.pad(x, rows, mode, value=value)


def _chunk(x: Any, count: int, axis: int) -> Any:
    return rs.split(x, size=-(-shape_of(x)[axis] // count), axis=axis)


def _taps(x: Any, size: int, axis: int, step: int) -> Any:
    """For each position within a window, the elements that the windows have there."""
    return rs.unstack(rs.sliding_windows(x, size, axis, step=step), -1)


def _item(xs: Sequence[Any], index: int) -> Any:
    return xs[index]


_blocks = partial(_step, block=INT, order=TEXT, layout=LAYOUT)
_flat_pad = _step(widths=LIST, mode=MODE, value=NUMBER)
STEPS = {
    "copy": _step(rs.copy),
    "contiguous": _step(rs.copy),
    "detach": _step(lambda x: x),
    "cast": _step(cast, dtype=DTYPE),
    "full": _step(filled_like, shape=SHAPE, value=NUMBER, dtype=_optional(DTYPE)),
    "item": _step(_item, index=INT),
    "reshape": _step(rs.reshape, shape=SHAPE),
    "reshape_keeping_zeros": _step(shape=SHAPE),  # a 0 stands for the input's length there
    "flatten": _step(rs.flatten, start=AXIS, end=AXIS),
    "unflatten": _step(rs.unflatten, axis=AXIS, sizes=SHAPE),
    "squeeze": _step(rs.squeeze, axis=_optional(AXES)),
    "squeeze_ones": _step(common.squeeze_ones, axes=AXES),  # a longer axis stays
    "expand_dims": _step(rs.expand_dims, axis=AXES),
    "permute_dims": _step(rs.permute_dims, axes=ORDER),
    "reverse_axes": _step(common.reverse_axes),
    "swapaxes": _step(rs.swapaxes, axis1=AXIS, axis2=AXIS),
    "moveaxis": _step(rs.moveaxis, source=AXES, destination=AXES),
    "broadcast_to": _step(common.expand, shape=SHAPE),  # -1 keeps a length
    "diagonal": _step(rs.diagonal, offset=INT, axis1=AXIS, axis2=AXIS),
    "sliding_windows": _step(rs.sliding_windows, size=INTS, axis=AXES, step=INTS),
    "taps": _step(_taps, size=INT, axis=AXIS, step=INT),
    "select": _step(index, key=KEY),
    "pick": _step(axis=AXIS, index=INT),
    "narrow": _step(rs.narrow, axis=AXIS, start=INT, length=INT),
    "slice_axes": _step(axes=ORDER, starts=LIST, stops=LIST, steps=_optional(LIST)),
    "sections": _step(lambda x, count, axis: rs.tensor_split(x, count, axis), count=INT, axis=AXIS),
    "split_evenly": _step(common.split_evenly, count=INT, axis=AXIS),
    "chunk": _step(_chunk, count=INT, axis=AXIS),
    "cut_at": _step(rs.tensor_split, indices=LIST, axis=AXIS),
    "split_size": _step(rs.split, size=INT, axis=AXIS),
    "split_sizes": _step(rs.split, sizes=LIST, axis=AXIS),
    **dict.fromkeys(SPLIT_AXES, _step(cuts=CUTS)),
    "unstack": _step(rs.unstack, axis=AXIS),
    "concat": _step(rs.concat, axis=AXIS),
    "stack": _step(rs.stack, axis=AXIS),
    **dict.fromkeys(("hstack", "vstack", "dstack"), _step()),
    "flip": _step(rs.flip, axis=_optional(AXES)),
    "rot90": _step(rs.rot90, k=INT, axes=ORDER),
    "roll": _step(rs.roll, shift=INTS, axis=_optional(AXES)),
    "roll_halves": _step(axis=_optional(AXES), sign=INT),  # fftshift, and with -1 its inverse
    "tile": _step(rs.tile, repetitions=SHAPE),
    "repeat": _step(rs.repeat, repeats=COUNTS, axis=_optional(AXIS)),
    "take": _step(rs.take, indices=TABLE, axis=_optional(AXIS)),
    "gather": _step(rs.gather, indices=POSITIONS, axis=AXIS),  # an index for each result element
    "masked_fill": _step(mask=MASK, value=NUMBER),
    "gather_nd": _step(rs.gather_nd, indices=LITERAL_TABLE, batch_axes=INT),
    "reverse_sequence": _step(
        rs.reverse_sequence, lengths=LITERAL_TABLE, axis=AXIS, batch_axis=AXIS
    ),
    "pad": _step(_pad, widths=WIDTHS, mode=MODE, value=NUMBER),
    "pad_last_first": _flat_pad,  # as torch's pad: a flat list, from the last axis
    "pad_first_first": _flat_pad,
    "im2col": _step(rs.im2col, size=PAIR, stride=PAIR, dilation=PAIR, padding=MARGINS),
    "pixel_shuffle": _step(block=INT),
    "pixel_unshuffle": _step(block=INT),
    "depth_to_space": _blocks(rs.depth_to_space),
    "space_to_depth": _blocks(rs.space_to_depth),
    "channel_shuffle": _step(rs.channel_shuffle, groups=INT, axis=AXIS),
    "batch_to_space_nd": _step(rs.batch_to_space_nd, block_shape=LIST, crops=_optional(ROWS)),
    "space_to_batch_nd": _step(rs.space_to_batch_nd, block_shape=LIST, paddings=_optional(ROWS)),
    "tril": _step(rs.tril, k=INT, value=NUMBER),
    "triu": _step(rs.triu, k=INT, value=NUMBER),
    "diag": _step(rs.diag, offset=INT),
    "diag_embed": _step(rs.diag_embed, offset=INT, axis1=AXIS, axis2=AXIS),
    "meshgrid": _step(rs.meshgrid, indexing=Parameter(lambda name: _known(name) or "ij")),
    "to_format": _step(rs.to_format, format=TEXT, c0=_optional(INT)),
    "from_format": _step(rs.from_format, format=TEXT, shape=LIST),
    "rearrange": _step(pattern=TEXT, sizes=SIZES),  # einops' rearrange and repeat
}
JOINS = ("concat", "stack", "hstack", "vstack", "dstack", "meshgrid")
# Frameworks' own operators for these often take only a batch of images.
FOR_IMAGES = ("pixel_shuffle", "pixel_unshuffle", "channel_shuffle", "im2col")

# The canonical operators that are not a step of their own name.
_OPERATORS = {
    "_select": "select(key)",
    "strided_slice": "select(key)",
    "parallel_concat": "concat(axis=0)",
    "split": "split_size(size, axis) | split_sizes(sizes, axis)",
    "tensor_split": "sections(count=sections_or_indices, axis) | sections(count=sections, axis)"
    " | cut_at(indices=sections_or_indices, axis) | cut_at(indices, axis)",
}


def meaning_of_operator(name: str) -> str:
    """In the form of an entry's `means=`. It is empty for an operator that has no step."""
    if name in _OPERATORS or name not in STEPS:
        return _OPERATORS.get(name, "")
    return f"{name}({', '.join(STEPS[name].parameters)})"


def read_arguments(meaning: Meaning, given: Mapping[str, Any]) -> dict[str, Any]:
    """The step's arguments, from those of the entry by name."""
    values = {key: given.get(name) for key, name in meaning.parameters.items()}
    values |= meaning.constants
    try:
        return {key: p.read(values[key]) for key, p in STEPS[meaning.step].parameters.items()}
    except (Error, TypeError) as error:
        raise UnwritableError(str(error)) from None
