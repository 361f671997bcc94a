// Which instruction sets this processor can run, and who made it.
#pragma once

#include <string>
#include <vector>

#include "kernels/kernels.h"

namespace restride {

std::vector<std::string> instruction_sets();  // narrowest first
const Kernels& kernels_for(const std::string& instruction_set);
bool is_intel();

}  // namespace restride
