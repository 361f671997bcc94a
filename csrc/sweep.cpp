#include "sweep.h"

#include <algorithm>
#include <cstring>
#include <limits>

namespace restride {

namespace {

// Reading a window and streaming it out overlap only while it is small. A plain copy staged
// through 2, 8 and 64 KiB ran at 0.92, 0.84 and 0.74 of the copy limit.
constexpr Index kStagedWindow = 3 << 10;
constexpr Index kDirectWindow = 16 << 10;  // stays in L1 while every part writes its share
constexpr Index kBytesPerPart = 128;       // a window grows to pay for visiting each part
constexpr Index kFinished = std::numeric_limits<Index>::max();

// A part's next unit. Its loops are nested, so `dst` only ever grows.
struct Cursor {
    Index src, dst, done;  // `done` counts along the main loop
    Index* counters;       // of the outer loops
    Index unit_span;

    // Moves to the first unit that starts at or after `target`.
    void seek(const Sweep::Part& part, Index target) {
        const Routine& routine = *part.routine;
        src = part.src, dst = part.dst;
        const auto enter = [&](const Loop& loop) {
            const Index k = target <= dst ? 0 : std::min((target - dst) / loop.dst, loop.count - 1);
            src += k * loop.src, dst += k * loop.dst;
            return k;
        };
        for (std::size_t i = routine.outer.size(); i--;) counters[i] = enter(routine.outer[i]);
        done = enter(routine.main);
        if (dst < target) advance(routine, 1);
    }

    void advance(const Routine& routine, Index units) {
        const Loop& main = routine.main;
        if (done + units < main.count) {
            done += units, src += units * main.src, dst += units * main.dst;
            return;
        }
        src -= done * main.src, dst -= done * main.dst, done = 0;
        Index* counter = counters;
        for (const Loop& loop : routine.outer) {
            if (++*counter < loop.count) {
                src += loop.src, dst += loop.dst;
                return;
            }
            src -= (loop.count - 1) * loop.src, dst -= (loop.count - 1) * loop.dst;
            *counter++ = 0;
        }
        dst = kFinished;
    }

    // Enough units to reach `end`, in whole periods, but none that starts at or after `limit`.
    Index units_until(const Routine& routine, Index end, Index limit) const {
        const Index left = routine.main.count - done, step = routine.main.dst;
        if (dst + (left - 1) * step < end) return left;
        Index units = round_up(ceil_div(end - dst, step), routine.period);
        if (left - units < routine.period) units = left;
        return dst + (units - 1) * step < limit ? units : ceil_div(limit - dst, step);
    }
};

}  // namespace

Usage Sweep::usage(bool may_blend) { return {kStagedWindow, 16 << 10, may_blend}; }

Sweep::Sweep(std::vector<Part> parts, std::vector<Range> ranges, Flush flush)
    : parts_(std::move(parts)), ranges_(std::move(ranges)), flush_(flush) {
    Index longest = 0;
    for (const Part& part : parts_) {
        const Routine& routine = *part.routine;
        longest = std::max(longest, (routine.period - 1) * routine.main.dst + routine.unit.span());
        margin_ =
            std::max(margin_, 2 * (routine.period - 1) * routine.main.dst + routine.unit.span());
        counters_ += Index(routine.outer.size());
    }
    margin_ = round_up(margin_ + kLane, kLine);
    window_ = std::max({flush_ ? kStagedWindow : kDirectWindow, 2 * longest,
                        Index(parts_.size()) * kBytesPerPart});
    if (!flush_ && parts_.size() == 1) window_ = std::max(window_, kTaskBytes);
    window_ = round_up(window_, kLine);
}

void Sweep::run(Index task, char* out, const Source* sources) const {
    const Range range = ranges_[task];
    const Index count = Index(parts_.size());
    const Index stage_bytes = flush_ ? window_ + 2 * margin_ : 0;
    char* memory = scratch(stage_bytes + count * sizeof(Cursor) + counters_ * sizeof(Index));
    char* stage = flush_ ? memory + margin_ : nullptr;
    Cursor* cursors = reinterpret_cast<Cursor*>(memory + stage_bytes);
    Index* counters = reinterpret_cast<Index*>(cursors + count);
    for (Index i = 0; i < count; ++i) {
        const Routine& routine = *parts_[i].routine;
        Cursor& cursor = *new (cursors + i) Cursor{0, 0, 0, counters, routine.unit.span()};
        counters += routine.outer.size();
        // A unit that straddles two tasks is staged by both, or written whole by the first.
        cursor.seek(parts_[i], stage ? range.lo - cursor.unit_span + 1 : range.lo);
    }

    Index written = 0;
    for (Index at = range.lo; at < range.hi;) {
        const Index skew = reinterpret_cast<std::uintptr_t>(out + at) % kLine;
        const Index end = std::min(range.hi, at + window_ - skew);
        Index next = kFinished;
        for (Index i = 0; i < count; ++i) {
            Cursor& cursor = cursors[i];
            while (cursor.dst < end) {
                const Routine& routine = *parts_[i].routine;
                const Index units = cursor.units_until(routine, end, range.hi);
                char* to = stage ? stage + (cursor.dst - at) : out + cursor.dst;
                routine.run(to, sources[parts_[i].source], cursor.src, units);
                written = std::max(written,
                                   cursor.dst + (units - 1) * routine.main.dst + cursor.unit_span);
                cursor.advance(routine, units);
            }
            next = std::min(next, cursor.dst);
        }
        if (stage) {
            flush_(out + at, stage, end - at, {});
            if (written > end) std::memmove(stage, stage + (end - at), written - end);
        }
        at = stage ? end : next;
    }
}

}  // namespace restride
