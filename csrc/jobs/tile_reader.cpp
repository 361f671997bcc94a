#include "jobs/tile_reader.h"

#include <cstring>
#include <limits>
#include <map>
#include <stdexcept>

#include "tuning.h"

namespace restride {

namespace {

// Choosing a kernel is most of the time of preparing, and arrays of new lengths repeat their tiles.
std::shared_ptr<const BoxKernel> kernel_for(const Nest& nest, bool may_blend,
                                            const Kernels& kernels) {
    using Key = std::tuple<const Kernels*, bool, Nest>;
    thread_local std::map<Key, std::shared_ptr<const BoxKernel>> known;
    if (Index(known.size()) >= tuning::kKnownKernels) known.clear();
    auto& kernel = known[{&kernels, may_blend, nest}];
    if (!kernel)
        kernel =
            BoxKernel::choose(nest, {std::numeric_limits<Index>::max(), true, may_blend}, kernels);
    return kernel;
}

template <class T>
inline Index position(const char* at, Index length) {
    T index;
    std::memcpy(&index, at, sizeof index);
    const Index found = index < 0 ? index + length : index;
    if (std::uint64_t(found) >= std::uint64_t(length))
        throw std::out_of_range("an index lies outside its axis");
    return found;
}

}  // namespace

Index picked_offset(const Operand& operand, Index index_width, const char* at) {
    const auto read = index_width == 4 ? position<std::int32_t> : position<std::int64_t>;
    return read(at, operand.length) * operand.step;
}

TileReader::TileReader(const Operand& operand, Index index_width, const std::vector<Step>& steps,
                       bool in_scratch, const Kernels& kernels)
    : operand_(operand), index_width_(index_width), starts_{{0, 0, 0}} {
    Loops inner;
    for (const Step& step : steps) {
        if (!step.index) {
            inner.push_back(step.loop);
        } else if (!picks()) {
            pick_ = step;
        } else {
            const std::size_t count = starts_.size();
            for (std::size_t i = 0; i < count * (step.loop.count - 1); ++i) {
                const Start before = starts_[i];
                starts_.push_back({before.src + step.loop.src, before.dst + step.loop.dst,
                                   before.index + step.index});
            }
        }
    }
    Nest nest = Nest::simplified(operand.width, std::move(inner));
    // A kernel would write across the picks, so the loops outside them are walked here instead.
    while (picks() && !nest.loops.empty() && nest.loops.back().dst > pick_.loop.dst &&
           nest.width < kLine) {
        const Loop loop = nest.loops.back();
        nest.loops.pop_back();
        const std::size_t count = starts_.size();
        for (std::size_t i = 0; i < count * (loop.count - 1); ++i) {
            const Start before = starts_[i];
            starts_.push_back({before.src + loop.src, before.dst + loop.dst, before.index});
        }
    }
    if (picks() && nest.loops.empty())
        run_ = nest.width;
    else
        kernel_ = kernel_for(nest, in_scratch && !picks(), kernels);
}

template <class Copy>
void TileReader::for_each_pick(char* to, Index src, const char* indices, const Copy& copy) const {
    const auto each = [&, pick = pick_, length = operand_.length, step = operand_.step](auto type) {
        for (const Start start : starts_) {
            for (Index k = 0; k < pick.loop.count; ++k) {
                const Index at =
                    position<decltype(type)>(indices + start.index + k * pick.index, length);
                copy(to + start.dst + k * pick.loop.dst,
                     src + start.src + k * pick.loop.src + at * step);
            }
        }
    };
    index_width_ == 4 ? each(std::int32_t{}) : each(std::int64_t{});
}

void TileReader::read(char* to, const Source& source, Index src, const char* indices,
                      PrefetchQueue& queue) const {
    if (!picks()) return kernel_->run_all(to, source, src, queue);
    const auto runs = [&](auto bytes) {
        for_each_pick(to, src, indices, [bytes, base = source.base](char* dst, Index from) {
            std::memcpy(dst, base + from, bytes);
        });
    };
    switch (run_) {
        case 0:
            return for_each_pick(to, src, indices, [&](char* dst, Index from) {
                kernel_->run_all(dst, source, from, queue);
            });
        case 1:
            return runs(std::integral_constant<int, 1>{});
        case 2:
            return runs(std::integral_constant<int, 2>{});
        case 4:
            return runs(std::integral_constant<int, 4>{});
        case 8:
            return runs(std::integral_constant<int, 8>{});
        case 12:
            return runs(std::integral_constant<int, 12>{});
        case 16:
            return runs(std::integral_constant<int, 16>{});
        default:
            return runs(run_);
    }
}

}  // namespace restride
