// The innermost loops. Each repeats a pattern that was worked out when the plan was prepared.
#pragma once

#include <cstdint>

namespace restride {

using Index = std::int64_t;

constexpr Index kPage = 4096;         // bytes in the smallest page
constexpr Index kLine = 64;           // bytes in a cache line
constexpr Index kLane = 16;           // bytes in the narrowest vector
constexpr int kMaxTerms = 16;         // enough for a lane whose every byte comes from far apart
constexpr std::uint8_t kZero = 0x80;  // the position that picks no byte

// Offsets and steps are in bytes. Each kernel says what the tables mean to it.
struct Pattern {
    Index src_step = 0, dst_step = 0;  // from one unit to the next
    Index period = 1;                  // units that the tables cover; a call has at least so many
    Index width = 0;
    Index read_count = 0, write_count = 0;
    const Index* reads = nullptr;
    const Index* writes = nullptr;
    const std::uint8_t* masks = nullptr;
    // Moves and shuffles repeat the call on so many rows, which spares them setting up for each.
    Index rows = 1, src_row = 0, dst_row = 0;
};

// What a weave does on each repeat: it loads a vector through each of its bases, and then stores.
struct Draft {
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
};
constexpr int kHeldTerms = 4;  // with no more loads or stores, the tables stay in registers

// For each run, the start of an output line, held back until the next run completes it and it can
// be streamed.
struct Tails {
    char* lines;  // aligned
    char** ends;  // of the runs, in the output; null where nothing has been written
};

// A finished tile: `bytes` go from src + r * pitch to dst + offsets[r]. The line before and the
// line after each run's source must be readable.
struct Runs {
    char* dst;
    const char* src;
    const Index* offsets;
    Index count, bytes, pitch;
    Tails tails;
};

// Lines of a later tile that are yet to be prefetched. A kernel takes about `rate` for every two
// lines that it writes, and a flush the rest, so that memory is read all the time.
struct Ahead {
    const char* base;
    const Index *next, *end;
    Index rate;
};

using Kernel = void (*)(const Pattern&, char* dst, const char* src, Index units, Ahead&);
using WeaveKernel = void (*)(const Draft&, char* dst, const char* const* bases, Ahead&);

// Plain data and functions only: kernels.cpp is compiled with other instruction sets enabled, so
// any inline code that it shared with the rest could bring them to a processor that lacks them.
struct Kernels {
    int lanes;  // 16-byte lanes in a vector
    // Shuffles and weaves read and write a lane at a time, or else a line, through masks that keep
    // them to their own bytes. A shuffle then always takes `blend`, and a single read is `width`.
    bool masked;

    // Copies `width` bytes from reads[i] to writes[i].
    Kernel (*move)(Index width);
    // Copies `width` bytes from src + reads[r] * src_step to the r-th place in dst.
    Kernel (*lookup)(Index width);
    // Builds the bytes at writes[i] from `terms` reads, each through a mask of byte positions.
    // With `blend`, one more mask marks the bytes to leave as they are.
    Kernel (*shuffle)(int terms, bool blend);
    // Copies element j of the row at reads[i] to element i of the row at writes[j]. Needs as many
    // of each as `lanes` lanes hold elements. Null for a width that has no such kernel.
    Kernel (*transpose)(Index width, int lanes);
    // Builds `stores` vectors from the same `loads`.
    WeaveKernel (*weave)(int loads, int stores);

    Kernel store, stream;                       // a run of bytes: through the cache, and around it
    void (*prefetch)(const Ahead&);             // all that is left
    void (*flush)(const Runs&, const Ahead&);   // likewise, while it streams the runs
    void (*settle)(const Tails&, Index count);  // writes what they still hold
    void (*fence)();                            // orders streamed stores before whatever follows
};

}  // namespace restride
