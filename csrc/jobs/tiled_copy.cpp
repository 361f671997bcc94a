#include "jobs/tiled_copy.h"

#include <algorithm>

#include "jobs/tile_iterator.h"
#include "tuning.h"

namespace restride {

namespace {

constexpr std::size_t kRing = 4;  // the current tile, and the most that are prefetched

// Hands out parts of a block of memory. Given a null block, it only adds up their sizes.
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

// Streams out a tile that was built at `tile_memory`, a segment of each run at a time.
void write_out(const TileBuilder& tile, char* dst, const char* tile_memory,
               const PartialLines& partial, PrefetchQueue queue, const Kernels& kernels) {
    Runs runs{
        dst,        tile_memory, tile.runs.data(), Index(tile.runs.size()), tile.segment_bytes,
        tile.pitch, partial};
    Index left = tile.run_bytes;
    if (left > tile.segment_bytes) {
        const Index share = (queue.end - queue.next) * tile.segment_bytes / left;
        for (; left > tile.segment_bytes; left -= tile.segment_bytes, queue.next += share) {
            kernels.flush(runs, {queue.base, queue.next, queue.next + share, 0});
            runs.dst += tile.segment_bytes, runs.src += kPage;
        }
    }
    runs.bytes = left;
    kernels.flush(runs, queue);
}

}  // namespace

// What a task keeps in scratch memory.
struct TiledCopy::Workspace {
    Workspace(const TiledCopy& job, Arena& arena) {
        const Index places = Index(job.inputs_.size()) + 1;
        Index tile_bytes = 0, spare_bytes = 0, runs = 0;
        for (const auto& [builder, tile_lines] : job.shape_->variants) {
            const Index count = job.options_.stream ? Index(builder.runs.size()) : 0;
            runs = std::max(runs, count);
            tile_bytes = std::max(tile_bytes, count * builder.pitch);
            spare_bytes = std::max(spare_bytes, builder.spare_bytes);
            list_room = std::max(list_room, PrefetchList::room(tile_lines));
        }
        partial_per_tile = runs, partial_count = job.shape_->strip * runs;
        arena.take<char>(kPage);  // kernels may touch a line before and after the tile
        tile_memory = arena.take<char>(tile_bytes + kLine);
        spare = arena.take<char>(spare_bytes);
        partial = {arena.take<char>(partial_count * kLine), arena.take<char*>(partial_count)};
        sources = arena.take<Source>(places);
        offsets = arena.take<Index>(kRing * places);
        lists = arena.take<PrefetchList>(job.shape_->variants.size());
        lines = arena.take<Index>(job.shape_->variants.size() * list_room);
    }

    char *tile_memory, *spare;
    PartialLines partial;
    Index partial_per_tile, partial_count, list_room = 0;
    Source* sources;  // the source of each piece, from the piece's start, and last the output
    Index *offsets, *lines;
    PrefetchList* lists;  // for each form
};

TiledCopy::TiledCopy(const BoxGroup& group, std::shared_ptr<const TileShape> shape,
                     Index task_bytes, const Options& options)
    : largest_(&group.largest() - group.pieces.data()),
      dst_(group.pieces[0].inner.dst),
      shape_(std::move(shape)),
      options_(options) {
    for (const Piece& piece : group.pieces)
        inputs_.push_back({piece.inner.source, piece.inner.src});
    const TileBuilder& full = shape_->variants[0].builder;
    const Index runs = Index(full.runs.size());
    const Index wanted = std::max(tuning::kTaskBytes, shape_->strip * runs * tuning::kTaskRun);
    const Index tasks = ceil_div(group.bytes(), std::min(task_bytes, wanted));
    tiles_per_task_ = round_up(ceil_div(shape_->tiles, tasks), shape_->strip);
    lead_ = std::min(ceil_div(tuning::kPrefetchBytes, runs * full.run_bytes), Index{kRing - 1});
    Arena measure(nullptr);
    const Workspace space(*this, measure);
    scratch_bytes_ = measure.used();
}

Index TiledCopy::position(Index task) const {
    Index offset = inputs_[largest_].src, number = task * tiles_per_task_;
    for (const TileShape::Digit& digit : shape_->digits) {
        offset += number % digit.count * digit.scale * shape_->axes[digit.axis].steps[largest_];
        number /= digit.count;
    }
    return offset;
}

void TiledCopy::run(Index task, char* out, const Source* sources) const {
    const TileShape& shape = *shape_;
    const Index pieces = Index(inputs_.size());
    Arena arena(scratch(scratch_bytes_));
    const Workspace space(*this, arena);
    std::fill_n(space.partial.ends, space.partial_count, nullptr);
    for (Index i = 0; i < pieces; ++i) {
        const auto [base, readable] = sources[inputs_[i].source];
        const Index start = inputs_[i].src;
        space.sources[i] = {base + start, {readable.lo - start, readable.hi - start}};
    }
    space.sources[pieces] = {out + dst_, {}};
    for (std::size_t i = 0; i < shape.variants.size(); ++i)
        new (space.lists + i)
            PrefetchList(shape.variants[i].tile_lines, space.lines + i * space.list_room);

    Tile ring[kRing] = {};
    for (std::size_t i = 0; i < kRing; ++i) ring[i].offsets = space.offsets + i * (pieces + 1);
    const Index first = task * tiles_per_task_;
    const Index last = std::min(first + tiles_per_task_, shape.tiles);
    TileIterator tiles(shape, first, pieces + 1);
    const auto locate = [&](std::size_t n) -> const Tile& {
        tiles.next(ring[n % kRing], ring[(n - 1) % kRing]);
        return ring[n % kRing];
    };
    for (std::size_t n = 0; n < lead_; ++n) locate(n);
    for (std::size_t n = 0; ring[n % kRing].number < last; ++n) {
        // Prefetching goes on into the next task, which this thread will probably take too.
        const Tile &tile = ring[n % kRing], &later = locate(n + lead_);
        PrefetchQueue queue{};
        if (later.number < shape.tiles)
            queue = space.lists[later.variant].at(space.sources, later.offsets, later.follows_on);
        const TileBuilder& builder = shape.variants[tile.variant].builder;
        const Index runs = Index(builder.runs.size());
        char* dst = out + dst_ + tile.offsets[pieces];
        if (!options_.stream) {
            // A kernel prefetches once for every two lines that it writes. The last eighth of the
            // queue may be left for after the kernels.
            const Index steps = ceil_div(runs * builder.run_bytes, 2 * kLine);
            queue.rate = ceil_div((queue.end - queue.next) * 7, 8 * steps);
            builder.build(dst, space.sources, tile.offsets, space.spare, queue);
            options_.kernels.prefetch(queue);
            continue;
        }
        const bool twice = options_.kernels.masked && runs >= tuning::kManyRuns;
        const PrefetchQueue all = queue;
        queue.rate = twice ? 2 : 1;
        builder.build(space.tile_memory, space.sources, tile.offsets, space.spare, queue);
        const Index slot = tile.slot * space.partial_per_tile;
        write_out(builder, dst, space.tile_memory,
                  {space.partial.lines + slot * kLine, space.partial.ends + slot},
                  twice ? all : queue, options_.kernels);
    }
    options_.kernels.write_partial(space.partial, space.partial_count);
}

}  // namespace restride
