// Building several output vectors from the same few loads.
#pragma once

#include "common.h"

namespace restride {
namespace {

// If `Stores` is 0, the number of stores and their tables are read from memory on each repeat.
#if RESTRIDE_LANES >= 4

// The tables of one store.
template <int Loads>
struct Picker {
    static constexpr int kPairs = (Loads + 1) / 2;
    Wide from;
    Mask pairs[kPairs], own;
    Index dst;

    void read(const InterleaveTables& tables, Index s) {
        const InterleaveTables::Picks& picks = tables.picks[s];
        from = Wide::load(picks.from), own = picks.own, dst = tables.writes[s];
        RESTRIDE_UNROLL for (int i = 1; i < kPairs; ++i) pairs[i] = picks.pairs[i];
    }
    void write(char* to, const Wide (&terms)[Loads]) const {
        Wide sum = Loads > 1 ? from.pick_from(terms[0], terms[Loads > 1])
                             : from.with(~Mask{0}, terms[0], from);
        RESTRIDE_UNROLL for (int t = 2; t + 1 < Loads; t += 2) sum =
            sum.with(pairs[t / 2], from.pick_from(terms[t], terms[t + 1]));
        if (Loads > 1 && Loads % 2) sum = sum.with(pairs[Loads / 2], terms[Loads - 1], from);
        sum.store(to + dst, own);
    }
};

template <int Loads, int Stores>
void interleave(const InterleaveTables& given, char* dst, const char* const* sources,
                PrefetchQueue& queue) {
    const InterleaveTables tables = given;
    Prefetcher prefetcher(queue);
    const char* bases[Loads];
    RESTRIDE_UNROLL for (int t = 0; t < Loads; ++t) bases[t] = sources[t];
    Picker<Loads> pickers[Stores ? Stores : 1];
    RESTRIDE_UNROLL for (int s = 0; s < Stores; ++s) pickers[s].read(tables, s);
    for (const Index* place = tables.places; place != tables.end; place += Loads + 1) {
        Wide terms[Loads];
        RESTRIDE_UNROLL for (int t = 0; t < Loads; ++t) {
            terms[t] = Wide::load(bases[t] + place[t]);
        }
        char* to = dst + place[Loads];
        RESTRIDE_UNROLL for (int s = 0; s < Stores; ++s) {
            if (s % 2 == 0) prefetcher.step();
            pickers[s].write(to, terms);
        }
        for (Index s = 0; !Stores && s < tables.store_count; ++s) {
            if (s % 2 == 0) prefetcher.step();
            pickers[0].read(tables, s);
            pickers[0].write(to, terms);
        }
    }
}

#else

// Each lane works on a different repeat, so the number of repeats must be a multiple of kLanes.
template <int Loads, int Stores>
void interleave(const InterleaveTables& given, char* dst, const char* const* sources,
                PrefetchQueue& queue) {
    const InterleaveTables tables = given;
    Prefetcher prefetcher(queue);
    const char* bases[Loads];
    RESTRIDE_UNROLL for (int t = 0; t < Loads; ++t) bases[t] = sources[t];
    constexpr int kNext = Loads + 1;
    for (const Index* place = tables.places; place != tables.end; place += kLanes * kNext) {
        Wide terms[Loads];
        RESTRIDE_UNROLL for (int t = 0; t < Loads; ++t) {
            terms[t] = Wide::load_lanes([&](int n) { return bases[t] + place[n * kNext + t]; });
        }
        char* to[kLanes];
        RESTRIDE_UNROLL for (int n = 0; n < kLanes; ++n) to[n] = dst + place[n * kNext + Loads];
        const auto write = [&](Index s) {
            if (s % 4 == 0) prefetcher.step();
            const std::uint8_t* masks = tables.masks + s * Loads * kWide;
            Wide sum = terms[0].pick(Wide::load(masks));
            RESTRIDE_UNROLL for (int t = 1; t < Loads; ++t) {
                sum = sum | terms[t].pick(Wide::load(masks + t * kWide));
            }
            sum.store_lanes([&, at = tables.writes[s]](int n) { return to[n] + at; });
        };
        RESTRIDE_UNROLL for (int s = 0; s < Stores; ++s) write(s);
        for (Index s = 0; !Stores && s < tables.store_count; ++s) write(s);
    }
}

// Lanes that lie side by side in memory are loaded or stored as one vector.
template <int Loads, int Stores, bool JoinedLoads, bool JoinedStores>
void in_step(const InterleaveTables& given, char* dst, const char* const* sources,
             PrefetchQueue& queue) {
    const InterleaveTables tables = given;
    Prefetcher prefetcher(queue);
    const char* from[Loads];
    char* to[Stores];
    Wide masks[Stores][Loads];
    RESTRIDE_UNROLL for (int t = 0; t < Loads; ++t) from[t] = sources[t] + tables.reads[t];
    RESTRIDE_UNROLL for (int s = 0; s < Stores; ++s) {
        to[s] = dst + tables.writes[s];
        RESTRIDE_UNROLL for (int t = 0; t < Loads; ++t) {
            masks[s][t] = Wide::load(tables.masks + (s * Loads + t) * kWide);
        }
    }
    for (const Index* place = tables.places; place != tables.end; place += 2) {
        const Index src[] = {place[0], place[0] + tables.src_lane};
        const Index at[] = {place[1], place[1] + tables.dst_lane};
        prefetcher.step();
        Wide terms[Loads];
        RESTRIDE_UNROLL for (int t = 0; t < Loads; ++t) {
            terms[t] = JoinedLoads ? Wide::load(from[t] + src[0])
                                   : Wide::load_lanes([&](int n) { return from[t] + src[n]; });
        }
        RESTRIDE_UNROLL for (int s = 0; s < Stores; ++s) {
            Wide sum = terms[0].pick(masks[s][0]);
            RESTRIDE_UNROLL for (int t = 1; t < Loads; ++t) sum = sum | terms[t].pick(masks[s][t]);
            if (JoinedStores)
                sum.store(to[s] + at[0]);
            else
                sum.store_lanes([&](int n) { return to[s] + at[n]; });
        }
    }
}

#endif

template <int Loads = kHeldTerms, int Stores = kHeldTerms>
InterleaveKernel in_step_for([[maybe_unused]] int loads, [[maybe_unused]] int stores,
                             [[maybe_unused]] Index src_lane, [[maybe_unused]] Index dst_lane) {
#if RESTRIDE_LANES < 4
    if constexpr (Loads > 1)
        if (loads < Loads) return in_step_for<Loads - 1, Stores>(loads, stores, src_lane, dst_lane);
    if constexpr (Stores > 1)
        if (stores < Stores)
            return in_step_for<Loads, Stores - 1>(loads, stores, src_lane, dst_lane);
    if (loads > Loads || stores > Stores) return nullptr;
    if constexpr (kLanes > 1) {
        if (dst_lane != kLane)
            return src_lane == kLane ? in_step<Loads, Stores, true, false>
                                     : in_step<Loads, Stores, false, false>;
        if (src_lane != kLane) return in_step<Loads, Stores, false, true>;
    }
    return in_step<Loads, Stores, true, true>;
#else
    return nullptr;
#endif
}

template <int Loads = kMaxTerms, int Stores = (Loads <= kHeldTerms ? kHeldTerms : 0)>
InterleaveKernel interleave_for(int loads, int stores) {
    if constexpr (Loads > 1)
        if (loads < Loads) return interleave_for<Loads - 1>(loads, stores);
    if constexpr (Stores > 0)
        if (stores != Stores) return interleave_for<Loads, Stores - 1>(loads, stores);
    return interleave<Loads, Stores>;
}

}  // namespace
}  // namespace restride
