// Copies along one axis through a table of indices, for maps too irregular for boxes.
#pragma once

#include "jobs/job.h"

namespace restride {

struct Gather {
    Index src;           // where the source starts
    Loops outer;         // the axes before the table's, fastest first; `dst` is not used
    Index length, step;  // of the axis that the indices pick from
    Nest inner;          // the block that one index copies; it is contiguous in the output

    Index bytes(Index count) const;
    // Throws, before anything is written, if it would read outside the source.
    void run(char* out, const Source&, const Index* indices, Index count, const Options&) const;
};

}  // namespace restride
