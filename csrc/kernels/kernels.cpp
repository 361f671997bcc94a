// Compiled once for each instruction set. kernels.h says what each kernel does. The headers that
// hold kernels keep all their names private, so that no two instruction sets share a function.
#include "kernels/kernels.h"

#include "kernels/chain.h"
#include "kernels/flush.h"
#include "kernels/interleave.h"
#include "kernels/move.h"
#include "kernels/shuffle.h"
#include "kernels/transpose.h"

namespace restride {

extern const Arithmetic RESTRIDE_ARITHMETIC;
extern const Kernels RESTRIDE_KERNELS;
const Kernels RESTRIDE_KERNELS = {
    kLanes,        kMasked,           by_width<Move>, by_width<GatherLoop>,
    shuffle_for<>, transpose_for<>,   few_rows_for,   interleave_for<>,
    in_step_for<>, copy<false>,       copy<true>,     prefetch_all,
    flush,         write_all_partial, fence,          &RESTRIDE_ARITHMETIC};

}  // namespace restride
