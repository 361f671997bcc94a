#include "jobs/tile_builder.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace restride {

namespace {

constexpr double kWorthPacking = 12;        // cycles per line: two passes take at least this
constexpr Index kWorthWeaving = 128 << 10;  // less is copied sooner than a weave is worked out
// A weave also saves calls and short loops, which the routines' estimates hardly count. With this
// allowance, the chains that took one ran 20% faster with AVX2; with 2, they gave a tenth of it
// back.
constexpr double kWeaveBonus = 1.2;

// Whether every store is likely to be aligned, and so cannot cross a page.
bool aligned(const Bundle& bundle, Index run_bytes) {
    const Index cell = bundle.cell;
    return run_bytes % kLine == 0 &&
           (kLine % cell == 0 || (bundle.pieces.size() == 1 && cell % kLine == 0 &&
                                  bundle.pieces[0].inner.nest.loops.empty()));
}

}  // namespace

Index divisor_near(Index count, Index most) {
    for (Index divisor = most; 2 * divisor > most; --divisor)
        if (count % divisor == 0) return divisor;
    return 0;
}

Assembly::Assembly(const Bundle& bundle, const std::vector<Index>& extents,
                   const Options& options) {
    const Loops& loops = bundle.pieces[0].shared;
    std::vector<Loops> placed = lay_out(bundle, extents, minds_pages(options));
    if (!options.stream)
        for (std::size_t i = 0; i < loops.size(); ++i) placed[i] = {{extents[i], 1, loops[i].dst}};

    std::vector<Piece> pieces;
    for (const Piece& piece : bundle.pieces) {
        Index dst = piece.inner.dst - bundle.pieces[0].inner.dst;
        if (bundle.stretch) dst = dst / bundle.stretch * kPage + dst % bundle.stretch;
        Loops shared;
        for (std::size_t i = 0; i < loops.size(); ++i)
            for (const Loop& loop : placed[i])
                if (loop.count > 1)
                    shared.push_back({loop.count, loop.src * piece.shared[i].src, loop.dst});
        std::sort(shared.begin(), shared.end(), [](Loop a, Loop b) { return a.dst < b.dst; });
        pieces.push_back({{0, 0, dst, piece.inner.nest}, std::move(shared)});
        add_part(pieces.back().whole(), options);
    }
    if (bundle.bytes() >= kWorthWeaving)
        choose_weaves(pieces.data(), pieces.data() + pieces.size(), parts_.data(), options.kernels);
}

// In scratch memory the loops of one output run come first, and the others follow in source order.
// Returns what each loop becomes there, with `src` counting the loop's own steps.
std::vector<Loops> Assembly::lay_out(const Bundle& bundle, const std::vector<Index>& extents,
                                     bool paged) {
    const Loops& loops = bundle.largest().shared;
    std::size_t depth = 0;
    run_bytes = bundle.cell;
    const bool even = !bundle.stretch || bundle.cell % bundle.stretch == 0;
    while (even && depth < loops.size() && loops[depth].dst == run_bytes)
        run_bytes *= extents[depth++];
    paged = paged && !aligned(bundle, run_bytes);

    std::vector<Loops> placed(loops.size());
    stretch_bytes = bundle.stretch;
    Index step = stretch_bytes ? ceil_div(bundle.cell, stretch_bytes) * kPage : bundle.cell;
    for (std::size_t i = 0; i < depth; ++i) {
        const bool overflows = paged && !stretch_bytes && step * extents[i] > kLongestStretch;
        if (const Index inner = overflows ? divisor_near(extents[i], kLongestStretch / step) : 0) {
            placed[i] = {{inner, 1, step}, {extents[i] / inner, inner, kPage}};
            stretch_bytes = inner * step, step = extents[i] / inner * kPage;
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
    if (!stretch_bytes) {
        stretch_bytes = run_bytes;
        pitch = (ceil_div(run_bytes, kLine) | 1) * kLine;  // odd, to use every cache set
        if (paged && run_bytes <= kLongestStretch && Index(runs.size()) * pitch > kLongestStretch)
            for (pitch = 2 * kLine; pitch < run_bytes + kLine;) pitch *= 2;
    }
    step = pitch;
    for (const std::size_t i : rest) placed[i] = {{extents[i], 1, step}}, step *= extents[i];
    return placed;
}

void Assembly::add_part(const Box& box, const Options& options) {
    const Nest& nest = box.nest;
    const auto choose = [&](const Nest& pass, bool in_scratch) {
        const Usage usage{std::numeric_limits<Index>::max(), true, in_scratch};
        return Routine::choose(Nest::simplified(pass.width, pass.loops), usage, options.kernels);
    };
    Part part{box.dst, choose(nest, options.stream), nullptr, nullptr, 0, false};
    double per_line = part.routine->cycles_per_line;
    // A transpose needs rows without gaps. Closing them first can beat moving elements one by one:
    // a byte transpose with a step of 3 ran 2.3 times as fast.
    if (per_line >= kWorthPacking) {
        Nest first{nest.width, sorted_by_src(nest.loops)}, second = first;
        Index step = nest.width;
        for (std::size_t i = 0; i < nest.loops.size(); step *= first.loops[i++].count)
            first.loops[i].dst = second.loops[i].src = step;
        const auto packing = choose(first, true), routine = choose(second, options.stream);
        const double both = packing->cycles_per_line + routine->cycles_per_line;
        if (both < 0.8 * per_line) {
            part.packing = packing, part.routine = routine, per_line = both;
            spare_bytes = std::max(spare_bytes, nest.bytes() + kLane);
        }
    }
    part.cycles = per_line * double(nest.bytes()) / kLine;
    part.overreads = (part.packing ? part.packing : part.routine)->overreads;
    parts_.push_back(std::move(part));
}

// Weaves all the pieces, or else each cluster of them, or else each alone, where that is faster.
void Assembly::choose_weaves(const Piece* first, const Piece* last, Part* parts,
                             const Kernels& kernels) {
    const Index count = last - first;
    double cycles = 0;
    for (Index i = 0; i < count; ++i) cycles += parts[i].cycles;
    if ((parts->weave = Weave::choose({first, last}, kWeaveBonus * cycles, kernels))) {
        for (Index i = 0; i < count; ++i) parts[i].overreads = true;
    } else if (count > 1) {
        const auto choose = [&](const Piece* from, const Piece* to) {
            choose_weaves(from, to, parts + (from - first), kernels);
        };
        const auto box_of = [](const Piece& piece) -> const Box& { return piece.inner; };
        for_each_cluster(first, last, box_of, [&](const Piece* from, const Piece* to, Range) {
            if (to - from < count) return choose(from, to);
            for (; from != to; ++from) choose(from, from + 1);
        });
    }
}

void Assembly::build(char* to, const Source* sources, const Index* src, char* spare,
                     Ahead& ahead) const {
    for (std::size_t i = 0, count = parts_.size(); i < count; ++i) {
        const Part& part = parts_[i];
        if (part.weave && part.weave->run(to, sources + i, src + i, ahead)) {
            i += part.weave->pieces() - 1;
        } else if (part.packing) {
            part.packing->run_all(spare, sources[i], src[i], ahead);
            part.routine->run_all(to + part.dst, {spare, {0, spare_bytes}}, 0, ahead);
        } else {
            part.routine->run_all(to + part.dst, sources[i], src[i], ahead);
        }
    }
}

}  // namespace restride
