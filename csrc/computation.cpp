#include "computation.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <cstring>
#include <deque>
#include <stdexcept>

#include "system/thread_pool.h"
#include "tuning.h"

namespace restride {

namespace {

// Gives a thread the caller's rounding and clear flags, and puts its own back afterwards.
class FloatingPoint {
  public:
    explicit FloatingPoint(const std::fenv_t& wanted) {
        std::fegetenv(&own_);
        std::fesetenv(&wanted);
    }
    ~FloatingPoint() { std::fesetenv(&own_); }

  private:
    std::fenv_t own_;
};

}  // namespace

Computation::Computation(std::vector<ComputedBox> boxes, Index sources, Index output_bytes,
                         const Options& options)
    : fence_(options.kernels.fence), reads_(sources, Range{0, 0}) {
    const Index share = output_bytes / (tuning::kTasksPerThread * std::max(2, get_threads()));
    const Index task_bytes = std::clamp(share, tuning::kMinTask, tuning::kComputedTask);
    for (ComputedBox& box : boxes) {
        box.normalise();
        const Nest written = box.written();
        if (box.dst < 0) throw std::invalid_argument("a box lies outside the output");
        bytes_ = checked_add(bytes_, written.bytes());
        end_ = std::max(end_, checked_add(box.dst, written.span()));
        for (std::size_t i = 0; i < box.operands.size(); ++i) {
            const Range read = box.reach(i);
            Range& all = reads_.at(box.operands[i].source);
            all = all.size() ? Range{std::min(all.lo, read.lo), std::max(all.hi, read.hi)} : read;
        }
        // Boxes that interleave often read the same lines, so they take turns in short tasks.
        const bool interleaves = boxes.size() > 1 && written.span() > written.bytes() * 3 / 2;
        const std::vector<Index> extents = choose_extents(box);
        add(std::move(box), extents, interleaves ? tuning::kInterleavedTask : task_bytes, options);
    }
    if (boxes.size() > 1)
        std::stable_sort(tasks_.begin(), tasks_.end(),
                         [](const Task& a, const Task& b) { return a.dst < b.dst; });
    Index batch_bytes = 0;
    for (std::size_t i = 0; i < tasks_.size(); ++i) {
        batch_bytes += (tasks_[i].last - tasks_[i].first) * tasks_[i].job->tile_bytes() + kLine;
        if (batch_bytes >= task_bytes / 2 || i + 1 == tasks_.size())
            batches_.push_back(i + 1), batch_bytes = 0;
    }
}

// What is left of an axis after its whole tiles becomes a box of its own.
void Computation::add(ComputedBox box, const std::vector<Index>& extents, Index task_bytes,
                      const Options& options) {
    for (std::size_t i = extents.size(); i--;) {
        Axis& axis = box.axes[i];
        const Index left = axis.count % extents[i];
        if (!left) continue;
        axis.count -= left;
        ComputedBox rest = box;
        rest.axes[i].count = left, rest.dst += axis.count * axis.dst;
        for (std::size_t k = 0; k < rest.operands.size(); ++k)
            rest.operands[k].src += axis.count * axis.src[k];
        std::vector<Index> shorter = extents;
        shorter[i] = left;
        add(std::move(rest), shorter, task_bytes, options);
    }
    const ComputedTiles& job =
        *jobs_.emplace_back(std::make_unique<ComputedTiles>(box, extents, options));
    const Index tiles = job.tiles();
    const Index each = ceil_div(tiles, ceil_div(tiles * job.tile_bytes(), task_bytes));
    for (Index first = 0; first < tiles; first += each)
        tasks_.push_back({&job, first, std::min(tiles, first + each), job.dst_of(first)});
}

void Computation::check(const Part& part, Index output_bytes) const {
    if (part.sources.size() != reads_.size())
        throw std::invalid_argument("wrong number of sources");
    if (part.dst < 0 || checked_add(part.dst, end_) > output_bytes)
        throw std::invalid_argument("a box lies outside the output");
    for (std::size_t i = 0; i < reads_.size(); ++i) {
        const Range read = reads_[i], readable = part.sources[i].readable;
        if (read.size() && (read.lo < readable.lo || read.hi > readable.hi))
            throw std::invalid_argument("a box reads outside its source");
    }
}

int Computation::run(std::vector<Part> parts, char* out, Index output_bytes) {
    Index total = 0;
    std::vector<Index> ends;                         // of each part's batches, among those of all
    std::deque<std::array<char, 2 * kLine>> padded;  // tiny sources, where a vector can load them
    for (Part& part : parts) {
        const Computation& computation = *part.computation;
        computation.check(part, output_bytes);
        total = checked_add(total, computation.bytes_);
        ends.push_back((ends.empty() ? 0 : ends.back()) + Index(computation.batches_.size()) - 1);
        for (Source& source : part.sources) {
            const Range readable = source.readable;
            if (readable.size() > kLine || !readable.size()) continue;
            char* copy = padded.emplace_back().data();
            std::memcpy(copy, source.base + readable.lo, readable.size());
            source = {copy - readable.lo, {readable.lo, readable.hi + kLine}};
        }
    }
    if (total != output_bytes) throw std::invalid_argument("the boxes do not fill the output");

    if (out) fault_in(out, output_bytes);
    std::fenv_t callers, clear;
    std::feholdexcept(&callers);
    std::fegetenv(&clear);
    std::fesetenv(&callers);
    std::atomic<int> findings{0};
    parallel_for(ends.empty() ? 0 : ends.back(), total, [&](Index batch) {
        const std::size_t n = std::upper_bound(ends.begin(), ends.end(), batch) - ends.begin();
        const auto& [computation, dst, sources] = parts[n];
        const std::size_t* range = &computation->batches_[batch - (n ? ends[n - 1] : 0)];
        const FloatingPoint scope(clear);
        bool doubt = false;
        for (std::size_t i = range[0]; i < range[1]; ++i) {
            const Task& task = computation->tasks_[i];
            doubt |=
                task.job->run(task.first, task.last, out ? out + dst : nullptr, sources.data());
        }
        computation->fence_();
        if (doubt || std::fetestexcept(FE_INVALID)) findings |= kDoubt;
        if (std::fetestexcept(FE_OVERFLOW | FE_DIVBYZERO)) findings |= kOverflow;
    });
    return findings;
}

}  // namespace restride
