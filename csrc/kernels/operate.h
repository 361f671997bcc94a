// Arithmetic on a block in registers.
#pragma once

#include "kernels/convert.h"

namespace restride {
namespace {

template <class T>
constexpr bool kIsFloat = std::is_floating_point_v<T>;
// Integers wrap, which C++ defines only for unsigned ones.
template <class T>
using Wrapping = std::conditional_t<kIsFloat<T>, Vector<T>, Bits<T>>;

// Rounds or wraps the block to the values of a type that is narrower than its lanes.
template <class T, class D>
RESTRIDE_INLINE void narrow(Block<T>& x, Bits<T>& doubt) {
    if constexpr (std::is_same_v<D, Half>) {
        doubt_nans(x, doubt);
        RESTRIDE_EACH(k) x[k] = from_half(to_half(x[k], doubt));
    } else if constexpr (std::is_same_v<D, Brain>) {
        RESTRIDE_EACH(k) x[k] = (Floats)round_to_brain(x[k], doubt);
    } else {
        constexpr T kMask = (T{1} << 8 * sizeof(D)) - 1,
                    kSign = std::is_signed_v<D> ? kMask / 2 + 1 : 0;
        RESTRIDE_EACH(k) x[k] = ((x[k] & kMask) ^ kSign) - kSign;
    }
}

// To the nearest whole number, and a half to the even one.
template <class T>
RESTRIDE_INLINE Vector<T> round_even(Vector<T> x) {
#if RESTRIDE_LANES == 2
    if constexpr (sizeof(T) == 4)
        return _mm256_round_ps(x, _MM_FROUND_NEARBYINT);
    else
        return _mm256_round_pd(x, _MM_FROUND_NEARBYINT);
#else
    // Every number from `whole` on is whole, so adding it rounds.
    const Vector<T> whole = Vector<T>{} + 1 / std::numeric_limits<T>::epsilon();
    const Bits<T> size = (Bits<T>)x << 1 >> 1;
    const Bits<T> rounded = (Bits<T>)(((Vector<T>)size + whole) - whole) | ((Bits<T>)x ^ size);
    return size < (Bits<T>)whole ? (Vector<T>)rounded : x;
#endif
}

#if defined(__AVX512F__)
#define RESTRIDE_FMA _mm512_fmadd_ps
#elif defined(__FMA__)
#define RESTRIDE_FMA _mm256_fmadd_ps
#elif defined(__aarch64__)
#define RESTRIDE_FMA(a, b, c) vfmaq_f32(c, a, b)
#endif

template <class T, Op kOp>
RESTRIDE_INLINE Vector<T> unary(Vector<T> x) {
    using V = Vector<T>;
    if constexpr (kOp == Op::kNegative) {
        return (V)(-(Wrapping<T>)x);
    } else if constexpr (kOp == Op::kRound) {
        return round_even<T>(x);
    } else if constexpr (kOp == Op::kRoundToOdd) {
        // To 13 bits, with the last one set if any was lost. Rounding this to a 16-bit float gives
        // what rounding the float64 would. float32 holds 13 bits even of bfloat16's subnormals.
        constexpr std::uint64_t kLost = (std::uint64_t{1} << 40) - 1;
        return (V)(((Bits<T>)x | (((Bits<T>)x & kLost) + kLost)) & ~kLost);
    } else if constexpr (kIsFloat<T>) {
        return (V)((Bits<T>)x & (~Bits<T>{} >> 1));
    } else {
        return x < 0 ? (V)(-(Wrapping<T>)x) : x;
    }
}

// A comparison with NaN raises FE_INVALID, and so leaves a minimum or a maximum to the library.
template <class T, Op kOp>
RESTRIDE_INLINE Vector<T> binary(Vector<T> a, Vector<T> b) {
    using V = Vector<T>;
    const auto truth = [](auto mask) { return (V)((Bits<T>)mask & (Bits<T>)(V{} + 1)); };
    if constexpr (kOp == Op::kAdd) return (V)((Wrapping<T>)a + (Wrapping<T>)b);
    if constexpr (kOp == Op::kSubtract) return (V)((Wrapping<T>)a - (Wrapping<T>)b);
    if constexpr (kOp == Op::kSubtractFrom) return (V)((Wrapping<T>)b - (Wrapping<T>)a);
    if constexpr (kOp == Op::kMultiply) return (V)((Wrapping<T>)a * (Wrapping<T>)b);
    if constexpr (kOp == Op::kDivide) return a / b;
    if constexpr (kOp == Op::kDivideInto) return b / a;
    if constexpr (kOp == Op::kMinimum || kOp == Op::kEitherMinimum) return a < b ? a : b;
    if constexpr (kOp == Op::kMaximum || kOp == Op::kEitherMaximum) return a > b ? a : b;
    if constexpr (kOp == Op::kLess) return truth(a < b);
    if constexpr (kOp == Op::kLessEqual) return truth(a <= b);
    if constexpr (kOp == Op::kGreater) return truth(a > b);
    if constexpr (kOp == Op::kGreaterEqual) return truth(a >= b);
    if constexpr (kOp == Op::kEqual) return truth(a == b);
    if constexpr (kOp == Op::kNotEqual) return truth(a != b);
}

// With `kUniform` the slot holds one value, and the caller has seen to it if that is NaN.
template <class T, Op kOp, bool kUniform>
RESTRIDE_INLINE void combine(Block<T>& x, const Slot& slot, Bits<T>& doubt) {
    using V = Vector<T>;
    const auto other = [&](int k) { return read<V>(kUniform ? slot.data : place<T>(slot, k)); };
    if constexpr (kIsFloat<T> && (kOp == Op::kMinimum || kOp == Op::kMaximum)) {
        // Libraries differ on which of 0 and -0 is the larger.
        const Bits<T> sign = ~(~Bits<T>{} >> 1);
        if (!kUniform || read<T>(slot.data) == 0) {
            RESTRIDE_EACH(k) {
                const Bits<T> tie = (Bits<T>)((Bits<T>)x[k] == ((Bits<T>)other(k) ^ sign));
                doubt |= kUniform ? tie : tie & (Bits<T>)(x[k] == 0);
            }
        }
    } else if constexpr (kIsFloat<T> && !kUniform &&
                         (kOp <= Op::kDivide || kOp == Op::kSubtractFrom ||
                          kOp == Op::kDivideInto)) {
        // Which of two NaNs survives depends on the order that a library's compiler gave them.
        if (__builtin_expect(has_nan<T>(x), 0)) {
            RESTRIDE_EACH(k) {
                const V y = read<V>(opaque(place<T>(slot, k)));
                doubt |= (Bits<T>)((x[k] != x[k]) & (y != y)) & ((Bits<T>)x[k] ^ (Bits<T>)y);
            }
        }
    }
    RESTRIDE_EACH(k) x[k] = finished(binary<T, kOp>(x[k], other(k)));
}

}  // namespace
}  // namespace restride
