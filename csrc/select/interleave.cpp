#include "select/interleave.h"

#include <algorithm>
#include <limits>
#include <set>

namespace restride {

namespace {

using Pieces = std::vector<Piece>;

// Shares the outer loops that the pieces have in common, and merges those that continue each other.
void share_loops(Pieces& pieces) {
    const auto all = [&](auto test) { return std::all_of(pieces.begin(), pieces.end(), test); };
    const auto ends_alike = [&](const Piece& piece) {
        const Loops &loops = piece.inner.nest.loops, &first = pieces[0].inner.nest.loops;
        return !loops.empty() && loops.back().count == first.back().count &&
               loops.back().dst == first.back().dst;
    };
    while (all(ends_alike)) {
        for (Piece& piece : pieces) {
            piece.shared.insert(piece.shared.begin(), piece.inner.nest.loops.back());
            piece.inner.nest.loops.pop_back();
        }
    }
    for (std::size_t i = pieces[0].shared.size(); i-- > 1;) {
        const bool continues = all([&](const Piece& piece) {
            const Loop inner = piece.shared[i - 1], outer = piece.shared[i];
            return outer.src == inner.count * inner.src && outer.dst == inner.count * inner.dst;
        });
        if (!continues) continue;
        for (Piece& piece : pieces) {
            piece.shared[i - 1].count *= piece.shared[i].count;
            piece.shared.erase(piece.shared.begin() + i);
        }
    }
}

// Where vectors of `size` must start, to cover the ranges. `exactly` keeps them within the ranges,
// by stepping back; the result is then empty if one is too short.
std::vector<Index> cover(std::vector<Range> ranges, Index size, bool exactly) {
    std::sort(ranges.begin(), ranges.end(), [](Range a, Range b) { return a.lo < b.lo; });
    std::vector<Index> starts;
    Index covered = std::numeric_limits<Index>::min();
    for (auto next = ranges.begin(); next != ranges.end();) {
        Range range = *next++;
        for (; next != ranges.end() && next->lo == range.hi; ++next) range.hi = next->hi;
        if (exactly && range.size() < size) return {};
        for (Index at = std::max(range.lo, covered); at < range.hi; at = covered) {
            starts.push_back(exactly ? std::min(at, range.hi - size) : at);
            covered = starts.back() + size;
        }
    }
    return starts;
}

// The first of these vectors that reaches as far as the byte.
std::size_t holder(const std::vector<Index>& starts, Index size, Index byte) {
    return std::upper_bound(starts.begin(), starts.end(), byte - size) - starts.begin();
}

}  // namespace

// One repeat takes `extents[i]` counts of each shared loop: one, all, or some of a single loop.
struct Weave::Design {
    const Pieces* pieces;
    std::vector<Index> extents;
    Index size;                             // of a load or a store
    std::vector<std::vector<Index>> loads;  // of each piece
    std::vector<Index> stores;
    Index load_count = 0;
    double cycles = std::numeric_limits<double>::infinity();

    Nest repeat(const Piece& piece) const {
        Nest nest = piece.inner.nest;
        for (std::size_t i = 0; i < extents.size(); ++i)
            if (extents[i] > 1)
                nest.loops.push_back({extents[i], piece.shared[i].src, piece.shared[i].dst});
        return nest;
    }

    Design(const Pieces& given, std::vector<Index> counts, const Kernels& kernels)
        : pieces(&given), extents(std::move(counts)), size(shuffle_bytes(kernels)) {
        const bool masked = kernels.masked;
        Index bytes = 0;
        for (const Piece& piece : given) bytes += repeat(piece).bytes();
        if (bytes > kMaxTerms * size) return;
        std::vector<Range> written;
        for (const Piece& piece : given) {
            const Nest nest = repeat(piece);
            std::vector<Range> read;
            for_each_position(nest.loops, [&](Index src, Index dst) {
                read.push_back({src, src + nest.width});
                written.push_back({piece.inner.dst + dst, piece.inner.dst + dst + nest.width});
            });
            loads.push_back(cover(std::move(read), size, false));
            if ((load_count += Index(loads.back().size())) > kMaxTerms) return;
        }
        stores = cover(std::move(written), size, !masked);
        if (stores.empty() || stores.size() > kMaxTerms) return;
        // In cycles, as in routine.cpp. Larger drafts do not stay in registers.
        const double count = double(stores.size()), reads = double(load_count);
        const bool held = load_count <= kHeldTerms && Index(stores.size()) <= kHeldTerms;
        cycles = masked ? 0.5 + reads + count * (1.2 + 0.45 * reads + (held ? 0 : 1.5))
                        : 0.3 + 0.7 * reads + count * (0.7 + 0.4 * reads);
        for (std::size_t i = 0; i < extents.size(); ++i)
            cycles *= double(ceil_div(given[0].shared[i].count, extents[i]));
    }
};

std::unique_ptr<const Weave> Weave::choose(Pieces pieces, double to_beat, const Kernels& kernels) {
    const Index size = shuffle_bytes(kernels);
    share_loops(pieces);
    const Loops loops = Bundle{0, pieces}.largest().shared;

    // A repeat has enough of one loop to fill a vector, and the loops inside it on either side.
    std::set<std::vector<Index>> candidates;
    for (std::size_t main = 0; main < loops.size(); ++main) {
        std::set<Index> steps{loops[main].dst};
        for (const Piece& piece : pieces) steps.insert(std::abs(piece.shared[main].src));
        for (const bool by_src : {false, true}) {
            std::vector<Index> extents;
            for (const Loop& loop : loops) {
                const bool inside = loop.dst < loops[main].dst ||
                                    (by_src && std::abs(loop.src) < std::abs(loops[main].src));
                extents.push_back(inside ? loop.count : 1);
            }
            for (const Index step : steps) {
                if (!step) continue;
                for (const Index span : {size, size + step - 1, 2 * size}) {
                    extents[main] = std::clamp(span / step, Index{1}, loops[main].count);
                    candidates.insert(extents);
                }
            }
        }
    }
    std::unique_ptr<Design> best;
    for (const std::vector<Index>& extents : candidates) {
        Design design(pieces, extents, kernels);
        if (design.cycles >= to_beat) continue;
        to_beat = design.cycles;
        best = std::make_unique<Design>(std::move(design));
    }
    return best ? std::make_unique<Weave>(*best, kernels) : nullptr;
}

Weave::Weave(const Design& design, const Kernels& kernels) : writes_(design.stores) {
    list_bytes(design, kernels);
    list_repeats(design, kernels.masked ? 1 : kernels.lanes);
    draft_ = {places_.data(),        places_.data() + places_.size(),
              Index(writes_.size()), writes_.data(),
              picks_.data(),         masks_.data()};
    kernel_ = kernels.weave(int(owners_.size()), int(writes_.size()));
}

// Notes where each stored byte comes from.
void Weave::list_bytes(const Design& design, const Kernels& kernels) {
    const Index size = design.size, lanes = kernels.lanes;
    if (kernels.masked)
        picks_.resize(writes_.size());
    else
        masks_.resize(writes_.size() * design.load_count * lanes * kLane, kZero);
    const auto note = [&](std::size_t store, Index to, std::size_t load, Index from) {
        if (kernels.masked) {
            Draft::Picks& picks = picks_[store];
            picks.from[to] = std::uint8_t(load % 2 * kLine + from);
            picks.pairs[load / 2] |= std::uint64_t{1} << to;
            picks.own |= std::uint64_t{1} << to;
        } else {
            const Index first = Index(store * design.load_count + load) * lanes;
            for (Index n = 0; n < lanes; ++n) masks_[(first + n) * kLane + to] = std::uint8_t(from);
        }
    };
    for (std::size_t k = 0; k < design.pieces->size(); ++k) {
        const Piece& piece = (*design.pieces)[k];
        const Nest nest = design.repeat(piece);
        const std::vector<Index>& loads = design.loads[k];
        for_each_position(nest.loops, [&](Index src, Index dst) {
            for (Index i = 0; i < nest.width; ++i) {
                const Index from = src + i, to = piece.inner.dst + dst + i;
                const std::size_t t = holder(loads, size, from);
                for (auto s = holder(writes_, size, to); s < writes_.size() && writes_[s] <= to;
                     ++s)
                    note(s, to - writes_[s], owners_.size() + t, from - loads[t]);
            }
        });
        owners_.insert(owners_.end(), loads.size(), k);
    }
}

// They go in output order, and the last on a loop steps back over the one before.
void Weave::list_repeats(const Design& design, Index multiple) {
    const Pieces& pieces = *design.pieces;
    ends_.assign(pieces.size(), std::numeric_limits<Index>::min());
    const Loops& loops = pieces[0].shared;
    std::vector<Index> at(loops.size());
    for (std::size_t carried = 0; carried < loops.size();) {
        const auto offset = [&](const Piece& piece, Index Loop::* side) {
            Index sum = 0;
            for (std::size_t i = 0; i < loops.size(); ++i)
                sum +=
                    std::min(at[i], loops[i].count - design.extents[i]) * (piece.shared[i].*side);
            return sum;
        };
        for (std::size_t k = 0; k < pieces.size(); ++k) {
            const Index src = offset(pieces[k], &Loop::src);
            for (const Index load : design.loads[k]) places_.push_back(src + load);
            ends_[k] = std::max(ends_[k], places_.back() + design.size);
        }
        places_.push_back(offset(pieces[0], &Loop::dst));
        for (carried = 0; carried < loops.size(); at[carried++] = 0)
            if ((at[carried] += design.extents[carried]) < loops[carried].count) break;
    }
    const std::size_t each = owners_.size() + 1;
    while (places_.size() % (multiple * each)) places_.push_back(places_[places_.size() - each]);
}

bool Weave::run(char* dst, const Source* sources, const Index* src, Ahead& ahead) const {
    for (std::size_t k = 0; k < ends_.size(); ++k)
        if (src[k] + ends_[k] > sources[k].readable.hi) return false;
    const char* bases[kMaxTerms];
    const char** base = bases;
    for (const std::size_t k : owners_) *base++ = sources[k].base + src[k];
    kernel_(draft_, dst, bases, ahead);
    return true;
}

}  // namespace restride
