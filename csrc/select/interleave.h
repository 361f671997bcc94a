// Builds interleaved pieces of a tile together. A few vectors are loaded once, from any of the
// pieces' sources, and several vectors of the output are picked from their bytes.
#pragma once

#include <memory>

#include "box.h"

namespace restride {

class Interleave {
  public:
    // The pieces' shared loops must differ only in their source steps, and `inner.dst` counts from
    // the tile's start. Null unless it is estimated to take fewer cycles than `to_beat`.
    static std::unique_ptr<const Interleave> choose(std::vector<Piece>, double to_beat,
                                                    const Kernels&);

    Index pieces() const { return Index(ends_.size()); }
    // Piece i is read from offset src[i] of sources[i]. Returns false, having done nothing, if a
    // vector would pass the end of a source.
    bool run(char* dst, const Source* sources, const Index* src, PrefetchQueue&) const;

    struct Candidate;
    Interleave(const Candidate&, const Kernels&);
    Interleave(const Interleave&) = delete;  // tables_ points into the tables

  private:
    void list_bytes(const Candidate&, const Kernels&);
    void list_steps(const Candidate&, Index lanes);
    void list_repeats(const Candidate&, Index multiple);

    InterleaveKernel kernel_;
    InterleaveTables tables_;
    std::vector<std::size_t> owners_;  // the piece that each load reads
    std::vector<Index> ends_;          // the end of what is read from each piece's source
    std::vector<Index> places_, reads_, writes_;
    std::vector<InterleaveTables::Picks> picks_;
    std::vector<std::uint8_t> masks_;
};

}  // namespace restride
