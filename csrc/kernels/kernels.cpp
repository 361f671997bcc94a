// Compiled once for each instruction set. kernels.h says what each kernel does. Only this file
// includes the other headers in this folder, and all their names are private to it.
#include "kernels/kernels.h"

#include "kernels/flush.h"
#include "kernels/interleave.h"
#include "kernels/move.h"
#include "kernels/shuffle.h"
#include "kernels/transpose.h"

namespace restride {

extern const Kernels RESTRIDE_KERNELS;
const Kernels RESTRIDE_KERNELS = {
    kLanes,          kMasked,           by_width<Move>, by_width<GatherLoop>, shuffle_for<>,
    transpose_for<>, interleave_for<>,  copy<false>,    copy<true>,           prefetch_all,
    flush,           write_all_partial, fence};

}  // namespace restride
