// Runs a bundle a tile at a time. A tile reads whole lines of the source and writes whole lines of
// the output: it is assembled in scratch memory, then written out while the next is prefetched.
#pragma once

#include "bundle.h"
#include "job.h"
#include "routine.h"

namespace restride {

// Every tile of a bundle has the same shape, so this is worked out once. At most two loops are cut:
// one ends the output's runs and one the source's. Their last tile steps back over the one before.
struct TileShape {
    struct Axis {  // a shared loop that has several tiles
        Index count, dst, block;
        Index skip_bytes, skip_runs;  // what each count of stepping back takes off the writing
    };
    struct Digit {  // of a tile's number
        std::size_t axis;
        Index count, scale;  // it moves `scale` counts along its axis
    };
    struct Part {
        Index offset;              // in the tile
        std::vector<Index> steps;  // in the source, on each axis
        std::vector<Index> lines;  // of the source
        Index fresh_lines;         // the first so many, which the tile before it did not read
        std::shared_ptr<const Routine> routine;
    };

    TileShape(const Bundle&, Index task_bytes, const Kernels&);

    std::vector<Axis> axes;
    std::vector<Digit> digits;  // fastest first
    std::vector<Part> parts;    // one for each piece
    Index tiles = 1;
    Index march = 1;  // tiles along the source before the next one continues the first one's runs
    Index run_bytes, pitch;   // of the runs in scratch memory
    std::vector<Index> runs;  // where each goes in the output
};

class Tiling : public Job {
  public:
    Tiling(const Bundle&, std::shared_ptr<const TileShape>, Index task_bytes, const Kernels&,
           bool stream);

    Index tasks() const override { return ceil_div(shape_->tiles, tiles_per_task_); }
    void run(Index task, char* out, const Source* sources) const override;

  private:
    struct Input {
        Index source, src;
    };

    std::vector<Input> inputs_;
    Index dst_;
    std::shared_ptr<const TileShape> shape_;
    const Kernels& kernels_;
    bool stream_;
    Index far_ = Index{2};
    Index tiles_per_task_;
};

}  // namespace restride
