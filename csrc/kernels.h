// The innermost loops. Each repeats a pattern that was worked out when the plan was prepared.
#pragma once

#include <cstdint>

namespace restride {

using Index = std::int64_t;

constexpr Index kLine = 64;    // bytes in a cache line
constexpr Index kLane = 16;    // bytes that one shuffle can pick from
constexpr int kMaxTerms = 16;  // enough for a lane whose every byte comes from far apart

// Offsets and steps are in bytes. Each kernel says what the tables mean to it.
struct Pattern {
    Index src_step = 0, dst_step = 0;  // from one repeat to the next
    Index width = 0;
    Index read_count = 0, write_count = 0;
    const Index* reads = nullptr;
    const Index* writes = nullptr;
    const std::uint8_t* masks = nullptr;
};

// Source lines to prefetch while a finished tile is written out.
struct Ahead {
    const char* base = nullptr;
    const Index* offsets = nullptr;
    Index count = 0;
};

using Kernel = void (*)(const Pattern&, char* dst, const char* src, Index repeats);
using Flush = void (*)(char* dst, const char* src, Index bytes, Ahead);

// Plain data and functions only: kernels.cpp is compiled with other instruction sets enabled, so
// any inline code that it shared with the rest could bring them to a processor that lacks them.
struct Kernels {
    int lanes;  // 16-byte lanes in a vector

    // Copies `width` bytes from reads[i] to writes[i].
    Kernel (*move)(Index width);
    // Copies `width` bytes from src + reads[r] * src_step to the r-th place in dst.
    Kernel (*lookup)(Index width);
    // Builds the 16 bytes at writes[i] from `terms` reads, each through a mask of byte positions.
    // With `blend`, one more mask marks the bytes to leave as they are.
    Kernel (*shuffle)(int terms, bool blend);
    // Copies element j of the row at reads[i] to element i of the row at writes[j]. Needs at least
    // 16 / width reads, and `lanes` times as many writes.
    Kernel (*transpose)(Index width, int lanes);

    Flush store, stream;  // through the cache, and around it
    void (*fence)();      // orders streamed stores before whatever follows
};

}  // namespace restride
