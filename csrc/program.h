// A plan prepared to run: checked once, then divided into jobs and tasks.
#pragma once

#include <memory>

#include "jobs/job.h"

namespace restride {

class Program {
  public:
    // The boxes must write each of the output's `bytes` once. Throws if one lies outside it.
    Program(std::vector<Box> boxes, Index sources, Index bytes, const Options&);
    Program(const Program&) = delete;

    Index bytes() const { return bytes_; }
    // Throws, before anything is written, if a box would read outside its source.
    void run(char* out, std::vector<Source> sources) const;

  private:
    class Builder;
    struct Task {
        const Job* job;
        Index number;
    };

    Index bytes_;
    void (*fence_)();
    std::vector<Range> reads_;     // the offsets that are read of each source
    std::vector<Index> overread_;  // sources whose kernels load whole vectors past their own bytes
    std::vector<std::unique_ptr<Job>> jobs_;
    std::vector<Task> tasks_;
    std::vector<std::size_t> batches_{0};  // the first task of each batch; a thread takes a batch
};

}  // namespace restride
