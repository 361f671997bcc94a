#include "jobs/direct_copy.h"

#include <algorithm>
#include <limits>

#include "tuning.h"

namespace restride {

namespace {

constexpr Index kFinished = std::numeric_limits<Index>::max();

// A part's next unit. Its loops are nested, so `dst` only ever grows.
struct Cursor {
    Index src, dst, done;  // `done` counts along the main loop
    Index* counters;       // of the outer loops

    // Moves to the first period that starts at or after `target`.
    void seek(const DirectCopy::Part& part, Index target) {
        const BoxKernel& kernel = *part.kernel;
        src = part.src, dst = part.dst;
        const auto enter = [&](const Loop& loop) {
            const Index k = target <= dst ? 0 : std::min((target - dst) / loop.dst, loop.count - 1);
            src += k * loop.src, dst += k * loop.dst;
            return k;
        };
        for (std::size_t i = kernel.outer.size(); i--;) counters[i] = enter(kernel.outer[i]);
        done = enter(kernel.main);
        advance(kernel, units_until(kernel, done + (dst < target)));
    }

    void advance(const BoxKernel& kernel, Index units) {
        const Loop& main = kernel.main;
        if (done + units < main.count) {
            done += units, src += units * main.src, dst += units * main.dst;
            return;
        }
        src -= done * main.src, dst -= done * main.dst, done = 0;
        Index* counter = counters;
        for (const Loop& loop : kernel.outer) {
            if (++*counter < loop.count) {
                src += loop.src, dst += loop.dst;
                return;
            }
            src -= (loop.count - 1) * loop.src, dst -= (loop.count - 1) * loop.dst;
            *counter++ = 0;
        }
        dst = kFinished;
    }

    // The number of units from here to the first period that starts at or after iteration `wanted`
    // of the main loop. Units left over after the last whole period are copied with it.
    Index units_until(const BoxKernel& kernel, Index wanted) const {
        const Index stop = round_up(wanted, kernel.period), count = kernel.main.count;
        return (stop && stop + kernel.period > count ? count : stop) - done;
    }
};

}  // namespace

Usage DirectCopy::usage() { return {tuning::kWindow, false, false}; }

DirectCopy::DirectCopy(std::vector<Part> parts, Range range, Index tasks)
    : parts_(std::move(parts)),
      range_(range),
      task_bytes_(round_up(ceil_div(range.size(), tasks), kLine)),
      window_(std::max(tuning::kWindow, Index(parts_.size()) * tuning::kWindowPerBox)) {
    for (const Part& part : parts_) counters_ += Index(part.kernel->outer.size());
    if (parts_.size() == 1) window_ = task_bytes_;
}

void DirectCopy::run(Index task, char* out, const Source* sources) const {
    const Index first = range_.lo + task * task_bytes_;
    const Index limit = std::min(range_.hi, first + task_bytes_), count = Index(parts_.size());
    auto* cursors =
        reinterpret_cast<Cursor*>(scratch(count * sizeof(Cursor) + counters_ * sizeof(Index)));
    Index* counters = reinterpret_cast<Index*>(cursors + count);
    for (Index i = 0; i < count; ++i) {
        // A period that straddles two tasks is written whole by the first.
        (new (cursors + i) Cursor{0, 0, 0, counters})->seek(parts_[i], first);
        counters += parts_[i].kernel->outer.size();
    }
    PrefetchQueue none{};
    for (Index at = first; at < limit;) {
        const Index end = std::min(limit, at + window_);
        at = kFinished;
        for (Index i = 0; i < count; ++i) {
            Cursor& cursor = cursors[i];
            while (cursor.dst < end) {
                const BoxKernel& kernel = *parts_[i].kernel;
                const Index left = kernel.main.count - cursor.done, step = kernel.main.dst;
                const Index units =
                    cursor.dst + (left - 1) * step < end
                        ? left
                        : cursor.units_until(kernel,
                                             cursor.done + ceil_div(end - cursor.dst, step));
                kernel.run(out + cursor.dst, sources[parts_[i].source], cursor.src, units, none);
                cursor.advance(kernel, units);
            }
            at = std::min(at, cursor.dst);
        }
    }
}

void SmallCopies::run(Index, char* out, const Source* sources) const {
    PrefetchQueue none{};
    for (const DirectCopy::Part& part : parts_)
        part.kernel->run_all(out + part.dst, sources[part.source], part.src, none);
}

}  // namespace restride
