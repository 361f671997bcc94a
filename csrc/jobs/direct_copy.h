// Copies boxes straight to the output, with no tile. Boxes that interleave run together, one window
// of the output at a time, so that the window stays in L1.
#pragma once

#include "jobs/job.h"
#include "select/box_kernel.h"

namespace restride {

class DirectCopy : public Job {
  public:
    struct Part {
        Index source, src, dst;
        std::shared_ptr<const BoxKernel> kernel;
    };

    static Usage usage();

    // The parts write within `range`, which is divided evenly among the tasks.
    DirectCopy(std::vector<Part> parts, Range range, Index tasks);

    Index tasks() const override { return ceil_div(range_.size(), task_bytes_); }
    void run(Index task, char* out, const Source* sources) const override;

  private:
    std::vector<Part> parts_;
    Range range_;
    Index task_bytes_, window_;
    Index counters_ = 0;
};

// Boxes too small to divide or to gain from running together: one task runs each in turn.
class SmallCopies : public Job {
  public:
    explicit SmallCopies(std::vector<DirectCopy::Part> parts) : parts_(std::move(parts)) {}

    Index tasks() const override { return 1; }
    void run(Index, char* out, const Source* sources) const override;

  private:
    std::vector<DirectCopy::Part> parts_;
};

}  // namespace restride
