// Strided boxes in bytes: all that the core is told about an operator.
#pragma once

#include <tuple>
#include <vector>

#include "kernels/kernels.h"

namespace restride {

struct Loop {
    Index count, src, dst;
    bool operator<(const Loop& b) const {
        return std::tie(count, src, dst) < std::tie(b.count, b.src, b.dst);
    }
};
using Loops = std::vector<Loop>;

struct Range {
    Index lo, hi;  // [lo, hi)
    Index size() const { return hi - lo; }
};

// A box without its position: loops, innermost first, around a run of `width` contiguous bytes.
struct Nest {
    Index width;
    Loops loops;

    // Drops unit loops, sorts by destination step and merges what is contiguous. Throws unless
    // each destination step clears the loops inside it, and all offsets fit 64 bits.
    static Nest simplified(Index width, Loops loops);

    Index bytes() const;
    Index span() const;   // from the first byte written to the end of the last
    Index run() const;    // bytes written before the first gap
    Range reach() const;  // of the bytes read
    bool operator<(const Nest& b) const {
        return std::tie(width, loops) < std::tie(b.width, b.loops);
    }
};

struct Box {
    Index source, src, dst;
    Nest nest;
};

// An input: where its offsets count from, and the offsets that may be read.
struct Source {
    const char* base;
    Range readable;
};

// The loops' places, by growing source step. One that reads the same bytes again comes last.
std::vector<std::size_t> source_order(const Loops&);
Loops sorted_by_src(Loops);  // by the size of the step alone

// Throw std::overflow_error rather than wrap.
Index checked_add(Index a, Index b);
Index checked_multiply(Index a, Index b);

// What a shuffle or a weave loads and stores at once.
inline Index shuffle_bytes(const Kernels& kernels) { return kernels.masked ? kLine : kLane; }

inline Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
inline Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

// Calls visit(src, dst) at each position of the loops [first, last), the first moving fastest.
template <class Visit>
void for_each_position(const Loop* first, const Loop* last, Index src, Index dst,
                       const Visit& visit) {
    if (first == last) return visit(src, dst);
    const Loop loop = *--last;
    if (first == last) {
        for (Index k = 0; k < loop.count; ++k) visit(src + k * loop.src, dst + k * loop.dst);
    } else {
        for (Index k = 0; k < loop.count; ++k)
            for_each_position(first, last, src + k * loop.src, dst + k * loop.dst, visit);
    }
}

template <class Visit>
void for_each_position(const Loops& loops, const Visit& visit) {
    for_each_position(loops.data(), loops.data() + loops.size(), 0, 0, visit);
}

}  // namespace restride
