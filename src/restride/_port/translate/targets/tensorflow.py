"""Writing TensorFlow."""

from functools import partial
from operator import index
from typing import Any

from restride._port.translate.code import (
    ALL,
    Ints,
    Pairs,
    Widths,
    dtype_code,
    fill,
    is_pick,
    one_or_all,
    option,
    pairs_of,
    rows_code,
    scalar,
    sequence,
    subscript,
    table,
)
from restride._port.translate.decompose.parts import padded
from restride._port.translate.symbols import (
    Indices,
    Spread,
    Symbol,
    Unevaluated,
    is_listed,
    require_listed,
)
from restride._port.translate.targets import shared
from restride._port.translate.writer import LOOP, MayRefuse, Proposals, Target, Term

TARGET = rule = Target(
    name="tensorflow",
    imports="import tensorflow as tf",
    factory="tf.constant",
    count="int(tf.size({}))",
)
rule()(shared.meshgrid_in("tf"))
rule()(shared.squeeze_ones)
rule()(shared.flip_all("tf.reverse"))
_NP = "tf.experimental.numpy"  # only where the rank or an axis is not known


def _is_settled(x: Term, *axes: Any) -> bool:
    return x.has_rank and all(isinstance(axis, int) for axis in axes)


@rule()
def full(x: Term, shape: Ints, value: Any, dtype: Any) -> Proposals:
    size, typed = sequence(shape, list), dtype_code(x, dtype)
    if scalar(value) in ("0", "1"):
        yield f"tf.{'ones' if value else 'zeros'}({size}, dtype={typed})"
    yield f"tf.fill({size}, tf.constant({scalar(value)}, dtype={typed}))"


@rule()
def permute_dims(x: Term, axes: Ints) -> Proposals:
    if all(isinstance(axis, int) for axis in axes):
        axes = tuple([axis % len(axes) for axis in axes])
    yield f"tf.transpose({x}, {sequence(axes, list)})"


@rule()
def reverse_axes(x: Term) -> Proposals:
    yield f"tf.transpose({x})"


@rule()
def swapaxes(x: Term, axis1: int, axis2: int) -> Proposals:
    if {axis1, axis2} == {-2, -1}:
        yield f"tf.linalg.matrix_transpose({x})"
    if not _is_settled(x, axis1, axis2):
        yield f"{_NP}.swapaxes({x}, {axis1}, {axis2})"


@rule()
def moveaxis(x: Term, source: Ints, destination: Ints) -> Proposals:
    if not _is_settled(x, *source, *destination):
        yield f"{_NP}.moveaxis({x}, {one_or_all(source, list)}, {one_or_all(destination, list)})"


@rule()
def diagonal(x: Term, offset: int, axis1: int, axis2: int) -> Proposals:
    if (x.counted(axis1), x.counted(axis2)) == (x.counted(-2), x.counted(-1)):
        yield f"tf.linalg.diag_part({x}{option('k', offset, 0)})"
    elif x.is_exact:
        moved = x.do("moveaxis", source=(axis1, axis2), destination=(-2, -1))
        yield moved.do("diagonal", offset=offset, axis1=-2, axis2=-1)
    axes = "" if (axis1, axis2) == (0, 1) else f", axis1={axis1}, axis2={axis2}"
    yield f"{_NP}.diagonal({x}{option('offset', offset, 0)}{axes})"


@rule()
def select(x: Term, key: tuple[Any, ...]) -> Proposals:
    if not any(map(is_pick, key)):
        yield subscript(x, key)


@rule()
def sliding_windows(x: Term, size: Ints, axis: Ints, step: Ints) -> Proposals:
    """`frame` puts the axis within a window right after the axis that counts the windows."""
    require_listed(size, axis, step)
    if len(axis) == 1:
        along = x.counted(axis[0])
        frames = f"tf.signal.frame({x}, {size[0]}, {step[0]}{option('axis', axis[0], -1)})"
        inner = along + (along >= 0)
        if along == x.counted(-1):
            yield frames
        elif x.has_rank:
            order = [i for i in range(x.rank + 1) if i != inner]
            yield f"tf.transpose({frames}, {[*order, inner]})"
        else:
            yield f"{_NP}.moveaxis({frames}, {inner}, -1)"


@rule()
def chunk(x: Term, count: int, axis: int) -> Proposals:
    yield MayRefuse(f"tf.split({x}, {count}{option('axis', axis, 0)})")


@rule()
def cut_at(x: Term, indices: Ints, axis: int) -> Proposals:
    if x.is_exact and indices:
        whole = range(x.length(axis))
        spans = zip([None, *indices], [*indices, None], strict=True)
        sizes = [len(whole[start:stop]) for start, stop in spans]
        yield f"tf.split({x}, {sizes}{option('axis', axis, 0)})"


def _stacked(name: str, xs: Term) -> Proposals:
    if not all(x.has_rank for x in xs.items or [xs]):
        yield f"{_NP}.{name}({xs})"


for _name in ("hstack", "vstack", "dstack"):
    rule(_name)(partial(_stacked, _name))


@rule()
def rot90(x: Term, k: int, axes: Ints) -> Proposals:
    if x.has_rank and x.rank in (3, 4) and [x.counted(i) - x.rank for i in axes] == [-3, -2]:
        yield f"tf.image.rot90({x}{option('k', k, 1)})"


@rule()
def tile(x: Term, repetitions: Ints) -> Proposals:
    """`tf.tile` needs as many counts as axes."""
    counts = sequence(repetitions, list)
    yield f"tf.tile({x}, {counts})"
    if x.has_rank and is_listed(repetitions):
        return
    many = len(repetitions) if is_listed(repetitions) else f"len({counts})"
    raised = f"tf.reshape({x}, [1] * ({many} - {x.ndim()}) + list({x}.shape))"
    every = f"[1] * ({x.ndim()} - {many}) + {list(repetitions)}"
    yield f"tf.tile({raised}, {counts})"
    yield f"tf.tile({x}, {every})"
    yield f"tf.tile({raised}, {every})"


@rule()
def take(x: Term, indices: Any, axis: int | None) -> Proposals:
    if axis is None:
        return
    along = option("axis", axis, 0)
    if isinstance(indices, Unevaluated):
        yield f"tf.gather({x}, {indices}{along})"
    elif indices.size:
        yield f"tf.gather({x}, {table(indices, x.length(axis))}{along})"


@rule()
def masked_fill(x: Term, mask: Indices, value: Any) -> Proposals:
    yield f"tf.where({mask}, {scalar(value)}, {x})"


@rule()
def gather(x: Term, indices: Any, axis: int) -> Proposals:
    """Along the last axis, with all the others as the batch. The index may be shorter on those."""
    if not isinstance(indices, Indices):
        return
    if not x.has_rank:
        source, places = (
            f"{_NP}.swapaxes({each}, {axis}, -1)" if axis != -1 else each for each in (x, indices)
        )
        key = f"tuple([slice({LOOP}) for {LOOP} in {places}.shape[:-1]])"
        picked = f"tf.gather({source}[{key}], {places}, axis=-1, batch_dims={x.ndim() - 1})"
        yield picked if axis == -1 else f"{_NP}.swapaxes({picked}, {axis}, -1)"
        return
    along, last = index(x.counted(axis)), x.rank - 1
    cuts = [ALL if i == along else slice(Symbol(f"{indices}.shape[{i}]")) for i in range(x.rank)]
    order = [{along: last, last: along}.get(i, i) for i in range(x.rank)]

    def swapped(code: Any) -> Any:
        return code if along == last else f"tf.transpose({code}, {order})"

    source = swapped(subscript(x, cuts[:-1] if along == last else cuts))
    yield swapped(f"tf.gather({source}, {swapped(indices)}, batch_dims={last})")


@rule()
def pad(x: Term, widths: Widths, mode: str, value: Any) -> Proposals:
    if mode in ("constant", "reflect", "symmetric") and widths:
        options = option("mode", mode.upper(), "CONSTANT") + fill("constant_values", value)
        yield f"tf.pad({x}, {rows_code(x, widths, list)}{options})"


@rule()
def pad_last_first(x: Term, widths: Ints, mode: str, value: Any) -> Proposals:
    if mode in ("constant", "reflect") and len(widths) == 1 and isinstance(widths[0], Spread):
        options = option("mode", mode.upper(), "CONSTANT") + fill("constant_values", value)
        yield f"tf.pad({x}, {pairs_of(widths[0].code, x)}{options})"


@rule()
def im2col(x: Term, size: Ints, stride: Ints, dilation: Ints, padding: Pairs) -> Proposals:
    """Patches are cut from images of one channel each, and come with their taps last."""
    if x.rank != 4 or (x.is_exact and 0 in x.shape):
        return
    batch, channels, taps = x.length(0), x.length(1), size[0] * size[1]
    x = padded(x, 2, padding)
    images = f"tf.reshape({x}, {[-1, x.length(2), x.length(3), 1]})"
    options = f"sizes={[1, *size, 1]}, strides={[1, *stride, 1]}, rates={[1, *dilation, 1]}"
    patches = f"tf.image.extract_patches({images}, {options}, padding='VALID')"
    yield f"tf.reshape(tf.transpose({patches}, [0, 3, 1, 2]), {[batch, channels * taps, -1]})"
