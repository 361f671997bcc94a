#include "jobs/gather.h"

#include <algorithm>
#include <stdexcept>

#include "select/box_kernel.h"
#include "system/thread_pool.h"
#include "tuning.h"

namespace restride {

Index Gather::bytes(Index count) const {
    Index total = checked_multiply(inner.bytes(), count);
    for (const Loop& loop : outer) total = checked_multiply(total, loop.count);
    return total;
}

void Gather::run(char* out, const Source& source, const Index* indices, Index count,
                 const Options& options) const {
    const Kernels& kernels = options.kernels;
    const Index piece = inner.bytes(), total = bytes(count);
    if (piece != inner.span())
        throw std::invalid_argument(
            "the block that an index copies must be contiguous in the output");
    Range reach = inner.reach();
    const auto widen = [&](Index n, Index by) {
        if (n < 1) throw std::invalid_argument("an axis of the source is empty");
        Index& end = by < 0 ? reach.lo : reach.hi;
        end = checked_add(end, checked_multiply(n - 1, by));
    };
    widen(length, step);
    for (const Loop& loop : outer) widen(loop.count, loop.src);
    if (checked_add(src, reach.lo) < source.readable.lo ||
        checked_add(src, reach.hi) > source.readable.hi ||
        std::any_of(indices, indices + count, [&](Index i) { return i < 0 || i >= length; }))
        throw std::invalid_argument("a gather reads outside its source");

    const Kernel gather = kernels.gather(piece);
    std::shared_ptr<const BoxKernel> kernel;
    if (!inner.loops.empty())
        kernel = BoxKernel::choose(inner, {piece, true, false}, kernels);
    else if (options.stream && piece >= tuning::kWorthStreaming)
        kernel = BoxKernel::streaming(inner, kernels);
    const Index pieces = total / piece, per_task = ceil_div(tuning::kTaskBytes, piece);
    parallel_for(ceil_div(pieces, per_task), total, [&](Index task) {
        PrefetchQueue none{};
        const Index last = std::min(pieces, (task + 1) * per_task);
        for (Index at = task * per_task; at < last;) {
            Index row = at / count, from = src;
            for (const Loop& loop : outer) from += row % loop.count * loop.src, row /= loop.count;
            const Index* picks = indices + at % count;
            const Index n = std::min(count - at % count, last - at);
            if (kernel) {
                for (Index i = 0; i < n; ++i)
                    kernel->run_all(out + (at + i) * piece, source, from + picks[i] * step, none);
            } else {
                gather({step, 0, 1, piece, 0, 0, picks}, out + at * piece, source.base + from, n,
                       none);
            }
            at += n;
        }
        kernels.fence();
    });
}

}  // namespace restride
