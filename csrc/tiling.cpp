#include "tiling.h"

#include <algorithm>
#include <numeric>

namespace restride {

namespace {

constexpr Index kMaxLines = 4096;
constexpr Index kEndless = Index{1} << 40;

using Order = std::vector<std::size_t>;

// The bytes that a nest reads side by side.
Index source_run(const Nest& nest) {
    Loops loops = nest.loops;
    std::sort(loops.begin(), loops.end(),
              [](Loop a, Loop b) { return std::abs(a.src) < std::abs(b.src); });
    Index run = nest.width;
    for (const Loop& loop : loops)
        if (loop.src && std::abs(loop.src) < run + kLine) run *= loop.count;
    return run;
}

// Doubles a tile along whichever side has the shorter runs. Returns its extent on each loop.
std::vector<Index> choose_blocks(const Bundle& bundle, const Order& by_dst, const Order& by_src) {
    const Piece& lead = bundle.largest();
    const Loops& loops = lead.shared;
    const Index small = std::max(Index{16} << 10, Index(bundle.pieces.size()) * Index{512});
    const Index large = std::max(small, Index{32} << 10);
    const Index good_src = Index{128}, good_dst = Index{1024}, bias = Index{4};
    std::vector<Index> blocks(loops.size(), 1);
    const auto side = [&](const Order& order, Index run) {  // and the loop that would lengthen it
        for (const std::size_t i : order) {
            run *= blocks[i];
            if (blocks[i] < loops[i].count) return std::pair(run, i);
        }
        return std::pair(kEndless, blocks.size());
    };
    const Index first_run = source_run(lead.inner.nest);
    for (Index bytes = bundle.cell;;) {
        const auto [dst_run, dst_loop] = side(by_dst, bundle.cell);
        const auto [src_run, src_loop] = side(by_src, first_run);
        const bool needed = src_run < good_src;
        const std::size_t i = needed || src_run * bias < dst_run ? src_loop : dst_loop;
        if (i == blocks.size()) break;
        // A loop that is nearly covered is taken whole.
        const Index block =
            loops[i].count <= 3 * blocks[i] && bytes / blocks[i] * loops[i].count <= large * 3 / 2
                ? loops[i].count
                : std::min(loops[i].count, 2 * blocks[i]);
        const Index limit = needed ? 2 * large : dst_run < good_dst ? large : small;
        if (bytes / blocks[i] * std::min(block, 2 * blocks[i]) > limit) break;
        bytes = bytes / blocks[i] * block;
        blocks[i] = block;
    }
    // Even out the tiles, so that the last one repeats little, but keep them whole lines long.
    for (std::size_t i = 0; i < blocks.size(); ++i) {
        const Loop& loop = loops[i];
        const Index grain =
            kLine / std::gcd(kLine, std::min(loop.dst, loop.src ? std::abs(loop.src) : kEndless));
        const Index even = ceil_div(loop.count, ceil_div(loop.count, blocks[i]));
        blocks[i] = grain <= blocks[i] ? std::min(blocks[i], round_up(even, grain)) : even;
    }
    return blocks;
}

// Offsets that touch every line of the source that a tile reads, whatever its alignment. Taking a
// line from each row in turn lets the processor's own prefetcher fetch most of the others.
void list_lines(const Nest& nest, Index onward, TileShape::Part& part) {
    Loops loops = nest.loops, apart;
    std::sort(loops.begin(), loops.end(),
              [](Loop a, Loop b) { return std::abs(a.src) < std::abs(b.src); });
    Nest row{nest.width, {}};
    for (const Loop& loop : loops)
        (std::abs(loop.src) < row.reach().size() + kLine ? row.loops : apart).push_back(loop);
    const Range reach = row.reach();
    part.fresh_lines = 0;
    if (Nest{ceil_div(reach.size(), kLine), apart}.bytes() > kMaxLines) return;
    const auto add = [&](Index at) {
        const Index offset = onward < 0 ? reach.hi - 1 - at : reach.lo + at;
        for_each_position(apart, [&](Index src, Index) { part.lines.push_back(src + offset); });
    };
    const Index step = kLine * Index{1};
    for (Index at = (reach.size() - 1) % step; at < reach.size(); at += step) add(at);
    part.fresh_lines = Index(part.lines.size());
    add(0);
    if (std::abs(onward) > reach.size() + kLine) part.fresh_lines = Index(part.lines.size());
}

// Counts through the tiles of a task.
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

TileShape::TileShape(const Bundle& bundle, Index task_bytes, const Kernels& kernels) {
    const Loops& loops = bundle.largest().shared;
    Order by_dst(loops.size());
    std::iota(by_dst.begin(), by_dst.end(), 0);
    Order by_src = by_dst;
    // A loop that reads the same bytes again gains nothing from being in a tile, so it goes last.
    const auto distance = [&](std::size_t i) { return std::uint64_t(std::abs(loops[i].src)) - 1; };
    std::stable_sort(by_src.begin(), by_src.end(),
                     [&](auto a, auto b) { return distance(a) < distance(b); });
    const std::vector<Index> blocks = choose_blocks(bundle, by_dst, by_src);
    const auto tiles_on = [&](std::size_t i) { return ceil_div(loops[i].count, blocks[i]); };
    const auto is_cut = [&](std::size_t i) { return 1 < blocks[i] && blocks[i] < loops[i].count; };

    // In scratch memory the loops of one output run come first, the others follow in source order.
    std::vector<Index> staged(loops.size());
    std::size_t run_depth = 0;
    run_bytes = bundle.cell;
    while (run_depth < loops.size() && loops[run_depth].dst == run_bytes) {
        staged[run_depth] = run_bytes;
        run_bytes *= blocks[run_depth];
        if (tiles_on(run_depth++) > 1) break;
    }
    pitch = (ceil_div(run_bytes, kLine) | 1) * kLine;  // so that runs fall in different cache sets
    Order rest;
    for (const std::size_t i : by_src)
        if (i >= run_depth) rest.push_back(i);
    std::stable_partition(rest.begin(), rest.end(), [&](auto i) { return !is_cut(i); });
    Loops between_runs;
    for (const std::size_t i : rest) {
        staged[i] = Nest{pitch, between_runs}.bytes();
        between_runs.push_back({blocks[i], 0, loops[i].dst});
    }
    for_each_position(between_runs, [&](Index, Index dst) { runs.push_back(dst); });

    Order axis_of(loops.size()), tiled;
    for (const std::size_t i : by_dst) {
        if (tiles_on(i) == 1) continue;
        axis_of[i] = axes.size(), tiled.push_back(i);
        axes.push_back({loops[i].count, loops[i].dst, blocks[i], i < run_depth ? staged[i] : 0,
                        i < run_depth ? 0 : staged[i] / pitch});
    }

    // Tiles march along the source for a while, and then move on in output order.
    std::vector<Index> marched(loops.size(), 1);
    Index src_run = source_run(bundle.largest().inner.nest);
    const Index longest =
        std::max(Index{1}, task_bytes / Index{12} / (run_bytes * Index(runs.size())));
    for (const std::size_t i : by_src) {
        src_run *= blocks[i];
        if (tiles_on(i) == 1) continue;
        const Index most = std::min(Index{2048} / src_run, longest / march);
        if (i == tiled[0] || !loops[i].src || most < 2) break;
        marched[i] = ceil_div(tiles_on(i), ceil_div(tiles_on(i), most));
        digits.push_back({axis_of[i], marched[i], blocks[i]});
        march *= marched[i], src_run *= marched[i];
        if (marched[i] < tiles_on(i)) break;
    }
    for (const std::size_t i : tiled) {
        const Index count = ceil_div(tiles_on(i), marched[i]);
        if (count > 1) digits.push_back({axis_of[i], count, marched[i] * blocks[i]});
    }
    for (const Digit& digit : digits) tiles *= digit.count;

    const Index bytes = pitch * Index(runs.size());
    for (const Piece& piece : bundle.pieces) {
        Part& part = parts.emplace_back();
        part.offset = piece.inner.dst - bundle.pieces[0].inner.dst;
        for (const std::size_t i : tiled) part.steps.push_back(piece.shared[i].src);
        Loops all = piece.inner.nest.loops;
        for (const std::size_t i : by_dst)
            all.push_back({blocks[i], piece.shared[i].src, staged[i]});
        const Nest nest = Nest::simplified(piece.inner.nest.width, all);
        part.routine = Routine::choose(nest, {bytes, bytes, true, true}, kernels);
        Nest read{nest.width, {}};
        for (const Loop& loop : nest.loops)
            if (loop.src) read.loops.push_back(loop);
        list_lines(read, digits.empty() ? 0 : part.steps[digits[0].axis] * digits[0].scale, part);
    }
}

Tiling::Tiling(const Bundle& bundle, std::shared_ptr<const TileShape> shape, Index task_bytes,
               const Kernels& kernels, bool stream)
    : dst_(bundle.pieces[0].inner.dst),
      shape_(std::move(shape)),
      kernels_(kernels),
      stream_(stream) {
    for (const Piece& piece : bundle.pieces)
        inputs_.push_back({piece.inner.source, piece.inner.src});
    const Index tasks = ceil_div(bundle.bytes(), task_bytes);
    tiles_per_task_ = round_up(ceil_div(shape_->tiles, tasks), shape_->march);
}

void Tiling::run(Index task, char* out, const Source* sources) const {
    const TileShape& shape = *shape_;
    const Index runs = Index(shape.runs.size()), count = Index(inputs_.size());
    const Index stage_bytes = runs * shape.pitch + 2 * kLine;
    const Index tail_count = stream_ ? shape.march * runs : 0;
    char* memory = scratch(stage_bytes + tail_count * sizeof(Tail) + count * sizeof(Ahead));
    char* stage = memory + kLine;
    Tail* tails = reinterpret_cast<Tail*>(memory + stage_bytes);
    Ahead* aheads = reinterpret_cast<Ahead*>(tails + tail_count);
    for (Index i = 0; i < tail_count; ++i) tails[i].end = nullptr;

    const Index first = task * tiles_per_task_,
                last = std::min(first + tiles_per_task_, shape.tiles);
    Walk walk(shape, first, last), scout = walk;
    for (Index i = 0; i < far_; ++i) scout.next();
    while (!walk.done()) {
        const Walk::Tile tile = walk.tile;
        Runs finished{out + dst_ + tile.dst + tile.skip_bytes,
                      stage + tile.skip_runs * shape.pitch + tile.skip_bytes,
                      shape.runs.data() + tile.skip_runs,
                      runs - tile.skip_runs,
                      shape.run_bytes - tile.skip_bytes,
                      shape.pitch,
                      stream_ ? tails + tile.slot * runs + tile.skip_runs : nullptr,
                      0};
        // A line that two runs share cannot be streamed unless one follows the other: fetch it.
        for (Index r = 0; stream_ && r < finished.count; ++r) {
            char *start = finished.dst + finished.offsets[r], *end = finished.tails[r].end;
            if (start == end) continue;
            if (reinterpret_cast<std::uintptr_t>(start) % kLine) __builtin_prefetch(start, 1, 2);
            if (end) __builtin_prefetch(end, 1, 2);
        }
        for (Index i = 0; i < count; ++i) {
            const TileShape::Part& part = shape.parts[i];
            const Source& source = sources[inputs_[i].source];
            aheads[i] = {};
            if (!scout.done()) {
                const Index lines =
                    scout.follows_on() ? part.fresh_lines : Index(part.lines.size());
                aheads[i] = {source.base + inputs_[i].src + scout.src(part), part.lines.data(),
                             part.lines.data() + lines};
            }
            part.routine->run_all(stage + part.offset, source, inputs_[i].src + walk.src(part),
                                  aheads[i]);
        }
        finished.next = scout.tile.dst - tile.dst;
        (stream_ ? kernels_.stream_runs : kernels_.store_runs)(finished, aheads, aheads + count);
        walk.next(), scout.next();
    }
    kernels_.settle(tails, tail_count);
}

}  // namespace restride
