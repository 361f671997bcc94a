// Computed boxes prepared to run: checked once, then divided into tiles and tasks.
#pragma once

#include "jobs/computed_tiles.h"

namespace restride {

class Computation {
  public:
    // A computation, placed `dst` bytes into an output.
    struct Part {
        const Computation* computation;
        Index dst;
        std::vector<Source> sources;
    };
    enum Finding {
        kOverflow = 1,  // or a division by zero: the values are right, but NumPy would warn
        kDoubt = 2,     // it met a value on which libraries disagree, or an invalid operation
    };

    // `output_bytes` is the size of the output that it will be a part of.
    Computation(std::vector<ComputedBox>, Index sources, Index output_bytes, const Options&);
    Computation(const Computation&) = delete;

    Index bytes() const { return bytes_; }

    // The parts must write each of the output's bytes once. With a null `out` they only compute.
    // Returns the findings. Throws before anything is written if a box lies outside a source or the
    // output. A bad index throws when it is reached.
    static int run(std::vector<Part>, char* out, Index output_bytes);

  private:
    struct Task {
        const ComputedTiles* job;
        Index first, last, dst;
    };

    void add(ComputedBox, const std::vector<Index>& extents, Index task_bytes, const Options&);
    void check(const Part&, Index output_bytes) const;

    Index bytes_ = 0, end_ = 0;
    void (*fence_)();
    std::vector<Range> reads_;  // the offsets that are read of each source
    std::vector<std::unique_ptr<ComputedTiles>> jobs_;
    std::vector<Task> tasks_;
    std::vector<std::size_t> batches_{0};  // the first task of each batch; a thread takes a batch
};

}  // namespace restride
