// Compiled once per instruction set; kernels.h says what each kernel does.
#include "kernels.h"

#include "simd.h"

#define RESTRIDE_UNROLL _Pragma("GCC unroll 16")

namespace restride {
namespace {

constexpr int kLanes = RESTRIDE_LANES;
using Wide = Vec<kLanes>;
constexpr Index kWide = kLanes * kLane;

// Ways to copy `width` bytes, touching nothing outside them.
template <int Size>
struct Exactly {
    static void copy(char* dst, const char* src, Index) { std::memcpy(dst, src, Size); }
};

template <int Size>  // Size < width < 2 * Size
struct BothEnds {
    static void copy(char* dst, const char* src, Index width) {
        std::memcpy(dst, src, Size);
        std::memcpy(dst + width - Size, src + width - Size, Size);
    }
};

template <int Lanes>  // width >= one vector
struct Vectors {
    static void copy(char* dst, const char* src, Index width) {
        const Index last = width - Lanes * kLane;
        for (Index at = 0; at < last; at += Lanes * kLane) {
            Vec<Lanes>::load(src + at).store(dst + at);
            asm("");  // keeps the compiler from turning a short loop into a call of memcpy
        }
        Vec<Lanes>::load(src + last).store(dst + last);
    }
};

template <class Copy>
struct Move {
    static void run(const Pattern& pattern, char* dst, const char* src, Index repeats) {
        const Pattern p = pattern;  // a local copy cannot be aliased by the stores
        for (Index i = 0; i < p.write_count; ++i) {
            char* to = dst + p.writes[i];
            const char* from = src + p.reads[i];
            _Pragma("GCC unroll 4") for (Index r = 0; r < repeats; ++r) {
                Copy::copy(to + r * p.dst_step, from + r * p.src_step, p.width);
            }
        }
    }
};

template <class Copy>
struct Lookup {
    static void run(const Pattern& pattern, char* dst, const char* src, Index repeats) {
        const Pattern p = pattern;
        for (Index r = 0; r < repeats; ++r)
            Copy::copy(dst + r * p.width, src + p.reads[r] * p.src_step, p.width);
    }
};

template <template <class> class Body>
Kernel by_width(Index width) {
    if (width == 1) return Body<Exactly<1>>::run;
    if (width == 2) return Body<Exactly<2>>::run;
    if (width == 4) return Body<Exactly<4>>::run;
    if (width == 8) return Body<Exactly<8>>::run;
    if (width == 16) return Body<Exactly<16>>::run;
    if (width < 4) return Body<BothEnds<2>>::run;
    if (width < 8) return Body<BothEnds<4>>::run;
    if (width < 16) return Body<BothEnds<8>>::run;
    if (width < 32) return Body<BothEnds<16>>::run;
    return width < kWide ? Body<Vectors<1>>::run : Body<Vectors<kLanes>>::run;
}

// One output lane of the pattern, for repeats [first, last), a repeat to each lane of a vector.
// The masks stay in registers throughout. Returns where it stopped.
template <int Lanes, int Terms, bool Blend>
inline Index shuffle_lane(const Pattern& p, Index lane, char* dst, const char* src, Index first,
                          Index last) {
    using V = Vec<Lanes>;
    V masks[Terms + Blend];
    Index reads[Terms];
    RESTRIDE_UNROLL for (int t = 0; t < Terms + Blend; ++t) {
        masks[t] = V::splat(p.masks + (lane * (Terms + Blend) + t) * kLane);
    }
    RESTRIDE_UNROLL for (int t = 0; t < Terms; ++t) reads[t] = p.reads[lane * Terms + t];
    dst += p.writes[lane];
    Index r = first;
    for (; r + Lanes <= last; r += Lanes) {
        const auto target = [&](int n) { return dst + (r + n) * p.dst_step; };
        const auto term = [&](int t) {
            const auto from = [&](int n) { return src + (r + n) * p.src_step + reads[t]; };
            return V::load_lanes(from).pick(masks[t]);
        };
        V sum = term(0);
        RESTRIDE_UNROLL for (int t = 1; t < Terms; ++t) sum = sum | term(t);
        if constexpr (Blend) sum = sum | (V::load_lanes(target) & masks[Terms]);
        sum.store_lanes(target);
    }
    return r;
}

template <int Terms, bool Blend>
void shuffle(const Pattern& pattern, char* dst, const char* src, Index repeats) {
    const Pattern p = pattern;
    for (Index lane = 0; lane < p.write_count; ++lane) {
        Index done = 0;
        if (repeats >= kLanes)
            done = shuffle_lane<kLanes, Terms, Blend>(p, lane, dst, src, 0, repeats);
        if (done < repeats) shuffle_lane<1, Terms, Blend>(p, lane, dst, src, done, repeats);
    }
}

template <int Terms = kMaxTerms>
Kernel shuffle_for(int terms, bool blend) {
    if constexpr (Terms > 1)
        if (terms < Terms) return shuffle_for<Terms - 1>(terms, blend);
    return blend ? shuffle<Terms, true> : shuffle<Terms, false>;
}

// Zipping the first half of the rows with the second, log2(rows) times, transposes each lane.
template <int Width, int Rounds, class V, int Rows>
__attribute__((always_inline)) inline void transpose_lanes(V (&rows)[Rows]) {
    if constexpr (Rounds > 1) {
        V next[Rows];
        RESTRIDE_UNROLL for (int i = 0; i < Rows / 2; ++i) {
            next[2 * i] = rows[i].template zip<Width, false>(rows[i + Rows / 2]);
            next[2 * i + 1] = rows[i].template zip<Width, true>(rows[i + Rows / 2]);
        }
        RESTRIDE_UNROLL for (int i = 0; i < Rows; ++i) rows[i] = next[i];
        transpose_lanes<Width, Rounds / 2>(rows);
    }
}

// The last block in each direction steps back over the one before, so no edge is scalar.
template <int Width, int Lanes>
void transpose(const Pattern& pattern, char* dst, const char* src, Index repeats) {
    constexpr int kRows = kLane / Width, kColumns = kRows * Lanes;
    const Pattern p = pattern;
    for (Index r = 0; r < repeats; ++r) {
        for (Index row = 0; row < p.read_count; row += kRows) {
            const Index i = row + kRows <= p.read_count ? row : p.read_count - kRows;
            char* to = dst + r * p.dst_step + i * Width;
            const char* from[kRows];
            RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
                from[k] = src + r * p.src_step + p.reads[i + k];
            }
            for (Index column = 0; column < p.write_count; column += kColumns) {
                const Index j =
                    column + kColumns <= p.write_count ? column : p.write_count - kColumns;
                Vec<Lanes> rows[kRows];
                RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
                    rows[k] = Vec<Lanes>::load(from[k] + j * Width);
                }
                transpose_lanes<Width, kRows>(rows);
                RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
                    rows[k].store_lanes([&](int n) { return to + p.writes[j + n * kRows + k]; });
                }
            }
        }
    }
}

template <int Lanes = kLanes>
Kernel transpose_for(Index width, int lanes) {
    if constexpr (Lanes > 1)
        if (lanes < Lanes) return transpose_for<Lanes / 2>(width, lanes);
    if (width == 1) return transpose<1, Lanes>;
    if (width == 2) return transpose<2, Lanes>;
    return width == 4 ? transpose<4, Lanes> : transpose<8, Lanes>;
}

inline void copy_few(char* dst, const char* src, Index bytes) {
    if (bytes >= 16) return Vectors<1>::copy(dst, src, bytes);
    if (bytes >= 8) return BothEnds<8>::copy(dst, src, bytes);
    if (bytes >= 4) return BothEnds<4>::copy(dst, src, bytes);
    if (bytes >= 2) return BothEnds<2>::copy(dst, src, bytes);
    if (bytes) *dst = *src;
}

// Only whole lines are streamed: a partly written one would cost a read from memory after all.
template <bool Stream>
void flush(char* dst, const char* src, Index bytes, Ahead ahead) {
    Index at = -reinterpret_cast<std::uintptr_t>(dst) % kLine, fetched = 0;
    if (at + kLine > bytes) at = bytes;
    copy_few(dst, src, at);
    const auto fetch = [&] { __builtin_prefetch(ahead.base + ahead.offsets[fetched++], 0, 2); };
    for (; at + kLine <= bytes; at += kLine) {
        if (fetched < ahead.count) fetch();
        if (ahead.count - fetched > (bytes - at) / kLine) fetch();
        RESTRIDE_UNROLL for (Index part = 0; part < kLine; part += kWide) {
            const Wide value = Wide::load(src + at + part);
            Stream ? value.stream(dst + at + part) : value.store(dst + at + part);
        }
    }
    copy_few(dst + at, src + at, bytes - at);
    while (fetched < ahead.count) fetch();
}

}  // namespace

extern const Kernels RESTRIDE_KERNELS;
const Kernels RESTRIDE_KERNELS = {kLanes,          by_width<Move>, by_width<Lookup>, shuffle_for<>,
                                  transpose_for<>, flush<false>,   flush<true>,      fence};

}  // namespace restride
