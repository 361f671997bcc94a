// An object that gives one value however it is asked: called, indexed, or read for an attribute.
// `fuse` puts one in an operand's place, to set an instruction's result before it runs.
#pragma once

#include <nanobind/nanobind.h>

namespace restride {

nanobind::object make_answer_type();

}  // namespace restride
