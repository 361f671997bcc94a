#include "select/formula.h"

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <cstring>
#include <new>

#include "tuning.h"

namespace restride {

namespace {

constexpr Index kMaxBlock = 64 * 8;  // bytes in two units of the widest type
constexpr Index kKept = 4;           // settings: one for each channel of an image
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

// What follows from one set of values of the uniform operands. Its slots, and the memory of the
// uniform ones, lie after it. An image's channels take turns, so the first few settings are kept.
struct alignas(kLine) Formula::Setting {
    // The formula's results for all 256 values of an 8-bit operand. They can be looked up. They
    // also show whether the quick chains are exact for every value.
    char table[256 * 8];
    const char* uniforms[kMaxOperands];  // where the values came from
    enum Way { kChains, kQuickChains, kLookUp } way;

    Slot* slots() { return reinterpret_cast<Slot*>(this + 1); }
};

Formula::Formula(std::vector<Argument> operands, const std::vector<Instruction>& instructions,
                 const Kernels& kernels)
    : kernels_(kernels),
      arithmetic_(*kernels.arithmetic),
      operands_(std::move(operands)),
      chains_(operands_, instructions, arithmetic_),
      width_(size_of(chains_.slots.back().type)),
      setting_bytes_(
          round_up(Index(sizeof(Setting) + chains_.slots.size() * sizeof(Slot)), kLine)) {
    for (std::size_t i = 0; i < chains_.slots.size(); ++i) {
        const auto [type, uniform] = chains_.slots[i];
        Index units = uniform;
        if (i < operands_.size() && operands_[i].use != Argument::kUnused)
            (uniform ? uniform_operands_ : varying_operands_).push_back(int(i));
        if (i >= operands_.size() && !uniform && i + 1 < chains_.slots.size())
            between_.push_back(int(i)), units = 2 * tuning::kMaxColumns;
        Index& bytes = uniform ? setting_bytes_ : between_bytes_;
        offsets_.push_back(bytes);
        bytes += round_up(units * arithmetic_.unit * size_of(type), kLine);
    }
    const bool may_pay = chains_.cycles > tuning::kTableCycles || !chains_.inverses.empty();
    if (may_pay && varying_operands_.size() == 1 &&
        size_of(operands_[varying_operands_[0]].type) == 1)
        tabled_ = varying_operands_[0];
}

Index Formula::scratch_bytes() const {
    return between_bytes_ + kMaxBlock + (kKept + 1) * setting_bytes_;
}

Index Formula::passes() const { return tabled_ >= 0 ? 1 : Index(chains_.varying.size()); }

Formula::Run::Run(const Formula& formula, char* memory)
    : formula_(formula),
      between_(memory),
      edge_(memory + formula.between_bytes_),
      settings_(edge_ + kMaxBlock) {}

const Formula::Setting& Formula::Run::setting_for(const Slot* operands) {
    const std::vector<int>& uniform = formula_.uniform_operands_;
    Setting* setting = nullptr;
    for (Index n = 0; n < setting_count_; ++n) {
        setting = reinterpret_cast<Setting*>(settings_ + n * formula_.setting_bytes_);
        slots_ = setting->slots();
        const auto matches = [&](int i) { return setting->uniforms[i] == operands[i].data; };
        if (std::all_of(uniform.begin(), uniform.end(), matches)) return *setting;
    }
    // The one after those that are kept is used again and again, so a table would not pay.
    if (setting_count_ <= kKept) setting = &add_setting();
    set_uniforms(*setting, operands);
    if (setting_count_ <= kKept && formula_.tabled_ >= 0) make_table(*setting);
    return *setting;
}

Formula::Setting& Formula::Run::add_setting() {
    char* own = settings_ + setting_count_++ * formula_.setting_bytes_;
    Setting& setting = *new (own) Setting;
    std::fill_n(setting.uniforms, kMaxOperands, nullptr);
    setting.way = Setting::kChains;
    slots_ = setting.slots();
    for (std::size_t i = 0; i < formula_.offsets_.size(); ++i) {
        char* memory = formula_.chains_.slots[i].uniform ? own : between_;
        slots_[i] = {memory + formula_.offsets_[i], 0, 0};
    }
    return setting;
}

void Formula::Run::set_uniforms(Setting& setting, const Slot* operands) {
    const Arithmetic& arithmetic = formula_.arithmetic_;
    const Chains& chains = formula_.chains_;
    for (const int i : formula_.uniform_operands_) {
        if (setting.uniforms[i] == operands[i].data) continue;
        setting.uniforms[i] = operands[i].data;
        const Index width = size_of(chains.slots[i].type);
        const auto fill = width == 1   ? repeat<std::uint8_t>
                          : width == 2 ? repeat<std::uint16_t>
                          : width == 4 ? repeat<std::uint32_t>
                                       : repeat<std::uint64_t>;
        fill(slots_[i].data, operands[i].data, arithmetic.unit);
    }
    PrefetchQueue none{};
    for (const Chain& chain : chains.uniform)
        doubtful |= arithmetic.run(chain.links.data(), chain.lane, slots_, 2, 1, false, none);
    for (const int i : chains.constants) {
        const char* value = slots_[i].data;
        doubtful |= chains.slots[i].type == Type::kF32 ? std::isnan(read<float>(value))
                                                       : std::isnan(read<double>(value));
    }
}

// The data may not hold every value, so this leaves no flag.
void Formula::Run::make_table(Setting& setting) {
    const Chains& chains = formula_.chains_;
    for (const auto [divisor, target] : chains.inverses) {
        const double d = read<float>(slots_[divisor].data);
        const double inverse = std::isnormal(float(d)) ? 1 / d : 0;  // which raises no flag
        const float parts[] = {float(inverse), float(inverse - float(inverse))};
        std::memcpy(slots_[target].data, parts, sizeof parts);
    }

    const Index unit = formula_.arithmetic_.unit, width = formula_.width_;
    const Index step = formula_.operands_[formula_.tabled_].step;
    char ramp[256 * kMaxStep] = {}, quick[sizeof setting.table];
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
    if (!is_clean(setting.table, false)) return;
    if (chains.quick_cycles <= tuning::kTableCycles && is_clean(quick, true) &&
        !std::memcmp(quick, setting.table, 256 * width))
        setting.way = Setting::kQuickChains;
    else if (chains.cycles > tuning::kTableCycles)
        setting.way = Setting::kLookUp;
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
    const Setting& setting = setting_for(operands);
    if (const int i = formula_.tabled_; setting.way == Setting::kLookUp) {
        return formula_.arithmetic_.look_up(to, operands[i], formula_.operands_[i].step,
                                            setting.table, formula_.width_, rows, columns, stream,
                                            queue);
    }
    const bool quick = setting.way == Setting::kQuickChains;
    doubtful |= run_chains(to, operands, rows, columns, quick, stream, queue);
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
