#include "jobs/tile_shape.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "tuning.h"

namespace restride {

namespace {

constexpr Index kEndless = Index{1} << 40;

using Order = std::vector<std::size_t>;

// The length of a nest's runs in the source. Gaps shorter than a line do not end a run.
Index source_run(const Nest& nest) {
    Index run = nest.width;
    for (const Loop& loop : sorted_by_src(nest.loops))
        if (loop.src && std::abs(loop.src) < run + kLine) run *= loop.count;
    return run;
}

// Whether to make the source's runs as long as the output's. Intel reads best in long runs: square
// tiles ran at 0.61 of the copy limit and others at 0.52, and strips that continue through near
// rows made NCHW to NHWC up to 1.8 times as fast. Both shorten the output's runs, which costs up to
// half the speed if its rows are not whole lines and they are streamed. On Zen 3, square tiles made
// large transposes and patchify 15 to 45% faster.
bool favours_source(const Loops& loops, const Options& options) {
    if (!options.intel && !options.short_of_cycles()) return false;
    if (!options.intel && !options.stream) return true;
    for (const std::size_t i : source_order(loops))
        if (loops[i].dst >= kLine) return loops[i].dst % kLine == 0;
    return false;
}

// A tile's extent on each shared loop of a group.
class Blocks {
  public:
    Blocks(const BoxGroup& group, const Options& options)
        : loops(group.largest().shared),
          by_dst(loops.size()),
          by_src(source_order(loops)),
          for_source(favours_source(loops, options)),
          intel(options.intel),
          cell_(group.cell),
          first_run_(source_run(group.largest().inner.nest)),
          blocks_(loops.size(), 1) {
        std::iota(by_dst.begin(), by_dst.end(), 0);
        while (src_side().run < kLine && grow(src_side().loop, tuning::kLargeTile)) continue;
        join_short_rows(options.short_of_cycles() ? tuning::kShortRowOnZen3 : tuning::kShortRow);
        for (bool grown = true; grown;) {
            const Side src = src_side(), dst = dst_side();
            const Index run = for_source ? std::min(src.run, dst.run) : dst.run;
            const Index most = run < tuning::kMinRun    ? tuning::kLargeTile
                               : run < tuning::kGoodRun ? tuning::kMediumTile
                                                        : tuning::kSmallTile;
            const bool along_source = src.run * (for_source ? 1 : tuning::kRunRatio) <= dst.run ||
                                      (dst.run >= kLine && would_conflict(dst.loop, 2));
            grown = grow(along_source ? src.loop : dst.loop,
                         std::clamp(Index(group.pieces.size()) * tuning::kBytesPerPiece, most,
                                    tuning::kJoinedTile));
        }
        for (const std::size_t i : by_dst) even_out(i);
        if (avoids_page_crossing(options)) fit_pages();
    }

    struct Side {
        Index run;
        std::size_t loop;  // the loop whose block must grow to lengthen the run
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
    bool for_source, intel;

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

    // Whether the tile's rows would overflow their sets of L2 if block `longer` grew `times` times.
    bool would_conflict(std::size_t longer, Index times) const {
        if (!intel) return false;
        Index rows = 1, apart = tuning::kWayBytes;
        for (std::size_t i = 0; i < loops.size(); ++i) {
            const Index count = std::min(loops[i].count, blocks_[i] * (i == longer ? times : 1));
            if (count > 1 && loops[i].src && loops[i].src % tuning::kConflictStep == 0)
                rows *= count, apart = std::gcd(apart, loops[i].src);
        }
        return rows > tuning::kWays * tuning::kWayBytes / apart;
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

    void join_short_rows(Index longest) {
        Index row = cell_;
        for (const std::size_t i : by_dst) {
            if (loops[i].dst != row || row > longest || bytes() / cell_ * row > tuning::kJoinedTile)
                return;
            if (blocks_[i] > 1) {
                while (dst_side().loop < i) grow(dst_side().loop, kEndless);
                return;
            }
            if (would_conflict(i, loops[i].count)) return;
            row *= loops[i].count;
        }
    }

    // Resizes a block so that the last tile is not much shorter than the others. It is rounded to
    // about a line, since a transpose works in squares of that size.
    void even_out(std::size_t i) {
        const Loop& loop = loops[i];
        const Index step = loop.src ? std::min(loop.dst, std::abs(loop.src)) : loop.dst;
        const Index even = ceil_div(loop.count, tiles_on(i));
        Index grain = 1;
        while (2 * grain * step <= kLine) grain *= 2;
        blocks_[i] = grain <= blocks_[i] ? std::min(blocks_[i], round_up(even, grain)) : even;
    }

    // Resizes the block that makes a run longer than a page, so that the run divides into equal
    // segments.
    void fit_pages() {
        Index run = cell_;
        for (const std::size_t i : by_dst) {
            if (loops[i].dst != run || run > kMaxSegment) return;
            const Index most = kMaxSegment / run;
            run *= blocks_[i];
            if (run <= kMaxSegment || divisor_near(blocks_[i], most)) continue;
            const Index segments = ceil_div(blocks_[i], most);
            const Index each = ceil_div(blocks_[i], segments);
            if (segments * each <= loops[i].count)
                blocks_[i] = segments * each;
            else if (i + 1 == loops.size() || blocks_[i + 1] == 1)
                blocks_[i] = each;
            return;
        }
    }

    Index cell_, first_run_;
    std::vector<Index> blocks_;
};

// Sets the order of the tiles: a strip along the source, and then the strips in output order.
void order_tiles(const Blocks& blocks, const Order& tiled, Index task_bytes, TileShape& shape) {
    std::vector<Index> in_strip(tiled.size(), 1);
    const Index longest = task_bytes / tuning::kStripRun / blocks.runs();
    for (const std::size_t i : blocks.by_src) {
        const std::size_t axis = std::find(tiled.begin(), tiled.end(), i) - tiled.begin();
        if (axis == tiled.size()) continue;
        const Index tiles = blocks.tiles_on(i), most = longest / shape.strip;
        const bool near =
            !(blocks.for_source && blocks.intel) && blocks.loops[i].dst < tuning::kNearRows;
        if (axis == 0 || near || !blocks.loops[i].src || most < 2) break;
        in_strip[axis] = ceil_div(tiles, ceil_div(tiles, most));
        shape.digits.push_back({axis, in_strip[axis], blocks[i]});
        shape.strip *= in_strip[axis];
        if (in_strip[axis] < tiles) break;
    }
    for (std::size_t axis = 0; axis < tiled.size(); ++axis) {
        const Index count = ceil_div(blocks.tiles_on(tiled[axis]), in_strip[axis]);
        if (count > 1) shape.digits.push_back({axis, count, in_strip[axis] * blocks[tiled[axis]]});
    }
    for (const TileShape::Digit& digit : shape.digits) shape.tiles *= digit.count;
}

// Whether the processor prefetches a tile well by itself: its runs are at least `enough` bytes
// long, or they are few and the next tile continues them.
bool is_predictable(const Nest& tile, Index onward, Index enough) {
    Index run = tile.width, runs = 1;
    for (const Loop& loop : sorted_by_src(tile.loops)) {
        if (std::abs(loop.src) < run + kLine)
            run += (loop.count - 1) * std::abs(loop.src);
        else
            runs *= loop.count;
    }
    return run >= enough || (runs <= tuning::kFewRuns && std::abs(onward) <= run + kLine);
}

// The lines of each piece's source, and then of the output. The next tile lies along loop `onward`.
std::vector<TileLines> tile_lines(const BoxGroup& group, const std::vector<Index>& extents,
                                  std::size_t onward, Index output_bytes, const Options& options) {
    const bool with_output =
        !options.stream &&
        output_bytes > (options.intel ? tuning::kColdOutputOnIntel : tuning::kColdOutput);
    const bool sparing = options.short_of_cycles() && output_bytes < tuning::kColdSource &&
                         (!options.stream || group.largest().inner.nest.width < kLane);
    const Index enough = options.stream ? tuning::kPredictableStreamed : tuning::kPredictable;
    std::vector<TileLines> found;
    const auto add = [&](Nest nest, const Loops& shared, Index Loop::* side) {
        bool moves = false;  // a fill value is the same for every tile, and stays in the cache
        for (std::size_t i = 0; i < shared.size(); ++i) {
            moves |= shared[i].*side != 0;
            if (extents[i] > 1) nest.loops.push_back({extents[i], shared[i].*side, 0});
        }
        const Index step = onward < shared.size() ? extents[onward] * (shared[onward].*side) : 0;
        const bool paged = std::any_of(nest.loops.begin(), nest.loops.end(), [](Loop loop) {
            return loop.src && loop.src % kPage == 0 && loop.count > tuning::kFewRuns;
        });
        const bool by_rows = options.intel || (options.short_of_cycles() && paged);
        const bool wanted = moves && !(sparing && is_predictable(nest, step, enough));
        found.push_back(wanted ? TileLines(nest, step, by_rows) : TileLines());
    };
    for (const Piece& piece : group.pieces) add(piece.inner.nest, piece.shared, &Loop::src);
    if (with_output) add({group.cell, {}}, group.pieces[0].shared, &Loop::dst);
    return found;
}

}  // namespace

TileShape::TileShape(const BoxGroup& group, Index output_bytes, Index task_bytes,
                     const Options& options) {
    const Blocks blocks(group, options);
    Order tiled;
    std::size_t variant_count = 1;
    for (const std::size_t i : blocks.by_dst) {
        if (blocks.tiles_on(i) == 1) continue;
        tiled.push_back(i);
        Axis& axis = axes.emplace_back(Axis{blocks.loops[i].count, blocks[i], {}, 0});
        for (const Piece& piece : group.pieces) axis.steps.push_back(piece.shared[i].src);
        axis.steps.push_back(blocks.loops[i].dst);
        if (axis.count % axis.block)
            axis.last_variant = std::exchange(variant_count, 2 * variant_count);
    }
    order_tiles(blocks, tiled, task_bytes, *this);

    const std::size_t onward = digits.empty() ? blocks.loops.size() : tiled[digits[0].axis];
    for (std::size_t variant = 0; variant < variant_count; ++variant) {
        std::vector<Index> extents;
        for (const std::size_t i : blocks.by_dst) extents.push_back(blocks[i]);
        for (std::size_t k = 0; k < axes.size(); ++k)
            if (variant & axes[k].last_variant) extents[tiled[k]] = axes[k].count % axes[k].block;
        variants.push_back(
            {{group, extents, options}, tile_lines(group, extents, onward, output_bytes, options)});
    }
}

}  // namespace restride
