// A thread pool in which the caller works too. Each thread starts on its own share of consecutive
// tasks, and then helps with the other shares. So a thread that loses its core delays only one
// task.
#pragma once

#include <functional>

#include "kernels/kernels.h"

namespace restride {

void set_threads(int count);
int get_threads();

// Runs task(0) to task(count - 1), which write `bytes` in all, and rethrows a task's exception.
void parallel_for(Index count, Index bytes, const std::function<void(Index)>& task);

}  // namespace restride
