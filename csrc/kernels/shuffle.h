// Building output vectors from source bytes that lie near each other.
#pragma once

#include "common.h"

namespace restride {
namespace {

// Both shuffles finish one output vector of the pattern, for every period, before they start the
// next, so that its masks stay in registers. The last period moves back to overlap the previous
// one.
#if RESTRIDE_LANES >= 4

template <int Terms, bool>
void shuffle(const Pattern& pattern, char* dst, const char* src, Index units,
             PrefetchQueue& queue) {
    const Pattern p = pattern;
    Prefetcher prefetcher(queue);
    const Mask readable = first_bytes(p.width);
    const Index last = units - p.period;
    const Index src_period = p.period * p.src_step, dst_period = p.period * p.dst_step;
    for (Index i = 0; i < p.write_count; ++i) {
        const std::uint8_t* table = p.masks + i * (Terms + 1) * kWide;
        Wide at[Terms];
        Mask picked[Terms];
        const char* from[Terms];
        RESTRIDE_UNROLL for (int t = 0; t < Terms; ++t) {
            at[t] = Wide::load(table + t * kWide), picked[t] = at[t].positions();
            from[t] = src + p.reads[i * Terms + t];
        }
        const Mask own = Wide::load(table + Terms * kWide).positions();
        char* to = dst + p.writes[i];
        const auto build = [&](Index s, Index d) {
            Wide sum = at[0];
            RESTRIDE_UNROLL for (int t = 0; t < Terms; ++t) {
                const Wide term =
                    Terms == 1 ? Wide::load(from[t] + s, readable) : Wide::load(from[t] + s);
                sum = sum.with(t ? picked[t] : ~Mask{0}, term, at[t]);
            }
            sum.store(to + d, own);
        };
        for (Index row = 0; row < p.rows; ++row) {
            Index s = row * p.src_row, d = row * p.dst_row;
            const Index last_s = s + last * p.src_step, last_d = d + last * p.dst_step;
            for (; d + dst_period < last_d; s += 2 * src_period, d += 2 * dst_period) {
                prefetcher.step();
                build(s, d);
                if (Terms > 3) prefetcher.step();
                build(s + src_period, d + dst_period);
            }
            prefetcher.step();
            if (d < last_d) build(s, d);
            build(last_s, last_d);
        }
    }
}

#else

// Builds `Lanes` periods at once, one in each lane, from unit `first` on. Returns where it stopped.
template <int Lanes, int Terms, bool Blend>
__attribute__((always_inline)) inline Index shuffle_from(Index first, const Pattern& p, Index i,
                                                         char* dst, const char* src, Index units,
                                                         Prefetcher& prefetcher) {
    using V = Vec<Lanes>;
    V masks[Terms + Blend];
    Index reads[Terms];
    RESTRIDE_UNROLL for (int t = 0; t < Terms + Blend; ++t) {
        masks[t] = V::splat(p.masks + (i * (Terms + Blend) + t) * kLane);
    }
    RESTRIDE_UNROLL for (int t = 0; t < Terms; ++t) reads[t] = p.reads[i * Terms + t];
    dst += p.writes[i];
    const Index src_period = p.period * p.src_step, dst_period = p.period * p.dst_step;
    const auto build = [&](Index s, Index d) {
        const auto target = [&](int n) { return dst + d + n * dst_period; };
        const auto term = [&](int t) {
            return V::load_lanes([&](int n) { return src + s + reads[t] + n * src_period; })
                .pick(masks[t]);
        };
        V sum = term(0);
        RESTRIDE_UNROLL for (int t = 1; t < Terms; ++t) sum = sum | term(t);
        if constexpr (Blend) sum = sum | (V::load_lanes(target) & masks[Terms]);
        sum.store_lanes(target);
    };
    const Index last = units - Lanes * p.period;
    Index unit = first;
    for (Index row = 0; row < p.rows; ++row) {
        const auto from = [&](Index u) { return row * p.src_row + u * p.src_step; };
        const auto to = [&](Index u) { return row * p.dst_row + u * p.dst_step; };
        for (unit = first; unit <= last; unit += Lanes * p.period) {
            prefetcher.step();
            build(from(unit), to(unit));
        }
        if (Lanes == 1 && unit < units) build(from(last), to(last));
    }
    return unit;
}

template <int Terms, bool Blend>
void shuffle(const Pattern& pattern, char* dst, const char* src, Index units,
             PrefetchQueue& queue) {
    const Pattern p = pattern;
    Prefetcher prefetcher(queue);
    for (Index i = 0; i < p.write_count; ++i) {
        if (kLanes > 1 && units >= kLanes * p.period) {
            const Index done =
                shuffle_from<kLanes, Terms, Blend>(0, p, i, dst, src, units, prefetcher);
            if (done < units)
                shuffle_from<1, Terms, Blend>(done, p, i, dst, src, units, prefetcher);
        } else {
            shuffle_from<1, Terms, Blend>(0, p, i, dst, src, units, prefetcher);
        }
    }
}

#endif

template <int Terms = kMaxTerms>
Kernel shuffle_for(int terms, bool blend) {
    if constexpr (Terms > 1)
        if (terms < Terms) return shuffle_for<Terms - 1>(terms, blend);
    return blend ? shuffle<Terms, true> : shuffle<Terms, kMasked>;
}

}  // namespace
}  // namespace restride
