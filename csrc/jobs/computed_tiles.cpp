#include "jobs/computed_tiles.h"

#include <algorithm>
#include <cstring>

#include "tuning.h"

namespace restride {

namespace {

using Axes = std::vector<Axis>;

// How many of the first axes are contiguous under `step_of`, and the elements that they hold.
template <class StepOf>
std::pair<std::size_t, Index> contiguous(const Axes& axes, Index width, const StepOf& step_of) {
    std::size_t depth = 0;
    Index count = 1;
    while (depth < axes.size() && step_of(axes[depth]) == count * width)
        count *= axes[depth++].count;
    return {depth, count};
}

Index output_step(const Axis& axis) { return axis.dst; }

// An operand that repeats along the output's runs, as a mean for each channel does, is copied for
// only one row. Returns how many axes such a row takes, and may split an axis to end it there.
std::size_t cut_at_period(Axes& tile, std::size_t operands, Index width) {
    const std::size_t depth = contiguous(tile, width, output_step).first;
    std::size_t period = 0;
    for (std::size_t i = 0; i < operands; ++i) {
        std::size_t last = depth;
        while (last && !tile[last - 1].src[i]) --last;
        if (last < depth) period = std::max(period, last);
    }
    if (!period) return tile.size();
    const Index elements = tile[period].dst / width;
    if (elements >= tuning::kLongRow) return period;
    Index inner = 1;
    while (elements * inner < tuning::kLongRow) inner *= 2;
    if (tile[period].count % inner || tile[period].count == inner) return tile.size();
    Axis outer = tile[period];
    outer.count /= inner, outer.dst *= inner, tile[period].count = inner;
    for (Index& step : outer.src) step *= inner;
    tile.insert(tile.begin() + period + 1, std::move(outer));
    return period + 1;
}

// An odd number of lines, so that rows use every cache set.
Index pitch_for(Index bytes) { return (ceil_div(bytes, kLine) | 1) * kLine; }

}  // namespace

ComputedTiles::ComputedTiles(const ComputedBox& box, const std::vector<Index>& extents,
                             const Options& options)
    : options_(options), dst_(box.dst), width_(box.width), tile_bytes_(box.width) {
    Axes tile;
    for (std::size_t i = 0; i < extents.size(); ++i) {
        Axis axis = box.axes[i];
        if (extents[i] > 1) tile.push_back({extents[i], axis.dst, axis.src});
        tile_bytes_ *= extents[i];
        if (extents[i] == axis.count) continue;
        axis.count /= extents[i], axis.dst *= extents[i];
        for (Index& step : axis.src) step *= extents[i];
        tiles_ *= axis.count;
        outer_.push_back(std::move(axis));
    }
    const auto [depth, count] = contiguous(tile, width_, output_step);
    run_bytes_ = count * width_;
    whole_lines_ = run_bytes_ % kLine == 0;
    for (std::size_t i = depth; i < tile.size(); ++i) whole_lines_ &= tile[i].dst % kLine == 0;

    // Tiles follow the source, unless each must complete the lines that the one before began.
    if (const std::size_t lead = box.lead(); whole_lines_) {
        const auto by_step = [&](const Axis& a, const Axis& b) {
            return std::uint64_t(std::abs(a.src[lead])) - 1 <
                   std::uint64_t(std::abs(b.src[lead])) - 1;
        };
        const auto nearest = std::min_element(outer_.begin(), outer_.end(), by_step);
        if (nearest != outer_.end() && nearest->dst % kLine == 0)
            std::rotate(outer_.begin(), nearest, nearest + 1);
    }

    for (std::size_t i = 0; i < box.operands.size(); ++i) {
        const auto picks = [&](const Axis& axis) { return box.picks_along(i, axis); };
        const Operand& operand = box.operands[i];
        inputs_.push_back({operand, {operand.type, Argument::kUnused, operand.width}});
        inputs_[i].picks_by_tile =
            box.operands[i].index >= 0 && std::none_of(tile.begin(), tile.end(), picks);
    }
    plan_prefetching(box, tile);
    if (!box.instructions.empty()) {
        plan_rows(box, std::move(tile));
    } else {
        const Operand& operand = box.operands[0];
        std::vector<TileReader::Step> steps;
        for (const Axis& axis : tile)
            steps.push_back({{axis.count, axis.src[0], axis.dst},
                             operand.index < 0 ? 0 : axis.src[operand.index]});
        plan_output(tile, operand, std::move(steps), false);
    }
}

Index ComputedTiles::reserve(Index bytes) {
    const Index start = scratch_bytes_;
    scratch_bytes_ += round_up(bytes, kLine) + kLine;  // kernels may touch the line after
    return start;
}

Index ComputedTiles::index_width(const Operand& operand) const {
    return operand.index < 0 ? 0 : inputs_[operand.index].operand.width;
}

void ComputedTiles::plan_prefetching(const ComputedBox& box, const Axes& tile) {
    const Index most = box.bytes_read(box.lead());
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
        const Operand& operand = inputs_[i].operand;
        Nest nest{operand.width, {}};
        for (const Axis& axis : tile)
            if (axis.src[i]) nest.loops.push_back({axis.count, axis.src[i], 0});
        // A much smaller operand is read again and again, and stays in the cache.
        const bool is_large = box.bytes_read(i) > std::max(most / 8, kPage);
        const bool is_known = operand.index < 0 || inputs_[i].picks_by_tile;
        lines_.push_back(is_large && is_known && tiles_ > 1 ? TileLines(nest, 0, options_.intel)
                                                            : TileLines());
    }
    list_memory_ = reserve(PrefetchList::room(lines_) * Index(sizeof(Index)));
}

// Chooses the order in which a tile's elements are computed, and how they are cut into rows.
void ComputedTiles::plan_rows(const ComputedBox& box, Axes tile) {
    const Index unit = options_.kernels.arithmetic->unit;
    const std::size_t period = cut_at_period(tile, inputs_.size(), width_);
    const Axes in_output = tile;
    auto [depth, count] =
        contiguous(Axes(tile.begin(), tile.begin() + period), width_, output_step);

    // Narrowing first leaves fewer bytes to rearrange, so it is done in the source's order.
    const std::size_t lead = box.lead();
    const auto lead_step = [&](const Axis& axis) {
        return box.picks_along(lead, axis) ? 0 : axis.src[lead];
    };
    bool in_order = true;
    if (const Index wide = box.operands[lead].width;
        wide > width_ && !tile.empty() && lead_step(tile[0]) != wide) {
        Axes turned = tile;
        std::stable_sort(turned.begin(), turned.end(), [&](const Axis& a, const Axis& b) {
            return std::uint64_t(lead_step(a)) - 1 < std::uint64_t(lead_step(b)) - 1;
        });
        if (const auto run = contiguous(turned, wide, lead_step); run.second >= 2 * unit)
            tile = std::move(turned), std::tie(depth, count) = run, in_order = false;
    }
    const auto goes_down_after = [&](std::size_t axes, Index elements) {
        return elements % unit == 0 && elements <= tuning::kMaxColumns * unit &&
               axes < tile.size() && tile[axes].count % 2 == 0 &&
               elements * tile[axes].count >= 8 * unit;
    };
    // A shorter row is better if the lead operand can then be read where it lies.
    if (in_order && depth && reads_in_place(box, lead, lead_step(tile[0]))) {
        const auto [axes, elements] = contiguous(tile, lead_step(tile[0]), lead_step);
        if (axes < depth && (goes_down_after(axes, elements) || elements >= tuning::kLongRow))
            depth = axes, count = elements;
    }
    const bool goes_down = goes_down_after(depth, count);
    staged_ = !in_order;
    if (in_order && !goes_down && count < 4 * unit) {  // the runs are too short, so it is one row
        staged_ = depth < tile.size() || count < 2 * unit;
        depth = tile.size(), count = tile_bytes_ / width_;
    }
    row_ = count, down_ = goes_down ? tile[depth].count : 1;

    // The tile's axes, with the steps of the memory that the formula reads and writes.
    Axes layout = tile;
    std::vector<Argument> arguments;
    for (const Instruction& instruction : box.instructions)
        for (const int argument : instruction.arguments)
            if (std::size_t(argument) < inputs_.size())
                inputs_[argument].argument.use = Argument::kVarying;
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
        if (inputs_[i].argument.use != Argument::kUnused) plan_input(box, i, tile, depth, layout);
        arguments.push_back(inputs_[i].argument);
    }
    formula_.emplace(std::move(arguments), box.instructions, options_.kernels);
    formula_memory_ = reserve(formula_->scratch_bytes());

    // It is also where a task that writes no output puts its results.
    result_bytes_ = width_;
    std::vector<TileReader::Step> steps;
    for (std::size_t i = 0; i < tile.size(); result_bytes_ *= tile[i++].count) {
        if (i == depth && staged_) result_bytes_ = pitch_for(result_bytes_);
        steps.push_back({{tile[i].count, result_bytes_, tile[i].dst}, 0});
        if (staged_) layout[i].dst = result_bytes_;
    }
    result_memory_ = reserve(std::max(result_bytes_, 2 * unit * width_));
    if (staged_) {
        std::sort(steps.begin(), steps.end(),
                  [](auto a, auto b) { return a.loop.dst < b.loop.dst; });
        plan_output(in_output, {0, 0, width_, Type::kU8, -1, 0, 0}, std::move(steps), in_order);
    }

    const std::size_t each = inputs_.size() + 1;
    rows_.assign(each, 0);
    if (goes_down) {
        for (std::size_t i = 0; i < inputs_.size(); ++i) inputs_[i].down = layout[depth].src[i];
        result_down_ = layout[depth++].dst;
    }
    for (; depth < layout.size(); ++depth) {
        const Axis& axis = layout[depth];
        for (std::size_t i = 0, more = rows_.size() * (axis.count - 1); i < more; ++i)
            rows_.push_back(rows_[i] + (i % each < inputs_.size() ? axis.src[i % each] : axis.dst));
    }
}

bool ComputedTiles::reads_in_place(const ComputedBox& box, std::size_t i, Index step) const {
    const Operand& operand = box.operands[i];
    if (operand.index >= 0 && !inputs_[i].picks_by_tile) return false;
    return step == operand.width ||
           reads_spaced(int(i), operand.type, step, box.instructions, *options_.kernels.arithmetic);
}

// An operand is one value for each row, or is read where it lies, or is copied to scratch memory.
void ComputedTiles::plan_input(const ComputedBox& box, std::size_t i, const Axes& tile,
                               std::size_t row_axes, Axes& layout) {
    Input& input = inputs_[i];
    const Operand& operand = input.operand;
    const Index block = 2 * options_.kernels.arithmetic->unit;
    const auto index_step = [&](const Axis& axis) {
        return operand.index < 0 ? 0 : axis.src[operand.index];
    };
    if (operand.index < 0 || input.picks_by_tile) {
        const auto step_of = [&](const Axis& axis) { return axis.src[i]; };
        if (std::none_of(tile.begin(), tile.begin() + row_axes + (down_ > 1), step_of)) {
            input.argument.use = Argument::kUniform;
            return;
        }
        const Index step = step_of(tile[0]);
        if (reads_in_place(box, i, step) && contiguous(tile, step, step_of).first >= row_axes &&
            row_ * down_ >= block) {
            input.argument.step = step;
            return;
        }
    }
    std::vector<TileReader::Step> steps;
    Index bytes = operand.width;
    for (std::size_t k = 0; k < tile.size(); ++k) {
        if (k == row_axes) bytes = pitch_for(bytes);
        if (k >= row_axes && !tile[k].src[i] && !index_step(tile[k]))
            continue;  // the same row again
        steps.push_back({{tile[k].count, tile[k].src[i], bytes}, index_step(tile[k])});
        layout[k].src[i] = bytes, bytes *= tile[k].count;
    }
    input.reader.emplace(operand, index_width(operand), steps, true, options_.kernels);
    input.memory = reserve(std::max(bytes, block * operand.width));
}

// `steps` lead from `from` to the output. With `in_order`, it is laid out as the runs already.
void ComputedTiles::plan_output(const Axes& tile, const Operand& from,
                                std::vector<TileReader::Step> steps, bool in_order) {
    if (run_bytes_ < kLine) {
        writer_.emplace(from, index_width(from), steps, false, options_.kernels);
        return;
    }
    const std::size_t depth = contiguous(tile, width_, output_step).first;
    Index bytes = run_pitch_ = in_order ? run_bytes_ : pitch_for(run_bytes_);
    Loops between_runs;
    for (std::size_t i = depth; i < tile.size(); bytes *= tile[i++].count)
        between_runs.push_back({tile[i].count, 0, tile[i].dst}), steps[i].loop.dst = bytes;
    for_each_position(between_runs, [&](Index, Index dst) { runs_.push_back(dst); });
    run_memory_ = in_order ? result_memory_ : reserve(bytes);
    partial_memory_ = reserve(Index(runs_.size()) * (kLine + Index(sizeof(char*))));
    if (!in_order) writer_.emplace(from, index_width(from), steps, true, options_.kernels);
}

Index ComputedTiles::dst_of(Index tile) const {
    Index dst = dst_;
    for (const Axis& axis : outer_) dst += tile % axis.count * axis.dst, tile /= axis.count;
    return dst;
}

// One thread's work on consecutive tiles.
class ComputedTiles::Task {
  public:
    Task(const ComputedTiles& job, const Source* sources)
        : job_(job),
          kernels_(job.options_.kernels),
          count_(job.inputs_.size()),
          memory_(scratch(job.scratch_bytes_)),
          list_(job.lines_, reinterpret_cast<Index*>(memory_ + job.list_memory_)),
          partial_{
              memory_ + job.partial_memory_,
              reinterpret_cast<char**>(memory_ + job.partial_memory_ + job.runs_.size() * kLine)} {
        for (std::size_t i = 0; i < count_; ++i)
            sources_[i] = sources[job.inputs_[i].operand.source];
        std::fill_n(partial_.ends, job.runs_.size(), nullptr);
        if (job.formula_) formula_.emplace(*job.formula_, memory_ + job.formula_memory_);
    }

    bool run(Index first, Index last, char* out) {
        Index places[2][kMaxOperands + 1];
        locate(first, places[first % 2]);
        for (Index number = first; number < last; ++number) {
            const Index* place = places[number % 2];
            queue_ = {};
            // Prefetching goes on into the next task, which this thread will probably take too.
            if (number + 1 < job_.tiles_) {
                locate(number + 1, places[1 - number % 2]);
                queue_ = list_.at(sources_, places[1 - number % 2], false);
            }
            char* dst = out ? out + place[count_] : nullptr;
            is_aligned_ = job_.whole_lines_ && std::uintptr_t(dst) % kLine == 0;
            stream_ = dst && job_.options_.stream &&
                      (is_aligned_ || job_.run_bytes_ >= tuning::kComputedRun);
            if (formula_) compute(dst, place, number == first);
            if (dst && (!formula_ || job_.staged_)) write_out(dst, place, number == first);
            kernels_.prefetch(queue_);
        }
        kernels_.write_partial(partial_, Index(job_.runs_.size()));
        return formula_ && formula_->doubtful;
    }

  private:
    // The tile's offset in each operand's source, and last in the output.
    void locate(Index tile, Index* place) const {
        for (std::size_t i = 0; i < count_; ++i) place[i] = job_.inputs_[i].operand.src;
        place[count_] = job_.dst_;
        for (const Axis& axis : job_.outer_) {
            const Index k = tile % axis.count;
            for (std::size_t i = 0; i < count_; ++i) place[i] += k * axis.src[i];
            place[count_] += k * axis.dst, tile /= axis.count;
        }
        for (std::size_t i = 0; i < count_; ++i) {
            const Operand& operand = job_.inputs_[i].operand;
            if (job_.inputs_[i].picks_by_tile)
                place[i] += picked_offset(operand, job_.index_width(operand), indices(i, place));
        }
    }

    const char* indices(std::size_t i, const Index* place) const {
        const int index = job_.inputs_[i].operand.index;
        return index < 0 ? nullptr : sources_[index].base + place[index];
    }

    // Copies a tile of an operand to scratch memory, unless it is there from the tile before.
    bool read(const TileReader& reader, std::size_t i, char* to, const Index* place, bool is_first,
              PrefetchQueue& queue) {
        if (!is_first && !reader.picks() && held_[i] == place[i]) return false;
        held_[i] = place[i];
        reader.read(to, sources_[i], place[i], indices(i, place), queue);
        return true;
    }

    void compute(char* dst, const Index* place, bool is_first) {
        const Index unit = kernels_.arithmetic->unit, block = 2 * unit, width = job_.width_;
        const Index row = job_.down_ > 1 ? job_.row_ : std::max(job_.row_, block);
        const char* starts[kMaxOperands];
        PrefetchQueue none{};
        for (std::size_t i = 0; i < count_; ++i) {
            const Input& input = job_.inputs_[i];
            starts[i] = input.reader ? memory_ + input.memory : sources_[i].base + place[i];
            if (!input.reader ||
                !read(*input.reader, i, memory_ + input.memory, place, is_first, none))
                continue;
            // A short row is filled up with its first element, which raises no flag of its own.
            for (Index k = job_.row_; k < row; ++k)
                std::memcpy(memory_ + input.memory + k * input.operand.width, starts[i],
                            input.operand.width);
        }
        // The kernels prefetch once a block. Where the tile is written afterwards, that takes half.
        const Index steps = ceil_div(job_.tile_bytes_ / width, block) * job_.formula_->passes();
        queue_.rate = ceil_div(queue_.end - queue_.next, steps * (job_.staged_ ? 2 : 1));

        char* const scratch = memory_ + job_.result_memory_;
        const bool stream = stream_ && !job_.staged_, discards = !dst && !job_.staged_;
        for (const Index *offsets = job_.rows_.data(), *end = offsets + job_.rows_.size();
             offsets != end; offsets += count_ + 1) {
            char* to = discards ? scratch : (job_.staged_ ? scratch : dst) + offsets[count_];
            const char* from[kMaxOperands];
            for (std::size_t i = 0; i < count_; ++i) from[i] = starts[i] + offsets[i];
            if (job_.down_ == 1) {
                formula_->row(to, from, row, stream, queue_);
                continue;
            }
            Slot slots[kMaxOperands];
            for (std::size_t i = 0; i < count_; ++i) {
                const Input& input = job_.inputs_[i];
                slots[i] = {const_cast<char*>(from[i]), input.down, unit * input.argument.step};
            }
            formula_->grid({to, discards ? 0 : job_.result_down_, unit * width}, slots, job_.down_,
                           row / unit, stream && is_aligned_ && row * width % kLine == 0, queue_);
        }
    }

    void write_out(char* dst, const Index* place, bool is_first) {
        const std::vector<Index>& runs = job_.runs_;
        char* const built = runs.empty() ? dst : memory_ + job_.run_memory_;
        queue_.rate = 1;
        if (!formula_)
            read(*job_.writer_, 0, built, place, is_first || runs.empty(), queue_);
        else if (job_.writer_)
            job_.writer_->read(built,
                               {memory_ + job_.result_memory_, {0, job_.result_bytes_ + kLine}}, 0,
                               nullptr, queue_);
        if (stream_ && !runs.empty()) {
            kernels_.flush({dst, built, runs.data(), Index(runs.size()), job_.run_bytes_,
                            job_.run_pitch_, partial_},
                           queue_);
            queue_ = {};
            return;
        }
        for (std::size_t r = 0; r < runs.size(); ++r)
            kernels_.store({}, dst + runs[r], built + r * job_.run_pitch_, job_.run_bytes_, queue_);
    }

    const ComputedTiles& job_;
    const Kernels& kernels_;
    std::size_t count_;
    char* memory_;
    PrefetchList list_;
    PartialLines partial_;
    std::optional<Formula::Run> formula_;
    Source sources_[kMaxOperands];
    Index held_[kMaxOperands] = {};  // the source offset of each tile that is in scratch memory
    PrefetchQueue queue_{};
    bool is_aligned_ = false, stream_ = false;
};

bool ComputedTiles::run(Index first, Index last, char* out, const Source* sources) const {
    return Task(*this, sources).run(first, last, out);
}

}  // namespace restride
