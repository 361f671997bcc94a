// Having CPython report each instruction of a frame to a trace function, as PyTrace_OPCODE.
#pragma once

#include <nanobind/nanobind.h>

namespace restride {

// Called once. Returns false if other tools leave no room.
bool prepare_instruction_events(Py_tracefunc trace);
// Each call that turns them on is paired with one that turns them off. Instructions of other
// frames may be reported too.
void report_instructions(PyFrameObject* frame, bool on);

}  // namespace restride
