// How a tile of given extents is built: where its bytes go, and which kernels put them there.
#pragma once

#include "jobs/job.h"
#include "select/box_kernel.h"
#include "select/interleave.h"

namespace restride {

// A store across a page boundary waits for every streamed store before it, so that building a tile
// no longer overlaps with writing the last: on Zen 4, a shuffle of whole lines took 15 cycles a
// line so, and 9 otherwise. So in scratch memory each run is kept within a page, or broken into
// stretches that are. The narrower kernels ran 3% faster without, on Zen 1.
inline bool minds_pages(const Options& options) { return options.stream && options.kernels.masked; }
constexpr Index kLongestStretch = kPage - kLine;  // a masked store counts at its full size

// The largest divisor of `count` above half of `most` and up to it, or 0.
Index divisor_near(Index count, Index most);

// A tile that is to be streamed is built in scratch memory, and any other in the output itself.
class Assembly {
  public:
    // `extents` has one for each shared loop of the bundle.
    Assembly(const Bundle&, const std::vector<Index>& extents, const Options&);

    // Piece i is read from offset src[i] of sources[i]. `spare` has `spare_bytes`.
    void build(char* to, const Source* sources, const Index* src, char* spare, Ahead&) const;
    bool overreads(std::size_t piece) const { return parts_[piece].overreads; }

    // In scratch memory the runs are `pitch` apart, and a run's stretches a page apart.
    std::vector<Index> runs;  // where each goes in the output
    Index run_bytes, stretch_bytes, pitch;
    Index spare_bytes = 0;

  private:
    struct Part {
        Index dst;
        std::shared_ptr<const Routine> routine;
        // If set, this packs the part's source first, and `routine` reads that.
        std::shared_ptr<const Routine> packing;
        // If set, this builds the part and some that follow it, in place of their routines.
        std::unique_ptr<const Weave> weave;
        double cycles;
        bool overreads;
    };

    std::vector<Loops> lay_out(const Bundle&, const std::vector<Index>& extents, bool paged);
    void add_part(const Box&, const Options&);
    void choose_weaves(const Piece* first, const Piece* last, Part*, const Kernels&);

    std::vector<Part> parts_;
};

}  // namespace restride
