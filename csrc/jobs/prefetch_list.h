// The cache lines that a tile touches, listed for prefetching.
#pragma once

#include "box.h"

namespace restride {

// Offsets that touch every line that a nest reads, whatever its alignment.
struct Footprint {
    Footprint() = default;
    // The next tile will be `onward` bytes on. `by_rows` lists each row's lines together.
    Footprint(const Nest&, Index onward, bool by_rows);

    std::vector<Index> lines;
    Index fresh = 0;  // the first so many, which the tile before it did not touch
};

// Several footprints in one list, which is made again only when they have moved against each other.
class LineList {
  public:
    static Index room(const std::vector<Footprint>&);  // the numbers that `memory` must hold
    LineList(const std::vector<Footprint>&, Index* memory);

    // Footprint i counts from bases[i] + offsets[i].
    Ahead at(const Source* bases, const Index* offsets, bool only_fresh);

  private:
    Index* append(Index* to, bool fresh) const;

    const Footprint* footprints_;
    Index count_, leader_ = 0;
    Index *places_, *list_, *fresh_end_ = nullptr, *end_ = nullptr;
};

}  // namespace restride
