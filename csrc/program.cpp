#include "program.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <stdexcept>
#include <utility>

#include "jobs/direct_copy.h"
#include "jobs/tiled_copy.h"
#include "system/thread_pool.h"
#include "tuning.h"

namespace restride {

namespace {

// Whether source bytes that lie together land far apart, so that output order would fetch them
// more than once or in short pieces.
bool scatters(const Nest& nest) {
    return std::any_of(nest.loops.begin(), nest.loops.end(), [](Loop loop) {
        const Index step = std::abs(loop.src);
        return step && step < tuning::kScatterSource && loop.dst > tuning::kScatterOutput &&
               loop.dst > 2 * step;
    });
}

// Whether it reads short runs in one direction, and steps between them in the other.
bool zigzags(const Nest& nest) {
    const auto turns = [](Loop inner, Loop outer) {
        return inner.src && outer.src && (inner.src < 0) != (outer.src < 0) &&
               outer.dst < tuning::kZigzag;
    };
    return std::adjacent_find(nest.loops.begin(), nest.loops.end(), turns) != nest.loops.end();
}

// Whether it skips much of each cache line that it reads.
bool reads_sparsely(const Nest& nest) {
    Index run = nest.width, used = nest.width;
    for (const Loop& loop : sorted_by_src(nest.loops)) {
        if (std::abs(loop.src) >= run + kLine) break;
        if (loop.src) run += (loop.count - 1) * std::abs(loop.src), used *= loop.count;
    }
    return 2 * (run + kLine) > 3 * used;
}

}  // namespace

// Decides which boxes run in tiles and which directly. Equal nests share their tables.
class Program::Builder {
  public:
    Builder(Program& program, const Options& options)
        : program_(program),
          options_(options),
          task_bytes_(
              std::clamp(program.bytes_ / (tuning::kTasksPerThread * std::max(2, get_threads())),
                         tuning::kMinTask, tuning::kMaxTask)) {}

    // Adds boxes that together fill `bytes` contiguous bytes of the output.
    void add_cluster(const Box* first, const Box* last, Index bytes) {
        if (bytes < tuning::kWorthTiling) return add_small(first, last, bytes);
        if (std::all_of(first, last,
                        [&](const Box& box) { return suits_direct(box, last - first); }))
            return add_direct(first, last);
        BoxGroups found = find_groups(first, last);
        for (const BoxGroup& group : found.groups) {
            const Box lead = group.largest().whole();
            const Nest cells{group.cell, group.pieces[0].shared};
            if (options_.stream && group.pieces.size() == 1 && group.cell >= tuning::kLongRun) {
                add_direct_job({part(lead, true)}, {lead.dst, lead.dst + lead.nest.span()},
                               lead.nest.bytes());
            } else if (cells.bytes() >= tuning::kWorthTiling && cells.run() >= kLine &&
                       !suits_direct(lead, last - first)) {
                if (reads_sparsely(lead.nest))
                    sparse_[lead.source].push_back(group);
                else
                    add(tiled(group, task_bytes_), group.bytes());
            } else {
                for (const Piece& piece : group.pieces) found.loose.push_back(piece.whole());
            }
        }
        std::sort(found.loose.begin(), found.loose.end(), by_dst);
        add_direct(found.loose.data(), found.loose.data() + found.loose.size());
    }

    void finish() {
        finish_small();
        for (const auto& [source, groups] : sparse_) {
            if (groups.size() == 1)
                add(tiled(groups[0], task_bytes_), groups[0].bytes());
            else
                add_in_source_order(groups);
        }
    }

    static bool by_dst(const Box& a, const Box& b) { return a.dst < b.dst; }

  private:
    using GroupKey = std::vector<std::tuple<Index, Nest, Loops>>;

    void finish_small() {
        if (!small_.empty())
            add(std::make_unique<SmallCopies>(std::exchange(small_, {})),
                std::exchange(small_bytes_, 0));
    }

    // Without streaming and in output order, a direct copy ran at 0.7 of the copy limit and tiles
    // at 0.45.
    bool suits_direct(const Box& box, Index boxes) {
        if (options_.stream) return false;
        const Nest& nest = box.nest;
        if (program_.bytes_ > tuning::kInCache)
            return (program_.bytes_ <= tuning::kNearCache || nest.width >= tuning::kWidePiece) &&
                   boxes <= tuning::kManyBoxes &&
                   kernel_for(nest)->cycles_per_line <= tuning::kCheapCycles && !scatters(nest) &&
                   !zigzags(nest);
        const bool narrow = options_.short_of_cycles() && nest.width < kLane;
        return nest.bytes() < tuning::kWorthTiling || !scatters(nest) ||
               kernel_for(nest)->cycles_per_line <=
                   (narrow ? tuning::kCheapCyclesIfNarrow : tuning::kCheapCycles);
    }

    const std::shared_ptr<const BoxKernel>& kernel_for(const Nest& nest) {
        auto& kernel = box_kernels_[nest];
        if (!kernel) kernel = BoxKernel::choose(nest, DirectCopy::usage(), options_.kernels);
        return kernel;
    }

    DirectCopy::Part part(const Box& box, bool streamed) {
        if (!streamed) {
            const auto& kernel = kernel_for(box.nest);
            if (kernel->overreads) program_.overread_.push_back(box.source);
            return {box.source, box.src, box.dst, kernel};
        }
        auto& kernel = streams_[box.nest];
        if (!kernel) kernel = BoxKernel::streaming(box.nest, options_.kernels);
        return {box.source, box.src, box.dst, kernel};
    }

    void add_small(const Box* first, const Box* last, Index bytes) {
        for (const Box* box = first; box != last; ++box)
            small_.push_back(
                part(*box, options_.stream && box->nest.width >= tuning::kWorthStreaming));
        if ((small_bytes_ += bytes) >= tuning::kMinTask) finish_small();
    }

    // Groups that each take a part of the same lines, such as the phases of a padded
    // space_to_batch, take turns on a window of the source while it is in the cache.
    void add_in_source_order(const std::vector<BoxGroup>& groups) {
        std::vector<std::tuple<Index, Task, Index>> tasks;  // with its position, and its bytes
        for (const BoxGroup& group : groups) {
            const Index windows =
                ceil_div(group.largest().whole().nest.reach().size(), tuning::kSourceWindow);
            auto job =
                tiled(group, std::clamp(group.bytes() / windows, tuning::kMinTurn, task_bytes_));
            for (Index number = 0; number < job->tasks(); ++number)
                tasks.push_back(
                    {job->position(number), {job.get(), number}, group.bytes() / job->tasks()});
            program_.jobs_.push_back(std::move(job));
        }
        std::stable_sort(tasks.begin(), tasks.end(), [](const auto& a, const auto& b) {
            return std::get<0>(a) < std::get<0>(b);
        });
        for (const auto& [position, task, bytes] : tasks) add(task, bytes);
    }

    std::unique_ptr<TiledCopy> tiled(const BoxGroup& given, Index task_bytes) {
        const BoxGroup group =
            avoids_page_crossing(options_) ? given.in_segments(kMaxSegment) : given;
        GroupKey key;
        for (const Piece& piece : group.pieces)
            key.emplace_back(piece.inner.dst - group.pieces[0].inner.dst, piece.inner.nest,
                             piece.shared);
        auto& shape = tile_shapes_[std::move(key)];
        if (!shape)
            shape = std::make_shared<TileShape>(group, program_.bytes_, task_bytes, options_);
        for (std::size_t i = 0; i < group.pieces.size(); ++i)
            for (const TileShape::Variant& variant : shape->variants)
                if (variant.builder.overreads(i))
                    program_.overread_.push_back(group.pieces[i].inner.source);
        return std::make_unique<TiledCopy>(group, shape, task_bytes, options_);
    }

    void add_direct(const Box* first, const Box* last) {
        while (first != last) {
            std::vector<DirectCopy::Part> parts;
            Range range{first->dst, 0};
            Index bytes = 0;
            for (; first != last && Index(parts.size()) < tuning::kMaxDirectBoxes; ++first) {
                parts.push_back(part(*first, false));
                range.hi = std::max(range.hi, first->dst + first->nest.span());
                bytes += first->nest.bytes();
            }
            add_direct_job(std::move(parts), range, bytes);
        }
    }

    void add_direct_job(std::vector<DirectCopy::Part> parts, Range range, Index bytes) {
        add(std::make_unique<DirectCopy>(
                std::move(parts), range,
                ceil_div(bytes, std::min(task_bytes_, tuning::kTaskBytes))),
            bytes);
    }

    void add(std::unique_ptr<Job> job, Index bytes) {
        for (Index number = 0; number < job->tasks(); ++number)
            add({job.get(), number}, bytes / job->tasks());
        program_.jobs_.push_back(std::move(job));
    }

    void add(Task task, Index bytes) {
        if (batch_bytes_ >= std::min(task_bytes_, tuning::kTaskBytes) / 2) {
            program_.batches_.push_back(program_.tasks_.size());
            batch_bytes_ = 0;
        }
        program_.tasks_.push_back(task);
        batch_bytes_ += bytes + kLine;
    }

    Program& program_;
    Options options_;
    Index task_bytes_;
    Index batch_bytes_ = 0, small_bytes_ = 0;
    std::vector<DirectCopy::Part> small_;
    std::map<Index, std::vector<BoxGroup>> sparse_;  // by the source that they mostly read
    std::map<Nest, std::shared_ptr<const BoxKernel>> box_kernels_, streams_;
    std::map<GroupKey, std::shared_ptr<const TileShape>> tile_shapes_;
};

Program::Program(std::vector<Box> boxes, Index sources, Index bytes, const Options& options)
    : bytes_(bytes), fence_(options.kernels.fence), reads_(sources, Range{0, 0}) {
    Index total = 0;
    for (Box& box : boxes) {
        box.nest = Nest::simplified(box.nest.width, std::move(box.nest.loops));
        if (box.source < 0 || box.source >= sources || box.dst < 0 ||
            checked_add(box.dst, box.nest.span()) > bytes)
            throw std::invalid_argument(
                "a box lies outside the output, or its source does not exist");
        total = checked_add(total, box.nest.bytes());
        const Range reach = box.nest.reach();
        const Range read{checked_add(box.src, reach.lo), checked_add(box.src, reach.hi)};
        Range& all = reads_[box.source];
        all = all.size() ? Range{std::min(all.lo, read.lo), std::max(all.hi, read.hi)} : read;
    }
    if (total != bytes) throw std::invalid_argument("the boxes do not fill the output");

    std::sort(boxes.begin(), boxes.end(), Builder::by_dst);
    Builder builder(*this, options);
    for_each_cluster(
        boxes.data(), boxes.data() + boxes.size(), [](const Box& box) -> const Box& { return box; },
        [&](const Box* first, const Box* last, Range range) {
            builder.add_cluster(first, last, range.size());
        });
    builder.finish();
    batches_.push_back(tasks_.size());
    std::sort(overread_.begin(), overread_.end());
    overread_.erase(std::unique(overread_.begin(), overread_.end()), overread_.end());
}

void Program::run(char* out, std::vector<Source> sources) const {
    if (sources.size() != reads_.size()) throw std::invalid_argument("wrong number of sources");
    for (std::size_t i = 0; i < sources.size(); ++i) {
        const Range read = reads_[i], readable = sources[i].readable;
        if (read.size() && (read.lo < readable.lo || read.hi > readable.hi))
            throw std::invalid_argument("a box reads outside its source");
    }
    // A vector load would pass the end of a tiny source, such as a fill value, and the kernel would
    // fall back on its slow path. So such a source is read from a padded copy.
    std::vector<std::array<char, 2 * kLine>> padded;
    for (const Index i : overread_) {
        const Range readable = sources[i].readable;
        if (readable.size() > kLine) continue;
        padded.reserve(overread_.size());
        char* copy = padded.emplace_back().data();
        std::memcpy(copy, sources[i].base + readable.lo, readable.size());
        sources[i] = {copy - readable.lo, {readable.lo, readable.hi + kLine}};
    }
    fault_in(out, bytes_);
    parallel_for(Index(batches_.size()) - 1, bytes_, [&](Index batch) {
        for (std::size_t i = batches_[batch]; i < batches_[batch + 1]; ++i)
            tasks_[i].job->run(tasks_[i].number, out, sources.data());
        fence_();
    });
}

}  // namespace restride
