#include "routine.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace restride {

namespace {

constexpr double kNever = 1e30;
constexpr double kCallCycles = 30;
constexpr Index kLongRun = 1024;      // longer runs can be cut anywhere, like a main loop
constexpr Index kTableBytes = 1024;   // the most that one period of a shuffle writes
constexpr Index kMaxMoves = 256;      // pieces in a unit
constexpr Index kWorthTables = 2048;  // a smaller box is copied sooner than tables are built
constexpr std::uint8_t kZero = 0x80;  // the mask entry that picks no byte

// Cycles for one piece: a load and a store, twice for an odd width, a loop for a large one.
double move_cycles(Index width) {
    if (width >= 32) return 3 + width / 24.0;
    return (width & (width - 1)) ? 2.2 : 1.2;
}

struct Byte {
    Index src, dst;
};

// One 16-byte store, and the stretches of 16 source bytes that it picks from.
struct Lane {
    Index dst;
    std::size_t first, last;  // its bytes
    int terms;
    Index reads[kMaxTerms];
};

// Covers the bytes, which are in output order, with lanes. Without blending, a lane that would
// pass the end of a run steps back over the one before.
std::vector<Lane> cover(const std::vector<Byte>& bytes, bool blend, Range reach) {
    std::vector<Lane> lanes;
    for (std::size_t first = 0, last; first < bytes.size(); first = last) {
        for (last = first; last < bytes.size() && bytes[last].dst < bytes[first].dst + kLane;)
            ++last;
        if (!blend) {
            while (bytes[last - 1].dst - bytes[first].dst != Index(last - 1 - first)) --last;
            first = last - kLane;
        }
        Lane lane{bytes[first].dst, first, last, 0, {}};
        Index wanted[kLane];
        for (std::size_t i = first; i < last; ++i) wanted[i - first] = bytes[i].src;
        std::sort(wanted, wanted + (last - first));
        for (std::size_t i = 0; i < last - first; ++i) {
            if (lane.terms && wanted[i] < lane.reads[lane.terms - 1] + kLane) continue;
            // Stay within the pattern's own bytes if they are wide enough.
            lane.reads[lane.terms++] = std::max(reach.lo, std::min(wanted[i], reach.hi - kLane));
        }
        lanes.push_back(lane);
    }
    return lanes;
}

// Whether the loops, in some order and direction, read one contiguous row of the source.
bool read_one_row(Loops loops, Index width) {
    std::sort(loops.begin(), loops.end(),
              [](Loop a, Loop b) { return std::abs(a.src) < std::abs(b.src); });
    for (const Loop& loop : loops) {
        if (loop.count > 1 && std::abs(loop.src) != width) return false;
        width *= loop.count;
    }
    return true;
}

}  // namespace

Routine::Routine(const Nest& nest, std::size_t depth)
    : unit{nest.width, Loops(nest.loops.begin(), nest.loops.begin() + depth)},
      main(nest.loops[depth]),
      outer(nest.loops.begin() + depth + 1, nest.loops.end()) {}

std::shared_ptr<Routine> Routine::for_runs(const Nest& nest, Flush flush) {
    Nest bytewise{1, {{nest.width, 1, 1}}};
    bytewise.loops.insert(bytewise.loops.end(), nest.loops.begin(), nest.loops.end());
    auto routine = std::make_shared<Routine>(bytewise, 0);
    routine->flush_ = flush;
    return routine;
}

std::shared_ptr<const Routine> Routine::streaming(const Nest& nest, const Kernels& kernels) {
    return for_runs(nest, kernels.stream);
}

std::shared_ptr<const Routine> Routine::choose(const Nest& nest, const Usage& usage,
                                               const Kernels& kernels) {
    if (nest.loops.empty() || nest.width > kLongRun) return for_runs(nest, kernels.store);
    const bool try_vectors = nest.width < kLane && nest.bytes() >= kWorthTables;
    std::shared_ptr<Routine> best;
    double least = kNever;
    Index pieces = 1, span = nest.width;
    for (std::size_t depth = 0; depth < nest.loops.size(); ++depth) {
        if (depth && span > usage.max_span) break;
        const Loop main = nest.loops[depth];
        const Index units = std::clamp(usage.window / main.dst, Index{1}, main.count);
        for (auto use : {&Routine::use_moves, &Routine::use_transposes, &Routine::use_shuffles}) {
            auto routine = std::make_shared<Routine>(nest, depth);
            const double cycles = ((*routine).*use)(units, usage, kernels);
            const double per_piece = (kCallCycles + cycles) / double(units * pieces);
            if (cycles < kNever && per_piece < least) best = std::move(routine), least = per_piece;
            if (!try_vectors) break;
        }
        pieces *= main.count;
        span += (main.count - 1) * main.dst;
    }
    best->point_at_tables();
    return best;
}

double Routine::use_moves(Index units, const Usage&, const Kernels& kernels) {
    if (unit.bytes() / unit.width > kMaxMoves) return kNever;
    for_each_position(unit.loops, [&](Index src, Index dst) {
        reads_.push_back(src);
        writes_.push_back(dst);
    });
    kernel_ = kernels.move(unit.width);
    return double(reads_.size()) * (8 + double(units) * move_cycles(unit.width));
}

double Routine::use_shuffles(Index units, const Usage& usage, const Kernels& kernels) {
    // The shortest period of whole lanes, or else the longest that the tables allow.
    period = std::min({kLane / std::gcd(kLane, main.dst), main.count,
                       std::max(Index{1}, kTableBytes / 4 / main.dst)});
    const Nest whole{unit.width, period_loops()};
    if (whole.span() > kTableBytes || period * main.dst < kLane) return kNever;
    blends = whole.run() < kLane;
    if (blends && !usage.may_blend) return kNever;

    std::vector<Byte> bytes;
    bytes.reserve(whole.bytes());
    for_each_position(whole.loops, [&](Index src, Index dst) {
        for (Index i = 0; i < unit.width; ++i) bytes.push_back({src + i, dst + i});
    });
    period_reach_ = whole.reach();
    const std::vector<Lane> lanes = cover(bytes, blends, period_reach_);
    overreads = period_reach_.size() < kLane;
    if (overreads) period_reach_.hi = period_reach_.lo + kLane;

    int terms = 0;
    for (const Lane& lane : lanes) terms = std::max(terms, lane.terms);
    for (const Lane& lane : lanes) {
        writes_.push_back(lane.dst);
        for (int t = 0; t < terms; ++t) reads_.push_back(lane.reads[std::min(t, lane.terms - 1)]);
        const std::size_t at = masks_.size();
        masks_.resize(at + terms * kLane, kZero);
        if (blends) masks_.resize(masks_.size() + kLane, 0xff);
        for (std::size_t i = lane.first; i < lane.last; ++i) {
            int t = 0;
            while (bytes[i].src >= lane.reads[t] + kLane) ++t;
            const Index position = bytes[i].dst - lane.dst;
            masks_[at + t * kLane + position] = std::uint8_t(bytes[i].src - lane.reads[t]);
            if (blends) masks_[at + terms * kLane + position] = 0;
        }
    }
    kernel_ = kernels.shuffle(terms, blends);
    const double setups = main.count % period && units == main.count ? 2 : 1;
    const double repeats = double(ceil_div(units, period));
    return double(lanes.size()) *
           (setups * (8 + 2 * terms) + repeats * (0.6 + 0.6 * (terms + blends)));
}

double Routine::use_transposes(Index units, const Usage& usage, const Kernels& kernels) {
    const Index width = unit.width, edge = kLane / width;
    if (width & (width - 1)) return kNever;
    // The inner loops must write one row of the output, and the others read one of the source.
    period = std::min(main.count, round_up(units, kLine / width));
    const Loops loops = period_loops();
    if (Nest{width, loops}.span() > usage.max_span) return kNever;
    Index rows = 1;
    for (auto split = loops.begin() + 1; split < loops.end(); ++split) {
        if (split[-1].dst != rows * width) break;
        rows *= split[-1].count;
        const Nest across{width, Loops(split, loops.end())};
        const Index columns = across.bytes() / width, first = across.reach().lo;
        if (rows < edge || columns < edge || !read_one_row(across.loops, width)) continue;

        for_each_position(Loops(loops.begin(), split),
                          [&](Index src, Index) { reads_.push_back(first + src); });
        writes_.resize(columns);
        for_each_position(across.loops,
                          [&](Index src, Index dst) { writes_[(src - first) / width] = dst; });
        int lanes = kernels.lanes;
        while (lanes * edge > columns) lanes /= 2;
        kernel_ = kernels.transpose(width, lanes);
        const double per_vector = 0.3 + 0.7 * lanes + 0.3 * __builtin_ctzll(edge);
        const double per_row = 2 + per_vector * double(ceil_div(columns, lanes * edge));
        return double(round_up(rows, edge)) * per_row * double(units) / double(period);
    }
    return kNever;
}

Loops Routine::period_loops() const {
    Loops loops = unit.loops;
    loops.push_back({period, main.src, main.dst});
    return loops;
}

void Routine::point_at_tables() {
    pattern_ = {period * main.src,     period * main.dst, unit.width,     Index(reads_.size()),
                Index(writes_.size()), reads_.data(),     writes_.data(), masks_.data()};
}

void Routine::run_periods(char* dst, const Source& source, Index src, Index units) const {
    const Index back = units - period;  // the unit at which a period that ends the call starts
    const Index last = src + back * main.src;
    const bool fits = !overreads || std::max(src, last) + period_reach_.hi <= source.readable.hi;
    if (back >= 0 && fits) {
        kernel_(pattern_, dst, source.base + src, units / period);
        if (units % period) kernel_(pattern_, dst + back * main.dst, source.base + last, 1);
    } else if (units >= 2 * period) {  // close in on the source's end
        const Index half = units / 2;
        run_periods(dst, source, src, half);
        run_periods(dst + half * main.dst, source, src + half * main.src, units - half);
    } else {
        for (Index k = 0; k < units; ++k) {
            for_each_position(unit.loops, [&](Index s, Index d) {
                std::memcpy(dst + k * main.dst + d, source.base + (src + k * main.src + s),
                            unit.width);
            });
        }
    }
}

}  // namespace restride
