// Finds boxes that move in step, such as a row and its padding, so that they can share tiles and
// each line of the output is written once.
#pragma once

#include <algorithm>

#include "box.h"

namespace restride {

// A box in two parts: `inner`, and the loops around it, innermost first.
struct Piece {
    Box inner;
    Loops shared;

    Box whole() const;
    Index bytes_read() const;  // counting once those that it repeats
};

// Pieces, in output order, that between them fill `cell` bytes and repeat together: their shared
// loops differ only in the source steps.
struct Bundle {
    Index cell;
    std::vector<Piece> pieces;
    Index stretch = 0;  // if set, no piece has bytes on both sides of a multiple of it in the cell

    // The same, cut into even stretches of at most `longest` bytes.
    Bundle in_stretches(Index longest) const;
    Index bytes() const;
    const Piece& largest() const;  // the one that reads the most
};

struct Bundles {
    std::vector<Bundle> bundles;
    std::vector<Box> loose;  // boxes that interleave with no common step
};

// The boxes must fill a stretch of the output.
Bundles find_bundles(const Box* first, const Box* last);

// Calls visit(first, last, range) on each stretch of the items, which are in output order, whose
// outputs interleave. `box_of` gives an item's box.
template <class Iterator, class BoxOf, class Visit>
void for_each_cluster(Iterator first, Iterator end, const BoxOf& box_of, const Visit& visit) {
    for (Iterator last; first != end; first = last) {
        Range range{box_of(*first).dst, box_of(*first).dst + 1};
        for (last = first; last != end && box_of(*last).dst < range.hi; ++last)
            range.hi = std::max(range.hi, box_of(*last).dst + box_of(*last).nest.span());
        visit(first, last, range);
    }
}

}  // namespace restride
