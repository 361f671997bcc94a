// A nest's inner loops, matched with the cheapest kernel and the tables that it needs.
#pragma once

#include <memory>

#include "box.h"

namespace restride {

// What the caller will ask of a routine.
struct Usage {
    Index window;    // bytes of output that one call typically spans
    bool whole;      // whether it only calls run_all, which may take the loops in any order
    bool may_blend;  // whether it may rewrite the bytes between its own, and 16 after them
};

// The loops fall into three groups. A *unit* is the innermost ones, always copied whole. The
// *main* loop repeats it, and can start and stop anywhere. The caller walks the *outer* loops.
// The kernel's tables cover `period` units.
class Routine {
  public:
    static std::shared_ptr<const Routine> choose(const Nest&, const Usage&, const Kernels&);
    // For a nest of long runs, which it writes around the cache.
    static std::shared_ptr<const Routine> streaming(const Nest&, const Kernels&);

    // Copies `units` units, the first from offset `src` of the source.
    void run(char* dst, const Source& source, Index src, Index units, Ahead& ahead) const {
        if (units >= period && !overreads)
            return kernel_(pattern_, dst, source.base + src, units, ahead);
        run_carefully(dst, source, src, units, ahead);
    }
    void run_all(char* dst, const Source&, Index src, Ahead&) const;

    Nest unit;
    Loop main;
    Loops outer;
    Index period = 1;
    double cycles_per_line = 0;  // an estimate, with everything in cache
    bool overreads = false;      // it would read beyond its own bytes, where the source allows

    Routine(const Nest&, std::size_t depth);
    Routine(const Routine&) = delete;  // pattern_ points into the tables

  private:
    class Contest;

    // Each sets the routine up for one kernel and returns its cycles for a call of `units`, or
    // kNever where that kernel does not apply.
    double use_moves(Index units, const Usage&, const Kernels&);
    double use_shuffles(Index units, const Usage&, const Kernels&);
    double use_transposes(Index units, const Usage&, const Kernels&);
    static std::shared_ptr<Routine> for_runs(const Nest&, Kernel);

    void point_at_tables();
    double rows_for(const Usage&) const;
    Loops period_loops() const;
    void run_carefully(char* dst, const Source&, Index src, Index units, Ahead&) const;

    Kernel kernel_ = nullptr;
    Pattern pattern_, all_;  // the second has the first outer loop as its rows, if the kernel can
    bool takes_rows_ = false;
    Range period_reach_{0, 0};
    std::vector<Index> reads_, writes_;
    std::vector<std::uint8_t> masks_;
};

}  // namespace restride
