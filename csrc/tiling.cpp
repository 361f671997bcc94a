#include "tiling.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace restride {

namespace {

Index env(const char* n, Index d) {
    const char* v = getenv(n);
    return v ? atol(v) : d;
}
const Index kSmallTile = env("T_SMALL", 8 << 10);
const Index kLargeTile = env("T_LARGE", 64 << 10);
const Index kGoodRun = env("T_RUN", 1024);
const Index kBias = env("T_BIAS", 100);
const Index kOrder = env("T_ORDER", 0);
constexpr Index kMaxLines = 4096;

using Order = std::vector<std::size_t>;

// Doubles a tile along whichever side has the shorter runs. Returns its extent on each loop.
std::vector<Index> choose_blocks(const Nest& nest, const Order& by_dst, const Order& by_src) {
    std::vector<Index> blocks(nest.loops.size(), 1);
    const auto side = [&](const Order& order) {  // its run, and the loop that would lengthen it
        Index run = nest.width;
        for (const std::size_t i : order) {
            run *= blocks[i];
            if (blocks[i] < nest.loops[i].count) return std::pair(run, i);
        }
        return std::pair(kLargeTile * kLargeTile, blocks.size());
    };
    for (Index bytes = nest.width;;) {
        const auto [dst_run, dst_loop] = side(by_dst);
        const auto [src_run, src_loop] = side(by_src);
        const std::size_t i = dst_run * 100 <= src_run * kBias ? dst_loop : src_loop;
        if (i == blocks.size()) break;
        const Index block = std::min(2 * blocks[i], nest.loops[i].count);
        bytes = bytes / blocks[i] * block;
        if (bytes > (std::min(dst_run, src_run) < kGoodRun ? kLargeTile : kSmallTile)) break;
        blocks[i] = block;
    }
    // Even out the tiles, so that the last one repeats little, but keep them whole lines long.
    for (std::size_t i = 0; i < blocks.size(); ++i) {
        const Loop& loop = nest.loops[i];
        const Index grain =
            kLine / std::gcd(kLine, nest.width == 1 ? 1 : std::gcd(loop.dst, loop.src));
        const Index even = ceil_div(loop.count, ceil_div(loop.count, blocks[i]));
        blocks[i] = grain <= blocks[i] ? std::min(blocks[i], round_up(even, grain)) : even;
    }
    return blocks;
}

// Offsets that touch every line of the source that a tile reads, whatever its alignment.
std::vector<Index> source_lines(Index width, const Loops& by_src) {
    Nest row{width, {}};
    Loops apart;
    for (const Loop& loop : by_src)
        (std::abs(loop.src) <= row.reach().size() + kLine ? row.loops : apart).push_back(loop);
    const Range reach = row.reach();
    std::vector<Index> lines;
    if (Nest{ceil_div(reach.size(), kLine), apart}.bytes() > kMaxLines) return lines;
    for_each_position(apart, [&](Index src, Index) {
        for (Index at = reach.lo; at < reach.hi; at += kLine) lines.push_back(src + at);
        if (reach.size() > width) lines.push_back(src + reach.hi - 1);
    });
    return lines;
}

}  // namespace

TileShape::TileShape(const Nest& given, const Kernels& kernels) {
    Nest nest = given;
    if (nest.width > kSmallTile) {  // a tile has to cut it
        nest.loops.insert(nest.loops.begin(), {nest.width, 1, 1});
        nest.width = 1;
    }
    const Loops& loops = nest.loops;
    Order by_dst(loops.size());
    std::iota(by_dst.begin(), by_dst.end(), 0);
    Order by_src = by_dst;
    // A loop that reads the same bytes again gains nothing from being in a tile, so it goes last.
    const auto distance = [&](std::size_t i) { return std::uint64_t(std::abs(loops[i].src)) - 1; };
    std::stable_sort(by_src.begin(), by_src.end(),
                     [&](auto a, auto b) { return distance(a) < distance(b); });
    const std::vector<Index> blocks = choose_blocks(nest, by_dst, by_src);
    const auto is_cut = [&](std::size_t i) { return 1 < blocks[i] && blocks[i] < loops[i].count; };

    // In scratch memory the loops of one output run come first, the others follow in source order.
    Order order;
    run_bytes = nest.width;
    for (std::size_t i = 0; i < loops.size() && loops[i].dst == run_bytes; ++i) {
        order.push_back(i);
        run_bytes *= blocks[i];
        if (blocks[i] < loops[i].count) break;
    }
    const std::size_t run_depth = order.size();
    for (const std::size_t i : by_src)
        if (i >= run_depth) order.push_back(i);

    Loops staged, between_runs, read;
    std::vector<Axis> all(loops.size());
    bytes = nest.width;
    for (const std::size_t i : order) {
        const Loop& loop = loops[i];
        all[i] = {loop, blocks[i], ceil_div(loop.count, blocks[i]), 0, 0};
        if (is_cut(i) && i < run_depth) all[i].skip_bytes = bytes;
        if (is_cut(i) && i >= run_depth) all[i].skip_runs = bytes / run_bytes;
        staged.push_back({blocks[i], loop.src, bytes});
        if (i >= run_depth) between_runs.push_back({blocks[i], loop.src, loop.dst});
        bytes *= blocks[i];
    }
    for (const std::size_t i : kOrder ? by_dst : by_src) {
        if (all[i].tiles > 1) axes.push_back(all[i]);
        tiles *= all[i].tiles;
    }
    for (const std::size_t i : by_src)
        if (loops[i].src && blocks[i] > 1) read.push_back({blocks[i], loops[i].src, 0});
    for_each_position(between_runs, [&](Index, Index dst) { runs.push_back(dst); });
    lines = source_lines(nest.width, read);
    routine = Routine::choose(Nest::simplified(nest.width, staged), {bytes, bytes, false}, kernels);
}

Tiling::Tiling(const Box& box, std::shared_ptr<const TileShape> shape, Flush flush)
    : source_(box.source), src_(box.src), dst_(box.dst), shape_(std::move(shape)), flush_(flush) {
    const Index tasks = ceil_div(shape_->tiles * shape_->bytes, 2 * kTaskBytes);
    tiles_per_task_ = ceil_div(shape_->tiles, tasks);
}

Tiling::Tile Tiling::locate(Index number) const {
    Tile tile{src_, dst_, 0, 0};
    for (const TileShape::Axis& axis : shape_->axes) {
        const Index wanted = number % axis.tiles * axis.block;
        const Index start = std::min(wanted, axis.loop.count - axis.block);
        number /= axis.tiles;
        tile.src += start * axis.loop.src;
        tile.dst += start * axis.loop.dst;
        tile.skip_bytes += (wanted - start) * axis.skip_bytes;
        tile.skip_runs += (wanted - start) * axis.skip_runs;
    }
    return tile;
}

void Tiling::run(Index task, char* out, const Source* sources) const {
    const TileShape& shape = *shape_;
    const Source& source = sources[source_];
    const Index first = task * tiles_per_task_;
    const Index last = std::min(first + tiles_per_task_, shape.tiles);
    const Index runs = Index(shape.runs.size());
    char* stage = scratch(shape.bytes);
    Tile tile = locate(first);
    for (Index number = first + 1; number <= last; ++number) {
        const Index bytes = shape.run_bytes - tile.skip_bytes;
        char* to = out + tile.dst + tile.skip_bytes;
        // Lines that a run shares with its neighbours cannot be streamed: have them in cache.
        for (Index r = tile.skip_runs; r < runs; ++r) {
            const auto start = reinterpret_cast<std::uintptr_t>(to + shape.runs[r]);
            if (start % kLine) __builtin_prefetch(to + shape.runs[r], 1, 2);
            if ((start + bytes) % kLine) __builtin_prefetch(to + shape.runs[r] + bytes - 1, 1, 2);
        }
        shape.routine->run_all(stage, source, tile.src);

        const Tile next = number < last ? locate(number) : tile;
        Index unfetched = number < last ? Index(shape.lines.size()) : 0;
        const Index share = ceil_div(unfetched, runs - tile.skip_runs);
        Ahead ahead{source.base + next.src, shape.lines.data(), 0};
        for (Index r = tile.skip_runs; r < runs; ++r) {
            ahead.offsets += ahead.count;
            ahead.count = std::min(share, unfetched);
            unfetched -= ahead.count;
            flush_(to + shape.runs[r], stage + r * shape.run_bytes + tile.skip_bytes, bytes, ahead);
        }
        tile = next;
    }
}

}  // namespace restride
