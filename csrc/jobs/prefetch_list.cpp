#include "jobs/prefetch_list.h"

#include <algorithm>

#include "tuning.h"

namespace restride {

// When a line is taken from each row in turn, Zen 4 fetches most of the others by itself: rows of
// 256 bytes came at 17 GB/s that way, and at 12 GB/s one row after another. Intel's prefetcher
// needs one row after another: transposes ran 13% faster in that order. So did those on Zen 3
// whose rows are whole pages apart.
TileLines::TileLines(const Nest& nest, Index onward, bool by_rows) {
    Nest row{nest.width, {}};
    Loops apart;
    for (const Loop& loop : sorted_by_src(nest.loops))
        (std::abs(loop.src) < row.reach().size() + kLine ? row.loops : apart).push_back(loop);
    const Range reach = row.reach();
    if (Nest{ceil_div(reach.size(), kLine), apart}.bytes() > tuning::kMaxPrefetchLines) return;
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

Index PrefetchList::room(const std::vector<TileLines>& tile_lines) {
    Index numbers = 0;
    for (const TileLines& piece : tile_lines) numbers += 1 + Index(piece.lines.size());
    return numbers;
}

PrefetchList::PrefetchList(const std::vector<TileLines>& tile_lines, Index* memory)
    : tile_lines_(tile_lines.data()),
      count_(Index(tile_lines.size())),
      places_(memory),
      list_(memory + count_) {
    std::fill_n(places_, count_, 0);
    for (Index i = 0; i < count_; ++i)
        if (tile_lines[i].lines.size() > tile_lines[leader_].lines.size()) leader_ = i;
}

PrefetchQueue PrefetchList::at(const Source* bases, const Index* offsets, bool only_fresh) {
    const auto address = [&](Index i) { return Index(std::uintptr_t(bases[i].base)) + offsets[i]; };
    const Index origin = address(leader_);
    bool moved = !end_;
    for (Index i = 0; i < count_; ++i) {
        const Index place = address(i) - origin;
        if (tile_lines_[i].fresh && place != places_[i]) places_[i] = place, moved = true;
    }
    if (moved) fresh_end_ = append(list_, true), end_ = append(fresh_end_, false);
    return {reinterpret_cast<const char*>(origin), list_, only_fresh ? fresh_end_ : end_, 1};
}

Index* PrefetchList::append(Index* to, bool fresh) const {
    for (Index i = 0; i < count_; ++i) {
        const std::vector<Index>& lines = tile_lines_[i].lines;
        const auto middle = lines.begin() + tile_lines_[i].fresh;
        to = std::transform(fresh ? lines.begin() : middle, fresh ? middle : lines.end(), to,
                            [place = places_[i]](Index line) { return line + place; });
    }
    return to;
}

}  // namespace restride
