#include "box.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace restride {

namespace {

// The limit is well inside 64 bits, so that a sum of a few checked values needs no check.
Index within_limit(bool overflowed, Index value) {
    constexpr Index kLimit = Index{1} << 61;
    if (overflowed || value > kLimit || value < -kLimit)
        throw std::overflow_error("an offset in the plan is too large");
    return value;
}

}  // namespace

Index checked_add(Index a, Index b) {
    Index sum;
    const bool overflowed = __builtin_add_overflow(a, b, &sum);
    return within_limit(overflowed, sum);
}

Index checked_multiply(Index a, Index b) {
    Index product;
    const bool overflowed = __builtin_mul_overflow(a, b, &product);
    return within_limit(overflowed, product);
}

std::vector<std::size_t> source_order(const Loops& loops) {
    std::vector<std::size_t> order(loops.size());
    std::iota(order.begin(), order.end(), 0);
    const auto distance = [&](auto i) { return std::uint64_t(std::abs(loops[i].src)) - 1; };
    std::stable_sort(order.begin(), order.end(),
                     [&](auto a, auto b) { return distance(a) < distance(b); });
    return order;
}

Loops sorted_by_src(Loops loops) {
    std::sort(loops.begin(), loops.end(),
              [](Loop a, Loop b) { return std::abs(a.src) < std::abs(b.src); });
    return loops;
}

Nest Nest::simplified(Index width, Loops loops) {
    if (width < 1) throw std::invalid_argument("a box's element size must be at least 1");
    std::sort(loops.begin(), loops.end(), [](Loop a, Loop b) { return a.dst < b.dst; });
    Index span = width, spread = width;
    std::size_t kept = 0;
    for (const Loop loop : loops) {
        if (loop.count == 1) continue;
        if (loop.count < 1 || loop.dst < span)
            throw std::invalid_argument("a box is empty or writes a byte twice");
        span = checked_add(span, checked_multiply(loop.count - 1, loop.dst));
        spread = checked_add(spread, std::abs(checked_multiply(loop.count - 1, loop.src)));
        Loop* inner = kept ? &loops[kept - 1] : nullptr;
        if (!inner && loop.src == width && loop.dst == width) {
            width *= loop.count;
        } else if (inner && loop.src == inner->count * inner->src &&
                   loop.dst == inner->count * inner->dst) {
            inner->count *= loop.count;
        } else {
            loops[kept++] = loop;
        }
    }
    loops.resize(kept);
    return {width, std::move(loops)};
}

Index Nest::bytes() const {
    Index total = width;
    for (const Loop& loop : loops) total *= loop.count;
    return total;
}

Index Nest::span() const {
    Index total = width;
    for (const Loop& loop : loops) total += (loop.count - 1) * loop.dst;
    return total;
}

Index Nest::run() const {
    Index total = width;
    for (const Loop& loop : loops) {
        if (loop.dst != total) break;
        total *= loop.count;
    }
    return total;
}

Range Nest::reach() const {
    Range range{0, width};
    for (const Loop& loop : loops)
        (loop.src < 0 ? range.lo : range.hi) += (loop.count - 1) * loop.src;
    return range;
}

Box Piece::whole() const {
    Loops loops = inner.nest.loops;
    loops.insert(loops.end(), shared.begin(), shared.end());
    return {inner.source, inner.src, inner.dst,
            Nest::simplified(inner.nest.width, std::move(loops))};
}

Index Piece::bytes_read() const {
    Index total = inner.nest.width;
    for (const Loops* loops : {&inner.nest.loops, &shared})
        for (const Loop& loop : *loops) total *= loop.src ? loop.count : 1;
    return total;
}

const Piece& largest_of(const std::vector<Piece>& pieces) {
    return *std::max_element(pieces.begin(), pieces.end(), [](const Piece& a, const Piece& b) {
        return a.bytes_read() < b.bytes_read();
    });
}

}  // namespace restride
