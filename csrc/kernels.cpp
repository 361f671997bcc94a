// Compiled once per instruction set; kernels.h says what each kernel does.
#include "kernels.h"

#include "simd.h"

#define RESTRIDE_UNROLL _Pragma("GCC unroll 16")

namespace restride {
namespace {

constexpr int kLanes = RESTRIDE_LANES;
using Wide = Vec<kLanes>;
constexpr Index kWide = kLanes * kLane;

// Works on a copy of an Ahead, which the compiler can keep in registers across stores.
class Fetcher {
  public:
    explicit Fetcher(Ahead& ahead) : home_(ahead), now_(ahead) {}
    ~Fetcher() { home_.next = now_.next; }
    void step() {
        if (now_.next != now_.end) __builtin_prefetch(now_.base + *now_.next++, 0, 2);
    }

  private:
    Ahead &home_, now_;
};

// Ways to copy `width` bytes, touching nothing outside them. kSize is the least width.
template <int Size>
struct Exactly {
    static constexpr Index kSize = Size;
    static void copy(char* dst, const char* src, Index) {
        if constexpr (Size > kLane && Size <= kWide)
            Vec<Size / kLane>::load(src).store(dst);
        else
            std::memcpy(dst, src, Size);
    }
};

template <int Size>  // width <= 2 * Size
struct BothEnds {
    static constexpr Index kSize = Size;
    static void copy(char* dst, const char* src, Index width) {
        Exactly<Size>::copy(dst, src, Size);
        Exactly<Size>::copy(dst + width - Size, src + width - Size, Size);
    }
};

template <bool Stream>
inline void copy_line(char* dst, const char* src) {
    RESTRIDE_UNROLL for (Index at = 0; at < kLine; at += kWide) {
        Stream ? Wide::load(src + at).stream(dst + at) : Wide::load(src + at).store(dst + at);
    }
}

struct Lines {
    static constexpr Index kSize = 2 * kLine;
    static void copy(char* dst, const char* src, Index width, Fetcher& fetcher) {
        Index at = 0;
        for (; at + kSize <= width; at += kSize) {
            fetcher.step();
            copy_line<false>(dst + at, src + at);
            copy_line<false>(dst + at + kLine, src + at + kLine);
        }
        if (at + kLine < width) copy_line<false>(dst + at, src + at);
        if (at < width) copy_line<false>(dst + width - kLine, src + width - kLine);
    }
};

// Copies `count` pieces from from(r) to to(r).
template <class Copy, class To, class From>
inline void copy_each(Index count, Index width, Fetcher& fetcher, To to, From from) {
    Index r = 0;
    if constexpr (Copy::kSize > kLine) {
        for (; r < count; ++r) Copy::copy(to(r), from(r), width, fetcher);
    } else {
        constexpr Index kGroup = Copy::kSize < 16 ? 8 : 2 * kLine / Copy::kSize;
        for (; r + kGroup <= count; r += kGroup) {
            fetcher.step();
            RESTRIDE_UNROLL for (int k = 0; k < kGroup; ++k)
                Copy::copy(to(r + k), from(r + k), width);
        }
        for (; r < count; ++r) Copy::copy(to(r), from(r), width);
    }
}

template <class Copy>
struct Move {
    static void run(const Pattern& pattern, char* dst, const char* src, Index units, Ahead& ahead) {
        const Pattern p = pattern;  // a local copy cannot be aliased by the stores
        Fetcher fetcher(ahead);
        for (Index i = 0; i < p.write_count; ++i) {
            char* to = dst + p.writes[i] - p.dst_step;
            const char* from = src + p.reads[i] - p.src_step;
            copy_each<Copy>(
                units, p.width, fetcher, [&](Index) { return to += p.dst_step; },
                [&](Index) { return from += p.src_step; });
        }
    }
};

template <class Copy>
struct Lookup {
    static void run(const Pattern& pattern, char* dst, const char* src, Index units, Ahead& ahead) {
        const Pattern p = pattern;
        Fetcher fetcher(ahead);
        copy_each<Copy>(
            units, p.width, fetcher, [&](Index r) { return dst + r * p.width; },
            [&](Index r) { return src + p.reads[r] * p.src_step; });
    }
};

template <template <class> class Body>
Kernel by_width(Index width) {
    if (width == 1) return Body<Exactly<1>>::run;
    if (width == 2) return Body<Exactly<2>>::run;
    if (width == 4) return Body<Exactly<4>>::run;
    if (width == 8) return Body<Exactly<8>>::run;
    if (width == 16) return Body<Exactly<16>>::run;
    if (width < 4) return Body<BothEnds<2>>::run;
    if (width < 8) return Body<BothEnds<4>>::run;
    if (width < 16) return Body<BothEnds<8>>::run;
    if (width < 32) return Body<BothEnds<16>>::run;
    if (width == 32) return Body<Exactly<32>>::run;
    if (width == 64) return Body<Exactly<64>>::run;
    if (width < 64) return Body<BothEnds<32>>::run;
    return width < 128 ? Body<BothEnds<64>>::run : Body<Lines>::run;
}

// Both shuffles build one output vector of the pattern for every period before they turn to the
// next, so that its masks stay in registers. The last period steps back over the one before.
#if RESTRIDE_LANES >= 4

constexpr Index kShuffleBytes = kWide;

template <int Terms, bool>
void shuffle(const Pattern& pattern, char* dst, const char* src, Index units, Ahead& ahead) {
    const Pattern p = pattern;
    Fetcher fetcher(ahead);
    const Mask readable = first_bytes(p.width);
    const Index last = units - p.period;
    for (Index i = 0; i < p.write_count; ++i) {
        const std::uint8_t* table = p.masks + i * (Terms + 1) * kWide;
        Wide at[Terms];
        Mask picked[Terms];
        const char* from[Terms];
        RESTRIDE_UNROLL for (int t = 0; t < Terms; ++t) {
            at[t] = Wide::load(table + t * kWide), picked[t] = at[t].positions();
            from[t] = src + p.reads[i * Terms + t];
        }
        const Mask own = Wide::load(table + Terms * kWide).positions();
        char* to = dst + p.writes[i];
        const auto build = [&](Index unit) {
            const Index offset = unit * p.src_step;
            Wide sum = at[0];
            RESTRIDE_UNROLL for (int t = 0; t < Terms; ++t) {
                const char* place = from[t] + offset;
                const Wide term = Terms == 1 ? Wide::load(place, readable) : Wide::load(place);
                sum = sum.with(t ? picked[t] : ~Mask{0}, term, at[t]);
            }
            sum.store(to + unit * p.dst_step, own);
        };
        Index unit = 0;
        for (; unit + p.period < last; unit += 2 * p.period) {
            fetcher.step();
            build(unit);
            if (Terms > 3) fetcher.step();
            build(unit + p.period);
        }
        fetcher.step();
        if (unit < last) build(unit);
        build(last);
    }
}

#else

constexpr Index kShuffleBytes = kLane;

// Builds `Lanes` periods at once, one in each lane, from `unit` on. Returns where it stopped.
template <int Lanes, int Terms, bool Blend>
__attribute__((always_inline)) inline Index shuffle_from(Index unit, const Pattern& p, Index i,
                                                         char* dst, const char* src, Index units,
                                                         Fetcher& fetcher) {
    using V = Vec<Lanes>;
    V masks[Terms + Blend];
    Index reads[Terms];
    RESTRIDE_UNROLL for (int t = 0; t < Terms + Blend; ++t) {
        masks[t] = V::splat(p.masks + (i * (Terms + Blend) + t) * kLane);
    }
    RESTRIDE_UNROLL for (int t = 0; t < Terms; ++t) reads[t] = p.reads[i * Terms + t];
    dst += p.writes[i];
    const Index src_period = p.period * p.src_step, dst_period = p.period * p.dst_step;
    const auto build = [&](Index first) {
        const auto target = [&](int n) { return dst + first * p.dst_step + n * dst_period; };
        const auto term = [&](int t) {
            const char* from = src + first * p.src_step + reads[t];
            return V::load_lanes([&](int n) { return from + n * src_period; }).pick(masks[t]);
        };
        V sum = term(0);
        RESTRIDE_UNROLL for (int t = 1; t < Terms; ++t) sum = sum | term(t);
        if constexpr (Blend) sum = sum | (V::load_lanes(target) & masks[Terms]);
        sum.store_lanes(target);
    };
    const Index stride = Lanes * p.period;
    for (; unit + 2 * stride <= units; unit += 2 * stride)
        fetcher.step(), build(unit), build(unit + stride);
    if (unit + stride <= units) build(unit), unit += stride;
    if (Lanes == 1 && unit < units) build(units - p.period);
    return unit;
}

template <int Terms, bool Blend>
void shuffle(const Pattern& pattern, char* dst, const char* src, Index units, Ahead& ahead) {
    const Pattern p = pattern;
    Fetcher fetcher(ahead);
    for (Index i = 0; i < p.write_count; ++i) {
        Index done = 0;
        if (kLanes > 1 && units >= kLanes * p.period)
            done = shuffle_from<kLanes, Terms, Blend>(0, p, i, dst, src, units, fetcher);
        if (done < units) shuffle_from<1, Terms, Blend>(done, p, i, dst, src, units, fetcher);
    }
}

#endif

template <int Terms = kMaxTerms>
Kernel shuffle_for(int terms, bool blend) {
    if constexpr (Terms > 1)
        if (terms < Terms) return shuffle_for<Terms - 1>(terms, blend);
    return blend ? shuffle<Terms, true> : shuffle<Terms, (kShuffleBytes > kLane)>;
}

// Zipping the first half of the rows with the second, log2(rows) times, transposes each lane.
template <int Width, int Rounds, class V, int Rows>
__attribute__((always_inline)) inline void transpose_lanes(V (&rows)[Rows]) {
    if constexpr (Rounds > 1) {
        V next[Rows];
        RESTRIDE_UNROLL for (int i = 0; i < Rows / 2; ++i) {
            next[2 * i] = rows[i].template zip<Width, false>(rows[i + Rows / 2]);
            next[2 * i + 1] = rows[i].template zip<Width, true>(rows[i + Rows / 2]);
        }
        RESTRIDE_UNROLL for (int i = 0; i < Rows; ++i) rows[i] = next[i];
        transpose_lanes<Width, Rounds / 2>(rows);
    }
}

// Elements of 3, 6 or 12 bytes take slots of 4, 8 or 16 while they are in a vector.
template <int Width>
struct Slots {
    static constexpr bool kPacked = Width % 3 == 0;
    static constexpr int kBytes = kPacked ? Width / 3 * 4 : Width;
    std::uint8_t spread[kLane] = {}, pack[kLane] = {};
    constexpr Slots() {
        for (int i = 0; i < kLane / kBytes * Width; ++i)
            pack[i] = i / Width * kBytes + i % Width, spread[pack[i]] = i;
    }
};

// A square of as many rows as a vector has slots: within the lanes first, then across them.
template <int Width, int Lanes>
__attribute__((always_inline)) inline void transpose_square(char* dst, const Index* writes,
                                                            const char* src, const Index* reads,
                                                            Fetcher& fetcher) {
    using V = Vec<Lanes>;
    static constexpr Slots<Width> kSlots;
    constexpr int kRows = kLane / kSlots.kBytes;
    V rows[Lanes][kRows];
    RESTRIDE_UNROLL for (int n = 0; n < Lanes; ++n) {
        RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
            const char* from = src + reads[n * kRows + k];
            if ((n * kRows + k) % (2 * kLine / (Lanes * kLane)) == 0) fetcher.step();
            rows[n][k] = kSlots.kPacked ? V::load_packed(from) : V::load(from);
            if (kSlots.kPacked && kRows > 1) rows[n][k] = rows[n][k].pick(V::splat(kSlots.spread));
        }
        transpose_lanes<kSlots.kBytes, kRows>(rows[n]);
    }
    RESTRIDE_UNROLL for (int k = 0; k < kRows; ++k) {
        V columns[Lanes];
        RESTRIDE_UNROLL for (int n = 0; n < Lanes; ++n) columns[n] = rows[n][k];
        V::swap_lanes(columns);
        RESTRIDE_UNROLL for (int n = 0; n < Lanes; ++n) {
            char* to = dst + writes[n * kRows + k];
            if (kSlots.kPacked && kRows > 1) columns[n] = columns[n].pick(V::splat(kSlots.pack));
            kSlots.kPacked ? columns[n].store_packed(to) : columns[n].store(to);
        }
    }
}

// The last square in each direction steps back over the one before, so no edge is scalar.
template <int Width, int Lanes>
void transpose(const Pattern& pattern, char* dst, const char* src, Index units, Ahead& ahead) {
    Fetcher fetcher(ahead);
    constexpr Index kEdge = Lanes * kLane / Slots<Width>::kBytes;
    const Pattern p = pattern;
    const auto start = [](Index at, Index size, Index end) {
        return at + size <= end ? at : end - size;
    };
    for (Index unit = 0; unit < units; unit += p.period) {
        const Index u = start(unit, p.period, units);
        for (Index row = 0; row < p.read_count; row += kEdge) {
            const Index i = start(row, kEdge, p.read_count);
            for (Index column = 0; column < p.write_count; column += kEdge) {
                const Index j = start(column, kEdge, p.write_count);
                transpose_square<Width, Lanes>(dst + u * p.dst_step + i * Width, p.writes + j,
                                               src + u * p.src_step + j * Width, p.reads + i,
                                               fetcher);
            }
        }
    }
}

template <int Lanes = kLanes>
Kernel transpose_for(Index width, int lanes) {
    if constexpr (Lanes > 1)
        if (lanes < Lanes) return transpose_for<Lanes / 2>(width, lanes);
    switch (width) {
        case 1:
            return transpose<1, Lanes>;
        case 2:
            return transpose<2, Lanes>;
        case 3:
            return transpose<3, Lanes>;
        case 4:
            return transpose<4, Lanes>;
        case 6:
            return transpose<6, Lanes>;
        case 8:
            return transpose<8, Lanes>;
        case 12:
            return transpose<12, Lanes>;
        case 16:
            return transpose<16, Lanes>;
        default:
            return nullptr;
    }
}

inline void copy_few(char* dst, const char* src, Index bytes) {  // at most a line
#if RESTRIDE_LANES >= 4
    if (bytes) Wide::load(src, first_bytes(bytes)).store(dst, first_bytes(bytes));
#else
    if (bytes >= 32) return BothEnds<32>::copy(dst, src, bytes);
    if (bytes >= 16) return BothEnds<16>::copy(dst, src, bytes);
    if (bytes >= 8) return BothEnds<8>::copy(dst, src, bytes);
    if (bytes >= 4) return BothEnds<4>::copy(dst, src, bytes);
    if (bytes >= 2) return BothEnds<2>::copy(dst, src, bytes);
    if (bytes) *dst = *src;
#endif
}

inline Index skew(const char* p) { return reinterpret_cast<std::uintptr_t>(p) % kLine; }

// Only whole lines are streamed: a partly written one would cost a read from memory after all.
template <bool Stream>
void copy(const Pattern& pattern, char* dst, const char* src, Index bytes, Ahead& ahead) {
    Fetcher fetcher(ahead);
    Index at = (kLine - skew(dst)) % kLine;
    if (at > bytes) at = bytes;
    copy_few(dst, src, at);
    Index end = at + (bytes - at) / kLine * kLine;
    copy_few(dst + end, src + end, bytes - end);
    // A load waits for an earlier store to the same place in another page. With the output just
    // ahead of the source in that sense, streaming ran at 0.4 of its speed, so it goes backwards.
    Index step = kLine;
    if (Stream &&
        (std::uintptr_t(dst) - std::uintptr_t(src) - 1) % 4096 < std::uintptr_t(pattern.width)) {
        const Index first = at;
        at = end - kLine, end = first - kLine, step = -kLine;
    }
    for (; at != end; at += step) {
        if (!Stream && (at & kLine)) fetcher.step();
        copy_line<Stream>(dst + at, src + at);
    }
}

// Prefetches what is left of several Aheads, evenly over the `lines` that a flush writes.
class Finisher {
  public:
    Finisher(const Ahead* list, const Ahead* end, Index lines)
        : list_(list), end_(end), lines_(lines) {
        for (const Ahead* ahead = list; ahead != end; ++ahead) total_ += ahead->end - ahead->next;
    }
    ~Finisher() {
        while (fetch()) continue;
    }
    void step() {
        for (credit_ += total_; credit_ > 0; credit_ -= lines_) fetch();
    }

  private:
    bool fetch() {
        while (__builtin_expect(now_.next == now_.end, false)) {
            if (list_ == end_) return false;
            now_ = *list_++;
        }
        __builtin_prefetch(now_.base + *now_.next++, 0, 2);
        return true;
    }

    const Ahead *list_, *end_;
    Ahead now_{};
    Index lines_, total_ = 0, credit_ = 0;
};

void store_runs(const Runs& given, const Ahead* ahead, const Ahead* end) {
    const Runs runs = given;
    Finisher fetcher(ahead, end, runs.count * runs.bytes / kLine + 1);
    for (Index r = 0; r < runs.count; ++r) {
        char* to = runs.dst + runs.offsets[r];
        const char* from = runs.src + r * runs.pitch;
        if (runs.bytes < kLine) {
            copy_few(to, from, runs.bytes);
            continue;
        }
        for (Index at = 0, last = runs.bytes - kLine;; at += kLine - skew(to + at)) {
            if (at > last) at = last;
            fetcher.step();
            __builtin_prefetch(to + at + runs.next, 1, 2);
            copy_line<false>(to + at, from + at);
            if (at == last) break;
        }
    }
}

inline void settle(Tail& tail) {
    copy_few(tail.end - skew(tail.end), tail.line, skew(tail.end));
    tail.end = nullptr;
}

struct Halves {  // 64 bytes from `at` mask the end of a line, and those one line later its start
    std::uint8_t bytes[3 * kLine] = {};
    constexpr Halves() {
        for (int i = kLine; i < 2 * kLine; ++i) bytes[i] = 0xff;
    }
};

void stream_runs(const Runs& given, const Ahead* ahead, const Ahead* end) {
    static constexpr Halves kHalves;
    const Runs runs = given;
    Finisher fetcher(ahead, end, runs.count * runs.bytes / kLine + 1);
    for (Index r = 0; r < runs.count; ++r) {
        char* to = runs.dst + runs.offsets[r];
        const char* from = runs.src + r * runs.pitch;
        Tail& tail = runs.tails[r];
        const Index held = skew(to);
        Index at = (kLine - held) % kLine;
        if (tail.end == to && at <= runs.bytes) {
            fetcher.step();
            RESTRIDE_UNROLL for (Index i = 0; i < kLine; i += kWide) {
                const Wide older =
                    Wide::load(tail.line + i) & Wide::load(kHalves.bytes + kLine + at + i);
                const Wide newer = Wide::load(from - held + i) & Wide::load(kHalves.bytes + at + i);
                (older | newer).stream(to - held + i);
            }
            tail.end = nullptr;
        } else {
            if (tail.end) settle(tail);
            if (at > runs.bytes) at = runs.bytes;
            if (at) copy_few(to, from, at);
        }
        for (; at + kLine <= runs.bytes; at += kLine) {
            fetcher.step();
            copy_line<true>(to + at, from + at);
        }
        if (at < runs.bytes) {
            copy_line<false>(tail.line, from + at);
            tail.end = to + runs.bytes;
        }
    }
}

void settle_all(Tail* tails, Index count) {
    for (Index i = 0; i < count; ++i)
        if (tails[i].end) __builtin_prefetch(tails[i].end, 1, 2);
    for (Index i = 0; i < count; ++i)
        if (tails[i].end) settle(tails[i]);
}

}  // namespace

extern const Kernels RESTRIDE_KERNELS;
const Kernels RESTRIDE_KERNELS = {kLanes,        kShuffleBytes,   by_width<Move>, by_width<Lookup>,
                                  shuffle_for<>, transpose_for<>, copy<false>,    copy<true>,
                                  store_runs,    stream_runs,     settle_all,     fence};

}  // namespace restride
