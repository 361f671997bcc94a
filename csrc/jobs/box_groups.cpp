#include "jobs/box_groups.h"

#include <utility>

#include "tuning.h"

namespace restride {

namespace {

using Pieces = std::vector<Piece>;

bool by_dst(const Piece& a, const Piece& b) { return a.inner.dst < b.inner.dst; }

// The largest useful cell. A tile must hold enough cells to use all of each source line that it
// reads.
Index max_cell(const Piece& piece) {
    if (piece.shared.empty()) return 0;
    Index cells = 1;
    for (const Loop& loop : piece.shared)
        if (loop.src) cells *= std::min(loop.count, ceil_div(kLine, std::abs(loop.src)));
    return std::min(tuning::kMaxCell, tuning::kLargeTile / std::min(cells, kLine));
}

// Takes the outermost loop off a nest. The bytes of a run count as a loop.
Loop pop_loop(Nest& nest) {
    if (nest.loops.empty()) return {std::exchange(nest.width, 1), 1, 1};
    const Loop loop = nest.loops.back();
    nest.loops.pop_back();
    return loop;
}

// `inner`, repeated for `count` iterations of the loop from iteration `start`.
Box repeated(Box inner, Loop loop, Index start, Index count) {
    inner.src += start * loop.src, inner.dst += start * loop.dst;
    inner.nest.loops.push_back({count, loop.src, loop.dst});
    inner.nest = Nest::simplified(inner.nest.width, std::move(inner.nest.loops));
    return inner;
}

// Appends boxes that make up `box`, none of which has bytes on both sides of `at`.
void cut(Box box, Index at, std::vector<Box>& parts) {
    if (at <= box.dst || box.dst + box.nest.span() <= at) return parts.push_back(std::move(box));
    const Loop loop = pop_loop(box.nest);
    const Index k = std::min((at - box.dst) / loop.dst, loop.count - 1);
    const Index offset = at - box.dst - k * loop.dst;
    const Index before = k + (offset >= box.nest.span()), after = k + (offset > 0);
    if (before) parts.push_back(repeated(box, loop, 0, before));
    if (before < after) cut(repeated(box, loop, k, 1), at, parts);
    if (after < loop.count) parts.push_back(repeated(box, loop, after, loop.count - after));
}

// A piece that lies within one row of `pitch` bytes, and is repeated on the rows [first, last).
struct Column {
    Piece piece;
    Index first, last, src_step;
};

// Cuts a piece into columns. A loop whose step does not divide `pitch` is unrolled. Stops early
// once there are more than `most` columns.
void append_columns(Piece piece, Index origin, Index pitch, Index most,
                    std::vector<Column>& columns) {
    Box& box = piece.inner;
    const auto append = [&](Loop loop, Index start, Index count) {
        append_columns({repeated(box, loop, start, count), piece.shared}, origin, pitch, most,
                       columns);
    };
    Loop down{1, 0, pitch};
    if (box.nest.span() > pitch) {
        const Loop loop = pop_loop(box.nest);
        if (pitch % loop.dst) {
            for (Index k = 0; k < loop.count && Index(columns.size()) <= most; ++k)
                append(loop, k, 1);
            return;
        }
        const Index per_row = pitch / loop.dst, rest = loop.count % per_row;
        if (rest) append(loop, loop.count - rest, rest);
        down = {loop.count / per_row, per_row * loop.src, pitch};
        box = repeated(box, loop, 0, per_row);
    }
    std::vector<Box> parts;
    cut(box, origin + round_up(box.dst - origin + 1, pitch), parts);
    for (Box& part : parts) {
        const Index row = (part.dst - origin) / pitch;
        columns.push_back({{std::move(part), piece.shared}, row, row + down.count, down.src});
    }
}

class GroupFinder {
  public:
    explicit GroupFinder(Index boxes) : cuts_left_(tuning::kCutsPerBox * boxes) {}

    // Groups the pieces. Small neighbouring clusters join into one cell. A large cluster goes to
    // `factor`.
    void split(Pieces pieces) {
        const auto alone = std::partition(pieces.begin(), pieces.end(), [](const Piece& piece) {
            return piece.inner.nest.run() < tuning::kOwnRun;
        });
        for (auto piece = alone; piece != pieces.end(); ++piece) add({0, {*piece}});
        pieces.erase(alone, pieces.end());
        if (pieces.empty()) return;
        std::sort(pieces.begin(), pieces.end(), by_dst);
        const Index limit = max_cell(largest_of(pieces));
        BoxGroup open{0, {}};
        const auto box_of = [](const Piece& piece) -> const Box& { return piece.inner; };
        for_each_cluster(
            pieces.begin(), pieces.end(), box_of, [&](auto first, auto last, Range range) {
                Index holes = range.size();
                for (auto piece = first; piece != last; ++piece) holes -= piece->inner.nest.bytes();
                if (holes || range.size() > limit)
                    return last - first > 1 ? factor({first, last}, range.lo) : add({0, {*first}});
                const Index count = Index(open.pieces.size()) + (last - first);
                if (open.cell && (open.pieces[0].inner.dst + open.cell != range.lo ||
                                  open.cell + range.size() > limit || count > tuning::kMaxPieces))
                    add(std::exchange(open, {0, {}}));
                open.cell += range.size();
                open.pieces.insert(open.pieces.end(), first, last);
            });
        if (open.cell) add(std::move(open));
    }

    BoxGroups found;

  private:
    void add(BoxGroup group) {
        if (group.pieces.size() == 1) {  // a single piece shares all its loops
            Box box = group.pieces[0].whole();
            Loops loops = std::exchange(box.nest.loops, {});
            group = {box.nest.width, {{box, std::move(loops)}}};
        }
        found.groups.push_back(std::move(group));
    }

    // Splits a cluster into rows as long as its largest piece's outermost step. Consecutive rows
    // that hold the same pieces become one more shared loop, and one such row is grouped again.
    void factor(const Pieces& pieces, Index origin) {
        Index pitch = 0, most = 0;
        for (const Piece& piece : pieces) {
            const Nest& nest = piece.inner.nest;
            if (!nest.loops.empty() && nest.bytes() > most)
                pitch = nest.loops.back().dst, most = nest.bytes();
        }
        // The loops of padding merge into one, whose step may be a fraction of the data's row. So
        // the pitch is raised to the largest multiple that a sizeable piece has.
        const Index least = pitch;
        for (const Piece& piece : pieces) {
            const Nest& nest = piece.inner.nest;
            if (!nest.loops.empty() && nest.bytes() >= most / tuning::kMaxPieces &&
                nest.loops.back().dst % least == 0)
                pitch = std::max(pitch, nest.loops.back().dst);
        }
        std::vector<Column> columns;
        for (const Piece& piece : pieces) append_columns(piece, origin, pitch, cuts_left_, columns);
        std::vector<Index> edges;
        for (const Column& column : columns) edges.insert(edges.end(), {column.first, column.last});
        std::sort(edges.begin(), edges.end());
        edges.erase(std::unique(edges.begin(), edges.end()), edges.end());
        const auto edge = [&](Index row) {
            return std::lower_bound(edges.begin(), edges.end(), row);
        };
        for (const Column& column : columns) cuts_left_ -= edge(column.last) - edge(column.first);
        if (cuts_left_ < 0) {
            for (const Piece& piece : pieces) found.loose.push_back(piece.whole());
            return;
        }

        std::vector<Pieces> bands(edges.size());
        for (const Column& column : columns) {
            for (auto row = edge(column.first); *row < column.last; ++row) {
                Piece& piece = bands[row - edges.begin()].emplace_back(column.piece);
                piece.inner.src += (*row - column.first) * column.src_step;
                piece.inner.dst += (*row - column.first) * pitch;
                if (const Index count = row[1] - *row; count > 1)
                    piece.shared.insert(piece.shared.begin(), {count, column.src_step, pitch});
            }
        }
        for (Pieces& band : bands) split(std::move(band));
    }

    Index cuts_left_;
};

}  // namespace

Index BoxGroup::bytes() const { return Nest{cell, pieces[0].shared}.bytes(); }

BoxGroup BoxGroup::in_segments(Index longest) const {
    if (cell <= longest) return *this;
    // A cell of whole rows is best cut between them.
    const Index least = ceil_div(cell, longest), origin = pieces[0].inner.dst;
    const Index count = cell % least && cell % (least + 1) == 0 ? least + 1 : least;
    BoxGroup result{cell, {}, cell % count ? round_up(ceil_div(cell, count), kLine) : cell / count};
    for (const Piece& piece : pieces) {
        std::vector<Box> parts{piece.inner};
        for (Index at = result.segment; at < cell; at += result.segment)
            for (Box& part : std::exchange(parts, {})) cut(std::move(part), origin + at, parts);
        for (Box& part : parts) result.pieces.push_back({std::move(part), piece.shared});
    }
    if (Index(result.pieces.size()) > tuning::kMaxPieces) return *this;
    std::sort(result.pieces.begin(), result.pieces.end(), by_dst);
    return result;
}

const Piece& BoxGroup::largest() const { return largest_of(pieces); }

BoxGroups find_groups(const Box* first, const Box* last) {
    Pieces pieces;
    for (const Box* box = first; box != last; ++box) pieces.push_back({*box, {}});
    GroupFinder finder(last - first + 16);
    finder.split(std::move(pieces));
    return std::move(finder.found);
}

}  // namespace restride
