#include "jobs/prefetch_list.h"

#include <algorithm>

namespace restride {

namespace {

constexpr Index kMaxLines = 4096;  // a quarter of L2

}  // namespace

// Taking a line from each row in turn lets Zen 4 fetch most of the others by itself: rows of 256
// bytes came at 17 GB/s that way, and at 12 GB/s one row after another. Intel's prefetcher needs
// the second order, in which transposes ran 13% faster.
Footprint::Footprint(const Nest& nest, Index onward, bool by_rows) {
    Nest row{nest.width, {}};
    Loops apart;
    for (const Loop& loop : sorted_by_src(nest.loops))
        (std::abs(loop.src) < row.reach().size() + kLine ? row.loops : apart).push_back(loop);
    const Range reach = row.reach();
    if (Nest{ceil_div(reach.size(), kLine), apart}.bytes() > kMaxLines) return;
    const auto add = [&](Index first, Index last) {
        for_each_position(apart, [&](Index src, Index) {
            for (Index at = first; at < last; at += kLine)
                lines.push_back(src + (onward < 0 ? reach.hi - 1 - at : reach.lo + at));
        });
    };
    const Index together = by_rows ? reach.size() : kLine;
    for (Index at = (reach.size() - 1) % kLine; at < reach.size(); at += together)
        add(at, std::min(at + together, reach.size()));
    fresh = Index(lines.size());
    add(0, 1);
    if (std::abs(onward) > reach.size() + kLine) fresh = Index(lines.size());
}

Index LineList::room(const std::vector<Footprint>& footprints) {
    Index numbers = 0;
    for (const Footprint& footprint : footprints) numbers += 1 + Index(footprint.lines.size());
    return numbers;
}

LineList::LineList(const std::vector<Footprint>& footprints, Index* memory)
    : footprints_(footprints.data()),
      count_(Index(footprints.size())),
      places_(memory),
      list_(memory + count_) {
    std::fill_n(places_, count_, 0);
    for (Index i = 0; i < count_; ++i)
        if (footprints[i].lines.size() > footprints[leader_].lines.size()) leader_ = i;
}

Ahead LineList::at(const Source* bases, const Index* offsets, bool only_fresh) {
    const auto address = [&](Index i) { return Index(std::uintptr_t(bases[i].base)) + offsets[i]; };
    const Index origin = address(leader_);
    bool moved = !end_;
    for (Index i = 0; i < count_; ++i) {
        const Index place = address(i) - origin;
        if (footprints_[i].fresh && place != places_[i]) places_[i] = place, moved = true;
    }
    if (moved) fresh_end_ = append(list_, true), end_ = append(fresh_end_, false);
    return {reinterpret_cast<const char*>(origin), list_, only_fresh ? fresh_end_ : end_, 1};
}

Index* LineList::append(Index* to, bool fresh) const {
    for (Index i = 0; i < count_; ++i) {
        const std::vector<Index>& lines = footprints_[i].lines;
        const auto middle = lines.begin() + footprints_[i].fresh;
        to = std::transform(fresh ? lines.begin() : middle, fresh ? middle : lines.end(), to,
                            [place = places_[i]](Index line) { return line + place; });
    }
    return to;
}

}  // namespace restride
