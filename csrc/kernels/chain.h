// What the arithmetic kernels are given. A chain is a list of small functions, its links. The first
// loads a block of elements into vector registers, each passes the registers on to the next, and
// the last stores them. So any formula runs from registers, and nothing is compiled at run time.
#pragma once

#include "kernels/kernels.h"

namespace restride {

// These two lists are repeated in src/restride/_plan/formula.py.
// clang-format off
enum class Type : std::uint8_t {
    kBool, kU8, kI8, kU16, kI16, kU32, kI32, kU64, kI64, kF16, kBF16, kF32, kF64
};
enum class Op : std::uint8_t {
    kCast, kNegative, kAbsolute, kRound,  // one argument
    kAdd, kSubtract, kMultiply, kDivide, kMinimum, kMaximum,
    kLess, kLessEqual, kEqual, kNotEqual,  // these give a bool
    kWhere,
    // Only links have the rest. These five have their arguments exchanged.
    kSubtractFrom, kDivideInto, kGreater, kGreaterEqual, kWhereNot,
    kEitherMinimum, kEitherMaximum,  // of 0 and -0 they may give either
    kRoundToOdd,    // the first half of a cast from float64 to a 16-bit float
    kTimesInverse,  // x * high + x * low, with both parts of 1 / d in the slot; not always x / d
};
// clang-format on

// Elements come in units of Arithmetic::unit. The units of a call form a grid, whose rows are
// `down` bytes apart and whose columns `across`.
struct Slot {
    char* data;
    Index down, across;
};

struct Link {
    void (*function)();  // its true type is private to the kernels
    int slot, condition;
};

// `lane` is the type in the registers: int32, int64, uint64, float32 or float64.
struct Arithmetic {
    using Function = void (*)();
    Index unit;

    // Elements are `step` bytes apart within a unit. Null if there is no such load: an integer lane
    // loads only integers, only float32 loads the 16-bit floats, and few loads take gaps.
    Function (*load)(Type lane, Type from, Index step);
    // Combines the block with the slot, which holds the lane's type. A cast rounds or wraps it to
    // the values of `type`. A comparison gives 1 or 0. Null if there is no such link.
    Function (*operate)(Type lane, Op, Type type, bool uniform);
    Function (*store)(Type lane, Type to);

    // Takes an even number of rows. Returns true if it met a value on which libraries disagree,
    // such as two different NaNs in one sum. Other such values raise FE_INVALID. To stream, each
    // unit of the result must be aligned whole vectors.
    bool (*run)(const Link*, Type lane, const Slot*, Index rows, Index columns, bool stream,
                PrefetchQueue&);
    // Replaces each byte of `from` by that element of the table, whose elements have `width` bytes.
    void (*look_up)(Slot to, Slot from, Index step, const char* table, Index width, Index rows,
                    Index columns, bool stream, PrefetchQueue&);
};

}  // namespace restride
