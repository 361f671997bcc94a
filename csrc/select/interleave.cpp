#include "select/interleave.h"

#include <algorithm>
#include <limits>
#include <optional>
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

// The offsets at which vectors of `size` bytes must start to cover the ranges. With `exactly`, they
// overlap each other so as to stay within the ranges, and the result is empty if a range is too
// short.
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

bool have_same_steps(const Pieces& pieces) {
    return std::all_of(pieces.begin(), pieces.end(), [&](const Piece& piece) {
        return std::equal(piece.shared.begin(), piece.shared.end(), pieces[0].shared.begin(),
                          [](Loop a, Loop b) { return a.src == b.src; });
    });
}

// Calls visit(at) with the first iteration of each loop in each repeat, in output order. The last
// repeat on a loop moves back to overlap the previous one.
template <class Visit>
void for_each_repeat(const Loops& loops, const std::vector<Index>& extents, const Visit& visit) {
    std::vector<Index> at(loops.size());
    for (std::size_t carried = 0; carried < loops.size();) {
        visit(at);
        for (carried = 0; carried < loops.size(); at[carried++] = 0) {
            const Index last = loops[carried].count - extents[carried];
            if (at[carried] == last) continue;
            at[carried] = std::min(at[carried] + extents[carried], last);
            break;
        }
    }
}

Index offset_of(const std::vector<Index>& at, const Piece& piece, Index Loop::* side) {
    Index sum = 0;
    for (std::size_t i = 0; i < at.size(); ++i) sum += at[i] * (piece.shared[i].*side);
    return sum;
}

// The index of the first vector that ends after `byte`.
std::size_t holder(const std::vector<Index>& starts, Index size, Index byte) {
    return std::upper_bound(starts.begin(), starts.end(), byte - size) - starts.begin();
}

}  // namespace

// A candidate interleave, and its cost. One repeat of it takes `extents[i]` iterations of each
// shared loop. At most one loop is cut: of the others it takes one iteration, or all.
struct Interleave::Candidate {
    const Pieces* pieces;
    std::vector<Index> extents;
    Index size;                             // of a load or a store
    std::vector<std::vector<Index>> loads;  // of each piece
    std::vector<Index> stores;
    Index load_count = 0;
    double cycles = std::numeric_limits<double>::infinity();
    // If the lanes are in step: the loop on which each takes the repeat after the previous lane's.
    std::optional<std::size_t> lane_loop;
    Index src_lane = 0, dst_lane = 0;

    Nest repeat(const Piece& piece) const {
        Nest nest = piece.inner.nest;
        for (std::size_t i = 0; i < extents.size(); ++i)
            if (extents[i] > 1)
                nest.loops.push_back({extents[i], piece.shared[i].src, piece.shared[i].dst});
        return nest;
    }

    Candidate(const Pieces& given, std::vector<Index> counts, const Kernels& kernels)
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
        // The cost is in cycles, as in box_kernel.cpp. Large tables do not stay in registers.
        const double count = double(stores.size()), reads = double(load_count);
        const bool held = load_count <= kHeldTerms && Index(stores.size()) <= kHeldTerms;
        cycles = masked ? 0.5 + reads + count * (1.2 + 0.45 * reads + (held ? 0 : 1.5))
                        : 0.3 + 0.7 * reads + count * (0.7 + 0.4 * reads);
        for (std::size_t i = 0; i < extents.size(); ++i)
            cycles *= double(ceil_div(given[0].shared[i].count, extents[i]));
        if (held && !masked && have_same_steps(given))
            for (std::size_t i = 0; i < extents.size(); ++i) try_lanes_on(i, kernels.lanes);
    }

    void try_lanes_on(std::size_t along, Index lanes) {
        const Loops& loops = pieces->front().shared;
        if (loops[along].count < lanes * extents[along]) return;
        const Index src = extents[along] * loops[along].src,
                    dst = extents[along] * loops[along].dst;
        const double reads = double(load_count);
        double total = 0.5 + reads * (src == kLane ? 0.15 : 0.4) +
                       double(stores.size()) * ((dst == kLane ? 0.3 : 0.6) + 0.25 * reads);
        for (std::size_t i = 0; i < extents.size(); ++i) {
            const Index together = i == along ? lanes : 1;
            total *= double(together * ceil_div(loops[i].count, together * extents[i]));
        }
        if (total < cycles) cycles = total, lane_loop = along, src_lane = src, dst_lane = dst;
    }
};

std::unique_ptr<const Interleave> Interleave::choose(Pieces pieces, double to_beat,
                                                     const Kernels& kernels) {
    const Index size = shuffle_bytes(kernels);
    share_loops(pieces);
    const Loops loops = largest_of(pieces).shared;

    // A candidate takes enough of one loop to fill a vector, and all of the loops that lie inside
    // that one in the output, or also in the source.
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
    std::unique_ptr<Candidate> best;
    for (const std::vector<Index>& extents : candidates) {
        Candidate candidate(pieces, extents, kernels);
        if (candidate.cycles >= to_beat) continue;
        to_beat = candidate.cycles;
        best = std::make_unique<Candidate>(std::move(candidate));
    }
    return best ? std::make_unique<Interleave>(*best, kernels) : nullptr;
}

Interleave::Interleave(const Candidate& candidate, const Kernels& kernels)
    : writes_(candidate.stores) {
    list_bytes(candidate, kernels);
    ends_.assign(candidate.pieces->size(), std::numeric_limits<Index>::min());
    const int loads = int(owners_.size()), stores = int(writes_.size());
    if (candidate.lane_loop) {
        list_steps(candidate, kernels.lanes);
        kernel_ = kernels.interleave_in_step(loads, stores, candidate.src_lane, candidate.dst_lane);
    } else {
        list_repeats(candidate, kernels.masked ? 1 : kernels.lanes);
        kernel_ = kernels.interleave(loads, stores);
    }
    tables_ = {places_.data(),
               places_.data() + places_.size(),
               stores,
               writes_.data(),
               picks_.data(),
               masks_.data(),
               reads_.data(),
               candidate.src_lane,
               candidate.dst_lane};
}

// Notes where each stored byte comes from.
void Interleave::list_bytes(const Candidate& candidate, const Kernels& kernels) {
    const Index size = candidate.size, lanes = kernels.lanes;
    if (kernels.masked)
        picks_.resize(writes_.size());
    else
        masks_.resize(writes_.size() * candidate.load_count * lanes * kLane, kZero);
    const auto note = [&](std::size_t store, Index to, std::size_t load, Index from) {
        if (kernels.masked) {
            InterleaveTables::Picks& picks = picks_[store];
            picks.from[to] = std::uint8_t(load % 2 * kLine + from);
            picks.pairs[load / 2] |= std::uint64_t{1} << to;
            picks.own |= std::uint64_t{1} << to;
        } else {
            const Index first = Index(store * candidate.load_count + load) * lanes;
            for (Index n = 0; n < lanes; ++n) masks_[(first + n) * kLane + to] = std::uint8_t(from);
        }
    };
    for (std::size_t k = 0; k < candidate.pieces->size(); ++k) {
        const Piece& piece = (*candidate.pieces)[k];
        const Nest nest = candidate.repeat(piece);
        const std::vector<Index>& loads = candidate.loads[k];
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

void Interleave::list_steps(const Candidate& candidate, Index lanes) {
    const Piece& first = candidate.pieces->front();
    std::vector<Index> extents = candidate.extents;
    extents[*candidate.lane_loop] *= lanes;
    Index last = 0;
    for_each_repeat(first.shared, extents, [&](const std::vector<Index>& at) {
        const Index src = offset_of(at, first, &Loop::src);
        places_.push_back(src), places_.push_back(offset_of(at, first, &Loop::dst));
        last = std::max({last, src, src + (lanes - 1) * candidate.src_lane});
    });
    for (std::size_t k = 0; k < ends_.size(); ++k) {
        reads_.insert(reads_.end(), candidate.loads[k].begin(), candidate.loads[k].end());
        ends_[k] = last + reads_.back() + candidate.size;
    }
}

// The last repeat is listed again until their number is a multiple of `multiple`.
void Interleave::list_repeats(const Candidate& candidate, Index multiple) {
    const Pieces& pieces = *candidate.pieces;
    for_each_repeat(pieces[0].shared, candidate.extents, [&](const std::vector<Index>& at) {
        for (std::size_t k = 0; k < pieces.size(); ++k) {
            const Index src = offset_of(at, pieces[k], &Loop::src);
            for (const Index load : candidate.loads[k]) places_.push_back(src + load);
            ends_[k] = std::max(ends_[k], places_.back() + candidate.size);
        }
        places_.push_back(offset_of(at, pieces[0], &Loop::dst));
    });
    const std::size_t each = owners_.size() + 1;
    while (places_.size() % (multiple * each)) places_.push_back(places_[places_.size() - each]);
}

bool Interleave::run(char* dst, const Source* sources, const Index* src,
                     PrefetchQueue& queue) const {
    for (std::size_t k = 0; k < ends_.size(); ++k)
        if (src[k] + ends_[k] > sources[k].readable.hi) return false;
    const char* bases[kMaxTerms];
    const char** base = bases;
    for (const std::size_t k : owners_) *base++ = sources[k].base + src[k];
    kernel_(tables_, dst, bases, queue);
    return true;
}

}  // namespace restride
