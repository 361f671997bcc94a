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

// Builds `Lanes` periods at once, one in each lane. `Joined` says that their stores lie side by
// side.
template <int Lanes, int Terms, bool Blend, bool Joined>
__attribute__((always_inline)) inline void shuffle_lanes(const Pattern& p, char* dst,
                                                         const char* src, Index units,
                                                         Prefetcher& prefetcher) {
    using V = Vec<Lanes>;
    const Index src_period = p.period * p.src_step, dst_period = p.period * p.dst_step;
    const Index last = units - Lanes * p.period;
    for (Index i = 0; i < p.write_count; ++i) {
        V masks[Terms + Blend];
        const char* from[Terms];
        RESTRIDE_UNROLL for (int t = 0; t < Terms + Blend; ++t) {
            masks[t] = V::splat(p.masks + (i * (Terms + Blend) + t) * kLane);
        }
        RESTRIDE_UNROLL for (int t = 0; t < Terms; ++t) from[t] = src + p.reads[i * Terms + t];
        char* const to = dst + p.writes[i];
        const auto build = [&](Index s, Index d) __attribute__((always_inline)) {
            const auto target = [&](int n) { return to + (d + n * dst_period); };
            const auto term = [&](int t) {
                return V::load_lanes([&](int n) { return from[t] + (s + n * src_period); })
                    .pick(masks[t]);
            };
            V sum = term(0);
            RESTRIDE_UNROLL for (int t = 1; t < Terms; ++t) sum = sum | term(t);
            if constexpr (Blend) sum = sum | (V::load_lanes(target) & masks[Terms]);
            Joined ? sum.store(target(0)) : sum.store_lanes(target);
        };
        const Index src_step = Lanes * src_period, dst_step = Lanes * dst_period;
        for (Index row = 0; row < p.rows; ++row) {
            Index s = row * p.src_row, d = row * p.dst_row;
            const Index last_s = s + last * p.src_step, last_d = d + last * p.dst_step;
            for (; d + dst_step < last_d; s += 2 * src_step, d += 2 * dst_step) {
                prefetcher.step();
                build(s, d);
                build(s + src_step, d + dst_step);
            }
            prefetcher.step();
            if (d < last_d) build(s, d);
            build(last_s, last_d);
        }
    }
}

template <int Terms, bool Blend>
void shuffle(const Pattern& pattern, char* dst, const char* src, Index units,
             PrefetchQueue& queue) {
    const Pattern p = pattern;
    Prefetcher prefetcher(queue);
    if (kLanes == 1 || units < kLanes * p.period)
        shuffle_lanes<1, Terms, Blend, true>(p, dst, src, units, prefetcher);
    else if (!Blend && Terms <= kHeldTerms && p.period * p.dst_step == kLane)
        shuffle_lanes<kLanes, Terms, Blend, true>(p, dst, src, units, prefetcher);
    else
        shuffle_lanes<kLanes, Terms, Blend, false>(p, dst, src, units, prefetcher);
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
