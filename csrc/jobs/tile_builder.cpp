#include "jobs/tile_builder.h"

#include <algorithm>
#include <limits>
#include <numeric>

#include "tuning.h"

namespace restride {

namespace {

// Whether every store is likely to be aligned, and so cannot cross a page.
bool aligned(const BoxGroup& group, Index run_bytes) {
    const Index cell = group.cell;
    return run_bytes % kLine == 0 &&
           (kLine % cell == 0 || (group.pieces.size() == 1 && cell % kLine == 0 &&
                                  group.pieces[0].inner.nest.loops.empty()));
}

}  // namespace

Index divisor_near(Index count, Index most) {
    for (Index divisor = most; 2 * divisor > most; --divisor)
        if (count % divisor == 0) return divisor;
    return 0;
}

TileBuilder::TileBuilder(const BoxGroup& group, const std::vector<Index>& extents,
                         const Options& options) {
    const Loops& loops = group.pieces[0].shared;
    std::vector<Loops> placed = lay_out(group, extents, avoids_page_crossing(options));
    if (!options.stream)
        for (std::size_t i = 0; i < loops.size(); ++i) placed[i] = {{extents[i], 1, loops[i].dst}};

    std::vector<Piece> pieces;
    for (const Piece& piece : group.pieces) {
        Index dst = piece.inner.dst - group.pieces[0].inner.dst;
        if (group.segment) dst = dst / group.segment * kPage + dst % group.segment;
        Loops shared;
        for (std::size_t i = 0; i < loops.size(); ++i)
            for (const Loop& loop : placed[i])
                if (loop.count > 1)
                    shared.push_back({loop.count, loop.src * piece.shared[i].src, loop.dst});
        std::sort(shared.begin(), shared.end(), [](Loop a, Loop b) { return a.dst < b.dst; });
        pieces.push_back({{0, 0, dst, piece.inner.nest}, std::move(shared)});
        add_part(pieces.back().whole(), options);
    }
    if (group.bytes() >= tuning::kWorthInterleaving)
        choose_interleaves(pieces.data(), pieces.data() + pieces.size(), parts_.data(),
                           options.kernels);
}

// Lays the tile out in scratch memory: the loops of one output run come first, and the others
// follow in source order. Returns the loops that each shared loop becomes there. Their `src` counts
// iterations of the shared loop, not bytes.
std::vector<Loops> TileBuilder::lay_out(const BoxGroup& group, const std::vector<Index>& extents,
                                        bool paged) {
    const Loops& loops = group.largest().shared;
    std::size_t depth = 0;
    run_bytes = group.cell;
    const bool even = !group.segment || group.cell % group.segment == 0;
    while (even && depth < loops.size() && loops[depth].dst == run_bytes)
        run_bytes *= extents[depth++];
    paged = paged && !aligned(group, run_bytes);

    std::vector<Loops> placed(loops.size());
    segment_bytes = group.segment;
    Index step = segment_bytes ? ceil_div(group.cell, segment_bytes) * kPage : group.cell;
    for (std::size_t i = 0; i < depth; ++i) {
        const bool overflows = paged && !segment_bytes && step * extents[i] > kMaxSegment;
        if (const Index inner = overflows ? divisor_near(extents[i], kMaxSegment / step) : 0) {
            placed[i] = {{inner, 1, step}, {extents[i] / inner, inner, kPage}};
            segment_bytes = inner * step, step = extents[i] / inner * kPage;
        } else {
            placed[i] = {{extents[i], 1, step}};
            step *= extents[i];
        }
    }

    std::vector<std::size_t> rest = source_order(loops);
    rest.erase(std::remove_if(rest.begin(), rest.end(), [&](auto i) { return i < depth; }),
               rest.end());
    Loops between_runs;
    for (const std::size_t i : rest) between_runs.push_back({extents[i], 0, loops[i].dst});
    for_each_position(between_runs, [&](Index, Index dst) { runs.push_back(dst); });

    pitch = step;
    if (!segment_bytes) {
        segment_bytes = run_bytes;
        pitch = (ceil_div(run_bytes, kLine) | 1) *
                kLine;  // an odd number of lines uses every cache set
        if (paged && run_bytes <= kMaxSegment && Index(runs.size()) * pitch > kMaxSegment)
            for (pitch = 2 * kLine; pitch < run_bytes + kLine;) pitch *= 2;
    }
    step = pitch;
    for (const std::size_t i : rest) placed[i] = {{extents[i], 1, step}}, step *= extents[i];
    return placed;
}

void TileBuilder::add_part(const Box& box, const Options& options) {
    const Nest& nest = box.nest;
    const auto choose = [&](const Nest& pass, bool in_scratch) {
        const Usage usage{std::numeric_limits<Index>::max(), true, in_scratch};
        return BoxKernel::choose(Nest::simplified(pass.width, pass.loops), usage, options.kernels);
    };
    Part part{box.dst, choose(nest, options.stream), nullptr, nullptr, 0, false};
    double per_line = part.kernel->cycles_per_line;
    // A register transpose needs rows without gaps. Packing the source first can be faster than
    // moving elements one by one: a byte transpose with a step of 3 ran 2.3 times as fast.
    if (per_line >= tuning::kWorthPacking) {
        Nest first{nest.width, sorted_by_src(nest.loops)}, second = first;
        Index step = nest.width;
        for (std::size_t i = 0; i < nest.loops.size(); step *= first.loops[i++].count)
            first.loops[i].dst = second.loops[i].src = step;
        const auto packing = choose(first, true), kernel = choose(second, options.stream);
        const double both = packing->cycles_per_line + kernel->cycles_per_line;
        if (both < tuning::kPackingShare * per_line) {
            part.packing = packing, part.kernel = kernel, per_line = both;
            spare_bytes = std::max(spare_bytes, nest.bytes() + kLane);
        }
    }
    part.cycles = per_line * double(nest.bytes()) / kLine;
    part.overreads = (part.packing ? part.packing : part.kernel)->overreads;
    parts_.push_back(std::move(part));
}

// Tries one interleave for all the pieces, then one for each cluster, then one for each piece. Each
// is kept only if it is faster than the pieces' own kernels.
void TileBuilder::choose_interleaves(const Piece* first, const Piece* last, Part* parts,
                                     const Kernels& kernels) {
    const Index count = last - first;
    double cycles = 0;
    for (Index i = 0; i < count; ++i) cycles += parts[i].cycles;
    if ((parts->interleave =
             Interleave::choose({first, last}, tuning::kInterleaveBonus * cycles, kernels))) {
        for (Index i = 0; i < count; ++i) parts[i].overreads = true;
    } else if (count > 1) {
        const auto choose = [&](const Piece* from, const Piece* to) {
            choose_interleaves(from, to, parts + (from - first), kernels);
        };
        const auto box_of = [](const Piece& piece) -> const Box& { return piece.inner; };
        for_each_cluster(first, last, box_of, [&](const Piece* from, const Piece* to, Range) {
            if (to - from < count) return choose(from, to);
            for (; from != to; ++from) choose(from, from + 1);
        });
    }
}

void TileBuilder::build(char* to, const Source* sources, const Index* src, char* spare,
                        PrefetchQueue& queue) const {
    for (std::size_t i = 0, count = parts_.size(); i < count; ++i) {
        const Part& part = parts_[i];
        if (part.interleave && part.interleave->run(to, sources + i, src + i, queue)) {
            i += part.interleave->pieces() - 1;
        } else if (part.packing) {
            part.packing->run_all(spare, sources[i], src[i], queue);
            part.kernel->run_all(to + part.dst, {spare, {0, spare_bytes}}, 0, queue);
        } else {
            part.kernel->run_all(to + part.dst, sources[i], src[i], queue);
        }
    }
}

}  // namespace restride
