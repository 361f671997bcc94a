// A thread pool in which the caller works too, and tasks are taken from a shared counter: a thread
// that loses its core delays one task, not its whole share.
#pragma once

#include <functional>

#include "kernels.h"

namespace restride {

void set_threads(int count);
int get_threads();

// Runs task(0) to task(count - 1), which write `bytes` in all, and rethrows a task's exception.
void parallel_for(Index count, Index bytes, const std::function<void(Index)>& task);

}  // namespace restride
