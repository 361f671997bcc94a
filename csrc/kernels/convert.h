// Blocks of numbers in vector registers, and converting them to and from the types in memory.
// They use the compiler's own vector types, so that one source serves every instruction set. A
// SIMD library would replace only the few intrinsics here, and add a dependency to the build.
#pragma once

#include <limits>
#include <type_traits>

#include "kernels/chain.h"
#include "kernels/common.h"

namespace restride {
namespace {

#define RESTRIDE_INLINE inline __attribute__((always_inline))
#define RESTRIDE_EACH(k) RESTRIDE_UNROLL for (int k = 0; k < kVectors; ++k)

constexpr int kUnit = kLanes == 1 ? 16 : 32;  // elements
// A block is two units of 32-bit elements, or one unit of 64-bit elements.
constexpr int kVectors = 2 * kUnit * 4 / kWide;

template <class T, int Count>
struct VectorOf {
    typedef T Type __attribute__((vector_size(Count * sizeof(T))));
};
template <class T>
constexpr int kCount = kWide / sizeof(T);  // elements in a vector
template <class T, int Count = kCount<T>>
using Vector = typename VectorOf<T, Count>::Type;
template <class T>
using SignedOf = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
template <class T>
using Bits = Vector<std::make_unsigned_t<SignedOf<T>>>;
template <class T>
using Block = Vector<T>[kVectors];
template <class T>
constexpr int kUnits = kVectors * kCount<T> / kUnit;  // in a block

using Floats = Vector<float>;
using Ints = Vector<std::int32_t>;
using Words = Bits<float>;
using Halves = Vector<std::uint16_t, kCount<float>>;

// The types that C++ lacks.
enum class Boolean : std::uint8_t {};
enum class Half : std::uint16_t {};
enum class Brain : std::uint16_t {};  // bfloat16
template <class T>
constexpr bool kIsHalf = std::is_same_v<T, Half> || std::is_same_v<T, Brain>;

template <class T>
RESTRIDE_INLINE T read(const void* p) {
    T value;
    std::memcpy(&value, p, sizeof value);
    return value;
}

template <class T>
RESTRIDE_INLINE void write(void* p, T value) {
    std::memcpy(p, &value, sizeof value);
}

// Where vector k of a block of T lies, if memory holds it as elements of `Stored`.
template <class T, class Stored = T>
RESTRIDE_INLINE char* place(const Slot& slot, int k) {
    return slot.data + k * kCount<T> / kUnit * slot.down + k * kCount<T> % kUnit * sizeof(Stored);
}

// Makes the compiler finish a vector here. It would otherwise start all of a block at once, run out
// of registers, and have to align the stack in every link.
template <class V>
RESTRIDE_INLINE V finished(V x) {
#if RESTRIDE_LANES <= 2 && defined(__x86_64__)
    asm volatile("" : "+x"(x));
#endif
    return x;
}

template <class V>
RESTRIDE_INLINE bool any(V mask) {
#if RESTRIDE_LANES == 2
    return !_mm256_testz_si256((__m256i)mask, (__m256i)mask);
#else
    std::uint64_t all = 0;
    for (int i = 0; i < kWide / 8; ++i) all |= ((Vector<std::uint64_t>)mask)[i];
    return all;
#endif
}

template <class T>
RESTRIDE_INLINE bool has_nan(const Block<T>& x) {
    Bits<T> found{};
    RESTRIDE_UNROLL for (int k = 0; k < kVectors; k += 2) {
#if RESTRIDE_LANES == 2
        if constexpr (sizeof(T) == 4) {  // one comparison tests two vectors
            found |= (Bits<T>)_mm256_cmp_ps(x[k], x[k + 1], _CMP_UNORD_Q);
            continue;
        }
#endif
        found |= (Bits<T>)((x[k] != x[k]) | (x[k + 1] != x[k + 1]));
    }
    return any(found);
}

// torch widens a NaN in float16 to other bits at the end of its loop than in the middle.
RESTRIDE_INLINE void doubt_nans(const Block<float>& x, Words& doubt) {
    if (__builtin_expect(has_nan<float>(x), 0)) doubt = ~Words{};
}

// Libraries convert the usual NaN to float16 alike, and differ on the bits of others.
RESTRIDE_INLINE void doubt_unusual_nans(const Block<float>& x, Words& doubt) {
    if (__builtin_expect(!has_nan<float>(x), 1)) return;
    RESTRIDE_EACH(k) doubt |= (Words)(x[k] != x[k]) & (((Words)x[k] & 0x7fffffff) ^ 0x7fc00000);
}

// Integers of 8 or 16 bits, as a vector of 32-bit ones. Compilers make slow code of the plain loop.
template <class S>
RESTRIDE_INLINE Ints widen(const char* p) {
    [[maybe_unused]] constexpr bool kByte = sizeof(S) == 1, kSigned = std::is_signed_v<S>;
#if defined(__AVX512F__)
    if constexpr (kByte)
        return (Ints)(kSigned ? _mm512_cvtepi8_epi32(read<__m128i>(p))
                              : _mm512_cvtepu8_epi32(read<__m128i>(p)));
    else
        return (Ints)(kSigned ? _mm512_cvtepi16_epi32(read<__m256i>(p))
                              : _mm512_cvtepu16_epi32(read<__m256i>(p)));
#elif RESTRIDE_LANES == 2
    const __m128i x =
        kByte ? _mm_loadl_epi64((const __m128i*)p) : _mm_loadu_si128((const __m128i*)p);
    if constexpr (kByte)
        return (Ints)(kSigned ? _mm256_cvtepi8_epi32(x) : _mm256_cvtepu8_epi32(x));
    else
        return (Ints)(kSigned ? _mm256_cvtepi16_epi32(x) : _mm256_cvtepu16_epi32(x));
#else
    return __builtin_convertvector(read<Vector<S, kCount<float>>>(p), Ints);
#endif
}

#if defined(__AVX512F__)
RESTRIDE_INLINE Floats from_half(Halves h) { return (Floats)_mm512_cvtph_ps((__m256i)h); }
RESTRIDE_INLINE Halves to_half(Floats x, Words&) { return (Halves)_mm512_cvtps_ph((__m512)x, 0); }
#elif RESTRIDE_LANES == 2
RESTRIDE_INLINE Floats from_half(Halves h) { return (Floats)_mm256_cvtph_ps((__m128i)h); }
RESTRIDE_INLINE Halves to_half(Floats x, Words&) { return (Halves)_mm256_cvtps_ph((__m256)x, 0); }
#elif defined(__aarch64__)
RESTRIDE_INLINE Floats from_half(Halves h) { return (Floats)vcvt_f32_f16((float16x4_t)h); }
RESTRIDE_INLINE Halves to_half(Floats x, Words&) { return (Halves)vcvt_f16_f32((float32x4_t)x); }
#else
RESTRIDE_INLINE Floats from_half(Halves half) {
    const Ints h = __builtin_convertvector(half, Ints), size = h & 0x7fff;
    const Ints subnormal = (Ints)(__builtin_convertvector(size, Floats) * 0x1p-24f);
    const Ints normal = (size << 13) + (112 << 23), special = (size << 13) | 0x7f800000;
    const Ints bits = size < 0x400 ? subnormal : size < 0x7c00 ? normal : special;
    return (Floats)((Words)bits | (Words)(h & 0x8000) << 16);
}

RESTRIDE_INLINE Halves to_half(Floats x, Words& doubt) {
    const Ints size = (Ints)x & 0x7fffffff, finite = size < 0x477ff000;
    // Beside 0.5, the last bit of a float32 is worth as much as that of a subnormal float16.
    const Ints subnormal = (Ints)((Floats)size + 0.5f) - 0x3f000000;
    const Ints normal = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;
    const Ints special = ((size > 0x7f800000) & 0x200) | 0x7c00;
    doubt |= (Words)(~finite & (size < 0x7f800000));  // an overflow, which raises no flag here
    const Ints bits = size < (113 << 23) ? subnormal : finite ? normal : special;
    return __builtin_convertvector(bits | ((Ints)x >> 16 & 0x8000), Halves);
}
#endif

// Rounds to the nearest bfloat16, which is the upper half of a float32.
RESTRIDE_INLINE Words round_to_brain(Floats x, Words& doubt) {
    doubt |= (Words)(x != x);  // torch's own loops give several different NaNs
    return ((Words)x + 0x7fff + ((Words)x >> 16 & 1)) & 0xffff0000;
}

template <class T, class S>
RESTRIDE_INLINE void load(Block<T>& x, const Slot& slot) {
    if constexpr (std::is_same_v<T, S>) {
        RESTRIDE_EACH(k) x[k] = read<Vector<T>>(place<T>(slot, k));
    } else if constexpr (std::is_same_v<S, Half>) {
        RESTRIDE_EACH(k) x[k] = from_half(read<Halves>(place<T, S>(slot, k)));
    } else if constexpr (std::is_same_v<S, Brain>) {
        RESTRIDE_EACH(k) x[k] = (Floats)((Words)widen<std::uint16_t>(place<T, S>(slot, k)) << 16);
    } else if constexpr (kLanes > 1 && sizeof(T) == 4 && sizeof(S) < 4 && std::is_integral_v<S>) {
        RESTRIDE_EACH(k) x[k] = __builtin_convertvector(widen<S>(place<T, S>(slot, k)), Vector<T>);
    } else {
        T block[kUnits<T> * kUnit];
        for (int u = 0; u < kUnits<T>; ++u) {
            const char* from = slot.data + u * slot.down;
            for (int i = 0; i < kUnit; ++i) {
                if constexpr (std::is_same_v<S, Boolean>)
                    block[u * kUnit + i] = T(int(from[i] != 0));
                else
                    block[u * kUnit + i] = T(read<S>(from + i * sizeof(S)));
            }
        }
        RESTRIDE_EACH(k) x[k] = read<Vector<T>>(block + k * kCount<T>);
    }
}

// For a unit of small integers that are `kStep` bytes apart: where each piece of a vector is loaded
// from, and where its elements are in that piece. No piece reaches outside the unit.
template <class S, int kStep>
struct Spacing {
    static constexpr int kPiece = kMasked ? kWide : kLane, kEach = kPiece / 4;
    static constexpr int kLow = kStep < 0 ? (kUnit - 1) * kStep : 0;
    static constexpr int kHigh = (kStep < 0 ? 0 : (kUnit - 1) * kStep) + sizeof(S);
    static constexpr int kLoaded = kHigh - kLow < kPiece ? kHigh - kLow : kPiece;
    int starts[kUnit / kEach] = {};
    std::uint8_t positions[kUnit * 4] = {};

    constexpr Spacing() {
        for (int i = 0; i < kUnit; ++i) {
            const int first = (i / kEach * kEach + (kStep < 0 ? kEach - 1 : 0)) * kStep;
            const int start = starts[i / kEach] = first < kHigh - kLoaded ? first : kHigh - kLoaded;
            // A signed number goes to the top of its lane, and is shifted down.
            const int skipped = std::is_signed_v<S> ? 4 - sizeof(S) : 0;
            for (int byte = -skipped; byte < 4 - skipped; ++byte) {
                const bool is_own = 0 <= byte && byte < int(sizeof(S));
                positions[4 * i + skipped + byte] = is_own ? i * kStep + byte - start : kZero;
            }
        }
    }
};

template <class S, int kStep>
RESTRIDE_INLINE void load_spaced(Block<float>& x, const Slot& slot) {
    static constexpr Spacing<S, kStep> kSpacing;
    RESTRIDE_EACH(k) {
        const int first = k * kCount<float> % kUnit;
        const char* unit = slot.data + k * kCount<float> / kUnit * slot.down;
        const int* starts = kSpacing.starts + first / kSpacing.kEach;
        const Wide at = Wide::load(kSpacing.positions + 4 * first);
#if RESTRIDE_LANES >= 4
        const Wide picked = Wide{}.with(
            at.positions(), Wide::load(unit + *starts, first_bytes(kSpacing.kLoaded)), at);
#else
        const Wide picked = Wide::load_lanes([&](int n) { return unit + starts[n]; }).pick(at);
#endif
        x[k] = finished(__builtin_convertvector(
            read<Ints>(&picked) >> (std::is_signed_v<S> ? 32 - 8 * sizeof(S) : 0), Floats));
    }
}

template <bool kStream, class V>
RESTRIDE_INLINE void put(char* to, V value) {
    if constexpr (kStream && sizeof value >= kLane)
        read<Vec<sizeof value / kLane>>(&value).stream(to);
    else
        write(to, value);
}

// Stores a block of T, whose vector k is get(k), as elements of D. Integers wrap.
template <class T, class D, bool kStream, class Get>
RESTRIDE_INLINE void store_as(const Get& get, const Slot& slot) {
    using Element = std::decay_t<decltype(get(0)[0])>;
    constexpr int kAll = kUnits<T> * kUnit, kEach = kCount<D> < kUnit ? kCount<D> : kUnit;
    Element given[kAll];
    D block[kAll];
    RESTRIDE_EACH(k) write(given + k * kCount<T>, get(k));
    for (int i = 0; i < kAll; ++i) block[i] = D(given[i]);
    RESTRIDE_UNROLL for (int i = 0; i < kAll; i += kEach)
        put<kStream>(slot.data + i / kUnit * slot.down + i % kUnit * sizeof(D),
                     read<Vector<D, kEach>>(block + i));
}

// Libraries differ on a value outside D. One outside `Whole` raises FE_INVALID.
template <class T, class D, bool kStream>
RESTRIDE_INLINE void store_truncated(const Block<T>& x, const Slot& slot, Bits<T>& doubt) {
    constexpr bool kFits = sizeof(D) < 4 || std::is_same_v<D, std::int32_t>;
    using Whole = std::conditional_t<kFits, std::int32_t, std::int64_t>;
    using Unsigned = std::make_unsigned_t<Whole>;
    Vector<Unsigned, kCount<T>> seen{};
    const auto truncated = [&](int k) {
        const auto whole = __builtin_convertvector(x[k], Vector<Whole, kCount<T>>);
        seen |= (decltype(seen))whole - Unsigned(std::numeric_limits<D>::min());
        return whole;
    };
#if RESTRIDE_LANES == 2  // pixels, in a third of the instructions that wrapping would take
    if constexpr (std::is_same_v<T, float> && std::is_same_v<D, std::uint8_t>) {
        const auto pair = [&](int k) {
            return _mm256_packs_epi32((__m256i)truncated(k), (__m256i)truncated(k + 1));
        };
        const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
        RESTRIDE_UNROLL for (int k = 0; k < kVectors; k += 4) put<kStream>(
            place<T, D>(slot, k),
            _mm256_permutevar8x32_epi32(_mm256_packus_epi16(pair(k), pair(k + 2)), order));
    } else
#endif
        store_as<T, D, kStream>(truncated, slot);
    if constexpr (sizeof(D) < sizeof(Whole) || std::is_unsigned_v<D>)
        doubt |= __builtin_convertvector(seen >> (sizeof(D) < 8 ? 8 * sizeof(D) : 63), Bits<T>);
}

template <class T, class D, bool kStream>
RESTRIDE_INLINE void store(const Block<T>& x, const Slot& slot, Bits<T>& doubt) {
    if constexpr (std::is_same_v<T, D>) {
        RESTRIDE_EACH(k) put<kStream>(place<T>(slot, k), x[k]);
    } else if constexpr (std::is_same_v<D, Half>) {
        doubt_unusual_nans(x, doubt);
        RESTRIDE_EACH(k) put<kStream>(place<T, D>(slot, k), to_half(x[k], doubt));
    } else if constexpr (std::is_same_v<D, Brain>) {
        store_as<T, std::uint16_t, kStream>(
            [&](int k) { return round_to_brain(x[k], doubt) >> 16; }, slot);
    } else if constexpr (std::is_same_v<D, Boolean>) {
        store_as<T, std::uint8_t, kStream>([&](int k) { return (x[k] != 0) & 1; }, slot);
    } else if constexpr (std::is_floating_point_v<T> && std::is_integral_v<D>) {
        store_truncated<T, D, kStream>(x, slot, doubt);
    } else {
        store_as<T, D, kStream>([&](int k) { return x[k]; }, slot);
    }
}

}  // namespace
}  // namespace restride
