# mypy: ignore-errors
"""The device code. Triton's language is not Python's, so the type checker leaves it alone.

A program moves one tile of ROWS x COLS elements. Each of the two axes is up to three of a box's
loops, flattened; the box's other loops are decoded from the program's number. The constants
(`tiling.Variant`) make this a row copy, a transpose, a copy of short loops or an index-table copy.

Every number arrives as an int64 that the compiler knows nothing about, so no shape causes a
compilation. `n // V * V` changes no value: it proves to the compiler that `n` is a multiple of
V, which is what earns 16-byte accesses, even for a step that was read from a table.

Triton for Ascend has no tuple arguments, hence the long signatures.
"""

import triton
import triton.language as tl

# fmt: off


@triton.jit
def _axis(
    tile, indices, period,
    count, src0, dst0, by1, src1, dst1, by2, src2, dst2,
    SIZE: tl.constexpr, LOOPS: tl.constexpr, INDEXED: tl.constexpr, WIDE: tl.constexpr,
    SRC_RUN: tl.constexpr, DST_RUN: tl.constexpr, LOAD: tl.constexpr, STORE: tl.constexpr,
):
    """One axis of a tile: its counters, where they end, and their offsets on each side.

    Counter i is at `i * step0 + i // n0 * step1 + i // (n0 * n1) * step2`: the later steps are
    what a carry adds. A term may wrap around; the sum does not.
    """
    INT: tl.constexpr = tl.int64 if WIDE else tl.int32
    i = tile.to(INT) * SIZE + tl.arange(0, SIZE)
    end = count.to(INT)
    first = i
    src = i * (src0 // LOAD * LOAD).to(INT)
    dst = i * (dst0 // STORE * STORE).to(INT)
    if LOOPS > 1:
        # A divisor is a multiplier and a shift, packed, unless the counters need 64 bits.
        if WIDE:
            carry = i // by1
        else:
            carry = (i.to(tl.uint32).to(tl.int64) * (by1 & 0xFFFFFFFF) >> (by1 >> 32)).to(INT)
        if INDEXED:
            first = i - carry * period.to(INT)
    if INDEXED:
        src = tl.load(indices + first, i < end, 0).to(INT) * (src0 // LOAD * LOAD).to(INT)
    if LOOPS > 1:
        src += carry * (src1 // LOAD * LOAD).to(INT)
        dst += carry * (dst1 // STORE * STORE).to(INT)
    if LOOPS > 2:
        if WIDE:
            carry = i // by2
        else:
            carry = (i.to(tl.uint32).to(tl.int64) * (by2 & 0xFFFFFFFF) >> (by2 >> 32)).to(INT)
        src += carry * (src2 // LOAD * LOAD).to(INT)
        dst += carry * (dst2 // STORE * STORE).to(INT)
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
    inside = (row < rows)[:, None] & (col < cols)[None, :]
    where = src + row_src[:, None] + col_src[None, :]
    if FILLS:  # a box of fill loads no row, and so gets its value everywhere
        loaded = (row < tl.where(is_fill, 0, rows))[:, None] & (col < cols)[None, :]
        tile = tl.load(where, loaded, fill.to(dst.dtype.element_ty))
    else:
        tile = tl.load(where, inside)
    tl.store(dst + row_dst[:, None] + col_dst[None, :], tile, inside)


@triton.jit
def copy_box(
    dst, src, indices, period,
    source, fill, src_at, dst_at,
    cols, cs0, cd0, cby1, cs1, cd1, cby2, cs2, cd2,
    rows, rs0, rd0, rby1, rs1, rd1, rby2, rs2, rd2,
    col_tiles, row_tiles,
    n0, s0, d0, n1, s1, d1, n2, s2, d2, n3, s3, d3,
    WIDTH: tl.constexpr, SRC_RUN: tl.constexpr, DST_RUN: tl.constexpr, LOAD: tl.constexpr,
    STORE: tl.constexpr, INDEXED: tl.constexpr, WIDE: tl.constexpr, ROWS: tl.constexpr,
    COLS: tl.constexpr, ROW_LOOPS: tl.constexpr, COL_LOOPS: tl.constexpr, FILLS: tl.constexpr,
):
    """One box, given in the arguments: nothing has to be sent to the device first."""
    k = tl.program_id(0)
    col_tile, k = k % col_tiles.to(tl.int32), k // col_tiles.to(tl.int32)
    row_tile, k = k % row_tiles.to(tl.int32), k // row_tiles.to(tl.int32)
    k0, k = k % n0.to(tl.int32), k // n0.to(tl.int32)
    k1, k = k % n1.to(tl.int32), k // n1.to(tl.int32)
    k2, k3 = k % n2.to(tl.int32), k // n2.to(tl.int32)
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
        dst + dst_at // STORE * STORE, src + src_at // LOAD * LOAD, source < 0, fill,
        col, col_end, col_src, col_dst, row, row_end, row_src, row_dst, FILLS,
    )


@triton.jit
def copy_boxes(
    dst, src, indices, period,
    table, boxes, slots, pitch,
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
    turn, slot = tl.program_id(0) // slots.to(tl.int32), tl.program_id(0) % slots.to(tl.int32)
    low, left = slot * 0, boxes.to(tl.int32)
    while left > 1:
        half = left // 2
        low = tl.where(tl.load(table + (low + half) * pitch) <= slot, low + half, low)
        left -= half
    box = table + low * pitch
    k = (turn * tl.load(box + 1) + slot - tl.load(box)).to(tl.int32)
    if k < tl.load(box + 2):
        loops, source = tl.load(box + 3).to(tl.int32), tl.load(box + 4)
        src_at, dst_at = tl.load(box + 6), tl.load(box + 7)
        col_tiles, row_tiles = tl.load(box + 26).to(tl.int32), tl.load(box + 27).to(tl.int32)
        col_tile, k = k % col_tiles, k // col_tiles
        row_tile, k = k % row_tiles, k // row_tiles
        at = loops * 0
        while at < loops * 3:
            count = tl.load(box + 28 + at).to(tl.int32)
            src_at += k % count * tl.load(box + 29 + at)
            dst_at += k % count * tl.load(box + 30 + at)
            k //= count
            at += 3
        # The other sources are reached by their distance in bytes from the first.
        if SOURCES > 8:
            src_at += tl.load(distances + tl.where(source < 0, 0, source)) // WIDTH
        elif SOURCES > 1:
            far = tl.where(source == 1, far1, tl.where(source == 2, far2, 0))
            far = tl.where(source == 3, far3, tl.where(source == 4, far4, far))
            far = tl.where(source == 5, far5, tl.where(source == 6, far6, far))
            src_at += tl.where(source == 7, far7, far) // WIDTH
        c, r = box + 8, box + 17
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
            dst + dst_at // STORE * STORE, src + src_at // LOAD * LOAD, source < 0,
            tl.load(box + 5), col, col_end, col_src, col_dst, row, row_end, row_src, row_dst, FILLS,
        )


@triton.jit
def write_numbers(dst, numbers):
    """Stores its own arguments: the one way to send numbers that a CUDA graph keeps a copy of."""
    for i in tl.static_range(len(numbers)):
        tl.store(dst + i, numbers[i])
