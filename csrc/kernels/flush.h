// Writing long runs and finished tiles to the output, through the cache or around it.
#pragma once

#include "move.h"

namespace restride {
namespace {

constexpr Index kCopyAhead = 2048;  // prefetching so far ahead made a long copy 10% faster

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

// Only whole lines are streamed: a partly written one would cost a read from memory after all.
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
            RESTRIDE_UNROLL for (int i = 0; i < kVectors; ++i) block[i].stream(dst + at +
                                                                               i * kWide);
        }
    }
    for (; at + kLine <= bytes; at += kLine) {
        if (at & kLine) fetcher.step();
        copy_line<Stream>(dst + at, src + at);
    }
    copy_few(dst + at, src + at, bytes - at);
}

// Prefetches what is left of several Aheads, evenly over the `lines` that a flush writes.
class Finisher {
  public:
    Finisher(const Ahead* list, const Ahead* end, Index lines)
        : list_(list), end_(end), lines_(lines) {
        for (const Ahead* ahead = list; ahead != end; ++ahead) total_ += ahead->end - ahead->next;
    }
    ~Finisher() {
        while (fetch()) continue;
    }
    void step() {
        for (credit_ += total_; credit_ > 0; credit_ -= lines_) fetch();
    }

  private:
    bool fetch() {
        while (__builtin_expect(now_.next == now_.end, false)) {
            if (list_ == end_) return false;
            now_ = *list_++;
        }
        prefetch(now_.base, *now_.next++);
        return true;
    }

    const Ahead *list_, *end_;
    Ahead now_{};
    Index lines_, total_ = 0, credit_ = 0;
};

void store_runs(const Runs& given, const Ahead* ahead, const Ahead* end) {
    const Runs runs = given;
    Finisher fetcher(ahead, end, runs.count * runs.bytes / kLine + 1);
    for (Index r = 0; r < runs.count; ++r) {
        char* to = runs.dst + runs.offsets[r];
        const char* from = runs.src + r * runs.pitch;
        if (runs.bytes < kLine) {
            copy_few(to, from, runs.bytes);
            continue;
        }
        for (Index at = 0, last = runs.bytes - kLine;; at += kLine - skew(to + at)) {
            if (at > last) at = last;
            fetcher.step();
            prefetch(to, at + runs.next);
            copy_line<false>(to + at, from + at);
            if (at == last) break;
        }
    }
}

inline void settle(Tail& tail) {
    copy_few(tail.end - skew(tail.end), tail.line, skew(tail.end));
    tail.end = nullptr;
}

struct Halves {  // a line from `n` masks the last n bytes, and one from 64 + n the others
    std::uint8_t bytes[3 * kLine] = {};
    constexpr Halves() {
        for (int i = kLine; i < 2 * kLine; ++i) bytes[i] = 0xff;
    }
};

void stream_runs(const Runs& given, const Ahead* ahead, const Ahead* end) {
    static constexpr Halves kHalves;
    const Runs runs = given;
    // A line that cannot be streamed must be read first: have those reads overlap.
    if (runs.tails[0].end != runs.dst + runs.offsets[0]) {
        for (Index r = 0; r < runs.count; ++r) {
            if (skew(runs.dst + runs.offsets[r])) prefetch(runs.dst, runs.offsets[r]);
            if (runs.tails[r].end) prefetch(runs.tails[r].end, 0);
        }
    }
    Finisher fetcher(ahead, end, runs.count * runs.bytes / kLine + 1);
    for (Index r = 0; r < runs.count; ++r) {
        char* to = runs.dst + runs.offsets[r];
        const char* from = runs.src + r * runs.pitch;
        Tail& tail = runs.tails[r];
        const Index held = skew(to);
        Index at = (kLine - held) % kLine;
        if (tail.end == to && at <= runs.bytes) {
            fetcher.step();
            RESTRIDE_UNROLL for (Index i = 0; i < kLine; i += kWide) {
                const Wide older =
                    Wide::load(tail.line + i) & Wide::load(kHalves.bytes + kLine + at + i);
                const Wide newer = Wide::load(from - held + i) & Wide::load(kHalves.bytes + at + i);
                (older | newer).stream(to - held + i);
            }
            tail.end = nullptr;
        } else {
            if (tail.end) settle(tail);
            if (at > runs.bytes) at = runs.bytes;
            if (at) copy_few(to, from, at);
        }
        for (; at + kLine <= runs.bytes; at += kLine) {
            fetcher.step();
            copy_line<true>(to + at, from + at);
        }
        if (at < runs.bytes) {
            copy_line<false>(tail.line, from + at);
            tail.end = to + runs.bytes;
        }
    }
}

void settle_all(Tail* tails, Index count) {
    for (Index i = 0; i < count; ++i)
        if (tails[i].end) prefetch(tails[i].end, 0);
    for (Index i = 0; i < count; ++i)
        if (tails[i].end) settle(tails[i]);
}

}  // namespace
}  // namespace restride
