// Writing long runs and finished tiles to the output, through the cache or around it.
#pragma once

#include "move.h"

namespace restride {
namespace {

// Prefetching so far ahead made a long copy 10% faster on Zen 4. On Zen 1, with AVX2, the shorter
// distance was 5% faster than the longer.
constexpr Index kCopyAhead = kLanes == 4 ? 2048 : 768;

// A load waits for a recent streamed store to the same place in another page. On Zen 1, tiles
// that were streamed to 64 bytes past their own place in that sense ran at 0.51 of the copy limit,
// and at 0.85 from this distance on. So a run that is nearer is streamed from its end.
constexpr std::uintptr_t kEcho = 256;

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

struct Halves {  // a line from 64 - n masks the bytes from n on, and one from 128 - n the others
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
void copy(const Pattern&, char* dst, const char* src, Index bytes, Ahead& ahead) {
    Fetcher fetcher(ahead);
    Index at = (kLine - skew(dst)) % kLine;
    if (at > bytes) at = bytes;
    copy_few(dst, src, at);
    if constexpr (Stream) {
        // A load waits for a recent streamed store to the same place in another page. Line by line,
        // an output 48 bytes ahead of its source in that sense ran at 0.6 of the copy limit.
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
        if (at & kLine) fetcher.step();
        copy_line<Stream>(dst + at, src + at);
    }
    copy_few(dst + at, src + at, bytes - at);
}

void prefetch_all(const Ahead& ahead) {
    for (const Index* line = ahead.next; line != ahead.end; ++line) prefetch(ahead.base, *line);
}

// Prefetches an Ahead evenly over at most `steps` steps, and without branching: a step takes
// `Lines` lines, or takes one again.
template <int Lines>
class Pacer {
  public:
    Pacer(const Ahead& ahead, Index steps) : ahead_(ahead) {
        const Index lines = ahead.end - ahead.next;
        if (Lines) rate_ = lines < steps * Lines ? lines * kOne / (steps * Lines) : kOne;
    }
    ~Pacer() { prefetch_all({ahead_.base, ahead_.next + at_ / kOne, ahead_.end, 0}); }
    void step() {
        RESTRIDE_UNROLL for (int i = 0; i < Lines; ++i, at_ += rate_)
            prefetch(ahead_.base, ahead_.next[at_ / kOne]);
    }

  private:
    static constexpr std::uint64_t kOne = 1 << 16;
    Ahead ahead_;
    std::uint64_t at_ = 0, rate_ = 0;
};

inline void settle(const Tails& tails, Index i) {
    char* end = tails.ends[i];
    if (skew(end)) stream_part(end - skew(end), tails.lines + i * kLine, 0, skew(end));
}

// Streams the line whose first `held` bytes are `older`'s, and the others `newer`'s.
inline void stream_joined(char* line, const char* older, const char* newer, Index held) {
    RESTRIDE_UNROLL for (Index i = 0; i < kLine; i += kWide) {
        const Wide first = Wide::load(older + i) & Wide::load(kHalves.before(held) + i);
        (first | (Wide::load(newer + i) & Wide::load(kHalves.from(held) + i))).stream(line + i);
    }
}

template <int Lines>
void stream_runs(const Runs runs, const Ahead& ahead, Index steps) {
    Pacer<Lines> pacer(ahead, steps);
    for (Index r = 0; r < runs.count; ++r) {
        char* const start = runs.dst + runs.offsets[r];
        char* const tail = runs.tails.lines + r * kLine;
        const Index held = skew(start), end = held + runs.bytes;
        // Both sides count from the start of the run's first line in the output.
        char* const to = start - held;
        const char* const from = runs.src + r * runs.pitch - held;
        if (held && runs.tails.ends[r] == start && end >= kLine) {
            pacer.step();
            stream_joined(to, tail, from, held);
        } else {
            settle(runs.tails, r);
            if (held) stream_part(to, from, held, end < kLine ? end : kLine);
        }
        Index at = held ? kLine : 0;
        const Index whole = at < end ? (end - at) / kLine * kLine : 0;
        const bool backward = (std::uintptr_t(to) - std::uintptr_t(from)) % kPage < kEcho;
        const Index step = backward ? -kLine : kLine, first = backward ? at + whole - kLine : at;
        for (Index i = first, stop = first + (backward ? -whole : whole); i != stop; i += step) {
            pacer.step();
            copy_line<true>(to + i, from + i);
        }
        at += whole;
        if (at < end) copy_line<false>(tail, from + at);
        runs.tails.ends[r] = at < end ? to + end : nullptr;
    }
}

void flush(const Runs& runs, const Ahead& ahead) {
    const Index steps = runs.count * ((runs.bytes + kLine - 1) / kLine);
    const Index lines = ahead.end - ahead.next;
    if (!lines) return stream_runs<0>(runs, ahead, steps);
    if (lines <= steps + steps / 8) return stream_runs<1>(runs, ahead, steps);
    lines <= 2 * steps ? stream_runs<2>(runs, ahead, steps) : stream_runs<4>(runs, ahead, steps);
}

void settle_all(const Tails& tails, Index count) {
    for (Index i = 0; i < count; ++i) settle(tails, i);
}

}  // namespace
}  // namespace restride
