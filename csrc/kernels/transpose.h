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

// Elements of 3, 6 or 12 bytes take slots of 4, 8 or 16 while they are in a vector.
template <int Width>
struct Slots {
    static constexpr bool kPacked = Width % 3 == 0;
    static constexpr int kBytes = kPacked ? Width / 3 * 4 : Width;
    std::uint8_t spread[kLane] = {}, pack[kLane] = {};
    constexpr Slots() {
        for (int i = 0; i < kLane / kBytes * Width; ++i)
            pack[i] = i / Width * kBytes + i % Width, spread[pack[i]] = i;
    }
};

// A square of as many rows as a vector has slots: within the lanes first, then across them.
template <int Width, int Lanes>
__attribute__((always_inline)) inline void transpose_square(char* dst, const Index* writes,
                                                            const char* src, const Index* reads,
                                                            Fetcher& fetcher) {
    using V = Vec<Lanes>;
    static constexpr Slots<Width> kSlots;
    constexpr int kRows = kLane / kSlots.kBytes;
    V rows[Lanes][kRows];
    RESTRIDE_UNROLL for (int n = 0; n < Lanes; ++n) {
        RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
            const char* from = src + reads[n * kRows + k];
            if ((n * kRows + k) % (2 * kLine / (Lanes * kLane)) == 0) fetcher.step();
            rows[n][k] = kSlots.kPacked ? V::load_packed(from) : V::load(from);
            if (kSlots.kPacked && kRows > 1) rows[n][k] = rows[n][k].pick(V::splat(kSlots.spread));
        }
        transpose_lanes<kSlots.kBytes, kRows>(rows[n]);
    }
    RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
        V columns[Lanes];
        RESTRIDE_UNROLL for (int n = 0; n < Lanes; ++n) columns[n] = rows[n][k];
        V::swap_lanes(columns);
        RESTRIDE_UNROLL for (int n = 0; n < Lanes; ++n) {
            char* to = dst + writes[n * kRows + k];
            if (kSlots.kPacked && kRows > 1) columns[n] = columns[n].pick(V::splat(kSlots.pack));
            kSlots.kPacked ? columns[n].store_packed(to) : columns[n].store(to);
        }
    }
}

// The last square in each direction steps back over the one before, so no edge is scalar.
template <int Width, int Lanes>
void transpose(const Pattern& pattern, char* dst, const char* src, Index units, Ahead& ahead) {
    Fetcher fetcher(ahead);
    constexpr Index kEdge = Lanes * kLane / Slots<Width>::kBytes;
    const Pattern p = pattern;
    const auto start = [](Index at, Index size, Index end) {
        return at + size <= end ? at : end - size;
    };
    for (Index unit = 0; unit < units; unit += p.period) {
        const Index u = start(unit, p.period, units);
        for (Index row = 0; row < p.read_count; row += kEdge) {
            const Index i = start(row, kEdge, p.read_count);
            for (Index column = 0; column < p.write_count; column += kEdge) {
                const Index j = start(column, kEdge, p.write_count);
                transpose_square<Width, Lanes>(dst + u * p.dst_step + i * Width, p.writes + j,
                                               src + u * p.src_step + j * Width, p.reads + i,
                                               fetcher);
            }
        }
    }
}

template <int Lanes = kLanes>
Kernel transpose_for(Index width, int lanes) {
    if constexpr (Lanes > 1)
        if (lanes < Lanes) return transpose_for<Lanes / 2>(width, lanes);
    switch (width) {
        case 1:
            return transpose<1, Lanes>;
        case 2:
            return transpose<2, Lanes>;
        case 3:
            return transpose<3, Lanes>;
        case 4:
            return transpose<4, Lanes>;
        case 6:
            return transpose<6, Lanes>;
        case 8:
            return transpose<8, Lanes>;
        case 12:
            return transpose<12, Lanes>;
        case 16:
            return transpose<16, Lanes>;
        default:
            return nullptr;
    }
}

}  // namespace
}  // namespace restride
