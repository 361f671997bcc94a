// Vectors of one, two or four 16-byte lanes. No operation crosses lanes, so one kernel source
// serves SSE, NEON, AVX2 and AVX-512. Only kernels.cpp includes this.
#pragma once

#include <cstring>

#include "kernels.h"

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
//   load, store, stream      the whole vector; stream needs it aligned and bypasses the cache
//   load_lanes, store_lanes  lane n at place(n)
//   splat                    the same 16 bytes in every lane
//   pick                     bytes by position; a position of 0x80 gives zero
//   zip<Width, High>         interleaves the low or the high halves of two vectors' lanes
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
    static Vec splat(const void* p) { return load(p); }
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
};
#endif

#if RESTRIDE_LANES >= 4
template <>
struct Vec<4> {
    RESTRIDE_X86_OPERATIONS(_mm512, __m512i, 512)
#ifdef RESTRIDE_EMULATE_AVX512
    void stream(void* p) const {  // SIMDe lacks it; these fault on misalignment as it would
        for (int half : {0, 32}) Vec<2>::load((const char*)&v + half).stream((char*)p + half);
    }
#else
    void stream(void* p) const { _mm512_stream_si512((__m512i*)p, v); }
#endif
    static Vec splat(const void* p) { return {_mm512_broadcast_i32x4(Vec<1>::load(p).v)}; }
    template <class Place>
    static Vec load_lanes(Place place) {
        __m512i all = _mm512_castsi128_si512(Vec<1>::load(place(0)).v);
        all = _mm512_inserti32x4(all, Vec<1>::load(place(1)).v, 1);
        all = _mm512_inserti32x4(all, Vec<1>::load(place(2)).v, 2);
        return {_mm512_inserti32x4(all, Vec<1>::load(place(3)).v, 3)};
    }
    template <class Place>
    void store_lanes(Place place) const {
        Vec<1>{_mm512_castsi512_si128(v)}.store(place(0));
        Vec<1>{_mm512_extracti32x4_epi32(v, 1)}.store(place(1));
        Vec<1>{_mm512_extracti32x4_epi32(v, 2)}.store(place(2));
        Vec<1>{_mm512_extracti32x4_epi32(v, 3)}.store(place(3));
    }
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
    static Vec splat(const void* p) { return load(p); }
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
