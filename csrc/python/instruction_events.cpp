#include "instruction_events.h"

#include <unordered_map>

namespace restride {

namespace nb = nanobind;

#if PY_VERSION_HEX < 0x030C0000

bool prepare_instruction_events(Py_tracefunc) { return true; }

void report_instructions(PyFrameObject* frame, bool on) {
    static PyObject* name = PyUnicode_InternFromString("f_trace_opcodes");
    nb::setattr(reinterpret_cast<PyObject*>(frame), name, on ? Py_True : Py_False);
}

#else

// From 3.12 the events belong to the code, and not to the frame. With f_trace_opcodes, any other
// frame of the same code turns them off: a recursive call, or another thread. An instruction would
// then read a copy that has not been made. No one else turns off a sys.monitoring tool's events.
namespace {

Py_tracefunc receiver = nullptr;
nb::handle set_local_events;
int tool = 0, instruction_event = 0;
auto& frames_of = *new std::unordered_map<PyObject*, int>;  // by code; guarded by the GIL

PyObject* on_instruction(PyObject*, PyObject* const*, Py_ssize_t) {
    if (PyThreadState_Get()->c_tracefunc == receiver &&
        receiver(nullptr, PyEval_GetFrame(), PyTrace_OPCODE, nullptr) < 0)
        return nullptr;
    Py_RETURN_NONE;
}

}  // namespace

bool prepare_instruction_events(Py_tracefunc trace) {
    static PyMethodDef callback = {
        "restride_instruction",
        reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(on_instruction)), METH_FASTCALL,
        nullptr};
    const nb::object monitoring = nb::module_::import_("sys").attr("monitoring");
    for (const int number : {4, 3}) {  // the two that are not meant for another kind of tool
        if (!monitoring.attr("get_tool")(number).is_none()) continue;
        receiver = trace, tool = number;
        instruction_event = nb::cast<int>(monitoring.attr("events").attr("INSTRUCTION"));
        set_local_events = nb::getattr(monitoring, "set_local_events").release();
        const nb::object function = nb::steal(PyCFunction_New(&callback, nullptr));
        if (!function.is_valid()) throw nb::python_error();
        monitoring.attr("use_tool_id")(tool, "restride");
        monitoring.attr("register_callback")(tool, instruction_event, function);
        return true;
    }
    return false;
}

void report_instructions(PyFrameObject* frame, bool on) {
    const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
    const int frames = frames_of[code.ptr()] += on ? 1 : -1;
    if (!frames) frames_of.erase(code.ptr());
    if (frames == (on ? 1 : 0)) set_local_events(tool, code, on ? instruction_event : 0);
}

#endif

}  // namespace restride
