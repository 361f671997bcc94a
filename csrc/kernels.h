// The innermost loops. Each repeats a pattern that was worked out when the plan was prepared.
#pragma once

#include <cstdint>

namespace restride {

using Index = std::int64_t;

constexpr Index kLine = 64;    // bytes in a cache line
constexpr Index kLane = 16;    // bytes in the narrowest vector
constexpr int kMaxTerms = 16;  // enough for a lane whose every byte comes from far apart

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

// The start of an output line, held back until the next run completes it and it can be streamed.
struct Tail {
    char line[kLine];
    char* end;  // of those bytes in the output; null if it holds none
};

// A finished tile: `bytes` go from src + r * pitch to dst + offsets[r]. The line before and the
// line after each run's source must be readable.
struct Runs {
    char* dst;
    const char* src;
    const Index* offsets;
    Index count, bytes, pitch;
    Tail* tails;  // one for each run
    Index next;   // from this tile's place in the output to the next one's
};

// Lines of the next tile's source that are yet to be prefetched. A kernel takes about one for every
// two lines that it writes, and a flush the rest, so that memory is read all the time.
struct Ahead {
    const char* base;
    const Index *next, *end;
};

using Kernel = void (*)(const Pattern&, char* dst, const char* src, Index units, Ahead&);
using Flush = void (*)(const Runs&, const Ahead* first, const Ahead* last);

// Plain data and functions only: kernels.cpp is compiled with other instruction sets enabled, so
// any inline code that it shared with the rest could bring them to a processor that lacks them.
struct Kernels {
    int lanes;  // 16-byte lanes in a vector
    // A shuffle reads and writes a lane at a time, or else a line, through masks that keep it to
    // its own bytes: it then always takes `blend`, and a single read is `width` bytes.
    Index shuffle_bytes;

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

    Kernel store, stream;  // a run of bytes: through the cache, and around it
    Flush store_runs, stream_runs;
    void (*settle)(Tail*, Index count);  // writes what they still hold
    void (*fence)();                     // orders streamed stores before whatever follows
};

}  // namespace restride
