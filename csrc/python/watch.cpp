#include "watch.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "frame_slots.h"
#include "gil.h"

namespace restride {

namespace {

// What becomes of the Python code that an instruction calls. As in instructions.py.
enum Verdict { kFollow, kCheck, kIgnore };

// One for each instruction of a code object. As in sites.py.
struct Site {
    enum Filter : std::uint16_t { kNever, kAlways, kUnlessValues, kUnlessHolder, kIfChecked };
    Filter filter;
    std::uint16_t first, count;  // the operands' slots
};

constexpr long kEventsPerTick = 2048;

template <class... Args>
nb::object call(nb::handle function, Args... args) {
    PyObject* result = nullptr;
    call_python([&] { result = PyObject_CallFunctionObjArgs(function.ptr(), args..., nullptr); });
    if (!result) throw nb::python_error();
    return nb::steal(result);
}

// What `sys.gettrace()` gives. It can be called, in case a program sets it again.
PyObject* placeholder() {
    static PyMethodDef method = {"restride_watch", [](PyObject*, PyObject*) { Py_RETURN_NONE; },
                                 METH_VARARGS, nullptr};
    static PyObject* function = PyCFunction_New(&method, nullptr);
    return function;
}

bool has_type_in(nb::handle types, PyObject* x) {
    const int found = PySet_Contains(types.ptr(), reinterpret_cast<PyObject*>(Py_TYPE(x)));
    if (found < 0) PyErr_Clear();  // a class whose metaclass has no hash
    return found > 0;
}

class Watcher {
  public:
    explicit Watcher(nb::handle supervisor)
        : supervisor_(supervisor),
          sites_of_(supervisor.attr("sites_of")),
          tick_(supervisor.attr("tick")),
          values_(supervisor.attr("VALUES")),
          holders_(supervisor.attr("HOLDERS")) {}

    void on(int event, PyFrameObject* frame) {
        if (++events_ % kEventsPerTick == 0) call(tick_, nb::int_(events_).ptr());
        if (stopped_) return;
        if (event == PyTrace_CALL) return enter(frame);
        if (levels_.empty() || levels_.back().frame != frame) return;
        if (event == PyTrace_OPCODE) step(frame);
        if (event == PyTrace_RETURN) leave();
    }

    void stop() {
        stopped_ = true;
        // A debugger that the function started stays.
        if (PyThreadState_Get()->c_traceobj == placeholder()) PyEval_SetTrace(nullptr, nullptr);
        while (!levels_.empty()) leave();
    }

  private:
    // A frame that is followed, and the verdict on its current instruction.
    struct Level {
        PyFrameObject* frame;
        nb::object held, table;  // the frame again, and its sites and their handlers
        Verdict verdict;
    };

    static void report_instructions(nb::handle frame, bool on) {
        static PyObject* opcodes = PyUnicode_InternFromString("f_trace_opcodes");
#if PY_VERSION_HEX >= 0x030D0000  // where only a frame with a trace function may ask for them
        static PyObject* trace = PyUnicode_InternFromString("f_trace");
        nb::setattr(frame, trace, on ? placeholder() : Py_None);
#endif
        nb::setattr(frame, opcodes, on ? Py_True : Py_False);
    }

    void enter(PyFrameObject* frame) {
        if (!levels_.empty() && levels_.back().verdict == kIgnore) return;
        const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
        const nb::object held = nb::borrow(reinterpret_cast<PyObject*>(frame));
        const nb::object table = call(sites_of_, code.ptr());
        levels_.push_back({frame, held, table, table.is_none() ? kIgnore : kFollow});
        if (!table.is_none()) report_instructions(held, true);
    }

    void leave() {
        const Level level = std::move(levels_.back());
        levels_.pop_back();
        if (!level.table.is_none()) report_instructions(level.held, false);
    }

    bool is_value(PyObject* x, int depth = 0) const {
        if (!x || has_type_in(values_, x)) return true;
        if (depth > 4) return false;
        if (PySlice_Check(x)) {
            const auto* slice = reinterpret_cast<PySliceObject*>(x);
            return is_value(slice->start, depth + 1) && is_value(slice->stop, depth + 1) &&
                   is_value(slice->step, depth + 1);
        }
        if (!PyTuple_CheckExact(x) && !PyList_CheckExact(x)) return false;
        for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(x); ++i)
            if (!is_value(PySequence_Fast_GET_ITEM(x, i), depth + 1)) return false;
        return true;
    }

    // Most instructions work on numbers and tuples, which the supervisor need not see.
    bool is_harmless(PyFrameObject* frame, const Site& site) const {
        if (site.filter == Site::kAlways) return false;
        if (site.filter == Site::kIfChecked)
            return levels_.size() < 2 || levels_[levels_.size() - 2].verdict != kCheck;
        int slot = site.first;
        if (site.filter == Site::kUnlessHolder) {
            PyObject* holder = restride_get_slot(frame, slot++);
            if (holder && !has_type_in(holders_, holder)) return false;
        }
        for (; slot < site.first + site.count; ++slot)
            if (!is_value(restride_get_slot(frame, slot))) return false;
        return true;
    }

    void step(PyFrameObject* frame) {
        const nb::object table = levels_.back().table;
        if (table.is_none()) return;
        levels_.back().verdict = kFollow;
        const int at = PyFrame_GetLasti(frame) / 2;
        const char* sites = PyBytes_AS_STRING(PyTuple_GET_ITEM(table.ptr(), 0));
        const Site site = reinterpret_cast<const Site*>(sites)[at];
        if (site.filter == Site::kNever || is_harmless(frame, site)) return;

        nb::list operands;
        for (int slot = site.first; slot < site.first + site.count; ++slot)
            if (PyObject* operand = restride_get_slot(frame, slot))
                operands.append(nb::handle(operand));
        PyObject* place = PyTuple_GET_ITEM(PyTuple_GET_ITEM(table.ptr(), 1), at);
        const nb::object verdict =
            call(PyTuple_GET_ITEM(place, 0), supervisor_.ptr(), operands.ptr(), place);
        if (!levels_.empty()) levels_.back().verdict = Verdict(nb::cast<int>(verdict));
        // The handler may have put other objects in the operands' places.
        std::size_t i = 0;
        for (int slot = site.first; slot < site.first + site.count; ++slot) {
            PyObject* operand = restride_get_slot(frame, slot);
            if (!operand) continue;
            const nb::object wanted = operands[i++];
            if (wanted.ptr() != operand) restride_set_slot(frame, slot, wanted.ptr());
        }
    }

    nb::handle supervisor_;
    nb::object sites_of_, tick_, values_, holders_;
    std::vector<Level> levels_;
    long events_ = 0;
    bool stopped_ = false;
};

thread_local Watcher* current = nullptr;

int trace(PyObject*, PyFrameObject* frame, int event, PyObject*) {
    try {
        if (current) current->on(event, frame);
        return 0;
    } catch (nb::python_error& error) {
        error.restore();
    } catch (const std::bad_alloc&) {
        PyErr_NoMemory();
    }
    return -1;
}

}  // namespace

nb::object watch(nb::handle supervisor, nb::handle function, const nb::tuple& args) {
    Watcher watcher(supervisor);
    Watcher* const outer = std::exchange(current, &watcher);
    PyEval_SetTrace(trace, placeholder());
    PyObject* result = nullptr;
    call_python([&] { result = PyObject_Call(function.ptr(), args.ptr(), nullptr); });
    {
        const nb::error_scope pending;
        current = outer;
        watcher.stop();
    }
    if (!result) throw nb::python_error();
    return nb::steal(result);
}

void stop_watching() {
    if (current) current->stop();
}

}  // namespace restride
