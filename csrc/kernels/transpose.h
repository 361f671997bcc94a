// Transposing squares of elements in registers.
#pragma once

#include "common.h"

namespace restride {
namespace {

// Zipping the first half of the rows with the second, log2(rows) times, transposes each lane.
template <int Width, int Rounds, class V, int Rows>
__attribute__((always_inline)) inline void transpose_lanes(V (&rows)[Rows]) {
    if constexpr (Rounds > 1) {
        V next[Rows];
        RESTRIDE_UNROLL for (int i = 0; i < Rows / 2; ++i) {
            next[2 * i] = rows[i].template zip<Width, false>(rows[i + Rows / 2]);
            next[2 * i + 1] = rows[i].template zip<Width, true>(rows[i + Rows / 2]);
        }
        RESTRIDE_UNROLL for (int i = 0; i < Rows; ++i) rows[i] = next[i];
        transpose_lanes<Width, Rounds / 2>(rows);
    }
}

// An element takes a slot of the next power of two while it is in a vector.
constexpr int slot_of(int width) { return width > 2 ? 2 * slot_of((width + 1) / 2) : width; }

// Shuffle masks that spread elements of 3, 6 or 12 bytes into slots, and pack them again. A lane
// holds 12 bytes of elements. `spread` takes the lane's first 12 bytes, or its last 12.
template <int Width>
struct Slots {
    std::uint8_t spread[2][kLane] = {}, pack[kLane] = {};
    constexpr Slots() {
        for (int i = 0; i < 12; ++i) {
            pack[i] = i / Width * slot_of(Width) + i % Width;
            spread[0][pack[i]] = i, spread[1][pack[i]] = i + 4;
        }
    }
};

// Calls block(dst, writes, src, reads) for each block of `rows` by `columns` elements. The last in
// each direction moves back to overlap the previous one, so no edge needs scalar code.
template <class Block>
__attribute__((always_inline)) inline void for_each_block(const Pattern p, char* dst,
                                                          const char* src, Index units, Index width,
                                                          Index rows, Index columns, Block block) {
    const auto start = [](Index at, Index size, Index end) {
        return at + size <= end ? at : end - size;
    };
    for (Index unit = 0; unit < units; unit += p.period) {
        const Index u = start(unit, p.period, units);
        for (Index row = 0; row < p.read_count; row += rows) {
            const Index i = start(row, rows, p.read_count);
            for (Index column = 0; column < p.write_count; column += columns) {
                const Index j = start(column, columns, p.write_count);
                block(dst + u * p.dst_step + i * width, p.writes + j,
                      src + u * p.src_step + j * width, opaque(p.reads + i));
            }
        }
    }
}

// A square of as many rows as a vector has slots. Each lane is loaded from a row of its own, so
// that no element has to change lanes.
template <int Width, int Lanes>
__attribute__((always_inline)) inline void transpose_square(char* dst, const Index* writes,
                                                            const char* src, const Index* reads,
                                                            Prefetcher& prefetcher) {
    using V = Vec<Lanes>;
    static constexpr Slots<Width> kSlots;
    constexpr int kRows = kLane / slot_of(Width);
    constexpr bool kPacked = Width < slot_of(Width);
    RESTRIDE_UNROLL for (int half = 0; half < Lanes; ++half) {
        V rows[kRows];
        RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
            if ((half * kRows + k) % (2 * kLine / (Lanes * kLane)) == 0) prefetcher.step();
            const auto place = [&](int n) {
                return src + reads[n * kRows + k] + half * (kPacked ? 8 : kLane);
            };
            if constexpr (kPacked && Lanes == 1)
                rows[k] = V::load_packed(place(0));
            else
                rows[k] = V::load_lanes(place);
            if (kPacked && (kRows > 1 || half))
                rows[k] = rows[k].pick(V::splat(kSlots.spread[half]));
        }
        transpose_lanes<slot_of(Width), kRows>(rows);
        RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
            char* to = dst + writes[half * kRows + k];
            if (kPacked && kRows > 1) rows[k] = rows[k].pick(V::splat(kSlots.pack));
            kPacked ? rows[k].store_packed(to) : rows[k].store(to);
        }
    }
}

// Half as many rows, each loaded whole. The lanes are stored apart instead.
template <int Width>
void transpose_few_rows(const Pattern& pattern, char* dst, const char* src, Index units,
                        PrefetchQueue& queue) {
    using V = Vec<kLanes == 1 ? 1 : 2>;
    constexpr Index kRows = kLane / Width;
    Prefetcher prefetcher(queue);
    for_each_block(pattern, dst, src, units, Width, kRows, kRows * sizeof(V) / kLane,
                   [&](char* to, const Index* writes, const char* from,
                       const Index* reads) __attribute__((always_inline)) {
                       V rows[kRows];
                       RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
                           if (k % 4 == 0) prefetcher.step();
                           rows[k] = V::load(from + reads[k]);
                       }
                       transpose_lanes<Width, kRows>(rows);
                       RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
                           rows[k].store_lanes([&](int n) { return to + writes[n * kRows + k]; });
                       }
                   });
}

#if RESTRIDE_LANES >= 4
// Whole lines are transposed within the lanes first, and then across them.
template <int Width>
__attribute__((always_inline)) inline void transpose_lines(char* dst, const Index* writes,
                                                           const char* src, const Index* reads,
                                                           Prefetcher& prefetcher) {
    constexpr int kRows = kLane / Width;
    Wide rows[kLanes][kRows];
    RESTRIDE_UNROLL for (int n = 0; n < kLanes; ++n) {
        RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
            if ((n * kRows + k) % 2 == 0) prefetcher.step();
            rows[n][k] = Wide::load(src + reads[n * kRows + k]);
        }
        transpose_lanes<Width, kRows>(rows[n]);
    }
    RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
        Wide columns[kLanes];
        RESTRIDE_UNROLL for (int n = 0; n < kLanes; ++n) columns[n] = rows[n][k];
        Wide::swap_lanes(columns);
        RESTRIDE_UNROLL for (int n = 0; n < kLanes; ++n) {
            columns[n].store(dst + writes[n * kRows + k]);
        }
    }
}

// Shuffle masks for elements of any width, where a vector holds one row of the square.
template <int Width>
struct Zips {
    static constexpr int kRows = kLine / slot_of(Width);
    std::uint8_t halves[2][kLine] = {};  // positions that interleave a half of each of two rows
    constexpr Zips() {
        for (int half = 0; half < 2; ++half)
            for (int i = 0; i < kRows * Width; ++i)
                halves[half][i] =
                    i / Width % 2 * kLine + (half * kRows + i / Width) / 2 * Width + i % Width;
    }
};

template <int Width>
__attribute__((always_inline)) inline void transpose_odd(char* dst, const Index* writes,
                                                         const char* src, const Index* reads,
                                                         Prefetcher& prefetcher) {
    static constexpr Zips<Width> kZips;
    constexpr int kRows = kZips.kRows;
    const Mask row = first_bytes(kRows * Width);
    const Wide low = Wide::load(kZips.halves[0]), high = Wide::load(kZips.halves[1]);
    Wide rows[kRows], next[kRows];
    RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
        if (k % 2 == 0) prefetcher.step();
        rows[k] = Wide::load(src + reads[k], row);
    }
    RESTRIDE_UNROLL for (int round = 1; round < kRows; round *= 2) {
        RESTRIDE_UNROLL for (int k = 0; k < kRows / 2; ++k) {
            next[2 * k] = low.pick_from(rows[k], rows[k + kRows / 2]);
            next[2 * k + 1] = high.pick_from(rows[k], rows[k + kRows / 2]);
        }
        RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) rows[k] = next[k];
    }
    RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) rows[k].store(dst + writes[k], row);
}
#endif

template <int Width, int Lanes, class... Arguments>
__attribute__((always_inline)) inline void transpose_any(Arguments&&... arguments) {
#if RESTRIDE_LANES >= 4
    if constexpr (Lanes == 4 && Width < slot_of(Width))
        transpose_odd<Width>(arguments...);
    else if constexpr (Lanes == 4)
        transpose_lines<Width>(arguments...);
    else
#endif
        transpose_square<Width, Lanes>(arguments...);
}

template <int Width, int Lanes>
void transpose(const Pattern& pattern, char* dst, const char* src, Index units,
               PrefetchQueue& queue) {
    constexpr Index kEdge = Lanes * kLane / slot_of(Width);
    Prefetcher prefetcher(queue);
    for_each_block(pattern, dst, src, units, Width, kEdge, kEdge,
                   [&](char* to, const Index* writes, const char* from, const Index* reads)
                       __attribute__((always_inline)) {
                           transpose_any<Width, Lanes>(to, writes, from, reads, prefetcher);
                       });
}

Kernel few_rows_for(Index width) {
    if (kLanes != 2) return nullptr;
    if (width == 1) return transpose_few_rows<1>;
    if (width == 2) return transpose_few_rows<2>;
    return width == 4 ? transpose_few_rows<4> : nullptr;
}

template <int Lanes = kLanes, int Width = kLane>
Kernel transpose_for(Index width, int lanes) {
    if constexpr (Lanes > 1)
        if (lanes < Lanes) return transpose_for<Lanes / 2>(width, lanes);
    if constexpr (Width > 1)
        if (width < Width) return transpose_for<Lanes, Width - 1>(width, lanes);
    if constexpr (Lanes == 4 || kLane % Width == 0 || (Width % 3 == 0 && 12 % Width == 0))
        if (width == Width) return transpose<Width, Lanes>;
    return nullptr;
}

}  // namespace
}  // namespace restride
