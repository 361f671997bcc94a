#include "tiling.h"

#include <algorithm>
#include <numeric>

namespace restride {

namespace {

// How far ahead the source is prefetched. The workloads ran 8% faster two tiles ahead than one.
constexpr Index kAheadBytes = 24 << 10;
// Where two tasks meet, each run has a line that cannot be streamed, so a task keeps runs long.
constexpr Index kTaskRun = 8 << 10;

// Counts through the tiles numbered [first, last). The first must start a march.
class Walk {
  public:
    Walk(const TileShape& shape, Index first, Index last)
        : shape_(shape),
          number_(first),
          last_(last),
          counters_(shape.digits.size()),
          wanted_(shape.axes.size()),
          starts_(shape.axes.size()) {
        for (std::size_t i = 0; i < counters_.size(); ++i) {
            const TileShape::Digit& digit = shape.digits[i];
            counters_[i] = first % digit.count, first /= digit.count;
            wanted_[digit.axis] += counters_[i] * digit.scale;
        }
        while (!done() && !locate()) count();
    }

    struct Tile {
        Index dst, skip_bytes, skip_runs, slot;
    } tile{};

    bool done() const { return number_ >= last_; }
    bool follows_on() const { return !counters_.empty() && counters_[0] > 0; }
    void next() {
        do count();
        while (!done() && !locate());
    }
    Index src(const TileShape::Part& part) const {
        return std::inner_product(starts_.begin(), starts_.end(), part.steps.begin(), Index{0});
    }

  private:
    void count() {
        ++number_;
        if (++slot_ == shape_.march) slot_ = 0;
        for (std::size_t i = 0; i < counters_.size(); ++i) {
            const TileShape::Digit& digit = shape_.digits[i];
            wanted_[digit.axis] += digit.scale;
            if (++counters_[i] < digit.count) return;
            counters_[i] = 0, wanted_[digit.axis] -= digit.count * digit.scale;
        }
    }

    // False where the last march on an axis runs past its end.
    bool locate() {
        Tile found{0, 0, 0, slot_};
        for (std::size_t i = 0; i < starts_.size(); ++i) {
            const TileShape::Axis& axis = shape_.axes[i];
            if (wanted_[i] >= axis.count) return false;
            starts_[i] = std::min(wanted_[i], axis.count - axis.block);
            found.dst += starts_[i] * axis.dst;
            found.skip_bytes += (wanted_[i] - starts_[i]) * axis.skip_bytes;
            found.skip_runs += (wanted_[i] - starts_[i]) * axis.skip_runs;
        }
        tile = found;
        return true;
    }

    const TileShape& shape_;
    Index number_, last_, slot_ = 0;
    std::vector<Index> counters_, wanted_, starts_;
};

}  // namespace

Tiling::Tiling(const Bundle& bundle, std::shared_ptr<const TileShape> shape, Index task_bytes,
               const Options& options)
    : dst_(bundle.pieces[0].inner.dst), shape_(std::move(shape)), options_(options) {
    for (const Piece& piece : bundle.pieces)
        inputs_.push_back({piece.inner.source, piece.inner.src});
    const Index wanted =
        std::max(kTaskBytes, shape_->march * Index(shape_->runs.size()) * kTaskRun);
    const Index tasks = ceil_div(bundle.bytes(), std::min(task_bytes, wanted));
    tiles_per_task_ = round_up(ceil_div(shape_->tiles, tasks), shape_->march);
}

void Tiling::run(Index task, char* out, const Source* sources) const {
    const TileShape& shape = *shape_;
    const Index runs = Index(shape.runs.size()), parts = Index(inputs_.size());
    const Index tail_count = options_.stream ? shape.march * runs : 0;
    const Index stage_bytes = kLine + runs * shape.pitch + kLine;  // kernels reach into the margins
    char* memory = scratch(stage_bytes + shape.packed_bytes + tail_count * sizeof(Tail) +
                           parts * sizeof(Ahead));
    char *stage = memory + kLine, *packed = memory + stage_bytes;
    Tail* tails = reinterpret_cast<Tail*>(packed + shape.packed_bytes);
    Ahead* aheads = reinterpret_cast<Ahead*>(tails + tail_count);
    for (Index i = 0; i < tail_count; ++i) tails[i].end = nullptr;

    // The scout goes on into the next task, which this thread will probably take too.
    const Index first = task * tiles_per_task_;
    Walk walk(shape, first, std::min(first + tiles_per_task_, shape.tiles)),
        scout(shape, first, shape.tiles);
    for (Index i = std::min(ceil_div(kAheadBytes, shape.bytes()), Index{4}); i--;) scout.next();
    for (; !walk.done(); walk.next(), scout.next()) {
        for (Index i = 0; i < parts; ++i) {
            const TileShape::Part& part = shape.parts[i];
            Source source = sources[inputs_[i].source];
            Index src = inputs_[i].src + walk.src(part);
            aheads[i] = {};
            if (!scout.done()) {
                const Index lines =
                    scout.follows_on() ? part.fresh_lines : Index(part.lines.size());
                aheads[i] = {source.base + (inputs_[i].src + scout.src(part)), part.lines.data(),
                             part.lines.data() + lines};
            }
            if (part.packing) {
                part.packing->run_all(packed, source, src, aheads[i]);
                source = {packed, {0, shape.packed_bytes}}, src = 0;
            }
            part.routine->run_all(stage + part.offset, source, src, aheads[i]);
        }
        const Walk::Tile& tile = walk.tile;
        const Runs finished{out + dst_ + tile.dst + tile.skip_bytes,
                            stage + tile.skip_runs * shape.pitch + tile.skip_bytes,
                            shape.runs.data() + tile.skip_runs,
                            runs - tile.skip_runs,
                            shape.run_bytes - tile.skip_bytes,
                            shape.pitch,
                            options_.stream ? tails + tile.slot * runs + tile.skip_runs : nullptr,
                            scout.done() ? 0 : scout.tile.dst - tile.dst};
        const Flush flush =
            options_.stream ? options_.kernels.stream_runs : options_.kernels.store_runs;
        flush(finished, aheads, aheads + parts);
    }
    options_.kernels.settle(tails, tail_count);
}

}  // namespace restride
