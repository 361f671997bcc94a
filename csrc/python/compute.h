// The part of restride._core that runs computed boxes.
#pragma once

#include <nanobind/nanobind.h>

namespace restride {

void bind_computations(nanobind::module_&);

}  // namespace restride
