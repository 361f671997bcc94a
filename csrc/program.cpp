#include "program.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <stdexcept>

#include "sweep.h"
#include "threads.h"
#include "tiling.h"

namespace restride {

namespace {

constexpr Index kOwnRun = 16 << 10;  // output runs this long gain nothing from neighbours
constexpr Index kWorthTiling = 8 << 10;
constexpr Index kTileRun = 128;         // shorter output runs are mostly partly written lines
constexpr std::size_t kMaxParts = 512;  // a sweep visits every part in every window

// Whether source bytes that lie together land far apart, so that output order would fetch them
// more than once or in short pieces.
bool scatters(const Nest& nest) {
    Index lines = 1;  // fetched before the loop at hand comes back to the first
    for (const Loop& loop : nest.loops) {
        const Index step = std::abs(loop.src);
        if (step && step < 256 && loop.dst > 512 && loop.dst > 2 * step)
            return nest.run() >= kTileRun || lines > 512;
        if (step >= kLine) lines *= loop.count;
    }
    return false;
}

void append_evenly(std::vector<Range>& ranges, Range whole, Index pieces) {
    if (whole.size() <= 0) return;
    const Index size = round_up(ceil_div(whole.size(), pieces), kLine);
    for (Index at = whole.lo; at < whole.hi; at += size)
        ranges.push_back({at, std::min(at + size, whole.hi)});
}

}  // namespace

char* scratch(Index bytes) {
    struct alignas(kLine) Line {
        char bytes[kLine];
    };
    thread_local std::vector<Line> memory;
    if (Index(memory.size()) * kLine < bytes) memory = std::vector<Line>(ceil_div(bytes, kLine));
    return reinterpret_cast<char*>(memory.data());
}

// Decides which boxes run alone and which together. Equal nests share their tables.
class Program::Builder {
  public:
    Builder(Program& program, const Options& options)
        : program_(program),
          kernels_(options.kernels),
          stream_(options.stream),
          flush_(stream_ ? kernels_.stream : kernels_.store) {}

    // Boxes that between them fill `range` of the output.
    void add_cluster(const Box* first, const Box* last, Range range) {
        const Index own_run = std::max(kOwnRun, (last - first) * 1024);
        std::vector<const Box*> together;
        std::vector<Range> holes;
        bool ragged = false;  // with holes too many to list
        for (const Box* box = first; box != last; ++box) {
            const Nest& nest = box->nest;
            const Index run = nest.run();
            if (run >= own_run) {
                add_alone(*box);
                const auto gaps = std::find_if(nest.loops.begin(), nest.loops.end(),
                                               [&](Loop loop) { return loop.dst > run; });
                for_each_position(Loops(gaps, nest.loops.end()), [&](Index, Index dst) {
                    holes.push_back({box->dst + dst, box->dst + dst + run});
                });
            } else if (nest.bytes() >= kWorthTiling && scatters(nest)) {
                add_alone(*box);
                ragged = true;
            } else {
                together.push_back(box);
            }
        }
        if (together.empty()) return;
        if (ragged || together.size() > kMaxParts) return add_direct(together);

        std::vector<Sweep::Part> parts;
        bool blends = false;
        for (const Box* box : together) {
            parts.push_back(part(*box, true));
            blends |= parts.back().routine->blends;
        }
        std::sort(holes.begin(), holes.end(), [](Range a, Range b) { return a.lo < b.lo; });
        holes.push_back({range.hi, range.hi});
        std::vector<Range> ranges;
        Index at = range.lo, bytes = 0;
        for (const Range hole : holes) {
            append_evenly(ranges, {at, hole.lo}, ceil_div(hole.lo - at, kTaskBytes));
            bytes += hole.lo - at;
            at = hole.hi;
        }
        const Flush flush = blends || (stream_ && bytes >= kOwnRun) ? flush_ : nullptr;
        add(std::make_unique<Sweep>(std::move(parts), std::move(ranges), flush), bytes);
    }

  private:
    void add_alone(const Box& box) {
        const Nest& nest = box.nest;
        if (stream_ && nest.width >= kOwnRun) {
            add_direct({{box.source, box.src, box.dst, Routine::streaming(nest, kernels_)}},
                       {box.dst, box.dst + nest.span()}, nest.bytes());
        } else if (stream_ || scatters(nest)) {
            auto& shape = tile_shapes_[nest];
            if (!shape) shape = std::make_shared<TileShape>(nest, kernels_);
            if (shape->routine->overreads) program_.overread_.push_back(box.source);
            add(std::make_unique<Tiling>(box, shape, flush_), nest.bytes());
        } else {
            add_direct({&box});
        }
    }

    void add_direct(const std::vector<const Box*>& boxes) {
        for (std::size_t first = 0; first < boxes.size(); first += kMaxParts) {
            std::vector<Sweep::Part> parts;
            Range range{boxes[first]->dst, 0};
            Index bytes = 0;
            for (std::size_t i = first; i < std::min(first + kMaxParts, boxes.size()); ++i) {
                parts.push_back(part(*boxes[i], false));
                range.hi = std::max(range.hi, boxes[i]->dst + boxes[i]->nest.span());
                bytes += boxes[i]->nest.bytes();
            }
            add_direct(std::move(parts), range, bytes);
        }
    }

    void add_direct(std::vector<Sweep::Part> parts, Range range, Index bytes) {
        std::vector<Range> ranges;
        append_evenly(ranges, range, ceil_div(bytes, kTaskBytes));
        add(std::make_unique<Sweep>(std::move(parts), std::move(ranges), nullptr), bytes);
    }

    Sweep::Part part(const Box& box, bool may_blend) {
        auto& routine = routines_[may_blend][box.nest];
        if (!routine) routine = Routine::choose(box.nest, Sweep::usage(may_blend), kernels_);
        if (routine->overreads) program_.overread_.push_back(box.source);
        return {box.source, box.src, box.dst, routine};
    }

    void add(std::unique_ptr<Job> job, Index bytes) {
        for (Index number = 0; number < job->tasks(); ++number) {
            if (batch_bytes_ >= kTaskBytes / 2) {
                program_.batches_.push_back(program_.tasks_.size());
                batch_bytes_ = 0;
            }
            program_.tasks_.push_back({job.get(), number});
            batch_bytes_ += bytes / job->tasks() + kLine;
        }
        program_.jobs_.push_back(std::move(job));
    }

    Program& program_;
    const Kernels& kernels_;
    bool stream_;
    Flush flush_;
    Index batch_bytes_ = 0;
    std::map<Nest, std::shared_ptr<const Routine>> routines_[2];
    std::map<Nest, std::shared_ptr<const TileShape>> tile_shapes_;
};

Program::Program(std::vector<Box> boxes, Index sources, Index bytes, const Options& options)
    : bytes_(bytes), fence_(options.kernels.fence), reads_(sources, Range{0, 0}) {
    Index total = 0;
    for (Box& box : boxes) {
        box.nest = Nest::simplified(box.nest.width, std::move(box.nest.loops));
        if (box.source < 0 || box.source >= sources || box.dst < 0 ||
            checked_add(box.dst, box.nest.span()) > bytes)
            throw std::invalid_argument("a box lies outside the output or names no source");
        total = checked_add(total, box.nest.bytes());
        const Range reach = box.nest.reach();
        const Range read{checked_add(box.src, reach.lo), checked_add(box.src, reach.hi)};
        Range& all = reads_[box.source];
        all = all.size() ? Range{std::min(all.lo, read.lo), std::max(all.hi, read.hi)} : read;
    }
    if (total != bytes) throw std::invalid_argument("the boxes do not fill the output");

    std::sort(boxes.begin(), boxes.end(), [](const Box& a, const Box& b) { return a.dst < b.dst; });
    Builder builder(*this, options);
    const Box* end = boxes.data() + boxes.size();
    for (const Box *first = boxes.data(), *last; first != end; first = last) {
        Range range{first->dst, first->dst + 1};
        for (last = first; last != end && last->dst < range.hi; ++last)
            range.hi = std::max(range.hi, last->dst + last->nest.span());
        builder.add_cluster(first, last, range);
    }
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
    // A tiny source, such as a fill value, is all end. In a padded copy, vectors can read it.
    std::vector<std::array<char, 2 * kLine>> padded;
    for (const Index i : overread_) {
        const Range readable = sources[i].readable;
        if (readable.size() > kLine) continue;
        padded.reserve(overread_.size());
        char* copy = padded.emplace_back().data();
        std::memcpy(copy, sources[i].base + readable.lo, readable.size());
        sources[i] = {copy - readable.lo, {readable.lo, readable.hi + kLine}};
    }
    parallel_for(Index(batches_.size()) - 1, bytes_, [&](Index batch) {
        for (std::size_t i = batches_[batch]; i < batches_[batch + 1]; ++i)
            tasks_[i].job->run(tasks_[i].number, out, sources.data());
        fence_();
    });
}

}  // namespace restride
