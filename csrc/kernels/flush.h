// Writing long runs and finished tiles to the output, through the cache or around it.
#pragma once

#include "move.h"
#include "tuning.h"

namespace restride {
namespace {

constexpr Index kCopyAhead = kLanes == 4 ? tuning::kRunPrefetchAvx512 : tuning::kRunPrefetch;

inline void copy_few(char* dst, const char* src, Index bytes) {  // at most a line
#if RESTRIDE_LANES >= 4
    if (bytes) Wide::load(src, first_bytes(bytes)).store(dst, first_bytes(bytes));
#else
    if (bytes >= 32) return BothEnds<32>::copy(dst, src, bytes);
    if (bytes >= 16) return BothEnds<16>::copy(dst, src, bytes);
    if (bytes >= 8) return BothEnds<8>::copy(dst, src, bytes);
    if (bytes >= 4) return BothEnds<4>::copy(dst, src, bytes);
    if (bytes >= 2) return BothEnds<2>::copy(dst, src, bytes);
    if (bytes) *dst = *src;
#endif
}

inline Index skew(const char* p) { return reinterpret_cast<std::uintptr_t>(p) % kLine; }

struct Halves {  // masks for the bytes of a line from position n on, and before it
    std::uint8_t bytes[3 * kLine] = {};
    constexpr Halves() {
        for (int i = kLine; i < 2 * kLine; ++i) bytes[i] = 0xff;
    }
    const std::uint8_t* from(Index n) const { return bytes + kLine - n; }
    const std::uint8_t* before(Index n) const { return bytes + 2 * kLine - n; }
};
constexpr Halves kHalves;

// Streams the bytes [first, last) of a line, and may read all of `src`'s. An ordinary store would
// have to read the line from memory: permutations into an unaligned output ran 14% faster this way.
inline void stream_part(char* line, const char* src, Index first, Index last) {
    using Lane = Vec<1>;
    for (Index at = first / kLane * kLane; at < last; at += kLane) {
        const Lane lane = Lane::load(src + at);
        if (first <= at && at + kLane <= last)
            lane.stream(line + at);
        else
            lane.stream(line + at, Lane::load(kHalves.from(first) + at) &
                                       Lane::load(kHalves.before(last) + at));
    }
}

template <bool Stream>
void copy(const Pattern&, char* dst, const char* src, Index bytes, PrefetchQueue& queue) {
    Prefetcher prefetcher(queue);
    Index at = (kLine - skew(dst)) % kLine;
    if (at > bytes) at = bytes;
    copy_few(dst, src, at);
    if constexpr (Stream) {
        // Many vectors are loaded before any is stored, to avoid 4K aliasing. Line by line, an
        // output 48 bytes past its source's offset in a page ran at 0.6 of the copy limit.
        constexpr int kVectors = kLanes == 4 ? 8 : 16;
        for (; at + kVectors * kWide <= bytes; at += kVectors * kWide) {
            Wide block[kVectors];
            RESTRIDE_UNROLL for (int i = 0; i < kVectors; ++i) {
                if (i * kWide % kLine == 0) prefetch<3>(src, at + i * kWide + kCopyAhead);
                block[i] = Wide::load(src + at + i * kWide);
            }
            char* to = dst + at;
            RESTRIDE_UNROLL for (int i = 0; i < kVectors; ++i) block[i].stream(to + i * kWide);
        }
    }
    for (; at + kLine <= bytes; at += kLine) {
        if (at & kLine) prefetcher.step();
        copy_line<Stream>(dst + at, src + at);
    }
    copy_few(dst + at, src + at, bytes - at);
}

void prefetch_all(const PrefetchQueue& queue) {
    for (const Index* line = queue.next; line != queue.end; ++line) prefetch(queue.base, *line);
}

// Spreads a queue's prefetches evenly over at most `steps` steps, without branches. Each step
// prefetches `Lines` lines, and repeats a line where the queue is too short for that.
template <int Lines>
class PacedPrefetcher {
  public:
    PacedPrefetcher(const PrefetchQueue& queue, Index steps) : queue_(queue) {
        const Index lines = queue.end - queue.next;
        if (Lines) rate_ = lines < steps * Lines ? lines * kOne / (steps * Lines) : kOne;
    }
    ~PacedPrefetcher() { prefetch_all({queue_.base, queue_.next + at_ / kOne, queue_.end, 0}); }
    void step() {
        RESTRIDE_UNROLL for (int i = 0; i < Lines; ++i, at_ += rate_)
            prefetch(queue_.base, queue_.next[at_ / kOne]);
    }

  private:
    static constexpr std::uint64_t kOne = 1 << 16;
    PrefetchQueue queue_;
    std::uint64_t at_ = 0, rate_ = 0;
};

inline void write_partial(const PartialLines& partial, Index i) {
    char* end = partial.ends[i];
    if (skew(end)) stream_part(end - skew(end), partial.lines + i * kLine, 0, skew(end));
}

// Streams the line whose first `held` bytes are `older`'s, and the others `newer`'s.
inline void stream_joined(char* line, const char* older, const char* newer, Index held) {
    RESTRIDE_UNROLL for (Index i = 0; i < kLine; i += kWide) {
        const Wide first = Wide::load(older + i) & Wide::load(kHalves.before(held) + i);
        (first | (Wide::load(newer + i) & Wide::load(kHalves.from(held) + i))).stream(line + i);
    }
}

template <int Lines>
void stream_runs(const Runs runs, const PrefetchQueue& queue, Index steps) {
    PacedPrefetcher<Lines> prefetcher(queue, steps);
    for (Index r = 0; r < runs.count; ++r) {
        char* const start = runs.dst + runs.offsets[r];
        char* const tail = runs.partial.lines + r * kLine;
        const Index held = skew(start), end = held + runs.bytes;
        // Both sides count from the start of the run's first line in the output.
        char* const to = start - held;
        const char* const from = runs.src + r * runs.pitch - held;
        if (held && runs.partial.ends[r] == start && end >= kLine) {
            prefetcher.step();
            stream_joined(to, tail, from, held);
        } else {
            write_partial(runs.partial, r);
            if (held) stream_part(to, from, held, end < kLine ? end : kLine);
        }
        Index at = held ? kLine : 0;
        const Index whole = at < end ? (end - at) / kLine * kLine : 0;
        const bool backward =
            Index((std::uintptr_t(to) - std::uintptr_t(from)) % kPage) < tuning::kAliasDistance;
        const Index step = backward ? -kLine : kLine, first = backward ? at + whole - kLine : at;
        for (Index i = first, stop = first + (backward ? -whole : whole); i != stop; i += step) {
            prefetcher.step();
            copy_line<true>(to + i, from + i);
        }
        at += whole;
        if (at < end) copy_line<false>(tail, from + at);
        runs.partial.ends[r] = at < end ? to + end : nullptr;
    }
}

void flush(const Runs& runs, const PrefetchQueue& queue) {
    const Index steps = runs.count * ((runs.bytes + kLine - 1) / kLine);
    const Index lines = queue.end - queue.next;
    if (!lines) return stream_runs<0>(runs, queue, steps);
    if (lines <= steps + steps / 8) return stream_runs<1>(runs, queue, steps);
    lines <= 2 * steps ? stream_runs<2>(runs, queue, steps) : stream_runs<4>(runs, queue, steps);
}

void write_all_partial(const PartialLines& partial, Index count) {
    for (Index i = 0; i < count; ++i) write_partial(partial, i);
}

}  // namespace
}  // namespace restride
