// Runs a computed box a tile at a time. Operands that are not contiguous are first copied to
// scratch memory. The formula then writes each row straight to the output, or else to scratch
// memory, from where the tile is rearranged and written out.
#pragma once

#include <optional>

#include "jobs/job.h"
#include "jobs/prefetch_list.h"
#include "jobs/tile_reader.h"

namespace restride {

class ComputedTiles {
  public:
    // Each extent must divide its axis.
    ComputedTiles(const ComputedBox&, const std::vector<Index>& extents, const Options&);
    ComputedTiles(const ComputedTiles&) = delete;

    Index tiles() const { return tiles_; }
    Index tile_bytes() const { return tile_bytes_; }
    Index dst_of(Index tile) const;
    // Writes the tiles [first, last), or only computes them if `out` is null. Returns true if it
    // met a value on which libraries disagree.
    bool run(Index first, Index last, char* out, const Source* sources) const;

  private:
    class Task;
    using Axes = std::vector<Axis>;
    struct Input {
        Operand operand;
        Argument argument;
        std::optional<TileReader> reader = {};  // if it is copied to scratch memory,
        Index memory = 0;                       // at this offset
        bool picks_by_tile = false;             // it has one index for the whole tile
        Index down = 0;                         // its step on the axis of `down_`
    };

    void plan_rows(const ComputedBox&, Axes tile);
    bool reads_in_place(const ComputedBox&, std::size_t i, Index step) const;
    void plan_input(const ComputedBox&, std::size_t i, const Axes& tile, std::size_t row_axes,
                    Axes& layout);
    void plan_output(const Axes& tile, const Operand& from, std::vector<TileReader::Step>,
                     bool in_order);
    void plan_prefetching(const ComputedBox&, const Axes& tile);
    Index reserve(Index bytes);
    Index index_width(const Operand&) const;

    Options options_;
    Index dst_, width_, tiles_ = 1, tile_bytes_;
    Axes outer_;  // from one tile to the next, fastest first
    std::vector<Input> inputs_;
    std::optional<Formula> formula_;

    // The formula runs on rows of `row_` elements. Short rows are taken `down_` at a time.
    Index row_ = 1, down_ = 1, result_down_ = 0;
    std::vector<Index> rows_;  // for each row, the offset of each operand and then of the result
    bool staged_ = false;      // the result goes to scratch memory, at `result_memory_`

    // From the result or the copied operand: to the output, or to `run_memory_` if there are runs.
    std::optional<TileReader> writer_;
    std::vector<Index> runs_;  // where each run of the tile goes in the output
    Index run_bytes_ = 0, run_pitch_ = 0;
    bool whole_lines_ = true;  // if the first run is whole cache lines, all are

    std::vector<TileLines> lines_;
    Index formula_memory_ = 0, result_memory_ = 0, run_memory_ = 0, partial_memory_ = 0,
          list_memory_ = 0;
    Index result_bytes_ = 0, scratch_bytes_ = kLine;  // a flush may read the line before a run
};

}  // namespace restride
