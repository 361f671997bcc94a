// Which instruction sets this processor can run.
#pragma once

#include <string>
#include <vector>

#include "kernels.h"

namespace restride {

std::vector<std::string> instruction_sets();  // narrowest first
const Kernels& kernels_for(const std::string& instruction_set);

}  // namespace restride
