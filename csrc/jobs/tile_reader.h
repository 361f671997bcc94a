// Copies one tile of an operand to another layout, through its indices if it has any.
#pragma once

#include "jobs/computed_box.h"
#include "select/box_kernel.h"

namespace restride {

// How far the index at `at` moves the operand. Throws std::out_of_range for a bad index.
Index picked_offset(const Operand&, Index index_width, const char* at);

class TileReader {
  public:
    // One loop of the tile, with the step of the operand's index on it.
    struct Step {
        Loop loop;
        Index index;
    };

    // With `in_scratch` it may also write the gaps in its target, and 16 bytes after it.
    TileReader(const Operand&, Index index_width, const std::vector<Step>&, bool in_scratch,
               const Kernels&);

    bool picks() const { return pick_.loop.count > 0; }  // the index changes within the tile
    // `indices` is used only if it picks.
    void read(char* to, const Source&, Index src, const char* indices, PrefetchQueue&) const;

  private:
    struct Start {
        Index src, dst, index;
    };
    template <class Copy>
    void for_each_pick(char* to, Index src, const char* indices, const Copy&) const;

    Operand operand_;
    Index index_width_;
    Step pick_{};                // the innermost loop on which the index changes
    std::vector<Start> starts_;  // of that loop
    Index run_ = 0;              // what one index copies, if it is contiguous
    std::shared_ptr<const BoxKernel> kernel_;
};

}  // namespace restride
