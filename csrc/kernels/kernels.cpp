// Compiled once per instruction set; kernels.h says what each kernel does. Only this file includes
// those in kernels/, whose names are all private to it.
#include "kernels/kernels.h"

#include "kernels/flush.h"
#include "kernels/interleave.h"
#include "kernels/move.h"
#include "kernels/shuffle.h"
#include "kernels/transpose.h"

namespace restride {

extern const Kernels RESTRIDE_KERNELS;
const Kernels RESTRIDE_KERNELS = {kLanes,        kMasked,         by_width<Move>, by_width<Lookup>,
                                  shuffle_for<>, transpose_for<>, weave_for<>,    copy<false>,
                                  copy<true>,    prefetch_all,    flush,          settle_all,
                                  fence};

}  // namespace restride
