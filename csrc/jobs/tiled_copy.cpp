#include "jobs/tiled_copy.h"

#include <algorithm>

#include "jobs/tile_iterator.h"

namespace restride {

namespace {

// How far ahead lines are prefetched. The workloads ran 8% faster two tiles ahead than one.
constexpr Index kAheadBytes = 24 << 10;
constexpr std::size_t kRing = 4;  // the tile in hand and those ahead
// Where two tasks meet, each run has a line that is streamed in two parts, so tasks keep runs long.
constexpr Index kTaskRun = 8 << 10;
// The processor drops a prefetch when too many are under way, as the short work of a masked kernel
// makes them, and with a transpose's many rows its own prefetcher does not make up for it. So from
// this many runs each line is asked for twice, during the building and the writing: 200 MiB
// permutations ran 9% faster on Zen 4. With AVX2 on Zen 1 they gained nothing, and chains lost 2%.
constexpr Index kManyRuns = 8;

// Hands out parts of a block of memory, or with none only adds up their sizes.
class Arena {
  public:
    explicit Arena(char* memory) : memory_(memory) {}
    template <class T>
    T* take(Index count) {
        T* taken = memory_ ? reinterpret_cast<T*>(memory_ + used_) : nullptr;
        used_ += round_up(count * Index(sizeof(T)), kLine);
        return taken;
    }
    Index used() const { return used_; }

  private:
    char* memory_;
    Index used_ = 0;
};

// Streams out a tile that was built at `stage`, a stretch of each run at a time.
void write_out(const Assembly& tile, char* dst, const char* stage, const Tails& tails, Ahead ahead,
               const Kernels& kernels) {
    Runs runs{dst,        stage, tile.runs.data(), Index(tile.runs.size()), tile.stretch_bytes,
              tile.pitch, tails};
    Index left = tile.run_bytes;
    if (left > tile.stretch_bytes) {
        const Index share = (ahead.end - ahead.next) * tile.stretch_bytes / left;
        for (; left > tile.stretch_bytes; left -= tile.stretch_bytes, ahead.next += share) {
            kernels.flush(runs, {ahead.base, ahead.next, ahead.next + share, 0});
            runs.dst += tile.stretch_bytes, runs.src += kPage;
        }
    }
    runs.bytes = left;
    kernels.flush(runs, ahead);
}

}  // namespace

// What a task keeps in scratch memory.
struct Tiling::Workspace {
    Workspace(const Tiling& job, Arena& arena) {
        const Index places = Index(job.inputs_.size()) + 1;
        Index stage_bytes = 0, spare_bytes = 0, runs = 0;
        for (const auto& [assembly, footprints] : job.shape_->forms) {
            const Index count = job.options_.stream ? Index(assembly.runs.size()) : 0;
            runs = std::max(runs, count);
            stage_bytes = std::max(stage_bytes, count * assembly.pitch);
            spare_bytes = std::max(spare_bytes, assembly.spare_bytes);
            list_room = std::max(list_room, LineList::room(footprints));
        }
        tails_per_tile = runs, tail_count = job.shape_->march * runs;
        arena.take<char>(kPage);  // kernels reach into the margins
        stage = arena.take<char>(stage_bytes + kLine);
        spare = arena.take<char>(spare_bytes);
        tails = {arena.take<char>(tail_count * kLine), arena.take<char*>(tail_count)};
        sources = arena.take<Source>(places);
        offsets = arena.take<Index>(kRing * places);
        lists = arena.take<LineList>(job.shape_->forms.size());
        lines = arena.take<Index>(job.shape_->forms.size() * list_room);
    }

    char *stage, *spare;
    Tails tails;
    Index tails_per_tile, tail_count, list_room = 0;
    Source* sources;  // each piece's, counted from its start, and last the output
    Index *offsets, *lines;
    LineList* lists;  // for each form
};

Tiling::Tiling(const Bundle& bundle, std::shared_ptr<const TileShape> shape, Index task_bytes,
               const Options& options)
    : dst_(bundle.pieces[0].inner.dst), shape_(std::move(shape)), options_(options) {
    for (const Piece& piece : bundle.pieces)
        inputs_.push_back({piece.inner.source, piece.inner.src});
    const Assembly& full = shape_->forms[0].assembly;
    const Index runs = Index(full.runs.size());
    const Index wanted = std::max(kTaskBytes, shape_->march * runs * kTaskRun);
    const Index tasks = ceil_div(bundle.bytes(), std::min(task_bytes, wanted));
    tiles_per_task_ = round_up(ceil_div(shape_->tiles, tasks), shape_->march);
    lead_ = std::min(ceil_div(kAheadBytes, runs * full.run_bytes), Index{kRing - 1});
    Arena measure(nullptr);
    const Workspace space(*this, measure);
    scratch_bytes_ = measure.used();
}

void Tiling::run(Index task, char* out, const Source* sources) const {
    const TileShape& shape = *shape_;
    const Index pieces = Index(inputs_.size());
    Arena arena(scratch(scratch_bytes_));
    const Workspace space(*this, arena);
    std::fill_n(space.tails.ends, space.tail_count, nullptr);
    for (Index i = 0; i < pieces; ++i) {
        const auto [base, readable] = sources[inputs_[i].source];
        const Index start = inputs_[i].src;
        space.sources[i] = {base + start, {readable.lo - start, readable.hi - start}};
    }
    space.sources[pieces] = {out + dst_, {}};
    for (std::size_t i = 0; i < shape.forms.size(); ++i)
        new (space.lists + i)
            LineList(shape.forms[i].footprints, space.lines + i * space.list_room);

    Tile ring[kRing] = {};
    for (std::size_t i = 0; i < kRing; ++i) ring[i].offsets = space.offsets + i * (pieces + 1);
    const Index first = task * tiles_per_task_;
    const Index last = std::min(first + tiles_per_task_, shape.tiles);
    Walk walk(shape, first, pieces + 1);
    const auto locate = [&](std::size_t n) -> const Tile& {
        walk.next(ring[n % kRing], ring[(n - 1) % kRing]);
        return ring[n % kRing];
    };
    for (std::size_t n = 0; n < lead_; ++n) locate(n);
    for (std::size_t n = 0; ring[n % kRing].number < last; ++n) {
        // Prefetching goes on into the next task, which this thread will probably take too.
        const Tile &tile = ring[n % kRing], &later = locate(n + lead_);
        Ahead ahead{};
        if (later.number < shape.tiles)
            ahead = space.lists[later.form].at(space.sources, later.offsets, later.follows_on);
        const Assembly& assembly = shape.forms[tile.form].assembly;
        const Index runs = Index(assembly.runs.size());
        char* dst = out + dst_ + tile.offsets[pieces];
        if (!options_.stream) {
            // A kernel takes a step for every two lines, and may leave the last eighth.
            const Index steps = ceil_div(runs * assembly.run_bytes, 2 * kLine);
            ahead.rate = ceil_div((ahead.end - ahead.next) * 7, 8 * steps);
            assembly.build(dst, space.sources, tile.offsets, space.spare, ahead);
            options_.kernels.prefetch(ahead);
            continue;
        }
        const bool twice = options_.kernels.masked && runs >= kManyRuns;
        const Ahead all = ahead;
        ahead.rate = twice ? 2 : 1;
        assembly.build(space.stage, space.sources, tile.offsets, space.spare, ahead);
        const Index slot = tile.slot * space.tails_per_tile;
        write_out(assembly, dst, space.stage,
                  {space.tails.lines + slot * kLine, space.tails.ends + slot}, twice ? all : ahead,
                  options_.kernels);
    }
    options_.kernels.settle(space.tails, space.tail_count);
}

}  // namespace restride
