// A running frame's value stack. CPython has no public way to it, so this is the one place that
// reads its private headers, and only for the versions that the tests have run on.
#pragma once

#include <Python.h>

#ifdef __cplusplus
extern "C" {
#endif

int restride_has_frame_slots(void);
// A borrowed reference, or null for a slot that holds no object. Slot 0 is the stack's bottom.
PyObject* restride_get_slot(PyFrameObject* frame, int slot);
// The slot must hold an object.
void restride_set_slot(PyFrameObject* frame, int slot, PyObject* value);

// PyTraceMalloc_Track, which has no C linkage in the headers of Python 3.11 and 3.12.
void restride_track(unsigned domain, void* data, size_t bytes);

#ifdef __cplusplus
}
#endif
