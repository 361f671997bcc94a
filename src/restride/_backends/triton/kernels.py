# mypy: ignore-errors
"""The device code. Triton's language is not Python's, so the type checker leaves it alone.

A program moves one tile of ROWS x COLS elements. Each of the two axes is up to three of a box's
loops, flattened; the box's other loops are decoded from the program's number. The constants
(`launches.Variant`) make this a row copy, a transpose, a copy of short loops or a lookup.

Every number arrives as an int64 that the compiler knows nothing about, so no shape causes a
compilation. Source offsets count in units of LOAD elements, and destination offsets in units of
STORE. Multiplying them back proves their alignment to the compiler, which then uses 16-byte
accesses, even for a step that was read from a table.

A number named `by` stands for a divisor: see `launches._reciprocal`. Triton for Ascend has no
tuple arguments, hence the long signatures.
"""

import triton
import triton.language as tl

# A warp's threads must run along the columns. Where it sees nothing contiguous, Triton lays them
# along a tile's last dimension, except that 3.6 chooses the first.
_ROW_DIM = tl.constexpr(int(triton.__version__.startswith("3.6.")))
_COL_DIM = tl.constexpr(1 - _ROW_DIM.value)

# fmt: off


@triton.jit
def _divide(i, by):
    product = i.to(tl.uint32).to(tl.int64) * by.to(tl.uint32).to(tl.int64)
    return (product >> (by >> 32)).to(tl.int32)


@triton.jit
def _divmod(k, count, by):
    rest = _divide(k, by)
    return rest, k - rest * count.to(tl.int32)


@triton.jit
def _axis(
    tile, indices, period,
    count, src0, dst0, by1, src1, dst1, by2, src2, dst2,
    SIZE: tl.constexpr, LOOPS: tl.constexpr, INDEXED: tl.constexpr, WIDE: tl.constexpr,
    SRC_RUN: tl.constexpr, DST_RUN: tl.constexpr, LOAD: tl.constexpr, STORE: tl.constexpr,
):
    """One axis of a tile: its counters, where they end, and their offsets on each side.

    Counter i is at `i * step0 + i // n0 * step1 + i // (n0 * n1) * step2`: the later steps are
    what a carry adds. A term may wrap around; the sum does not. Wide counters divide plainly.
    """
    INT: tl.constexpr = tl.int64 if WIDE else tl.int32
    i = tile.to(INT) * SIZE + tl.arange(0, SIZE)
    end = count.to(INT)
    first = i
    if LOOPS > 1:
        carry = i // by1 if WIDE else _divide(i, by1)
        if INDEXED:
            first = i - carry * period.to(INT)
    if INDEXED:
        first = tl.load(indices + first, i < end, 0).to(INT)
    src = first * (src0.to(INT) * LOAD)
    dst = i * (dst0.to(INT) * STORE)
    if LOOPS > 1:
        src += carry * (src1.to(INT) * LOAD)
        dst += carry * (dst1.to(INT) * STORE)
    if LOOPS > 2:
        carry = i // by2 if WIDE else _divide(i, by2)
        src += carry * (src2.to(INT) * LOAD)
        dst += carry * (dst2.to(INT) * STORE)
    # These change no value. They show that a mask never ends inside an access.
    if SRC_RUN:
        src, end = i, end // LOAD * LOAD
    if DST_RUN:
        dst, end = i, end // STORE * STORE
    return i, end, src, dst


@triton.jit
def _move(
    dst, src, is_fill, fill,
    col, cols, col_src, col_dst,
    row, rows, row_src, row_dst,
    FILLS: tl.constexpr,
):
    reads = tl.expand_dims(row_src, _COL_DIM) + tl.expand_dims(col_src, _ROW_DIM)
    writes = tl.expand_dims(row_dst, _COL_DIM) + tl.expand_dims(col_dst, _ROW_DIM)
    in_cols = tl.expand_dims(col < cols, _ROW_DIM)
    inside = tl.expand_dims(row < rows, _COL_DIM) & in_cols
    if FILLS:  # a box of fill loads no row, and so gets its value everywhere
        loaded = tl.expand_dims(row < tl.where(is_fill, 0, rows), _COL_DIM) & in_cols
        tile = tl.load(src + reads, loaded, fill.to(dst.dtype.element_ty))
    else:
        tile = tl.load(src + reads, inside)
    tl.store(dst + writes, tile, inside)


@triton.jit
def copy_box(
    dst, src, indices, period,
    source, fill, src_at, dst_at,
    cols, cs0, cd0, cby1, cs1, cd1, cby2, cs2, cd2,
    rows, rs0, rd0, rby1, rs1, rd1, rby2, rs2, rd2,
    col_tiles, col_by, row_tiles, row_by,
    n0, by0, s0, d0, n1, by1, s1, d1, n2, by2, s2, d2, n3, by3, s3, d3,
    WIDTH: tl.constexpr, SRC_RUN: tl.constexpr, DST_RUN: tl.constexpr, LOAD: tl.constexpr,
    STORE: tl.constexpr, INDEXED: tl.constexpr, WIDE: tl.constexpr, ROWS: tl.constexpr,
    COLS: tl.constexpr, ROW_LOOPS: tl.constexpr, COL_LOOPS: tl.constexpr, FILLS: tl.constexpr,
):
    """One box, given in the arguments: nothing has to be sent to the device first."""
    k, col_tile = _divmod(tl.program_id(0), col_tiles, col_by)
    k, row_tile = _divmod(k, row_tiles, row_by)
    k, k0 = _divmod(k, n0, by0)
    k, k1 = _divmod(k, n1, by1)
    k3, k2 = _divmod(k, n2, by2)
    src_at += k0 * s0 + k1 * s1 + k2 * s2 + k3 * s3
    dst_at += k0 * d0 + k1 * d1 + k2 * d2 + k3 * d3
    col, col_end, col_src, col_dst = _axis(
        col_tile, indices, period, cols, cs0, cd0, cby1, cs1, cd1, cby2, cs2, cd2,
        COLS, COL_LOOPS, INDEXED == 1, WIDE, SRC_RUN == 1, DST_RUN, LOAD, STORE,
    )
    row, row_end, row_src, row_dst = _axis(
        row_tile, indices, period, rows, rs0, rd0, rby1, rs1, rd1, rby2, rs2, rd2,
        ROWS, ROW_LOOPS, INDEXED == 2, WIDE, SRC_RUN == 2, False, LOAD, STORE,
    )
    _move(
        dst + dst_at * STORE, src + src_at * LOAD, source < 0, fill,
        col, col_end, col_src, col_dst, row, row_end, row_src, row_dst, FILLS,
    )


@triton.jit
def copy_boxes(
    dst, src, indices, period,
    table, boxes, pitch, slots, slots_by,
    distances, far1, far2, far3, far4, far5, far6, far7,
    WIDTH: tl.constexpr, SRC_RUN: tl.constexpr, DST_RUN: tl.constexpr, LOAD: tl.constexpr,
    STORE: tl.constexpr, INDEXED: tl.constexpr, WIDE: tl.constexpr, ROWS: tl.constexpr,
    COLS: tl.constexpr, ROW_LOOPS: tl.constexpr, COL_LOOPS: tl.constexpr, FILLS: tl.constexpr,
    SOURCES: tl.constexpr,
):
    """Many boxes, each a row of `pitch` numbers in `table`: see `launches._tabulate`.

    Programs run in rounds of `slots`, and each box has its share of every round. So boxes that
    interleave in memory advance together, and meet in the cache.
    """
    turn, slot = _divmod(tl.program_id(0), slots, slots_by)
    low, left = slot * 0, boxes.to(tl.int32)
    while left > 1:
        half = left >> 1
        low = tl.where(tl.load(table + (low + half) * pitch) <= slot, low + half, low)
        left -= half
    box = table + low * pitch
    k = (turn * tl.load(box + 1) + slot - tl.load(box)).to(tl.int32)
    if k < tl.load(box + 2):
        loops, source = tl.load(box + 3).to(tl.int32), tl.load(box + 4).to(tl.int32)
        src_at, dst_at = tl.load(box + 6), tl.load(box + 7)
        c, r = box + 8, box + 17
        k, col_tile = _divmod(k, tl.load(box + 26), tl.load(box + 27))
        k, row_tile = _divmod(k, tl.load(box + 28), tl.load(box + 29))
        loop = box + 30
        while loops > 0:
            k, counter = _divmod(k, tl.load(loop), tl.load(loop + 1))
            src_at += counter * tl.load(loop + 2)
            dst_at += counter * tl.load(loop + 3)
            loop += 4
            loops -= 1
        # The other sources are reached by their distance from the first.
        if SOURCES > 8:
            src_at += tl.load(distances + tl.where(source < 0, 0, source))
        elif SOURCES > 1:
            far = tl.where(source == 1, far1, tl.where(source == 2, far2, 0))
            far = tl.where(source == 3, far3, tl.where(source == 4, far4, far))
            far = tl.where(source == 5, far5, tl.where(source == 6, far6, far))
            src_at += tl.where(source == 7, far7, far)
        col, col_end, col_src, col_dst = _axis(
            col_tile, indices, period,
            tl.load(c), tl.load(c + 1), tl.load(c + 2), tl.load(c + 3), tl.load(c + 4),
            tl.load(c + 5), tl.load(c + 6), tl.load(c + 7), tl.load(c + 8),
            COLS, COL_LOOPS, INDEXED == 1, WIDE, SRC_RUN == 1, DST_RUN, LOAD, STORE,
        )
        row, row_end, row_src, row_dst = _axis(
            row_tile, indices, period,
            tl.load(r), tl.load(r + 1), tl.load(r + 2), tl.load(r + 3), tl.load(r + 4),
            tl.load(r + 5), tl.load(r + 6), tl.load(r + 7), tl.load(r + 8),
            ROWS, ROW_LOOPS, INDEXED == 2, WIDE, SRC_RUN == 2, False, LOAD, STORE,
        )
        _move(
            dst + dst_at * STORE, src + src_at * LOAD, source < 0, tl.load(box + 5),
            col, col_end, col_src, col_dst, row, row_end, row_src, row_dst, FILLS,
        )


@triton.jit
def write_numbers(dst, numbers):
    """Stores its own arguments: the one way to send numbers that a CUDA graph keeps a copy of."""
    for i in tl.static_range(len(numbers)):
        tl.store(dst + i, numbers[i])
