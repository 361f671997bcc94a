// Lists the cache lines that a tile touches, for a PrefetchQueue.
#pragma once

#include "box.h"

namespace restride {

// Offsets that touch every line that a nest reads, whatever its alignment.
struct TileLines {
    TileLines() = default;
    // The next tile lies `onward` bytes further. With `by_rows`, each row's lines are listed
    // together.
    TileLines(const Nest&, Index onward, bool by_rows);

    std::vector<Index> lines;
    Index fresh = 0;  // the number of leading lines that the previous tile did not touch
};

// The lines of all a tile's pieces, as offsets from one address. The list is made again only when
// the distances between the pieces change.
class PrefetchList {
  public:
    static Index room(const std::vector<TileLines>&);  // how many values `memory` must hold
    PrefetchList(const std::vector<TileLines>&, Index* memory);

    // The offsets of piece i count from bases[i] + offsets[i].
    PrefetchQueue at(const Source* bases, const Index* offsets, bool only_fresh);

  private:
    Index* append(Index* to, bool fresh) const;

    const TileLines* tile_lines_;
    Index count_, leader_ = 0;
    Index *places_, *list_, *fresh_end_ = nullptr, *end_ = nullptr;
};

}  // namespace restride
