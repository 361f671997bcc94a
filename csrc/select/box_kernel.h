// Chooses the cheapest kernel for one box, and makes the tables that it needs.
#pragma once

#include <memory>

#include "box.h"

namespace restride {

// How the caller will use a BoxKernel.
struct Usage {
    Index window;    // bytes of output that one call typically spans
    bool whole;      // the caller uses only run_all, which may take the loops in any order
    bool may_blend;  // the kernel may rewrite the bytes between its own, and 16 after them
};

// The loops fall into three groups. A *unit* is the innermost ones, always copied whole. The
// *main* loop repeats it, and can start and stop anywhere. The caller walks the *outer* loops.
// The kernel's tables cover `period` units.
class BoxKernel {
  public:
    static std::shared_ptr<const BoxKernel> choose(const Nest&, const Usage&, const Kernels&);
    // A kernel that writes a nest of long runs with non-temporal stores.
    static std::shared_ptr<const BoxKernel> streaming(const Nest&, const Kernels&);

    // Copies `units` units, the first from offset `src` of the source.
    void run(char* dst, const Source& source, Index src, Index units, PrefetchQueue& queue) const {
        if (units >= period && !overreads)
            return kernel_(pattern_, dst, source.base + src, units, queue);
        run_bounded(dst, source, src, units, queue);
    }
    void run_all(char* dst, const Source&, Index src, PrefetchQueue&) const;

    Nest unit;
    Loop main;
    Loops outer;
    Index period = 1;
    double cycles_per_line = 0;  // an estimate, with everything in cache
    bool overreads = false;      // it loads past its own bytes, where the source has room

    BoxKernel(const Nest&, std::size_t depth);
    BoxKernel(const BoxKernel&) = delete;  // pattern_ points into the tables

  private:
    class Cheapest;

    // Each of these makes the tables for one kind of kernel. It returns the cycles for a call of
    // `units` units, or kNever if that kind does not apply or cannot take fewer than `to_beat`.
    double use_moves(Index units, double to_beat, const Usage&, const Kernels&);
    double use_shuffles(Index units, double to_beat, const Usage&, const Kernels&);
    double use_transposes(Index units, double to_beat, const Usage&, const Kernels&);
    static std::shared_ptr<BoxKernel> for_runs(const Nest&, Kernel);

    void point_at_tables();
    double rows_for(const Usage&) const;
    Loops period_loops() const;
    void run_bounded(char* dst, const Source&, Index src, Index units, PrefetchQueue&) const;

    Kernel kernel_ = nullptr;
    Pattern pattern_, all_;  // all_ also repeats over the first outer loop, if the kernel can
    bool takes_rows_ = false;
    Range period_reach_{0, 0};
    std::vector<Index> reads_, writes_;
    std::vector<std::uint8_t> masks_;
};

}  // namespace restride
