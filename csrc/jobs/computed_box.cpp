#include "jobs/computed_box.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "tuning.h"

namespace restride {

void ComputedBox::normalise() {
    bool valid = !operands.empty() && operands.size() <= kMaxOperands;
    std::vector<Type> types;
    for (std::size_t i = 0; valid && i < operands.size(); ++i) {
        const Operand& operand = operands[i];
        types.push_back(operand.type);
        valid = operand.type <= Type::kF64 && operand.width > 0 &&
                std::size_t(operand.index + 1) <= operands.size();
        if (valid && (i || !instructions.empty())) valid = operand.width == size_of(operand.type);
        if (!valid || operand.index < 0) continue;
        const Operand& index = operands[operand.index];
        valid = operand.length > 0 && index.index < 0 &&
                (index.type == Type::kI32 || index.type == Type::kI64);
    }
    for (const Axis& axis : axes) valid &= axis.src.size() == operands.size();
    valid = valid &&
            width == (instructions.empty() ? operands[0].width
                                           : size_of(checked_types(types, instructions).back()));
    if (!valid) throw std::invalid_argument("a box's operands do not match its formula");

    axes.erase(std::remove_if(axes.begin(), axes.end(), [](const Axis& a) { return a.count == 1; }),
               axes.end());
    std::sort(axes.begin(), axes.end(), [](const Axis& a, const Axis& b) { return a.dst < b.dst; });
    written();  // which checks the output's steps
}

Nest ComputedBox::written() const {
    Loops loops;
    for (const Axis& axis : axes) loops.push_back({axis.count, axis.dst, axis.dst});
    return Nest::simplified(width, std::move(loops));
}

Range ComputedBox::reach(std::size_t i) const {
    const Operand& operand = operands[i];
    Range range{checked_add(operand.src, 0), checked_add(operand.src, operand.width)};
    const auto widen = [&](Index count, Index step) {
        Index& end = step < 0 ? range.lo : range.hi;
        end = checked_add(end, checked_multiply(count - 1, step));
    };
    for (const Axis& axis : axes) widen(axis.count, axis.src[i]);
    if (operand.index >= 0) widen(operand.length, operand.step);
    return range;
}

bool ComputedBox::is_index(std::size_t i) const {
    return std::any_of(operands.begin(), operands.end(),
                       [&](const Operand& other) { return other.index == int(i); });
}

bool ComputedBox::picks_along(std::size_t i, const Axis& axis) const {
    return operands[i].index >= 0 && axis.src[operands[i].index];
}

Index ComputedBox::bytes_read(std::size_t i) const {
    Index bytes = operands[i].width;
    for (const Axis& axis : axes)
        if (axis.src[i] || picks_along(i, axis)) bytes *= axis.count;
    return bytes;
}

std::size_t ComputedBox::lead() const {
    // An operand that is transposed gains the most from a good tile, even if it is a smaller one.
    const auto weight = [&](std::size_t i) {
        const bool transposed = !axes.empty() && std::abs(axes[0].src[i]) >= kLine;
        return is_index(i) ? 0 : double(bytes_read(i)) * (transposed ? 16 : 1);
    };
    std::size_t best = 0;
    for (std::size_t i = 1; i < operands.size(); ++i)
        if (weight(i) > weight(best)) best = i;
    return best;
}

std::vector<std::size_t> ComputedBox::lead_order() const {
    const std::size_t i = lead();
    Loops loops;
    for (const Axis& axis : axes) loops.push_back({axis.count, axis.src[i], axis.dst});
    std::vector<std::size_t> order = source_order(loops);
    while (!order.empty() && !loops[order.back()].src) order.pop_back();
    return order;
}

std::vector<Index> choose_extents(const ComputedBox& box) {
    const std::vector<Axis>& axes = box.axes;
    const std::size_t lead = box.lead(), none = axes.size();
    const std::vector<std::size_t> by_src = box.lead_order();
    std::vector<Index> extents(axes.size(), 1), limits;

    // Where each index picks a large block, a tile takes one index, and can be prefetched.
    Index inner = box.width, each = 0;
    for (const Axis& axis : axes) {
        bool picks = false;
        for (std::size_t i = 0; i < box.operands.size(); ++i) picks |= box.picks_along(i, axis);
        limits.push_back(picks && inner >= tuning::kPickedBlock ? 1 : axis.count);
        inner = picks ? 0 : inner * axis.count;
    }
    for (std::size_t i = 0; i < box.operands.size(); ++i)
        if (box.bytes_read(i) > kPage) each += box.operands[i].width;
    each = std::max(each, box.width);

    struct Side {
        Index run;
        std::size_t axis;  // the one that must grow to lengthen the run
    };
    const auto source_side = [&]() -> Side {
        Index run = box.operands[lead].width;
        for (const std::size_t i : by_src) {
            const Index step = std::abs(axes[i].src[lead]);
            if (step > std::max(run + kLine, 4 * run)) break;  // other boxes may read small gaps
            run += (extents[i] - 1) * step;
            if (extents[i] < limits[i]) return {run, i};
        }
        return {run, none};
    };
    const auto output_side = [&]() -> Side {
        Index run = box.width;
        for (std::size_t i = 0; i < axes.size(); ++i) {
            run *= extents[i];
            if (extents[i] < limits[i]) return {run, i};
            if (limits[i] < axes[i].count) break;
        }
        return {run, none};
    };
    for (Index elements = 1;;) {
        const Side src = source_side(), dst = output_side();
        const bool is_short = src.axis != none && src.run < tuning::kComputedSourceRun;
        // Output runs that are not whole lines must be longer, since their ends are slow.
        const Index ratio = src.run >= kLine && dst.run % kLine ? tuning::kRaggedRatio : 1;
        const std::size_t i =
            is_short && (src.run < kLine || src.run * ratio <= dst.run) ? src.axis : dst.axis;
        if (i == none) break;
        const Index grown = limits[i] <= 3 * extents[i] ? limits[i] : 2 * extents[i];
        if (elements * 2 * each > tuning::kComputedTile) break;
        elements = elements / extents[i] * grown, extents[i] = grown;
    }
    // A divisor of the axis leaves no shorter last tile, if one is near and keeps runs aligned.
    Index before = 1;
    for (std::size_t i = 0; i < axes.size(); before *= extents[i++]) {
        if (axes[i].count % extents[i] == 0) continue;
        const bool splits_lines = std::abs(axes[i].src[lead]) < kLine && axes[i].src[lead];
        const Index grain = splits_lines ? 32 : 64 / std::gcd(Index{64}, before);
        for (Index n = extents[i] * 3 / 2 / grain * grain; 2 * n > extents[i]; n -= grain) {
            if (axes[i].count % n) continue;
            extents[i] = n;
            break;
        }
    }
    return extents;
}

}  // namespace restride
