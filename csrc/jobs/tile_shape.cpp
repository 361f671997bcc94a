// The figures here are shares of the copy limit, on one Zen 4 core with streamed outputs of 32 MiB.
// Those for Intel are on two cores, with transposes of 4 to 200 MiB.
#include "jobs/tile_shape.h"

#include <algorithm>
#include <numeric>
#include <utility>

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
// Intel's L2 picks a set by the address within a way alone. Rows that lie a large power of two
// apart share few sets, and if a tile has too many, they evict each other before they are read.
// Rows 64 KiB apart ran at 0.48 in tiles of 64, and at 0.73 in tiles of 32.
constexpr Index kWays = 16, kWayBytes = 128 << 10, kLeastApart = 1024;
// Output rows this short are taken whole, so that they join into one run. Each that is cut leaves
// a line that is written in parts: joining made byte transposes with such rows 2.4 times as fast.
constexpr Index kShortRow = 640, kJoinedTile = 96 << 10;
// Scattered writes cost little and scattered reads much, so tiles follow the source for as long as
// a task still writes runs of this length. Permuting 1.5 KiB rows ran at 0.56 in output order and
// at 0.8 this way; runs a quarter as long made transposes 17% slower.
constexpr Index kMarchRun = 4096;
// A march ends at a loop whose steps in the output are shorter than this, so that the lines between
// its rows can be completed. That made 200 MiB permutations 5% faster.
constexpr Index kNearRows = 4096;
// A larger output is likely to have left the cache: prefetching its lines too paid from this size.
// Intel's L3 is so far that it pays for all beyond L2: 4 to 6 MiB from memory ran 23% faster.
constexpr Index kColdOutput = 6 << 20, kColdOnIntel = 2 << 20;
constexpr Index kEndless = Index{1} << 40;

using Order = std::vector<std::size_t>;

// The bytes that a nest reads side by side.
Index source_run(const Nest& nest) {
    Index run = nest.width;
    for (const Loop& loop : sorted_by_src(nest.loops))
        if (loop.src && std::abs(loop.src) < run + kLine) run *= loop.count;
    return run;
}

// Intel reads best in long runs. Square tiles ran at 0.61 there and others at 0.52, and marching on
// through near rows made NCHW to NHWC up to 1.8 times as fast. Both shorten the output's runs,
// which cost up to half the speed where its rows are not whole lines.
bool favours_source(const Loops& loops, const Options& options) {
    if (!options.intel) return false;
    for (const std::size_t i : source_order(loops))
        if (loops[i].dst >= kLine) return loops[i].dst % kLine == 0;
    return false;
}

// A tile's extent on each shared loop of a bundle.
class Blocks {
  public:
    Blocks(const Bundle& bundle, const Options& options)
        : loops(bundle.largest().shared),
          by_dst(loops.size()),
          by_src(source_order(loops)),
          for_source(favours_source(loops, options)),
          intel_(options.intel),
          cell_(bundle.cell),
          first_run_(source_run(bundle.largest().inner.nest)),
          blocks_(loops.size(), 1) {
        std::iota(by_dst.begin(), by_dst.end(), 0);
        while (src_side().run < kLine && grow(src_side().loop, kLargeTile)) continue;
        join_short_rows();
        for (bool grown = true; grown;) {
            const Side src = src_side(), dst = dst_side();
            const Index run = for_source ? std::min(src.run, dst.run) : dst.run;
            const Index most = run < kLeastRun  ? kLargeTile
                               : run < kGoodRun ? kMediumTile
                                                : kSmallTile;
            const bool along_source = src.run * (for_source ? 1 : kRunRatio) <= dst.run ||
                                      (dst.run >= kLine && would_crowd(dst.loop, 2));
            grown =
                grow(along_source ? src.loop : dst.loop,
                     std::clamp(Index(bundle.pieces.size()) * kBytesPerPiece, most, kJoinedTile));
        }
        for (const std::size_t i : by_dst) even_out(i);
        if (minds_pages(options)) fit_pages();
    }

    struct Side {
        Index run;
        std::size_t loop;  // that would lengthen it
    };
    Side src_side() const { return side(by_src, first_run_); }
    Side dst_side() const { return side(by_dst, cell_); }
    Index operator[](std::size_t i) const { return blocks_[i]; }
    Index runs() const {
        Index run = cell_;
        for (const std::size_t i : by_dst)
            if (loops[i].dst == run) run *= blocks_[i];
        return bytes() / run;
    }
    Index tiles_on(std::size_t i) const { return ceil_div(loops[i].count, blocks_[i]); }

    const Loops& loops;
    Order by_dst, by_src;
    bool for_source;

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

    // Whether the tile's rows would overflow their sets of L2, with one block so many times longer.
    bool would_crowd(std::size_t longer, Index times) const {
        if (!intel_) return false;
        Index rows = 1, apart = kWayBytes;
        for (std::size_t i = 0; i < loops.size(); ++i) {
            const Index count = std::min(loops[i].count, blocks_[i] * (i == longer ? times : 1));
            if (count > 1 && loops[i].src && loops[i].src % kLeastApart == 0)
                rows *= count, apart = std::gcd(apart, loops[i].src);
        }
        return rows > kWays * kWayBytes / apart;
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
            if (would_crowd(i, loops[i].count)) return;
            row *= loops[i].count;
        }
    }

    // So that the last tile is not much shorter. A transpose works in squares of about a line.
    void even_out(std::size_t i) {
        const Loop& loop = loops[i];
        const Index step = loop.src ? std::min(loop.dst, std::abs(loop.src)) : loop.dst;
        const Index even = ceil_div(loop.count, tiles_on(i));
        Index grain = 1;
        while (2 * grain * step <= kLine) grain *= 2;
        blocks_[i] = grain <= blocks_[i] ? std::min(blocks_[i], round_up(even, grain)) : even;
    }

    // Lets the loop that takes a run past a page be broken into even stretches.
    void fit_pages() {
        Index run = cell_;
        for (const std::size_t i : by_dst) {
            if (loops[i].dst != run || run > kLongestStretch) return;
            const Index most = kLongestStretch / run;
            run *= blocks_[i];
            if (run <= kLongestStretch || divisor_near(blocks_[i], most)) continue;
            const Index stretches = ceil_div(blocks_[i], most);
            const Index each = ceil_div(blocks_[i], stretches);
            if (stretches * each <= loops[i].count)
                blocks_[i] = stretches * each;
            else if (i + 1 == loops.size() || blocks_[i + 1] == 1)
                blocks_[i] = each;
            return;
        }
    }

    bool intel_;
    Index cell_, first_run_;
    std::vector<Index> blocks_;
};

// Tiles march along the source for a while, and then move on in output order.
void order_tiles(const Blocks& blocks, const Order& tiled, Index task_bytes, TileShape& shape) {
    std::vector<Index> marched(tiled.size(), 1);
    const Index longest = task_bytes / kMarchRun / blocks.runs();
    for (const std::size_t i : blocks.by_src) {
        const std::size_t axis = std::find(tiled.begin(), tiled.end(), i) - tiled.begin();
        if (axis == tiled.size()) continue;
        const Index tiles = blocks.tiles_on(i), most = longest / shape.march;
        const bool near = !blocks.for_source && blocks.loops[i].dst < kNearRows;
        if (axis == 0 || near || !blocks.loops[i].src || most < 2) break;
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

// Of each piece's source, and then of the output. A tile moves on along the loop `onward`.
std::vector<Footprint> footprints(const Bundle& bundle, const std::vector<Index>& extents,
                                  std::size_t onward, bool with_output, const Options& options) {
    std::vector<Footprint> found;
    const auto add = [&](Nest nest, const Loops& shared, Index Loop::* side) {
        bool moves = false;  // a fill does not, and stays in the cache
        for (std::size_t i = 0; i < shared.size(); ++i) {
            moves |= shared[i].*side != 0;
            if (extents[i] > 1) nest.loops.push_back({extents[i], shared[i].*side, 0});
        }
        const Index step = onward < shared.size() ? extents[onward] * (shared[onward].*side) : 0;
        found.push_back(moves ? Footprint(nest, step, options.intel) : Footprint());
    };
    for (const Piece& piece : bundle.pieces) add(piece.inner.nest, piece.shared, &Loop::src);
    if (with_output) add({bundle.cell, {}}, bundle.pieces[0].shared, &Loop::dst);
    return found;
}

}  // namespace

TileShape::TileShape(const Bundle& bundle, Index output_bytes, Index task_bytes,
                     const Options& options) {
    const Blocks blocks(bundle, options);
    Order tiled;
    std::size_t form_count = 1;
    for (const std::size_t i : blocks.by_dst) {
        if (blocks.tiles_on(i) == 1) continue;
        tiled.push_back(i);
        Axis& axis = axes.emplace_back(Axis{blocks.loops[i].count, blocks[i], {}, 0});
        for (const Piece& piece : bundle.pieces) axis.steps.push_back(piece.shared[i].src);
        axis.steps.push_back(blocks.loops[i].dst);
        if (axis.count % axis.block) axis.last_form = std::exchange(form_count, 2 * form_count);
    }
    order_tiles(blocks, tiled, task_bytes, *this);

    const std::size_t onward = digits.empty() ? blocks.loops.size() : tiled[digits[0].axis];
    const bool cold =
        !options.stream && output_bytes > (options.intel ? kColdOnIntel : kColdOutput);
    for (std::size_t form = 0; form < form_count; ++form) {
        std::vector<Index> extents;
        for (const std::size_t i : blocks.by_dst) extents.push_back(blocks[i]);
        for (std::size_t k = 0; k < axes.size(); ++k)
            if (form & axes[k].last_form) extents[tiled[k]] = axes[k].count % axes[k].block;
        forms.push_back(
            {{bundle, extents, options}, footprints(bundle, extents, onward, cold, options)});
    }
}

}  // namespace restride
