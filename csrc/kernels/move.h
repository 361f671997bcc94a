// Copying pieces of one width.
#pragma once

#include "common.h"

namespace restride {
namespace {

// Ways to copy `width` bytes, touching nothing outside them. kSize is the least width.
template <int Size>
struct Exactly {
    static constexpr Index kSize = Size;
    static void copy(char* dst, const char* src, Index) {
        if constexpr (Size > kLane && Size <= kWide)
            Vec<Size / kLane>::load(src).store(dst);
        else
            std::memcpy(dst, src, Size);
    }
};

template <int Size>  // width <= 2 * Size
struct BothEnds {
    static constexpr Index kSize = Size;
    static void copy(char* dst, const char* src, Index width) {
        Exactly<Size>::copy(dst, src, Size);
        Exactly<Size>::copy(dst + width - Size, src + width - Size, Size);
    }
};

template <bool Stream>
inline void copy_line(char* dst, const char* src) {
    Wide parts[kLine / kWide];  // all are loaded first, so that none waits for another's store
    RESTRIDE_UNROLL for (int i = 0; i < kLine / kWide; ++i) parts[i] = Wide::load(src + i * kWide);
    RESTRIDE_UNROLL for (int i = 0; i < kLine / kWide; ++i) {
        Stream ? parts[i].stream(dst + i * kWide) : parts[i].store(dst + i * kWide);
    }
}

struct Lines {
    static constexpr Index kSize = 2 * kLine;
    static void copy(char* dst, const char* src, Index width, Prefetcher& prefetcher) {
        Index at = 0;
        for (; at + kSize <= width; at += kSize) {
            prefetcher.step();
            copy_line<false>(dst + at, src + at);
            copy_line<false>(dst + at + kLine, src + at + kLine);
        }
        if (at + kLine < width) copy_line<false>(dst + at, src + at);
        if (at < width) copy_line<false>(dst + width - kLine, src + width - kLine);
    }
};

// Copies `count` pieces from from(r) to to(r).
template <class Copy, class To, class From>
inline void copy_each(Index count, Index width, Prefetcher& prefetcher, To to, From from) {
    Index r = 0;
    if constexpr (Copy::kSize > kLine) {
        for (; r < count; ++r) Copy::copy(to(r), from(r), width, prefetcher);
    } else {
        constexpr Index kGroup = Copy::kSize < 16 ? 8 : 2 * kLine / Copy::kSize;
        for (; r + kGroup <= count; r += kGroup) {
            prefetcher.step();
            RESTRIDE_UNROLL for (int k = 0; k < kGroup; ++k)
                Copy::copy(to(r + k), from(r + k), width);
        }
        for (; r < count; ++r) Copy::copy(to(r), from(r), width);
    }
}

template <class Copy>
struct Move {
    static void run(const Pattern& pattern, char* dst, const char* src, Index units,
                    PrefetchQueue& queue) {
        const Pattern p = pattern;  // a local copy cannot be aliased by the stores
        Prefetcher prefetcher(queue);
        for (Index i = 0; i < p.write_count; ++i) {
            for (Index row = 0; row < p.rows; ++row) {
                // These are integers, since they step past the ends of the arrays.
                auto to = std::uintptr_t(dst + row * p.dst_row + p.writes[i]) - p.dst_step;
                auto from = std::uintptr_t(src + row * p.src_row + p.reads[i]) - p.src_step;
                copy_each<Copy>(
                    units, p.width, prefetcher, [&](Index) { return (char*)(to += p.dst_step); },
                    [&](Index) { return (const char*)(from += p.src_step); });
            }
        }
    }
};

template <class Copy>
struct GatherLoop {
    static void run(const Pattern& pattern, char* dst, const char* src, Index units,
                    PrefetchQueue& queue) {
        const Pattern p = pattern;
        Prefetcher prefetcher(queue);
        copy_each<Copy>(
            units, p.width, prefetcher, [&](Index r) { return dst + r * p.width; },
            [&](Index r) { return src + p.reads[r] * p.src_step; });
    }
};

template <template <class> class Body>
Kernel by_width(Index width) {
    if (width == 1) return Body<Exactly<1>>::run;
    if (width == 2) return Body<Exactly<2>>::run;
    if (width == 4) return Body<Exactly<4>>::run;
    if (width == 8) return Body<Exactly<8>>::run;
    if (width == 16) return Body<Exactly<16>>::run;
    if (width < 4) return Body<BothEnds<2>>::run;
    if (width < 8) return Body<BothEnds<4>>::run;
    if (width < 16) return Body<BothEnds<8>>::run;
    if (width < 32) return Body<BothEnds<16>>::run;
    if (width == 32) return Body<Exactly<32>>::run;
    if (width == 64) return Body<Exactly<64>>::run;
    if (width < 64) return Body<BothEnds<32>>::run;
    return width < 128 ? Body<BothEnds<64>>::run : Body<Lines>::run;
}

}  // namespace
}  // namespace restride
