// A thread pool in which the caller works too, and each thread starts on a share of consecutive
// tasks and then helps with the others': one that loses its core delays a task, not its share.
#pragma once

#include <functional>

#include "kernels/kernels.h"

namespace restride {

void set_threads(int count);
int get_threads();

// Runs task(0) to task(count - 1), which write `bytes` in all, and rethrows a task's exception.
void parallel_for(Index count, Index bytes, const std::function<void(Index)>& task);

}  // namespace restride
