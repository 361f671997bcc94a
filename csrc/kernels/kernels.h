// The innermost loops. Each repeats a pattern that was worked out when the plan was prepared.
#pragma once

#include <cstdint>

namespace restride {

using Index = std::int64_t;

constexpr Index kPage = 4096;         // bytes in the smallest page
constexpr Index kLine = 64;           // bytes in a cache line
constexpr Index kLane = 16;           // bytes in the narrowest vector
constexpr int kMaxTerms = 16;         // the most loads for one store: one for each byte of a lane
constexpr std::uint8_t kZero = 0x80;  // the position that picks no byte

// The tables and steps of a move, gather, shuffle or transpose, in bytes. Kernels, below, says what
// the tables mean to each.
struct Pattern {
    Index src_step = 0, dst_step = 0;  // from one unit to the next
    Index period = 1;                  // units that the tables cover; a call has at least this many
    Index width = 0;
    Index read_count = 0, write_count = 0;
    const Index* reads = nullptr;
    const Index* writes = nullptr;
    const std::uint8_t* masks = nullptr;
    // Moves and shuffles repeat the call on this many rows, so that they set up only once.
    Index rows = 1, src_row = 0, dst_row = 0;
};

// The tables of an interleave. On each repeat it loads one vector from each of its base addresses,
// and then stores vectors picked from their bytes.
struct InterleaveTables {
    struct Picks {
        std::uint8_t from[kLine];            // each byte's position in its pair of loads
        std::uint64_t pairs[kMaxTerms / 2];  // a bit for each byte that comes from that pair
        std::uint64_t own;                   // and for each byte that is written
    };
    const Index *places, *end;  // for each repeat, the offset of each load and then of the stores
    Index store_count;
    const Index* writes;
    const Picks* picks;         // for each store, if the kernels are masked
    const std::uint8_t* masks;  // otherwise a vector of positions for each store and each load
    // If the kernel's lanes are in step, a place is just two offsets: one for all the loads, and
    // one for the stores. It stands for a repeat in each lane, and the lanes lie this far apart.
    const Index* reads;  // added to the place, for each load
    Index src_lane, dst_lane;
};
constexpr int kHeldTerms = 4;  // up to this many loads and stores, the tables stay in registers

// For each run, its last output line if that is only partly filled. The line is held back until the
// next tile completes it, so that it can be streamed whole.
struct PartialLines {
    char* lines;  // aligned
    char** ends;  // where each run ended in the output; null if nothing is held
};

// A finished tile: `bytes` go from src + r * pitch to dst + offsets[r]. The line before and the
// line after each run's source must be readable.
struct Runs {
    char* dst;
    const char* src;
    const Index* offsets;
    Index count, bytes, pitch;
    PartialLines partial;
};

// The cache lines of a later tile that are still to be prefetched. A kernel takes about `rate` of
// them for every two lines that it writes, and a flush takes the rest, so that memory is never
// idle.
struct PrefetchQueue {
    const char* base;
    const Index *next, *end;
    Index rate;
};

using Kernel = void (*)(const Pattern&, char* dst, const char* src, Index units, PrefetchQueue&);
using InterleaveKernel = void (*)(const InterleaveTables&, char* dst, const char* const* bases,
                                  PrefetchQueue&);

struct Arithmetic;  // in chain.h

// Plain data and functions only: kernels.cpp is compiled with other instruction sets enabled, so
// any inline code that it shared with the rest could bring them to a processor that lacks them.
struct Kernels {
    int lanes;  // 16-byte lanes in a vector
    // True for AVX-512, where shuffles and interleaves load and store whole lines, through masks
    // that keep them to their own bytes. A shuffle then always blends, and if it has one read, that
    // is `width` bytes long. Otherwise they load and store a lane at a time.
    bool masked;

    // Copies `width` bytes from reads[i] to writes[i].
    Kernel (*move)(Index width);
    // Copies `width` bytes from src + reads[r] * src_step to the r-th place in dst.
    Kernel (*gather)(Index width);
    // Builds the bytes at writes[i] from `terms` reads, each through a mask of byte positions.
    // With `blend`, one more mask marks the bytes to leave as they are.
    Kernel (*shuffle)(int terms, bool blend);
    // Copies element j of the row at reads[i] to element i of the row at writes[j]. Needs as many
    // of each as `lanes` lanes hold elements. Null for a width that has no such kernel.
    Kernel (*transpose)(Index width, int lanes);
    // The same for two lanes, reading half as many rows at a time. Null except with AVX2.
    Kernel (*transpose_few_rows)(Index width);
    // Builds `stores` vectors from the same `loads`.
    InterleaveKernel (*interleave)(int loads, int stores);
    // The same with its lanes in step, which takes half the instructions. Null if the kernels are
    // masked, or there are more than kHeldTerms loads or stores.
    InterleaveKernel (*interleave_in_step)(int loads, int stores, Index src_lane, Index dst_lane);

    Kernel store, stream;                    // copy a run: with ordinary or non-temporal stores
    void (*prefetch)(const PrefetchQueue&);  // prefetches the rest of the queue
    void (*flush)(const Runs&, const PrefetchQueue&);  // streams a tile out, and empties the queue
    void (*write_partial)(const PartialLines&, Index count);  // writes the lines still held back
    void (*fence)();  // orders streamed stores before whatever follows

    const Arithmetic* arithmetic;
};

}  // namespace restride
