// In C, because the private headers are not all valid C++.
#define Py_BUILD_CORE_MODULE
#include "frame_slots.h"

void restride_track(unsigned domain, void* data, size_t bytes) {
    PyTraceMalloc_Track(domain, (uintptr_t)data, bytes);
}

#if PY_VERSION_HEX >= 0x03100000 || defined(Py_GIL_DISABLED)

int restride_has_frame_slots(void) { return 0; }
PyObject* restride_get_slot(PyFrameObject* Py_UNUSED(frame), int Py_UNUSED(slot)) { return NULL; }
void restride_set_slot(PyFrameObject* Py_UNUSED(frame), int Py_UNUSED(slot),
                       PyObject* Py_UNUSED(value)) {}

#else

#include <internal/pycore_frame.h>

int restride_has_frame_slots(void) { return 1; }

static int stack_start(PyFrameObject* frame) {
    PyCodeObject* code = PyFrame_GetCode(frame);
    const int start = code->co_nlocalsplus;
    Py_DECREF(code);
    return start;
}

#if PY_VERSION_HEX < 0x030E0000

PyObject* restride_get_slot(PyFrameObject* frame, int slot) {
    return frame->f_frame->localsplus[stack_start(frame) + slot];
}

void restride_set_slot(PyFrameObject* frame, int slot, PyObject* value) {
    Py_SETREF(frame->f_frame->localsplus[stack_start(frame) + slot], Py_NewRef(value));
}

#else

#include <internal/pycore_interpframe.h>
#include <internal/pycore_stackref.h>

PyObject* restride_get_slot(PyFrameObject* frame, int slot) {
    const _PyStackRef held = frame->f_frame->localsplus[stack_start(frame) + slot];
    if (PyStackRef_IsNull(held) || PyStackRef_IsTaggedInt(held)) return NULL;
    return PyStackRef_AsPyObjectBorrow(held);
}

void restride_set_slot(PyFrameObject* frame, int slot, PyObject* value) {
    _PyStackRef* place = &frame->f_frame->localsplus[stack_start(frame) + slot];
    const _PyStackRef old = *place;
    *place = PyStackRef_FromPyObjectNew(value);
    PyStackRef_CLOSE(old);
}

#endif
#endif
