#include "select/formula.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstring>

#include "tuning.h"

namespace restride {

namespace {

constexpr Index kMaxBlock = 64 * 8;  // bytes in two units of the widest type
constexpr Index kTables = 4;         // one for each channel of an image
constexpr Index kMaxStep = 4;        // between the elements of an 8-bit operand
constexpr int kFlags = FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO;

template <class T>
T read(const char* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
}

template <class T>
void repeat(char* to, const char* from, Index count) {
    const T value = read<T>(from);
    for (Index i = 0; i < count; ++i) std::memcpy(to + i * sizeof value, &value, sizeof value);
}

}  // namespace

// The formula's results for all 256 values of an 8-bit operand, with some values of the uniform
// ones. They can be looked up. They also show whether the quick chains are exact for every value.
struct alignas(kLine) Formula::Table {
    char results[256 * 8];
    const char* uniforms[kMaxOperands];
    enum Way { kChains, kQuickChains, kLookUp } way;
};

Formula::Formula(std::vector<Argument> operands, const std::vector<Instruction>& instructions,
                 const Kernels& kernels)
    : kernels_(kernels),
      arithmetic_(*kernels.arithmetic),
      operands_(std::move(operands)),
      chains_(operands_, instructions, arithmetic_),
      width_(size_of(chains_.slots.back().type)) {
    for (std::size_t i = 0; i < chains_.slots.size(); ++i) {
        const auto [type, uniform] = chains_.slots[i];
        Index units = uniform;
        if (i < operands_.size() && operands_[i].use != Argument::kUnused)
            (uniform ? uniform_operands_ : varying_operands_).push_back(int(i));
        if (i >= operands_.size() && !uniform && i + 1 < chains_.slots.size())
            between_.push_back(int(i)), units = 2 * tuning::kMaxColumns;
        offsets_.push_back(slot_bytes_);
        slot_bytes_ += round_up(units * arithmetic_.unit * size_of(type), kLine);
    }
    const bool may_pay = chains_.cycles > tuning::kTableCycles || !chains_.inverses.empty();
    if (may_pay && varying_operands_.size() == 1 &&
        size_of(operands_[varying_operands_[0]].type) == 1)
        tabled_ = varying_operands_[0];
}

Index Formula::scratch_bytes() const {
    return round_up(Index(offsets_.size() * sizeof(Slot)), kLine) + slot_bytes_ + kMaxBlock +
           (tabled_ >= 0 ? kTables * Index(sizeof(Table)) : 0);
}

Index Formula::passes() const { return tabled_ >= 0 ? 1 : Index(chains_.varying.size()); }

Formula::Run::Run(const Formula& formula, char* memory)
    : formula_(formula), slots_(reinterpret_cast<Slot*>(memory)) {
    const std::vector<Index>& offsets = formula.offsets_;
    memory += round_up(Index(offsets.size() * sizeof(Slot)), kLine);
    for (std::size_t i = 0; i < offsets.size(); ++i) slots_[i] = {memory + offsets[i], 0, 0};
    edge_ = memory + formula.slot_bytes_;
    tables_ = reinterpret_cast<Table*>(edge_ + kMaxBlock);
}

void Formula::Run::set_uniforms(const Slot* operands) {
    const Arithmetic& arithmetic = formula_.arithmetic_;
    const Chains& chains = formula_.chains_;
    for (const int i : formula_.uniform_operands_) {
        if (uniforms_[i] == operands[i].data) continue;
        uniforms_[i] = operands[i].data, has_uniforms_ = false;
        const Index width = size_of(chains.slots[i].type);
        const auto fill = width == 1   ? repeat<std::uint8_t>
                          : width == 2 ? repeat<std::uint16_t>
                          : width == 4 ? repeat<std::uint32_t>
                                       : repeat<std::uint64_t>;
        fill(slots_[i].data, operands[i].data, arithmetic.unit);
    }
    if (has_uniforms_) return;
    has_uniforms_ = true;
    PrefetchQueue none{};
    for (const Chain& chain : chains.uniform)
        doubtful |= arithmetic.run(chain.links.data(), chain.lane, slots_, 2, 1, false, none);
    for (const int i : chains.constants) {
        const char* value = slots_[i].data;
        doubtful |= chains.slots[i].type == Type::kF32 ? std::isnan(read<float>(value))
                                                       : std::isnan(read<double>(value));
    }
    if (formula_.tabled_ < 0) return;
    for (const auto [divisor, target] : chains.inverses) {
        const double d = read<float>(slots_[divisor].data);
        const double inverse = std::isnormal(float(d)) ? 1 / d : 0;  // which raises no flag
        const float parts[] = {float(inverse), float(inverse - float(inverse))};
        std::memcpy(slots_[target].data, parts, sizeof parts);
    }
}

// Null if the tables are all taken. The data may not hold every value, so this leaves no flag.
const Formula::Table* Formula::Run::table_for(const Slot* operands) {
    const std::vector<int>& uniform = formula_.uniform_operands_;
    for (const Table* table = tables_; table != tables_ + table_count_; ++table) {
        const auto matches = [&](int i) { return table->uniforms[i] == operands[i].data; };
        if (std::all_of(uniform.begin(), uniform.end(), matches)) return table;
    }
    if (table_count_ == kTables) return nullptr;
    Table& table = tables_[table_count_++];
    for (const int i : uniform) table.uniforms[i] = operands[i].data;
    set_uniforms(operands);

    const Index unit = formula_.arithmetic_.unit, width = formula_.width_;
    const Index step = formula_.operands_[formula_.tabled_].step;
    char ramp[256 * kMaxStep] = {}, quick[sizeof table.results];
    char* first = step < 0 ? ramp - 255 * step : ramp;
    for (int value = 0; value < 256; ++value) first[value * step] = char(value);
    Slot given[kMaxOperands];
    given[formula_.tabled_] = {first, unit * step, 0};
    const int before = std::fetestexcept(kFlags);
    const auto is_clean = [&](char* to, bool is_quick) {
        PrefetchQueue none{};
        const bool doubt =
            run_chains({to, unit * width, 0}, given, 256 / unit, 1, is_quick, false, none);
        const int raised = std::fetestexcept(kFlags);
        if (raised) std::feclearexcept(raised & ~before);
        return !doubt && !raised;
    };
    const Chains& chains = formula_.chains_;
    if (!is_clean(table.results, false))
        table.way = Table::kChains;
    else if (chains.quick_cycles <= tuning::kTableCycles && is_clean(quick, true) &&
             !std::memcmp(quick, table.results, 256 * width))
        table.way = Table::kQuickChains;
    else
        table.way = chains.cycles > tuning::kTableCycles ? Table::kLookUp : Table::kChains;
    return &table;
}

bool Formula::Run::run_chains(Slot to, const Slot* operands, Index rows, Index columns, bool quick,
                              bool stream, PrefetchQueue& queue) {
    const Arithmetic& arithmetic = formula_.arithmetic_;
    const Chains& chains = formula_.chains_;
    const Index each = formula_.between_.empty()
                           ? rows
                           : std::max(Index{1}, tuning::kChainUnits / 2 / columns) * 2;
    for (const int i : formula_.between_) {
        slots_[i].across = arithmetic.unit * size_of(chains.slots[i].type);
        slots_[i].down = slots_[i].across * columns;
    }
    bool doubt = false;
    for (Index row = 0; row < rows; row += each) {
        const auto from_row = [&](Slot slot) { return slot.data += row * slot.down, slot; };
        for (const int i : formula_.varying_operands_) slots_[i] = from_row(operands[i]);
        slots_[chains.slots.size() - 1] = from_row(to);
        for (const Chain& chain : chains.varying) {
            doubt |= arithmetic.run((quick ? chain.quick : chain.links).data(), chain.lane, slots_,
                                    std::min(each, rows - row), columns,
                                    stream && &chain == &chains.varying.back(), queue);
        }
    }
    return doubt;
}

void Formula::Run::grid(Slot to, const Slot* operands, Index rows, Index columns, bool stream,
                        PrefetchQueue& queue) {
    const int i = formula_.tabled_;
    const Table* table = i >= 0 ? table_for(operands) : nullptr;
    const Table::Way way = table ? table->way : Table::kChains;
    if (way == Table::kLookUp) {
        return formula_.arithmetic_.look_up(to, operands[i], formula_.operands_[i].step,
                                            table->results, formula_.width_, rows, columns, stream,
                                            queue);
    }
    set_uniforms(operands);
    doubtful |= run_chains(to, operands, rows, columns, way == Table::kQuickChains, stream, queue);
}

void Formula::Run::row(char* to, const char* const* operands, Index count, bool stream,
                       PrefetchQueue& queue) {
    const Index unit = formula_.arithmetic_.unit, block = 2 * unit, width = formula_.width_;
    Slot slots[kMaxOperands];
    for (const int i : formula_.uniform_operands_)
        slots[i] = {const_cast<char*>(operands[i]), 0, 0};
    const auto compute = [&](char* target, Index first, Index blocks, bool streamed) {
        for (const int i : formula_.varying_operands_) {
            const Index step = formula_.operands_[i].step;
            slots[i] = {const_cast<char*>(operands[i]) + first * step, unit * step, 0};
        }
        grid({target, unit * width, 0}, slots, 2 * blocks, 1, streamed, queue);
    };
    const Index gap = Index(-std::uintptr_t(to) % kLine);
    if (!stream || gap % width || count < gap / width + block || block * width % kLine) {
        compute(to, 0, count / block, false);
        // The last block moves back to overlap the previous one.
        if (count % block) compute(to + (count - block) * width, count - block, 1, false);
        return;
    }
    const Index head = gap / width, tail = (count - head) % block;
    if (tail * width % kLine) __builtin_prefetch(to + count * width - 1, 1);
    if (head) compute(edge_, 0, 1, false), std::memcpy(to, edge_, gap);
    compute(to + gap, head, (count - head) / block, true);
    if (tail) {
        PrefetchQueue none{};
        compute(edge_, count - block, 1, false);
        formula_.kernels_.stream({}, to + (count - tail) * width, edge_ + (block - tail) * width,
                                 tail * width, none);
    }
}

}  // namespace restride
