// Builds interleaved pieces of a tile together: a few vectors are loaded once, from any of their
// sources, and several vectors of the output are picked from them.
#pragma once

#include <memory>

#include "jobs/box_groups.h"

namespace restride {

class Weave {
  public:
    // The pieces' shared loops must differ only in their source steps, and `inner.dst` counts from
    // the tile's start. Null unless it is estimated to take fewer cycles than `to_beat`.
    static std::unique_ptr<const Weave> choose(std::vector<Piece>, double to_beat, const Kernels&);

    Index pieces() const { return Index(ends_.size()); }
    // Piece i is read from offset src[i] of sources[i]. Returns false, having done nothing, if a
    // vector would pass the end of a source.
    bool run(char* dst, const Source* sources, const Index* src, Ahead&) const;

    struct Design;
    Weave(const Design&, const Kernels&);
    Weave(const Weave&) = delete;  // draft_ points into the tables

  private:
    void list_bytes(const Design&, const Kernels&);
    void list_repeats(const Design&, Index multiple);

    WeaveKernel kernel_;
    Draft draft_;
    std::vector<std::size_t> owners_;  // the piece that each load reads
    std::vector<Index> ends_;          // of what is read of each piece
    std::vector<Index> places_, writes_;
    std::vector<Draft::Picks> picks_;
    std::vector<std::uint8_t> masks_;
};

}  // namespace restride
