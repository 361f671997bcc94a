// Strided boxes, measured in bytes. They are all that the core knows about an operator.
// docs/core.md explains the algorithm and its terms.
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
    Range reach() const;  // the range of source offsets that it reads
    bool operator<(const Nest& b) const {
        return std::tie(width, loops) < std::tie(b.width, b.loops);
    }
};

struct Box {
    Index source, src, dst;
    Nest nest;
};

// A box split in two: `inner`, and the loops around it that it shares with other boxes, innermost
// first.
struct Piece {
    Box inner;
    Loops shared;

    Box whole() const;
    Index bytes_read() const;  // a byte that is read again counts once
};

// The piece that reads the most bytes.
const Piece& largest_of(const std::vector<Piece>&);

// An input array: the address that its offsets count from, and the offsets that may be read.
struct Source {
    const char* base;
    Range readable;
};

// The indices of the loops, sorted by the size of their source steps. Steps of 0 come last.
std::vector<std::size_t> source_order(const Loops&);
Loops sorted_by_src(Loops);  // here steps of 0 come first

// These throw std::overflow_error where the result would be too large.
Index checked_add(Index a, Index b);
Index checked_multiply(Index a, Index b);

// The bytes in one load or store of a shuffle or an interleave.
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
