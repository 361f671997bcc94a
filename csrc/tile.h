// The shape of a bundle's tiles, and the order in which they are taken. A tile reads whole lines of
// the source and writes whole lines of the output, and is small enough to assemble in cache.
#pragma once

#include "bundle.h"
#include "routine.h"

namespace restride {

// At most two loops are cut: one ends the output's runs and one the source's. Their last tile steps
// back over the one before, so that all tiles have one shape, and writes only what is new.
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
        Index offset;              // in scratch memory
        std::vector<Index> steps;  // in the source, on each axis
        std::vector<Index> lines;  // of the source
        Index fresh_lines = 0;     // the first so many, which the tile before it did not read
        std::shared_ptr<const Routine> routine;
        // If set, this packs the part's source first, and `routine` reads that.
        std::shared_ptr<const Routine> packing;
    };

    TileShape(const Bundle&, Index task_bytes, const Kernels&);

    Index bytes() const { return run_bytes * Index(runs.size()); }

    std::vector<Axis> axes;
    std::vector<Digit> digits;  // fastest first
    std::vector<Part> parts;    // one for each piece
    Index tiles = 1;
    Index march = 1;  // tiles along the source before the next one continues the first one's runs
    Index run_bytes, pitch;   // of the runs in scratch memory
    std::vector<Index> runs;  // where each goes in the output
    Index packed_bytes = 0;
};

}  // namespace restride
