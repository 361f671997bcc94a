// The figures here are shares of the copy limit, on one Zen 4 core with streamed outputs of 32 MiB.
#include "tile.h"

#include <algorithm>
#include <numeric>

namespace restride {

namespace {

// A tile grows to the size for the first of these runs that it lacks. Transposes of 1- to 24-byte
// elements ran at 0.33, 0.39, 0.41 and 0.42 in tiles of 4, 8, 16 and 32 KiB, but float32 alone is
// faster in the small ones, which stay in L1.
constexpr Index kLeastRun = 256, kLargeTile = 32 << 10;
constexpr Index kGoodRun = 1024, kMediumTile = 20 << 10;
constexpr Index kSmallTile = 8 << 10, kBytesPerPiece = 512;
// Source runs can be shorter than the output's, since the next tile continues them.
constexpr Index kRunRatio = 4;
// Output rows this short are taken whole, so that they join into one run. Each that is cut leaves
// a line that cannot be streamed: joining made byte transposes with such rows 2.4 times as fast.
constexpr Index kShortRow = 640, kJoinedTile = 96 << 10;
// Scattered writes cost little and scattered reads much, so tiles follow the source for as long as
// a task still writes runs of this length. Permuting 1.5 KiB rows ran at 0.56 in output order and
// at 0.8 this way; runs a quarter as long made transposes 17% slower.
constexpr Index kMarchRun = 4096;
constexpr double kWorthPacking = 12;  // cycles per line: two passes take at least this
constexpr Index kMaxLines = 4096;     // a quarter of L2
constexpr Index kEndless = Index{1} << 40;

using Order = std::vector<std::size_t>;

Loops sorted_by_src(Loops loops) {
    std::sort(loops.begin(), loops.end(),
              [](Loop a, Loop b) { return std::abs(a.src) < std::abs(b.src); });
    return loops;
}

// The bytes that a nest reads side by side.
Index source_run(const Nest& nest) {
    Index run = nest.width;
    for (const Loop& loop : sorted_by_src(nest.loops))
        if (loop.src && std::abs(loop.src) < run + kLine) run *= loop.count;
    return run;
}

// A tile's extent on each shared loop of a bundle.
class Blocks {
  public:
    explicit Blocks(const Bundle& bundle)
        : loops(bundle.largest().shared),
          by_dst(loops.size()),
          cell_(bundle.cell),
          first_run_(source_run(bundle.largest().inner.nest)),
          blocks_(loops.size(), 1) {
        std::iota(by_dst.begin(), by_dst.end(), 0);
        by_src = by_dst;
        // A loop that reads the same bytes again gains nothing from being in a tile: it goes last.
        const auto distance = [&](auto i) { return std::uint64_t(std::abs(loops[i].src)) - 1; };
        std::stable_sort(by_src.begin(), by_src.end(),
                         [&](auto a, auto b) { return distance(a) < distance(b); });

        while (src_side().run < kLine && grow(src_side().loop, kLargeTile)) continue;
        join_short_rows();
        for (bool grown = true; grown;) {
            const Side src = src_side(), dst = dst_side();
            const Index most = dst.run < kLeastRun  ? kLargeTile
                               : dst.run < kGoodRun ? kMediumTile
                                                    : kSmallTile;
            grown =
                grow(src.run * kRunRatio <= dst.run ? src.loop : dst.loop,
                     std::clamp(Index(bundle.pieces.size()) * kBytesPerPiece, most, kJoinedTile));
        }
        for (const std::size_t i : by_dst) even_out(i);
    }

    struct Side {
        Index run;
        std::size_t loop;  // that would lengthen it
    };
    Side src_side() const { return side(by_src, first_run_); }
    Side dst_side() const { return side(by_dst, cell_); }
    Index operator[](std::size_t i) const { return blocks_[i]; }
    Index tiles_on(std::size_t i) const { return ceil_div(loops[i].count, blocks_[i]); }

    const Loops& loops;
    Order by_dst, by_src;

  private:
    Side side(const Order& order, Index run) const {
        for (const std::size_t i : order) {
            run *= blocks_[i];
            if (blocks_[i] < loops[i].count) return {run, i};
        }
        return {kEndless, loops.size()};
    }

    Index bytes() const {
        return std::accumulate(blocks_.begin(), blocks_.end(), cell_, std::multiplies<>());
    }

    // Doubles a block if the tile stays within `most`. A loop that is then nearly covered is taken
    // whole.
    bool grow(std::size_t i, Index most) {
        if (i == loops.size()) return false;
        const Index count = loops[i].count, doubled = std::min(count, 2 * blocks_[i]);
        if (bytes() / blocks_[i] * doubled > most) return false;
        blocks_[i] = count <= 3 * blocks_[i] ? count : doubled;
        return true;
    }

    void join_short_rows() {
        Index row = cell_;
        for (const std::size_t i : by_dst) {
            if (loops[i].dst != row || row > kShortRow || bytes() / cell_ * row > kJoinedTile)
                return;
            if (blocks_[i] > 1) {
                while (dst_side().loop < i) grow(dst_side().loop, kEndless);
                return;
            }
            row *= loops[i].count;
        }
    }

    // So that the last tile repeats little; but a block of whole lines stays one.
    void even_out(std::size_t i) {
        const Loop& loop = loops[i];
        const Index step = loop.src ? std::min(loop.dst, std::abs(loop.src)) : loop.dst;
        const Index grain = kLine / std::gcd(kLine, step), even = ceil_div(loop.count, tiles_on(i));
        blocks_[i] = grain <= blocks_[i] ? std::min(blocks_[i], round_up(even, grain)) : even;
    }

    Index cell_, first_run_;
    std::vector<Index> blocks_;
};

// Offsets that touch every line of the source that a tile reads, whatever its alignment. Taking a
// line from each row in turn lets the processor fetch most of the others by itself: rows of 256
// bytes came at 17 GB/s that way, and at 12 GB/s one row after another.
void list_lines(const Nest& nest, Index onward, TileShape::Part& part) {
    Nest row{nest.width, {}};
    Loops apart;
    for (const Loop& loop : sorted_by_src(nest.loops))
        (std::abs(loop.src) < row.reach().size() + kLine ? row.loops : apart).push_back(loop);
    const Range reach = row.reach();
    if (Nest{ceil_div(reach.size(), kLine), apart}.bytes() > kMaxLines) return;
    const auto add = [&](Index at) {
        const Index offset = onward < 0 ? reach.hi - 1 - at : reach.lo + at;
        for_each_position(apart, [&](Index src, Index) { part.lines.push_back(src + offset); });
    };
    for (Index at = (reach.size() - 1) % kLine; at < reach.size(); at += kLine) add(at);
    part.fresh_lines = Index(part.lines.size());
    add(0);
    if (std::abs(onward) > reach.size() + kLine) part.fresh_lines = Index(part.lines.size());
}

// A transpose needs rows without gaps. Closing them first can beat moving elements one by one: a
// byte transpose with a step of 3 ran 2.3 times as fast.
void choose_routines(const Nest& nest, const Kernels& kernels, TileShape::Part& part) {
    const auto choose = [&](const Nest& pass) {
        return Routine::choose(Nest::simplified(pass.width, pass.loops), {kEndless, true, true},
                               kernels);
    };
    part.routine = choose(nest);
    if (part.routine->cycles_per_line < kWorthPacking) return;
    Nest first{nest.width, sorted_by_src(nest.loops)}, second = first;
    Index step = nest.width;
    for (std::size_t i = 0; i < nest.loops.size(); step *= first.loops[i++].count)
        first.loops[i].dst = second.loops[i].src = step;
    const auto packing = choose(first), routine = choose(second);
    if (packing->cycles_per_line + routine->cycles_per_line < 0.8 * part.routine->cycles_per_line)
        part.packing = packing, part.routine = routine;
}

// In scratch memory the loops of one output run come first, and the others follow in source order.
// Returns each loop's step there, and leaves in `depth` how many make up a run.
std::vector<Index> lay_out(const Blocks& blocks, Index cell, TileShape& shape, std::size_t& depth) {
    const Loops& loops = blocks.loops;
    std::vector<Index> steps(loops.size());
    shape.run_bytes = cell;
    for (depth = 0; depth < loops.size() && loops[depth].dst == shape.run_bytes;) {
        steps[depth] = shape.run_bytes;
        shape.run_bytes *= blocks[depth];
        if (blocks.tiles_on(depth++) > 1) break;
    }
    shape.pitch = (ceil_div(shape.run_bytes, kLine) | 1) * kLine;  // odd, to use every cache set
    Loops between_runs;
    for (const std::size_t i : blocks.by_src) {
        if (i < depth) continue;
        steps[i] = Nest{shape.pitch, between_runs}.bytes();
        between_runs.push_back({blocks[i], 0, loops[i].dst});
    }
    for_each_position(between_runs, [&](Index, Index dst) { shape.runs.push_back(dst); });
    return steps;
}

// Tiles march along the source for a while, and then move on in output order.
void order_tiles(const Blocks& blocks, const Order& tiled, Index task_bytes, TileShape& shape) {
    std::vector<Index> marched(tiled.size(), 1);
    const Index longest = task_bytes / kMarchRun / Index(shape.runs.size());
    for (const std::size_t i : blocks.by_src) {
        const std::size_t axis = std::find(tiled.begin(), tiled.end(), i) - tiled.begin();
        if (axis == tiled.size()) continue;
        const Index tiles = blocks.tiles_on(i), most = longest / shape.march;
        if (axis == 0 || !blocks.loops[i].src || most < 2) break;
        marched[axis] = ceil_div(tiles, ceil_div(tiles, most));
        shape.digits.push_back({axis, marched[axis], blocks[i]});
        shape.march *= marched[axis];
        if (marched[axis] < tiles) break;
    }
    for (std::size_t axis = 0; axis < tiled.size(); ++axis) {
        const Index count = ceil_div(blocks.tiles_on(tiled[axis]), marched[axis]);
        if (count > 1) shape.digits.push_back({axis, count, marched[axis] * blocks[tiled[axis]]});
    }
    for (const TileShape::Digit& digit : shape.digits) shape.tiles *= digit.count;
}

}  // namespace

TileShape::TileShape(const Bundle& bundle, Index task_bytes, const Kernels& kernels) {
    const Blocks blocks(bundle);
    std::size_t depth;
    const std::vector<Index> staged = lay_out(blocks, bundle.cell, *this, depth);
    Order tiled;
    for (const std::size_t i : blocks.by_dst) {
        if (blocks.tiles_on(i) == 1) continue;
        tiled.push_back(i);
        axes.push_back({blocks.loops[i].count, blocks.loops[i].dst, blocks[i],
                        i < depth ? staged[i] : 0, i < depth ? 0 : staged[i] / pitch});
    }
    order_tiles(blocks, tiled, task_bytes, *this);

    for (const Piece& piece : bundle.pieces) {
        Part& part = parts.emplace_back();
        part.offset = piece.inner.dst - bundle.pieces[0].inner.dst;
        for (const std::size_t i : tiled) part.steps.push_back(piece.shared[i].src);
        Nest nest = piece.inner.nest;
        for (const std::size_t i : blocks.by_dst)
            nest.loops.push_back({blocks[i], piece.shared[i].src, staged[i]});
        nest = Nest::simplified(nest.width, std::move(nest.loops));
        choose_routines(nest, kernels, part);
        if (part.packing)
            packed_bytes = std::max(packed_bytes, round_up(nest.bytes() + kLane, kLine));
        list_lines(nest, digits.empty() ? 0 : part.steps[digits[0].axis] * digits[0].scale, part);
    }
}

}  // namespace restride
