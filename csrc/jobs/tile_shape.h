// The shape of a bundle's tiles, and the order in which they are taken. A tile reads whole lines of
// the source and writes whole lines of the output, and is small enough to build in cache.
#pragma once

#include "jobs/prefetch_list.h"
#include "jobs/tile_builder.h"

namespace restride {

// Besides loops that a tile takes one count of, or all, two are cut as a rule: one ends the
// output's runs and one the source's. The last tile on such a loop may be shorter, and has a form
// of its own.
struct TileShape {
    struct Axis {  // a shared loop that has several tiles
        Index count, block;
        std::vector<Index> steps;  // in each piece's source, and last in the output
        std::size_t last_form;     // what its last tile adds to the form's number
    };
    struct Digit {  // of a tile's number
        std::size_t axis;
        Index count, scale;  // it moves `scale` counts along its axis
    };
    struct Form {
        Assembly assembly;
        std::vector<Footprint> footprints;  // to prefetch, in the same order as an axis's steps
    };

    TileShape(const Bundle&, Index output_bytes, Index task_bytes, const Options&);

    std::vector<Axis> axes;
    std::vector<Digit> digits;  // fastest first
    std::vector<Form> forms;    // the first is a full tile
    Index tiles = 1;
    Index march = 1;  // tiles along the source before the next one continues the first one's runs
};

}  // namespace restride
