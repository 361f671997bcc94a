// A box whose elements are computed from several operands, and the shape of its tiles.
#pragma once

#include "select/formula.h"

namespace restride {

struct Operand {
    Index source, src, width;
    Type type;  // not used if the box only copies
    // If `index` is not -1, that operand holds int32 or int64 positions on an axis of `length`
    // elements. Each element is read position * step bytes further. Negative ones count from the
    // end.
    int index;
    Index length, step;
};

struct Axis {
    Index count, dst;
    std::vector<Index> src;  // the step of each operand
};

// With no instructions, it copies operand 0.
struct ComputedBox {
    Index dst, width;
    std::vector<Axis> axes;
    std::vector<Operand> operands;
    std::vector<Instruction> instructions;

    // Drops axes of one element and sorts the others by output step. Throws unless the box is
    // valid.
    void normalise();

    Nest written() const;
    Range reach(std::size_t operand) const;  // of its source, for any indices
    bool is_index(std::size_t operand) const;
    bool picks_along(std::size_t operand, const Axis&) const;  // its index changes on that axis
    Index bytes_read(std::size_t operand) const;  // a byte that is read again counts once
    std::size_t lead() const;                     // the operand that the tiles are shaped for
    // The axes along which the lead operand moves, by the size of its step.
    std::vector<std::size_t> lead_order() const;
};

// The extent of a tile on each axis.
std::vector<Index> choose_extents(const ComputedBox&);

}  // namespace restride
