// The shape of a group's tiles, and the order in which they are taken. A tile reads whole lines of
// the source and writes whole lines of the output, and is small enough to build in cache.
#pragma once

#include "jobs/prefetch_list.h"
#include "jobs/tile_builder.h"

namespace restride {

// A tile takes one iteration of most loops, or all of them. Usually two loops are cut into blocks:
// one ends the output's runs, and one ends the source's. The last tile on such a loop may be
// shorter, and so has a Variant of its own.
struct TileShape {
    struct Axis {  // a shared loop that has several tiles
        Index count, block;
        std::vector<Index> steps;  // in each piece's source, and last in the output
        std::size_t last_variant;  // what a shorter last tile adds to the variant's index
    };
    struct Digit {  // a tile's number is read as digits, each of which moves along one axis
        std::size_t axis;
        Index count, scale;  // a step of the digit is `scale` iterations of its axis
    };
    struct Variant {
        TileBuilder builder;
        std::vector<TileLines> tile_lines;  // to prefetch, in the same order as an axis's steps
    };

    TileShape(const BoxGroup&, Index output_bytes, Index task_bytes, const Options&);

    std::vector<Axis> axes;
    std::vector<Digit> digits;      // fastest first
    std::vector<Variant> variants;  // the first is a full tile
    Index tiles = 1;
    Index strip = 1;  // tiles taken along the source before the first one's runs are continued
};

}  // namespace restride
