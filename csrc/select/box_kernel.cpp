#include "select/box_kernel.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "tuning.h"

namespace restride {

namespace {

// Costs are cycles on Zen 4, with everything in L1. They only have to rank the kernels.
constexpr double kNever = 1e30;

// Cycles for one piece: a load and a store, twice for an odd width, a loop for a large one.
double move_cycles(Index width) {
    if (width > kLine) return 3 + width / 20.0;
    if (width > 16) return 2 + width / 32.0;
    return (width & (width - 1)) ? 2 : 1;
}

struct Byte {
    Index src, dst;
};

// One vector to store, and the source offsets of the vectors that its bytes are picked from.
struct Store {
    Index dst;
    std::size_t first, last;  // its bytes
    int terms;
    Index reads[kMaxTerms];
};

// Covers the bytes, which are in output order, with stores of `size` bytes. Without blending, a
// store that would pass the end of a run moves back to overlap the previous one. The result is
// empty if a store needs more than `most_terms` loads.
std::vector<Store> cover(const std::vector<Byte>& bytes, Index size, bool blend, Range reach,
                         int most_terms) {
    std::vector<Store> stores;
    for (std::size_t first = 0, last; first < bytes.size(); first = last) {
        for (last = first; last < bytes.size() && bytes[last].dst < bytes[first].dst + size;)
            ++last;
        if (!blend) {
            while (bytes[last - 1].dst - bytes[first].dst != Index(last - 1 - first)) --last;
            first = last - size;
        }
        Store store{bytes[first].dst, first, last, 0, {}};
        Index wanted[kLine];
        for (std::size_t i = first; i < last; ++i) wanted[i - first] = bytes[i].src;
        std::sort(wanted, wanted + (last - first));
        for (std::size_t i = 0; i < last - first; ++i) {
            if (store.terms && wanted[i] < store.reads[store.terms - 1] + size) continue;
            if (store.terms == most_terms) return {};
            // Stay within the pattern's own bytes if they are wide enough.
            store.reads[store.terms++] = std::max(reach.lo, std::min(wanted[i], reach.hi - size));
        }
        stores.push_back(store);
    }
    return stores;
}

// Whether the loops, in some order and direction, read one contiguous row of the source.
bool read_one_row(const Loops& loops, Index width) {
    for (const Loop& loop : sorted_by_src(loops)) {
        if (loop.count > 1 && std::abs(loop.src) != width) return false;
        width *= loop.count;
    }
    return true;
}

// Whether the first `count` rows fill a set of L1, so that they evict each other while in use.
bool crowd_a_set(const std::vector<Index>& rows, Index count) {
    const auto shares = [&](Index row) { return (row - rows[0]) % kPage == 0; };
    return std::count_if(rows.begin(), rows.begin() + count, shares) >= tuning::kWaysInL1;
}

// Moves the longest of the loops from index `at` on to that index. Returns false if it was there.
bool advance_longest(Loops& loops, std::size_t at) {
    const auto place = loops.begin() + at;
    const auto longest =
        std::max_element(place, loops.end(), [](Loop a, Loop b) { return a.count < b.count; });
    std::rotate(place, longest, longest + 1);
    return longest != place;
}

// Moves the loops that read one contiguous source row to index `at`. Returns the index after them.
std::size_t advance_source_row(Nest& nest, std::size_t at) {
    auto place = nest.loops.begin() + at;
    for (Index row = nest.width;; row *= place++->count) {
        const auto found = std::find_if(place, nest.loops.end(),
                                        [&](Loop loop) { return std::abs(loop.src) == row; });
        if (found == nest.loops.end()) return place - nest.loops.begin();
        std::rotate(place, found, found + 1);
    }
}

}  // namespace

BoxKernel::BoxKernel(const Nest& nest, std::size_t depth)
    : unit{nest.width, Loops(nest.loops.begin(), nest.loops.begin() + depth)},
      main(nest.loops[depth]),
      outer(nest.loops.begin() + depth + 1, nest.loops.end()) {}

std::shared_ptr<BoxKernel> BoxKernel::for_runs(const Nest& nest, Kernel function) {
    Nest bytewise{1, {{nest.width, 1, 1}}};
    bytewise.loops.insert(bytewise.loops.end(), nest.loops.begin(), nest.loops.end());
    auto kernel = std::make_shared<BoxKernel>(bytewise, 0);
    kernel->kernel_ = function;
    kernel->cycles_per_line =
        (tuning::kCallCycles + move_cycles(nest.width)) * kLine / double(nest.width);
    return kernel;
}

std::shared_ptr<const BoxKernel> BoxKernel::streaming(const Nest& nest, const Kernels& kernels) {
    return for_runs(nest, kernels.stream);
}

// Tries kernels, and keeps the cheapest.
class BoxKernel::Cheapest {
  public:
    Cheapest(const Usage& usage, const Kernels& kernels) : usage_(usage), kernels_(kernels) {}

    void enter(const Nest& nest, std::size_t depth, decltype(&BoxKernel::use_moves) use) {
        auto kernel = std::make_shared<BoxKernel>(nest, depth);
        const Loop main = kernel->main;
        const Index units = std::clamp(usage_.window / main.dst, Index{1}, main.count);
        const double to_beat = least_ * double(units * kernel->unit.bytes());
        const double cycles = ((*kernel).*use)(units, to_beat, usage_, kernels_);
        const double per_byte = (tuning::kCallCycles / kernel->rows_for(usage_) + cycles) /
                                double(units * kernel->unit.bytes());
        kernel->cycles_per_line = per_byte * kLine;
        if (cycles < kNever && per_byte < least_) best = std::move(kernel), least_ = per_byte;
    }

    std::shared_ptr<BoxKernel> best;

  private:
    const Usage& usage_;
    const Kernels& kernels_;
    double least_ = kNever;
};

std::shared_ptr<const BoxKernel> BoxKernel::choose(const Nest& nest, const Usage& usage,
                                                   const Kernels& kernels) {
    if (nest.loops.empty() || nest.width > tuning::kWholeRun) return for_runs(nest, kernels.store);
    Cheapest cheapest(usage, kernels);
    const bool vectors = 2 * nest.width <= kernels.lanes * kLane &&
                         (usage.whole || nest.bytes() / nest.width >= tuning::kWorthTables);
    const auto enter = [&](const Nest& order, std::size_t depth) {
        cheapest.enter(order, depth, &BoxKernel::use_moves);
        if (vectors) cheapest.enter(order, depth, &BoxKernel::use_shuffles);
    };
    for (std::size_t depth = 0; depth < nest.loops.size(); ++depth) {
        enter(nest, depth);
        if (!usage.whole) {
            if (vectors) cheapest.enter(nest, depth, &BoxKernel::use_transposes);
            continue;
        }
        Nest turned = nest;
        if (advance_longest(turned.loops, depth)) enter(turned, depth);
        const std::size_t end = advance_source_row(turned, depth);
        if (vectors && depth && end > depth)
            cheapest.enter(turned, end - 1, &BoxKernel::use_transposes);
    }
    cheapest.best->point_at_tables();
    return cheapest.best;
}

double BoxKernel::use_moves(Index units, double to_beat, const Usage& usage,
                            const Kernels& kernels) {
    const Index moves = unit.bytes() / unit.width;
    takes_rows_ = true;
    const double cycles =
        double(moves) * (6 + 2 / rows_for(usage) + double(units) * move_cycles(unit.width));
    if (moves > tuning::kMaxMoves || cycles >= to_beat) return kNever;
    reads_.reserve(moves), writes_.reserve(moves);
    for_each_position(unit.loops, [&](Index src, Index dst) {
        reads_.push_back(src);
        writes_.push_back(dst);
    });
    kernel_ = kernels.move(unit.width);
    pattern_.width = unit.width;
    return cycles;
}

double BoxKernel::use_shuffles(Index units, double to_beat, const Usage& usage,
                               const Kernels& kernels) {
    const bool masked = kernels.masked;
    const Index size = shuffle_bytes(kernels);
    if (masked) {  // as many units as one store holds
        const Index by_terms = kMaxTerms * size / std::max(Index{1}, std::abs(main.src));
        period = std::max(Index{1}, std::min((size - unit.span()) / main.dst + 1, by_terms));
    } else {  // the shortest period of whole lanes, or else the longest that the tables allow
        period = std::min(kLane / std::gcd(kLane, main.dst),
                          std::max(Index{1}, tuning::kShuffleBytes / 4 / main.dst));
    }
    period = std::min(period, main.count);
    const Nest all{unit.width, period_loops()};
    if (all.bytes() > tuning::kShuffleBytes) return kNever;
    const bool blends = masked || all.run() < kLane;
    if (blends && !masked && (!usage.may_blend || period * main.dst < kLane)) return kNever;
    takes_rows_ = true;
    const auto cycles_for = [&](Index stores, int terms) {
        const double per_store = masked ? 2 + 1.2 * terms : 0.6 + 0.6 * (terms + blends);
        return double(stores) * (3 + (10 + 3 * terms) / rows_for(usage) +
                                 double(ceil_div(units, period)) * per_store);
    };
    int most_terms = kMaxTerms;
    while (most_terms && cycles_for(ceil_div(all.bytes(), size), most_terms) >= to_beat)
        --most_terms;
    if (!most_terms) return kNever;

    std::vector<Byte> bytes;
    bytes.reserve(all.bytes());
    for_each_position(all.loops, [&](Index src, Index dst) {
        for (Index i = 0; i < unit.width; ++i) bytes.push_back({src + i, dst + i});
    });
    period_reach_ = all.reach();
    const std::vector<Store> stores = cover(bytes, size, blends, period_reach_, most_terms);
    if (stores.empty()) return kNever;
    pattern_.width = std::min(size, period_reach_.size());
    overreads = !masked && period_reach_.size() < size;
    if (overreads) period_reach_.hi = period_reach_.lo + size;

    int terms = 0;
    for (const Store& store : stores) terms = std::max(terms, store.terms);
    const double cycles = cycles_for(Index(stores.size()), terms);
    if (cycles >= to_beat) return kNever;
    for (const Store& store : stores) {
        writes_.push_back(store.dst);
        for (int t = 0; t < terms; ++t) reads_.push_back(store.reads[std::min(t, store.terms - 1)]);
        const std::size_t at = masks_.size();
        masks_.resize(at + terms * size, kZero);
        if (blends) masks_.resize(masks_.size() + size, 0xff);
        for (std::size_t i = store.first; i < store.last; ++i) {
            int t = 0;
            while (bytes[i].src >= store.reads[t] + size) ++t;
            const Index position = bytes[i].dst - store.dst;
            masks_[at + t * size + position] = std::uint8_t(bytes[i].src - store.reads[t]);
            if (blends) masks_[at + terms * size + position] = 0;
        }
    }
    kernel_ = kernels.shuffle(terms, blends);
    return cycles;
}

double BoxKernel::use_transposes(Index units, double, const Usage&, const Kernels& kernels) {
    const Index width = unit.width;
    if (!kernels.transpose(width, kernels.lanes)) return kNever;
    Index slot = 1;
    while (slot < width) slot *= 2;
    const Index edge = kLane / slot;
    // The inner loops must write one row of the output, and the others read one of the source.
    period = std::min(main.count, round_up(units, kLine / slot));
    const Loops loops = period_loops();
    Index rows = 1;
    for (auto split = loops.begin() + 1; split < loops.end(); ++split) {
        if (split[-1].dst != rows * width) break;
        rows *= split[-1].count;
        const Nest across{width, Loops(split, loops.end())};
        const Index columns = across.bytes() / width, first = across.reach().lo;
        if (rows > tuning::kMaxRows || columns > tuning::kMaxRows || rows < edge ||
            columns < edge || !read_one_row(across.loops, width))
            continue;

        for_each_position(Loops(loops.begin(), split),
                          [&](Index src, Index) { reads_.push_back(first + src); });
        writes_.resize(columns);
        for_each_position(across.loops,
                          [&](Index src, Index dst) { writes_[(src - first) / width] = dst; });
        double least = kNever;
        for (int lanes = 1; lanes <= kernels.lanes; lanes *= 2) {
            const Index side = lanes * edge, repacking = slot == width ? 0 : lanes == 4 ? 1 : 4;
            const Index steps = __builtin_ctzll(side) + repacking;
            if (side > std::min(rows, columns)) break;
            if (!kernels.transpose(width, lanes)) continue;
            const double per_vector = (1.2 + 0.3 * double(steps)) * (lanes == 4 ? 1.7 : 1);
            const double cycles = double(ceil_div(rows, side) * ceil_div(columns, side)) *
                                  (3 + double(side) * per_vector);
            if (cycles >= least) continue;
            least = cycles, kernel_ = kernels.transpose(width, lanes);
            if (lanes == 2 && kernels.transpose_few_rows(width) && crowd_a_set(reads_, side) &&
                !crowd_a_set(writes_, side))
                kernel_ = kernels.transpose_few_rows(width);
        }
        if (least == kNever) return kNever;
        return least * double(units) / double(period);
    }
    return kNever;
}

double BoxKernel::rows_for(const Usage& usage) const {
    return takes_rows_ && usage.whole && !outer.empty() ? double(outer[0].count) : 1;
}

Loops BoxKernel::period_loops() const {
    Loops loops = unit.loops;
    loops.push_back({period, main.src, main.dst});
    return loops;
}

void BoxKernel::point_at_tables() {
    pattern_ = {main.src,
                main.dst,
                period,
                pattern_.width,
                Index(reads_.size()),
                Index(writes_.size()),
                reads_.data(),
                writes_.data(),
                masks_.data()};
    all_ = pattern_;
    if (takes_rows_ && !outer.empty())
        all_.rows = outer[0].count, all_.src_row = outer[0].src, all_.dst_row = outer[0].dst;
}

void BoxKernel::run_all(char* dst, const Source& source, Index src, PrefetchQueue& queue) const {
    if (outer.empty()) return run(dst, source, src, main.count, queue);
    const Index reach = std::max(Index{0}, (all_.rows - 1) * all_.src_row) +
                        std::max(Index{0}, (main.count - period) * main.src) + period_reach_.hi;
    const auto run_rows = [&](Index s, Index d) {
        if (!overreads || s + reach <= source.readable.hi)
            return kernel_(all_, dst + d, source.base + s, main.count, queue);
        for (Index row = 0; row < all_.rows; ++row)
            run_bounded(dst + d + row * all_.dst_row, source, s + row * all_.src_row, main.count,
                        queue);
    };
    for_each_position(outer.data() + (all_.rows > 1), outer.data() + outer.size(), src, 0,
                      run_rows);
}

void BoxKernel::run_bounded(char* dst, const Source& source, Index src, Index units,
                            PrefetchQueue& queue) const {
    const Index last = src + (units - period) * main.src;
    if (units >= period && std::max(src, last) + period_reach_.hi <= source.readable.hi) {
        kernel_(pattern_, dst, source.base + src, units, queue);
    } else if (units >= 2 * period) {  // halve the range until only the part near the end is left
        const Index half = units / 2;
        run_bounded(dst, source, src, half, queue);
        run_bounded(dst + half * main.dst, source, src + half * main.src, units - half, queue);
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
