// Runs one box a tile at a time. A tile has long runs in the source and in the output at once: it
// is assembled in scratch memory, then written out while the next tile's source is prefetched.
#pragma once

#include "job.h"
#include "routine.h"

namespace restride {

// Every tile of a nest has the same shape, so this is worked out once. At most two loops are cut:
// one ends the output's runs and one the source's. Their last tile steps back over the one before.
struct TileShape {
    struct Axis {
        Loop loop;
        Index block, tiles;
        Index skip_bytes, skip_runs;  // what each count of stepping back takes off the writing
    };

    TileShape(const Nest&, const Kernels&);

    std::vector<Axis> axes;  // the loops from tile to tile, fastest first
    Index bytes, tiles = 1;
    Index run_bytes;
    std::vector<Index> runs;   // where each run of the tile goes in the output
    std::vector<Index> lines;  // source lines that the tile reads
    std::shared_ptr<const Routine> routine;
};

class Tiling : public Job {
  public:
    Tiling(const Box&, std::shared_ptr<const TileShape>, Flush);

    Index tasks() const override { return ceil_div(shape_->tiles, tiles_per_task_); }
    void run(Index task, char* out, const Source* sources) const override;

  private:
    struct Tile {
        Index src, dst, skip_bytes, skip_runs;
    };
    Tile locate(Index number) const;

    Index source_, src_, dst_;
    std::shared_ptr<const TileShape> shape_;
    Flush flush_;
    Index tiles_per_task_;
};

}  // namespace restride
