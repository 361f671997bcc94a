#include "select/chains.h"

#include <algorithm>
#include <stdexcept>

namespace restride {

namespace {

bool is_float(Type type) { return type >= Type::kF16; }
bool is_half(Type type) { return type == Type::kF16 || type == Type::kBF16; }
bool compares(Op op) { return Op::kLess <= op && op <= Op::kNotEqual; }
bool divides(Op op) { return op == Op::kDivide || op == Op::kDivideInto; }
int arity(Op op) { return op <= Op::kRound ? 1 : op == Op::kWhere ? 3 : 2; }

Type lane_of(Type type) {
    if (is_half(type)) return Type::kF32;
    return type == Type::kU32 ? Type::kI64 : type < Type::kU32 ? Type::kI32 : type;
}

Op exchanged(Op op) {
    switch (op) {
        case Op::kSubtract:
            return Op::kSubtractFrom;
        case Op::kDivide:
            return Op::kDivideInto;
        case Op::kLess:
            return Op::kGreater;
        case Op::kLessEqual:
            return Op::kGreaterEqual;
        case Op::kWhere:
            return Op::kWhereNot;
        default:
            return op;
    }
}

Op of_either_sign(Op op) {
    return op == Op::kMinimum ? Op::kEitherMinimum : op == Op::kMaximum ? Op::kEitherMaximum : op;
}

// Follows each instruction back through one argument, for as long as that can stay in registers.
// The other arguments are computed before, by chains of their own.
class Compiler {
  public:
    Compiler(Chains& chains, const std::vector<Argument>& operands,
             const std::vector<Instruction>& instructions, const Arithmetic& arithmetic)
        : chains_(chains),
          instructions_(instructions),
          arithmetic_(arithmetic),
          operands_(int(operands.size())) {
        std::vector<Type> types;
        for (const Argument& operand : operands) types.push_back(operand.type);
        for (const Type type : checked_types(types, instructions))
            values_.push_back({type, size_of(type)});
        for (int i = 0; i < operands_; ++i) {
            values_[i].uniform = operands[i].use == Argument::kUniform;
            values_[i].slot = add_slot(types[i], values_[i].uniform);
            values_[i].step = operands[i].step;
        }
        for (std::size_t i = operands_; i < values_.size(); ++i) {
            const Instruction& instruction = instructions[i - operands_];
            for (int k = 0; k < arity(instruction.op); ++k) {
                Value& argument = values_[instruction.arguments[k]];
                ++argument.readers, values_[i].uniform &= argument.uniform;
            }
        }
        find_signs_of_zero();
    }

    void compile() {
        Open last = open(int(values_.size()) - 1);
        last.uniform = false;
        close(last, values_.back().type);
    }

  private:
    struct Value {
        Type type;
        Index step;
        bool uniform = true;
        int readers = 0, slot = -1;
        bool shows_sign = false;  // whether 0 and -0 here can give different results
    };
    struct Step {
        Op op;
        Type type;
        int other = -1, condition = 0;
    };
    struct Open {  // a chain that has no store yet
        Type lane, from;
        int source;
        Index step;
        bool uniform;
        std::vector<Step> steps = {};
        bool must_store = false;  // the value has its type only once it is stored
    };

    // A picture is clipped at 0 and then cast to bytes. That a minimum of 0 and -0 has no one right
    // sign does not matter there, so the library need not run the pass.
    void find_signs_of_zero() {
        values_.back().shows_sign = true;
        for (int i = int(values_.size()) - 1; i >= operands_; --i) {
            const auto& [op, type, arguments] = instructions_[i - operands_];
            const bool passes_on = values_[i].shows_sign && is_float(values_[i].type);
            for (int k = 0; k < arity(op); ++k)
                values_[arguments[k]].shows_sign |= passes_on || (op == Op::kDivide && k == 1);
        }
    }

    int add_slot(Type type, bool uniform) {
        chains_.slots.push_back({type, uniform});
        return int(chains_.slots.size()) - 1;
    }

    int close(Open open, Type type) {
        const Type lane = open.lane;
        // A store narrows by itself.
        if (!open.steps.empty() && open.steps.back().op == Op::kCast &&
            open.steps.back().type == type)
            open.steps.pop_back();
        Chain chain{lane, {{arithmetic_.load(lane, open.from, open.step), open.source, 0}}, {}};
        chain.quick = chain.links;
        double cycles = 2, quick_cycles = 2;
        for (const auto& [op, narrowed, other, condition] : open.steps) {
            const bool uniform = other >= 0 && chains_.slots[other].uniform;
            Link link{arithmetic_.operate(lane, op, narrowed, uniform), other, condition};
            chain.links.push_back(link);
            if (uniform && is_float(lane) && op != Op::kWhere && op != Op::kWhereNot)
                chains_.constants.push_back(other);
            const auto inverse = arithmetic_.operate(lane, Op::kTimesInverse, lane, true);
            const bool is_quick = op == Op::kDivide && uniform && !open.uniform && inverse;
            if (is_quick) {
                link = {inverse, add_slot(lane, true), 0};
                chains_.inverses.push_back({other, link.slot});
            }
            chain.quick.push_back(link);
            cycles += divides(op) ? 3 : 1, quick_cycles += divides(op) && !is_quick ? 3 : 1;
        }
        const Link store{arithmetic_.store(lane, type), add_slot(type, open.uniform), 0};
        chain.links.push_back(store), chain.quick.push_back(store);
        if (!open.uniform) {
            chains_.cycles += cycles * double(size_of(lane)) / 4;
            chains_.quick_cycles += quick_cycles * double(size_of(lane)) / 4;
        }
        (open.uniform ? chains_.uniform : chains_.varying).push_back(std::move(chain));
        return store.slot;
    }

    int stored(int number) {
        Value& value = values_[number];
        if (value.slot < 0) value.slot = close(open(number), value.type);
        return value.slot;
    }

    Open loaded(int number, Type lane) {
        const Value& value = values_[number];
        const Open chain{lane, value.type, stored(number), value.step, value.uniform};
        if (arithmetic_.load(lane, value.type, value.step)) return chain;
        // Only float32 lanes load elements with gaps, and they hold each of those exactly.
        return {lane, lane, close(loaded(number, Type::kF32), lane), size_of(lane), value.uniform};
    }

    int stored_as(int number, Type lane) {
        return values_[number].type == lane ? stored(number) : close(loaded(number, lane), lane);
    }

    bool is_private(int number) const {
        return values_[number].slot < 0 && values_[number].readers == 1;
    }

    // A chain that ends with this value, in the lanes of its type.
    Open continued(int number, bool uniform) {
        Value& value = values_[number];
        if (is_private(number) && value.uniform == uniform) {
            Open chain = open(number);
            if (!chain.must_store) return chain;
            value.slot = close(std::move(chain), value.type);
        }
        Open chain = loaded(number, lane_of(value.type));
        chain.uniform = uniform;
        return chain;
    }

    static void narrow(Open& chain, Type type) {
        if (type != chain.lane) chain.steps.push_back({Op::kCast, type});
    }

    Open open(int number) {
        const auto& [op, type, arguments] = instructions_[number - operands_];
        const bool uniform = values_[number].uniform;
        if (op == Op::kCast) return open_cast(arguments[0], type, uniform);
        const Type lane = lane_of(type);
        int first = arguments[op == Op::kWhere];
        Step step{op, lane};
        if (arity(op) > 1) {
            int second = arguments[arity(op) - 1];
            const auto rank = [&](int n) { return 2 * !values_[n].uniform + is_private(n); };
            if (rank(second) > rank(first)) std::swap(first, second), step.op = exchanged(op);
            if (is_float(type) && !values_[number].shows_sign) step.op = of_either_sign(step.op);
            step.other = stored_as(second, lane);
            if (op == Op::kWhere) step.condition = stored_as(arguments[0], lane);
        }
        Open chain = continued(first, uniform);
        chain.steps.push_back(step);
        chain.must_store = compares(op);
        if (op <= Op::kMultiply) narrow(chain, type);
        return chain;
    }

    Open open_cast(int argument, Type to, bool uniform) {
        const Type from = values_[argument].type, lane = lane_of(to);
        const bool by_store = to == Type::kBool || (is_float(from) && !is_float(to)) ||
                              (is_half(from) && to == Type::kF64) ||
                              (from == Type::kF64 && to == Type::kF32) ||
                              (from == Type::kF32 && to == Type::kF64 && is_private(argument));
        if (by_store) {
            Open chain = continued(argument, uniform);
            chain.must_store = true;
            return chain;
        }
        Open chain = lane_of(from) == lane || from == Type::kF64 ? continued(argument, uniform)
                                                                 : loaded(argument, lane);
        if (chain.lane != lane) {  // from float64 to a 16-bit float, which only float32 lanes make
            chain.steps.push_back({Op::kRoundToOdd, from});
            chain = {lane, lane, close(std::move(chain), lane), size_of(lane), uniform};
        }
        narrow(chain, to);
        return chain;
    }

    Chains& chains_;
    const std::vector<Instruction>& instructions_;
    const Arithmetic& arithmetic_;
    int operands_;
    std::vector<Value> values_;
};

}  // namespace

Index size_of(Type type) {
    constexpr Index kSizes[] = {1, 1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
    return kSizes[int(type)];
}

std::vector<Type> checked_types(std::vector<Type> types,
                                const std::vector<Instruction>& instructions) {
    bool valid = types.size() <= kMaxOperands && instructions.size() <= kMaxInstructions;
    for (const Type type : types) valid &= type <= Type::kF64;
    for (const auto& [op, type, arguments] : instructions) {
        valid &= op <= Op::kWhere && type <= Type::kF64;
        valid &= op == Op::kCast || !is_half(type);
        valid &= (op != Op::kDivide && op != Op::kRound) || is_float(type);
        valid &= type != Type::kBool || op == Op::kCast || op >= Op::kMinimum;
        for (int i = 0; valid && i < arity(op); ++i) {
            const Type wanted = op == Op::kWhere && i == 0 ? Type::kBool : type;
            valid = std::size_t(arguments[i]) < types.size() &&
                    (op == Op::kCast || types[arguments[i]] == wanted);
        }
        types.push_back(compares(op) ? Type::kBool : type);
    }
    if (!valid) throw std::invalid_argument("a formula is too long, or its types do not match");
    return types;
}

bool reads_spaced(int operand, Type type, Index step, const std::vector<Instruction>& instructions,
                  const Arithmetic& arithmetic) {
    const auto allows = [&](const Instruction& instruction) {
        const int* first = instruction.arguments;
        return !std::count(first, first + arity(instruction.op), operand) ||
               (instruction.op == Op::kCast && is_float(instruction.type));
    };
    return arithmetic.load(Type::kF32, type, step) &&
           std::all_of(instructions.begin(), instructions.end(), allows);
}

Chains::Chains(const std::vector<Argument>& operands, const std::vector<Instruction>& instructions,
               const Arithmetic& arithmetic) {
    Compiler(*this, operands, instructions, arithmetic).compile();
}

}  // namespace restride
