// Groups boxes that repeat with the same output steps, such as a row and its padding. A group
// shares tiles, so each cache line of the output is written once.
#pragma once

#include <algorithm>

#include "box.h"

namespace restride {

// Pieces, in output order, that together fill a cell of `cell` contiguous output bytes. Their
// shared loops repeat the cell, and differ only in their source steps.
struct BoxGroup {
    Index cell;
    std::vector<Piece> pieces;
    Index segment = 0;  // if set, no piece crosses a multiple of this offset in the cell

    // The same group, with its cell cut into equal segments of at most `longest` bytes.
    BoxGroup in_segments(Index longest) const;
    Index bytes() const;
    const Piece& largest() const;  // the one that reads the most
};

struct BoxGroups {
    std::vector<BoxGroup> groups;
    std::vector<Box> loose;  // boxes that interleave but share no output step
};

// The boxes must fill a contiguous part of the output.
BoxGroups find_groups(const Box* first, const Box* last);

// Calls visit(first, last, range) on each cluster: consecutive items whose output ranges overlap.
// The items must be in output order. `box_of` gives an item's box.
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
