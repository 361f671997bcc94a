// Writes boxes straight to the output. Those that interleave run together, a window at a time.
#pragma once

#include "jobs/job.h"
#include "select/box_kernel.h"

namespace restride {

class Sweep : public Job {
  public:
    struct Part {
        Index source, src, dst;
        std::shared_ptr<const Routine> routine;
    };

    static Usage usage();

    // The parts write within `range`, which is divided evenly among the tasks.
    Sweep(std::vector<Part> parts, Range range, Index tasks);

    Index tasks() const override { return ceil_div(range_.size(), task_bytes_); }
    void run(Index task, char* out, const Source* sources) const override;

  private:
    std::vector<Part> parts_;
    Range range_;
    Index task_bytes_, window_;
    Index counters_ = 0;
};

// Boxes too small to divide or to gain from running together: one task runs each in turn.
class Series : public Job {
  public:
    explicit Series(std::vector<Sweep::Part> parts) : parts_(std::move(parts)) {}

    Index tasks() const override { return 1; }
    void run(Index, char* out, const Source* sources) const override;

  private:
    std::vector<Sweep::Part> parts_;
};

}  // namespace restride
