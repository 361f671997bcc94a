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

namespace restride {

namespace {

// Speeds are shares of the copy limit on one Zen 4 core. Runs this long are streamed straight from
// their source (0.97), which beats passing them through a tile (0.75).
constexpr Index kLongRun = 8 << 10;
constexpr Index kWorthTiling = 16 << 10;  // less is copied sooner than a tile is worked out
// Within L2, a transpose is better written directly (0.58) than in tiles (0.36), if a kernel takes
// it in output order at no more than so many cycles for each line. At 5 MiB, tiles are steadier.
constexpr Index kInCache = 2 << 20;
constexpr double kCheap = 12;
// Every thread gets a few tasks, so that they finish together.
constexpr Index kLeastTask = 64 << 10, kLongestTask = 4 << 20, kTasksPerThread = 4;
// Direct writes prefetch nothing. Narrow pieces ran at 0.39 directly and 0.35 in tiles while they
// came from L3, but at 0.36 and 0.50 from memory, which is likelier past this size.
constexpr Index kNearCache = 6 << 20;
constexpr Index kWidePiece = 128;
constexpr Index kCrowd = 32;  // more interleaved boxes than this get too little of each window
constexpr std::size_t kMaxParts = 512;  // a sweep visits every part in every window

// Whether source bytes that lie together land far apart, so that output order would fetch them
// more than once or in short pieces.
bool scatters(const Nest& nest) {
    return std::any_of(nest.loops.begin(), nest.loops.end(), [](Loop loop) {
        const Index step = std::abs(loop.src);
        return step && step < 256 && loop.dst > 512 && loop.dst > 2 * step;
    });
}

// Whether it reads short stretches in one direction and goes from each to the next in the other,
// which the processor's prefetcher cannot follow: such a flip ran at 0.07 directly, 0.15 in tiles.
bool zigzags(const Nest& nest) {
    const auto turns = [](Loop inner, Loop outer) {
        return inner.src && outer.src && (inner.src < 0) != (outer.src < 0) && outer.dst < 4096;
    };
    return std::adjacent_find(nest.loops.begin(), nest.loops.end(), turns) != nest.loops.end();
}

}  // namespace

char* scratch(Index bytes) {
    struct alignas(kPage) Page {
        char bytes[kPage];
    };
    thread_local std::vector<Page> memory;
    if (Index(memory.size()) * kPage < bytes) memory = std::vector<Page>(ceil_div(bytes, kPage));
    return reinterpret_cast<char*>(memory.data());
}

// Decides which boxes run in tiles and which directly. Equal nests share their tables.
class Program::Builder {
  public:
    Builder(Program& program, const Options& options)
        : program_(program),
          options_(options),
          task_bytes_(std::clamp(program.bytes_ / (kTasksPerThread * std::max(2, get_threads())),
                                 kLeastTask, kLongestTask)) {}

    // Boxes that between them fill `bytes` of the output.
    void add_cluster(const Box* first, const Box* last, Index bytes) {
        if (bytes < kWorthTiling) return add_small(first, last, bytes);
        if (std::all_of(first, last,
                        [&](const Box& box) { return suits_direct(box, last - first); }))
            return add_direct(first, last);
        Bundles found = find_bundles(first, last);
        for (const Bundle& bundle : found.bundles) {
            const Box lead = bundle.largest().whole();
            const Nest cells{bundle.cell, bundle.pieces[0].shared};
            if (options_.stream && bundle.pieces.size() == 1 && bundle.cell >= kLongRun) {
                add_sweep({part(lead, true)}, {lead.dst, lead.dst + lead.nest.span()},
                          lead.nest.bytes());
            } else if (cells.bytes() >= kWorthTiling && cells.run() >= kLine &&
                       !suits_direct(lead, last - first)) {
                add_tiled(minds_pages(options_) ? bundle.in_stretches(kLongestStretch) : bundle);
            } else {
                for (const Piece& piece : bundle.pieces) found.loose.push_back(piece.whole());
            }
        }
        std::sort(found.loose.begin(), found.loose.end(), by_dst);
        add_direct(found.loose.data(), found.loose.data() + found.loose.size());
    }

    void finish_series() {
        if (!series_.empty())
            add(std::make_unique<Series>(std::exchange(series_, {})),
                std::exchange(series_bytes_, 0));
    }

    static bool by_dst(const Box& a, const Box& b) { return a.dst < b.dst; }

  private:
    using BundleKey = std::vector<std::tuple<Index, Nest, Loops>>;

    // Through the cache and in output order, direct writes ran at 0.7 and tiles at 0.45.
    bool suits_direct(const Box& box, Index boxes) {
        if (options_.stream) return false;
        const Nest& nest = box.nest;
        if (program_.bytes_ > kInCache)
            return (program_.bytes_ <= kNearCache || nest.width >= kWidePiece) && boxes <= kCrowd &&
                   routine_for(nest)->cycles_per_line <= kCheap && !scatters(nest) &&
                   !zigzags(nest);
        return nest.bytes() < kWorthTiling || !scatters(nest) ||
               routine_for(nest)->cycles_per_line <= kCheap;
    }

    const std::shared_ptr<const Routine>& routine_for(const Nest& nest) {
        auto& routine = routines_[nest];
        if (!routine) routine = Routine::choose(nest, Sweep::usage(), options_.kernels);
        return routine;
    }

    Sweep::Part part(const Box& box, bool streamed) {
        if (!streamed) {
            const auto& routine = routine_for(box.nest);
            if (routine->overreads) program_.overread_.push_back(box.source);
            return {box.source, box.src, box.dst, routine};
        }
        auto& routine = streams_[box.nest];
        if (!routine) routine = Routine::streaming(box.nest, options_.kernels);
        return {box.source, box.src, box.dst, routine};
    }

    void add_small(const Box* first, const Box* last, Index bytes) {
        for (const Box* box = first; box != last; ++box)
            series_.push_back(part(*box, options_.stream && box->nest.width >= kWorthStreaming));
        if ((series_bytes_ += bytes) >= kLeastTask) finish_series();
    }

    void add_tiled(const Bundle& bundle) {
        BundleKey key;
        for (const Piece& piece : bundle.pieces)
            key.emplace_back(piece.inner.dst - bundle.pieces[0].inner.dst, piece.inner.nest,
                             piece.shared);
        auto& shape = tile_shapes_[std::move(key)];
        if (!shape)
            shape = std::make_shared<TileShape>(bundle, program_.bytes_, task_bytes_, options_);
        for (std::size_t i = 0; i < bundle.pieces.size(); ++i)
            for (const TileShape::Form& form : shape->forms)
                if (form.assembly.overreads(i))
                    program_.overread_.push_back(bundle.pieces[i].inner.source);
        add(std::make_unique<Tiling>(bundle, shape, task_bytes_, options_), bundle.bytes());
    }

    void add_direct(const Box* first, const Box* last) {
        while (first != last) {
            std::vector<Sweep::Part> parts;
            Range range{first->dst, 0};
            Index bytes = 0;
            for (; first != last && parts.size() < kMaxParts; ++first) {
                parts.push_back(part(*first, false));
                range.hi = std::max(range.hi, first->dst + first->nest.span());
                bytes += first->nest.bytes();
            }
            add_sweep(std::move(parts), range, bytes);
        }
    }

    void add_sweep(std::vector<Sweep::Part> parts, Range range, Index bytes) {
        add(std::make_unique<Sweep>(std::move(parts), range,
                                    ceil_div(bytes, std::min(task_bytes_, kTaskBytes))),
            bytes);
    }

    void add(std::unique_ptr<Job> job, Index bytes) {
        for (Index number = 0; number < job->tasks(); ++number) {
            if (batch_bytes_ >= std::min(task_bytes_, kTaskBytes) / 2) {
                program_.batches_.push_back(program_.tasks_.size());
                batch_bytes_ = 0;
            }
            program_.tasks_.push_back({job.get(), number});
            batch_bytes_ += bytes / job->tasks() + kLine;
        }
        program_.jobs_.push_back(std::move(job));
    }

    Program& program_;
    Options options_;
    Index task_bytes_;
    Index batch_bytes_ = 0, series_bytes_ = 0;
    std::vector<Sweep::Part> series_;
    std::map<Nest, std::shared_ptr<const Routine>> routines_, streams_;
    std::map<BundleKey, std::shared_ptr<const TileShape>> tile_shapes_;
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

    std::sort(boxes.begin(), boxes.end(), Builder::by_dst);
    Builder builder(*this, options);
    for_each_cluster(
        boxes.data(), boxes.data() + boxes.size(), [](const Box& box) -> const Box& { return box; },
        [&](const Box* first, const Box* last, Range range) {
            builder.add_cluster(first, last, range.size());
        });
    builder.finish_series();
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
