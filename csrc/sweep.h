// Runs boxes whose outputs interleave, all together, a window of the output at a time.
#pragma once

#include "job.h"
#include "routine.h"

namespace restride {

class Sweep : public Job {
  public:
    struct Part {
        Index source, src, dst;
        std::shared_ptr<const Routine> routine;
    };

    static Usage usage(bool may_blend);

    // Each range of the output is one task. Given `flush`, a window is assembled in scratch memory
    // and then written out, so the parts must fill the ranges. Otherwise they write directly.
    Sweep(std::vector<Part> parts, std::vector<Range> ranges, Flush flush);

    Index tasks() const override { return Index(ranges_.size()); }
    void run(Index task, char* out, const Source* sources) const override;

  private:
    std::vector<Part> parts_;
    std::vector<Range> ranges_;
    Flush flush_;
    Index window_;
    Index margin_ = 0;  // how far outside a window its parts may write
    Index counters_ = 0;
};

}  // namespace restride
