// Vectors of one, two or four 16-byte lanes, so that one kernel source serves SSE, NEON, AVX2 and
// AVX-512.
#pragma once

#include <cstring>

#include "kernels/kernels.h"

#if defined(RESTRIDE_EMULATE_AVX512) && RESTRIDE_LANES == 4
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#elif defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace restride {
namespace {

// Every Vec has:
//   load, store, stream        the whole vector; stream needs it aligned and bypasses the cache
//   zip<Width, High>           interleaves the low or the high halves of two vectors' lanes
// those of up to two lanes have:
//   load_lanes, store_lanes    lane n at place(n)
//   store_packed               the first 12 bytes of each lane, side by side in memory
//   splat                      the same 16 bytes in every lane
//   pick                       bytes of a lane by position; a position of 0x80 gives zero
// and the one of a single lane can load 12 bytes, and stream just the bytes that a mask marks.
template <int Lanes>
struct Vec;

#if defined(__x86_64__)

inline void fence() { _mm_sfence(); }

#define RESTRIDE_X86_OPERATIONS(prefix, type, bits)                                            \
    type v;                                                                                    \
    static Vec load(const void* p) { return {prefix##_loadu_si##bits((const type*)p)}; }       \
    void store(void* p) const { prefix##_storeu_si##bits((type*)p, v); }                       \
    Vec pick(Vec at) const { return {prefix##_shuffle_epi8(v, at.v)}; }                        \
    Vec operator|(Vec b) const { return {prefix##_or_si##bits(v, b.v)}; }                      \
    Vec operator&(Vec b) const { return {prefix##_and_si##bits(v, b.v)}; }                     \
    template <int Width, bool High>                                                            \
    Vec zip(Vec b) const {                                                                     \
        if (Width == 1)                                                                        \
            return {High ? prefix##_unpackhi_epi8(v, b.v) : prefix##_unpacklo_epi8(v, b.v)};   \
        if (Width == 2)                                                                        \
            return {High ? prefix##_unpackhi_epi16(v, b.v) : prefix##_unpacklo_epi16(v, b.v)}; \
        if (Width == 4)                                                                        \
            return {High ? prefix##_unpackhi_epi32(v, b.v) : prefix##_unpacklo_epi32(v, b.v)}; \
        return {High ? prefix##_unpackhi_epi64(v, b.v) : prefix##_unpacklo_epi64(v, b.v)};     \
    }

template <>
struct Vec<1> {
    RESTRIDE_X86_OPERATIONS(_mm, __m128i, 128)
    void stream(void* p) const { _mm_stream_si128((__m128i*)p, v); }
    void stream(char* p, Vec mask) const { _mm_maskmoveu_si128(v, mask.v, p); }
    static Vec splat(const void* p) { return load(p); }
    static Vec load_packed(const char* p) {
        std::int32_t rest;
        std::memcpy(&rest, p + 8, 4);
        return {_mm_unpacklo_epi64(_mm_loadl_epi64((const __m128i*)p), _mm_cvtsi32_si128(rest))};
    }
    void store_packed(char* p) const {
        const std::int32_t rest = _mm_cvtsi128_si32(_mm_unpackhi_epi64(v, v));
        _mm_storel_epi64((__m128i*)p, v);
        std::memcpy(p + 8, &rest, 4);
    }
    template <class Place>
    static Vec load_lanes(Place place) {
        return load(place(0));
    }
    template <class Place>
    void store_lanes(Place place) const {
        store(place(0));
    }
};

#if RESTRIDE_LANES >= 2
template <>
struct Vec<2> {
    RESTRIDE_X86_OPERATIONS(_mm256, __m256i, 256)
    void stream(void* p) const { _mm256_stream_si256((__m256i*)p, v); }
    static Vec splat(const void* p) { return {_mm256_broadcastsi128_si256(Vec<1>::load(p).v)}; }
    template <class Place>
    static Vec load_lanes(Place place) {
        const __m256i low = _mm256_castsi128_si256(Vec<1>::load(place(0)).v);
        return {_mm256_inserti128_si256(low, Vec<1>::load(place(1)).v, 1)};
    }
    template <class Place>
    void store_lanes(Place place) const {
        Vec<1>{_mm256_castsi256_si128(v)}.store(place(0));
        Vec<1>{_mm256_extracti128_si256(v, 1)}.store(place(1));
    }
    void store_packed(char* p) const {
        const Vec ends{_mm256_permutevar8x32_epi32(v, _mm256_setr_epi32(0, 1, 2, 4, 2, 4, 5, 6))};
        ends.store_lanes([&](int n) { return p + 8 * n; });
    }
};
#endif

#if RESTRIDE_LANES >= 4
using Mask = std::uint64_t;  // a bit for each byte
inline Mask first_bytes(Index count) { return ~Mask{0} >> (kLine - count); }

// Bytes outside a mask are not touched, so they need not exist.
template <>
struct Vec<4> {
    RESTRIDE_X86_OPERATIONS(_mm512, __m512i, 512)
#ifdef RESTRIDE_EMULATE_AVX512    // what SIMDe lacks
    void stream(void* p) const {  // these fault on misalignment as the real one would
        for (int half : {0, 32}) Vec<2>::load((const char*)&v + half).stream((char*)p + half);
    }
    static Vec load(const char* p, Mask mask) {
        char bytes[kLine];
        for (int i = 0; i < kLine; ++i) bytes[i] = mask >> i & 1 ? p[i] : 0;
        return load(bytes);
    }
    void store(char* p, Mask mask) const {
        for (int i = 0; i < kLine; ++i)
            if (mask >> i & 1) p[i] = ((const char*)&v)[i];
    }
#else
    void stream(void* p) const { _mm512_stream_si512((__m512i*)p, v); }
    static Vec load(const char* p, Mask mask) { return {_mm512_maskz_loadu_epi8(mask, p)}; }
    void store(char* p, Mask mask) const { _mm512_mask_storeu_epi8(p, mask, v); }
#endif
    // Transposes the lanes of four vectors.
    static void swap_lanes(Vec (&x)[4]) {
        for (int round = 0; round < 2; ++round) {
            const __m512i a = x[0].v, b = x[1].v, c = x[2].v, d = x[3].v;
            x[0].v = _mm512_shuffle_i32x4(a, b, 0x88), x[1].v = _mm512_shuffle_i32x4(c, d, 0x88);
            x[2].v = _mm512_shuffle_i32x4(a, b, 0xdd), x[3].v = _mm512_shuffle_i32x4(c, d, 0xdd);
        }
    }
    Mask positions() const { return ~Mask{_mm512_movepi8_mask(v)}; }  // the bytes below 0x80
    // Replaces the bytes in `mask` with bytes from anywhere in `from`.
    Vec with(Mask mask, Vec from, Vec at) const {
        return {_mm512_mask_permutexvar_epi8(v, mask, at.v, from.v)};
    }
    Vec with(Mask mask, Vec from) const { return {_mm512_mask_blend_epi8(mask, v, from.v)}; }
    // The bytes at these positions in `low` and `high`, side by side.
    Vec pick_from(Vec low, Vec high) const { return {_mm512_permutex2var_epi8(low.v, v, high.v)}; }
};
#endif

#else  // One lane in the compiler's own vector type, with NEON's table lookup where it exists.

inline void fence() {}

template <>
struct Vec<1> {
    typedef std::uint8_t Bytes __attribute__((vector_size(16)));
    Bytes v;

    static Vec load(const void* p) {
        Vec result;
        std::memcpy(&result.v, p, kLane);
        return result;
    }
    void store(void* p) const { std::memcpy(p, &v, kLane); }
    void stream(void* p) const { store(p); }
    void stream(char* p, Vec mask) const {
        for (int i = 0; i < kLane; ++i)
            if (mask.v[i]) p[i] = v[i];
    }
    static Vec splat(const void* p) { return load(p); }
    static Vec load_packed(const char* p) {
        Vec result{};
        std::memcpy(&result.v, p, 12);
        return result;
    }
    void store_packed(char* p) const { std::memcpy(p, &v, 12); }
    template <class Place>
    static Vec load_lanes(Place place) {
        return load(place(0));
    }
    template <class Place>
    void store_lanes(Place place) const {
        store(place(0));
    }
    Vec operator|(Vec b) const { return {v | b.v}; }
    Vec operator&(Vec b) const { return {v & b.v}; }

    Vec pick(Vec at) const {
#ifdef __aarch64__
        return {(Bytes)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)at.v)};
#else
        Vec result;
        for (int i = 0; i < kLane; ++i) result.v[i] = at.v[i] < kLane ? v[at.v[i]] : 0;
        return result;
#endif
    }
    template <int Width, bool High>
    Vec zip(Vec b) const {
#define RESTRIDE_AT(i) (i / Width % 2 * 16 + High * 8 + i / Width / 2 * Width + i % Width)
#define RESTRIDE_AT4(a, b, c, d) RESTRIDE_AT(a), RESTRIDE_AT(b), RESTRIDE_AT(c), RESTRIDE_AT(d)
        return {__builtin_shufflevector(v, b.v, RESTRIDE_AT4(0, 1, 2, 3), RESTRIDE_AT4(4, 5, 6, 7),
                                        RESTRIDE_AT4(8, 9, 10, 11), RESTRIDE_AT4(12, 13, 14, 15))};
    }
};

#endif

}  // namespace
}  // namespace restride
