// The links of chains. Compiled once for each instruction set, and with no contraction into fused
// multiply-adds: each link rounds as the library's own step does.
#include "kernels/chain.h"
#include "kernels/operate.h"

namespace restride {
namespace {

using std::int16_t, std::int32_t, std::int64_t, std::int8_t;
using std::uint16_t, std::uint32_t, std::uint64_t, std::uint8_t;
using Function = Arithmetic::Function;

struct Call {
    bool stream, doubt;
};

// A block goes from link to link as arguments, which the calling convention keeps in registers.
#define RESTRIDE_PLACE const Link *link, const Slot *slots, Index row, Index column, Call *call
#if RESTRIDE_LANES >= 4
#define RESTRIDE_BLOCK(each) each(0), each(1), each(2), each(3)
#else
#define RESTRIDE_BLOCK(each) each(0), each(1), each(2), each(3), each(4), each(5), each(6), each(7)
#endif
#define RESTRIDE_PARAMETER(k) Words r##k
#define RESTRIDE_RECEIVED(k) (Vector<T>)r##k
#define RESTRIDE_PASSED(k) (Words) x[k]
#define RESTRIDE_LINK RESTRIDE_PLACE, RESTRIDE_BLOCK(RESTRIDE_PARAMETER)
#define RESTRIDE_NEXT                                            \
    reinterpret_cast<void (*)(RESTRIDE_LINK)>(link[1].function)( \
        link + 1, slots, row, column, call, RESTRIDE_BLOCK(RESTRIDE_PASSED))

RESTRIDE_INLINE Slot at(const Slot& slot, Index row, Index column) {
    return {slot.data + row * slot.down + column * slot.across, slot.down, 0};
}

template <class V>
RESTRIDE_INLINE void note(V doubt, Call* call) {
    if (__builtin_expect(any(doubt), 0)) call->doubt = true;
}

template <class T, class S, int kStep = sizeof(S)>
void load_link(RESTRIDE_PLACE) {
    Block<T> x;
    if constexpr (kStep == sizeof(S))
        load<T, S>(x, at(slots[link->slot], row, column));
    else
        load_spaced<S, kStep>(x, at(slots[link->slot], row, column));
    if constexpr (std::is_same_v<S, Half>) {
        Words doubt{};
        doubt_nans(x, doubt);
        note(doubt, call);
    }
    RESTRIDE_NEXT;
}

template <class T, class D>
void store_link(RESTRIDE_LINK) {
    const Block<T> x = {RESTRIDE_BLOCK(RESTRIDE_RECEIVED)};
    Bits<T> doubt{};
    const Slot slot = at(slots[link->slot], row, column);
    call->stream ? store<T, D, true>(x, slot, doubt) : store<T, D, false>(x, slot, doubt);
    if constexpr (!std::is_same_v<T, D>) note(doubt, call);
}

template <class T, class D>
void narrow_link(RESTRIDE_LINK) {
    Block<T> x = {RESTRIDE_BLOCK(RESTRIDE_RECEIVED)};
    Bits<T> doubt{};
    narrow<T, D>(x, doubt);
    if constexpr (kIsFloat<T>) note(doubt, call);
    RESTRIDE_NEXT;
}

template <class T, Op kOp>
void unary_link(RESTRIDE_LINK) {
    Block<T> x = {RESTRIDE_BLOCK(RESTRIDE_RECEIVED)};
    RESTRIDE_EACH(k) x[k] = finished(unary<T, kOp>(x[k]));
    RESTRIDE_NEXT;
}

template <class T, Op kOp, bool kUniform>
void binary_link(RESTRIDE_LINK) {
    Block<T> x = {RESTRIDE_BLOCK(RESTRIDE_RECEIVED)};
    Bits<T> doubt{};
    combine<T, kOp, kUniform>(x, kUniform ? slots[link->slot] : at(slots[link->slot], row, column),
                              doubt);
    if constexpr (kIsFloat<T> && (!kUniform || kOp == Op::kMinimum || kOp == Op::kMaximum))
        note(doubt, call);
    RESTRIDE_NEXT;
}

template <class T, bool kKeepIf>
void where_link(RESTRIDE_LINK) {
    Block<T> x = {RESTRIDE_BLOCK(RESTRIDE_RECEIVED)};
    const Slot other = at(slots[link->slot], row, column),
               condition = at(slots[link->condition], row, column);
    RESTRIDE_EACH(k) {
        const auto is_false = read<Bits<T>>(place<T>(condition, k)) == 0;
        const auto y = read<Vector<T>>(place<T>(other, k));
        x[k] = is_false ? (kKeepIf ? y : x[k]) : (kKeepIf ? x[k] : y);
    }
    RESTRIDE_NEXT;
}

#ifdef RESTRIDE_FMA
template <class T = float>
void times_inverse_link(RESTRIDE_LINK) {
    Block<T> x = {RESTRIDE_BLOCK(RESTRIDE_RECEIVED)};
    const char* parts = slots[link->slot].data;
    const Floats high = read<float>(parts) - Floats{}, low = read<float>(parts + 4) - Floats{};
    RESTRIDE_EACH(k) x[k] = finished<Floats>(RESTRIDE_FMA(x[k], high, x[k] * low));
    RESTRIDE_NEXT;
}
#endif

template <class F>
Function erased(F* function) {
    return reinterpret_cast<Function>(function);
}

// Calls `visit` with a value of the C++ type that stands for `type`.
template <class Visit>
Function with_type(Type type, const Visit& visit) {
    switch (type) {
        case Type::kBool:
            return visit(Boolean{});
        case Type::kU8:
            return visit(uint8_t{});
        case Type::kI8:
            return visit(int8_t{});
        case Type::kU16:
            return visit(uint16_t{});
        case Type::kI16:
            return visit(int16_t{});
        case Type::kU32:
            return visit(uint32_t{});
        case Type::kI32:
            return visit(int32_t{});
        case Type::kU64:
            return visit(uint64_t{});
        case Type::kI64:
            return visit(int64_t{});
        case Type::kF16:
            return visit(Half{});
        case Type::kBF16:
            return visit(Brain{});
        case Type::kF32:
            return visit(float{});
        default:
            return visit(double{});
    }
}

template <class T>
constexpr bool kIsLane = sizeof(T) >= 4 && !std::is_same_v<T, uint32_t>;
template <class T, class S>
constexpr bool kConverts =
    kIsLane<T> && (kIsHalf<S> ? std::is_same_v<T, float> : kIsFloat<T> || !kIsFloat<S>);

template <class Visit>
Function with_types(Type lane, Type other, const Visit& visit) {
    return with_type(lane, [&](auto t) {
        using T = decltype(t);
        return with_type(other, [&](auto s) -> Function {
            if constexpr (kConverts<T, decltype(s)>) return visit(T{}, s);
            return nullptr;
        });
    });
}

// The loads with gaps are those of pixels and of stereo sound, forwards and mirrored.
template <class S, int... kSteps>
Function spaced_load(Index step) {
    Function found = nullptr;
    ((found = step == kSteps ? erased(load_link<float, S, kSteps>) : found), ...);
    return found;
}

Function load_for(Type lane, Type from, Index step) {
    return with_types(lane, from, [&](auto t, auto s) -> Function {
        using T = decltype(t);
        using S = decltype(s);
        if (step == sizeof(S)) return erased(load_link<T, S>);
        if (lane != Type::kF32) return nullptr;
        if constexpr (std::is_same_v<S, uint8_t>) return spaced_load<S, 2, 3, 4, -1, -3, -4>(step);
        if constexpr (std::is_integral_v<S> && sizeof(S) == 2) return spaced_load<S, 4, -2>(step);
        return nullptr;
    });
}

Function store_for(Type lane, Type to) {
    return with_types(lane, to,
                      [](auto t, auto d) { return erased(store_link<decltype(t), decltype(d)>); });
}

template <class T, Op... kOps>
Function binary_for(Op op, bool uniform) {
    Function found = nullptr;
    ((found = op != kOps
                  ? found
                  : erased(uniform ? binary_link<T, kOps, true> : binary_link<T, kOps, false>)),
     ...);
    return found;
}

Function operate_for(Type lane, Op op, Type type, bool uniform) {
    return with_types(lane, type, [&](auto t, auto d) -> Function {
        using T = decltype(t);
        using D = decltype(d);
        if constexpr (kIsHalf<D> ||
                      (!kIsFloat<T> && std::is_integral_v<D> && sizeof(D) < sizeof(T)))
            if (op == Op::kCast) return erased(narrow_link<T, D>);
        if (op == Op::kNegative) return erased(unary_link<T, Op::kNegative>);
        if (op == Op::kAbsolute) return erased(unary_link<T, Op::kAbsolute>);
        if (op == Op::kWhere) return erased(where_link<T, true>);
        if (op == Op::kWhereNot) return erased(where_link<T, false>);
        if constexpr (std::is_same_v<T, double>)
            if (op == Op::kRoundToOdd) return erased(unary_link<T, Op::kRoundToOdd>);
#ifdef RESTRIDE_FMA
        if (op == Op::kTimesInverse && lane == Type::kF32) return erased(times_inverse_link<>);
#endif
        if constexpr (kIsFloat<T>) {
            if (op == Op::kRound) return erased(unary_link<T, Op::kRound>);
            if (const Function found =
                    binary_for<T, Op::kDivide, Op::kDivideInto, Op::kEitherMinimum,
                               Op::kEitherMaximum>(op, uniform))
                return found;
        }
        return binary_for<T, Op::kAdd, Op::kSubtract, Op::kSubtractFrom, Op::kMultiply,
                          Op::kMinimum, Op::kMaximum, Op::kLess, Op::kLessEqual, Op::kGreater,
                          Op::kGreaterEqual, Op::kEqual, Op::kNotEqual>(op, uniform);
    });
}

bool run(const Link* links, Type lane, const Slot* slots, Index rows, Index columns, bool stream,
         PrefetchQueue& queue) {
    const auto first = reinterpret_cast<void (*)(RESTRIDE_PLACE)>(links->function);
    const bool is_wide = lane != Type::kF32 && lane != Type::kI32;
    Prefetcher prefetcher(queue);
    Call call{stream, false};
    for (Index row = 0; row < rows; row += 2) {
        for (Index column = 0; column < columns; ++column) {
            prefetcher.step();
            first(links, slots, row, column, &call);
            if (is_wide) first(links, slots, row + 1, column, &call);
        }
    }
#ifdef __AVX__
    _mm256_zeroupper();  // a function that takes vectors leaves this to its caller
#endif
    return call.doubt;
}

template <class T>
void look_up_as(Slot target, Slot source, Index step, const T* table, Index rows, Index columns,
                bool stream, PrefetchQueue& queue) {
    constexpr int kEach = kLane / sizeof(T);
    Prefetcher prefetcher(queue);
    for (Index row = 0; row < rows; ++row) {
        for (Index column = 0; column < columns; ++column) {
            if (row % 2 == 0) prefetcher.step();
            const auto* from = reinterpret_cast<const uint8_t*>(at(source, row, column).data);
            char* to = at(target, row, column).data;
            RESTRIDE_UNROLL for (int done = 0; done < kUnit; done += kEach, to += kLane) {
                if (done) from = opaque(from + kEach * step);
                Vector<T, kEach> found;
                RESTRIDE_UNROLL for (int i = 0; i < kEach; ++i) found[i] = table[from[i * step]];
                stream ? read<Vec<1>>(&found).stream(to) : write(to, found);
            }
        }
    }
}

void look_up(Slot to, Slot from, Index step, const char* table, Index width, Index rows,
             Index columns, bool stream, PrefetchQueue& queue) {
    const auto as = [&](auto element) {
        look_up_as(to, from, step, (const decltype(element)*)table, rows, columns, stream, queue);
    };
    width == 1   ? as(uint8_t{})
    : width == 2 ? as(uint16_t{})
    : width == 4 ? as(uint32_t{})
                 : as(uint64_t{});
}

}  // namespace

extern const Arithmetic RESTRIDE_ARITHMETIC;
const Arithmetic RESTRIDE_ARITHMETIC = {kUnit, load_for, operate_for, store_for, run, look_up};

}  // namespace restride
