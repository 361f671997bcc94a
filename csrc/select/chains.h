// Turns the instructions of a computed box into chains.
#pragma once

#include "box.h"
#include "kernels/chain.h"

namespace restride {

constexpr int kMaxOperands = 32, kMaxInstructions = 128;

// Values are numbered: the operands first, and then the result of each instruction. The last one is
// the formula's result. `type` is that of the arguments, or for a cast the type to convert to.
struct Instruction {
    Op op;
    Type type;
    int arguments[3];
};

Index size_of(Type);
// The type of every value. Throws if an instruction does not suit its arguments.
std::vector<Type> checked_types(std::vector<Type> operands, const std::vector<Instruction>&);
// Whether the instructions can read an operand whose elements are `step` bytes apart.
bool reads_spaced(int operand, Type, Index step, const std::vector<Instruction>&,
                  const Arithmetic&);

// How a row holds an operand. A uniform operand has one value for the whole row.
struct Argument {
    enum Use { kUnused, kUniform, kVarying };
    Type type;
    Use use;
    Index step;
};

struct Chain {
    Type lane;
    std::vector<Link> links;
    std::vector<Link> quick;  // the same, with kTimesInverse for each division that allows it
};

// The first slots are the operands', and the last is the result's.
struct Chains {
    struct SlotInfo {
        Type type;
        bool uniform;
    };
    struct Inverse {
        int divisor, parts;  // slots
    };

    Chains(const std::vector<Argument>&, const std::vector<Instruction>&, const Arithmetic&);

    std::vector<Chain> uniform,
        varying;  // the first need to run only when a uniform operand changes
    std::vector<SlotInfo> slots;
    std::vector<int> constants;  // the uniform slots of floats that links calculate with
    std::vector<Inverse> inverses;
    double cycles = 0, quick_cycles = 0;  // estimates, for eight elements with AVX2
};

}  // namespace restride
