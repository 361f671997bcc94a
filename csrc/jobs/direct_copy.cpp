#include "jobs/direct_copy.h"

#include <algorithm>
#include <limits>

namespace restride {

namespace {

constexpr Index kWindow = 16 << 10;   // stays in L1 while every part writes its share
constexpr Index kBytesPerPart = 128;  // a window grows to pay for visiting each part
constexpr Index kFinished = std::numeric_limits<Index>::max();

// A part's next unit. Its loops are nested, so `dst` only ever grows.
struct Cursor {
    Index src, dst, done;  // `done` counts along the main loop
    Index* counters;       // of the outer loops

    // Moves to the first period that starts at or after `target`.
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
        advance(routine, units_until(routine, done + (dst < target)));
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

    // The units from here to the first period that starts at or after count `wanted` of the main
    // loop. What is left after the last whole period belongs to that period.
    Index units_until(const Routine& routine, Index wanted) const {
        const Index stop = round_up(wanted, routine.period), count = routine.main.count;
        return (stop && stop + routine.period > count ? count : stop) - done;
    }
};

}  // namespace

Usage Sweep::usage() { return {kWindow, false, false}; }

Sweep::Sweep(std::vector<Part> parts, Range range, Index tasks)
    : parts_(std::move(parts)),
      range_(range),
      task_bytes_(round_up(ceil_div(range.size(), tasks), kLine)),
      window_(std::max(kWindow, Index(parts_.size()) * kBytesPerPart)) {
    for (const Part& part : parts_) counters_ += Index(part.routine->outer.size());
    if (parts_.size() == 1) window_ = task_bytes_;
}

void Sweep::run(Index task, char* out, const Source* sources) const {
    const Index first = range_.lo + task * task_bytes_;
    const Index limit = std::min(range_.hi, first + task_bytes_), count = Index(parts_.size());
    auto* cursors =
        reinterpret_cast<Cursor*>(scratch(count * sizeof(Cursor) + counters_ * sizeof(Index)));
    Index* counters = reinterpret_cast<Index*>(cursors + count);
    for (Index i = 0; i < count; ++i) {
        // A period that straddles two tasks is written whole by the first.
        (new (cursors + i) Cursor{0, 0, 0, counters})->seek(parts_[i], first);
        counters += parts_[i].routine->outer.size();
    }
    Ahead none{};
    for (Index at = first; at < limit;) {
        const Index end = std::min(limit, at + window_);
        at = kFinished;
        for (Index i = 0; i < count; ++i) {
            Cursor& cursor = cursors[i];
            while (cursor.dst < end) {
                const Routine& routine = *parts_[i].routine;
                const Index left = routine.main.count - cursor.done, step = routine.main.dst;
                const Index units =
                    cursor.dst + (left - 1) * step < end
                        ? left
                        : cursor.units_until(routine,
                                             cursor.done + ceil_div(end - cursor.dst, step));
                routine.run(out + cursor.dst, sources[parts_[i].source], cursor.src, units, none);
                cursor.advance(routine, units);
            }
            at = std::min(at, cursor.dst);
        }
    }
}

void Series::run(Index, char* out, const Source* sources) const {
    Ahead none{};
    for (const Sweep::Part& part : parts_)
        part.routine->run_all(out + part.dst, sources[part.source], part.src, none);
}

}  // namespace restride
