// Builds one tile of given extents: decides where its bytes go, and which kernels put them there.
#pragma once

#include "jobs/box_groups.h"
#include "jobs/job.h"
#include "select/box_kernel.h"
#include "select/interleave.h"

namespace restride {

// A store across a page boundary waits for every streamed store before it, so building a tile stops
// overlapping with writing the last one. On Zen 4 with AVX-512, a shuffle then took 15 cycles a
// line in place of 9. So in scratch memory each run stays within a page, or is cut into segments
// that do. The narrower kernels ran 3% faster without this, on Zen 1.
inline bool avoids_page_crossing(const Options& options) {
    return options.stream && options.kernels.masked;
}
constexpr Index kMaxSegment = kPage - kLine;  // a masked store counts at its full size

// The largest divisor of `count` above half of `most` and up to it, or 0.
Index divisor_near(Index count, Index most);

// A tile that is to be streamed is built in scratch memory, and any other in the output itself.
class TileBuilder {
  public:
    // `extents` has one for each shared loop of the group.
    TileBuilder(const BoxGroup&, const std::vector<Index>& extents, const Options&);

    // Piece i is read from offset src[i] of sources[i]. `spare` must hold `spare_bytes`.
    void build(char* to, const Source* sources, const Index* src, char* spare,
               PrefetchQueue&) const;
    bool overreads(std::size_t piece) const { return parts_[piece].overreads; }

    // In scratch memory the runs are `pitch` apart, and a run's segments a page apart.
    std::vector<Index> runs;  // the output offset of each run, from the tile's start
    Index run_bytes, segment_bytes, pitch;
    Index spare_bytes = 0;

  private:
    struct Part {
        Index dst;
        std::shared_ptr<const BoxKernel> kernel;
        // If set, this first copies the part's source to contiguous memory, and `kernel` reads
        // that.
        std::shared_ptr<const BoxKernel> packing;
        // If set, this builds the part together with some that follow it, in place of their
        // kernels.
        std::unique_ptr<const Interleave> interleave;
        double cycles;
        bool overreads;
    };

    std::vector<Loops> lay_out(const BoxGroup&, const std::vector<Index>& extents, bool paged);
    void add_part(const Box&, const Options&);
    void choose_interleaves(const Piece* first, const Piece* last, Part*, const Kernels&);

    std::vector<Part> parts_;
};

}  // namespace restride
