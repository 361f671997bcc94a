#include "watch.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "frame_slots.h"
#include "gil.h"
#include "instruction_events.h"

namespace restride {

namespace {

// What becomes of the Python code that an instruction calls. As in instructions.py, but for kAsk,
// which says that the supervisor must decide.
enum Verdict { kFollow, kCheck, kIgnore, kAsk };

// One for each instruction of a code object. As in sites.py.
struct Site {
    enum Filter : std::uint16_t {
        kNever,
        kAlways,
        kUnlessValues,
        kUnlessHolder,
        kIfChecked,
        kAttribute,
        kItem,
        kCall,
        kIterate
    };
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

bool is_in(PyObject* set, PyObject* x) {
    const int found = set ? PySet_Contains(set, x) : 0;
    if (found < 0) PyErr_Clear();  // a class whose metaclass has no hash
    return found > 0;
}

PyObject* type_of(PyObject* x) { return reinterpret_cast<PyObject*>(Py_TYPE(x)); }

bool has_type_in(nb::handle types, PyObject* x) { return is_in(types.ptr(), type_of(x)); }

class Watcher {
  public:
    explicit Watcher(nb::handle supervisor)
        : supervisor_(supervisor),
          sites_of_(supervisor.attr("sites_of")),
          tick_(supervisor.attr("tick")),
          values_(supervisor.attr("VALUES")),
          holders_(supervisor.attr("HOLDERS")),
          pure_(supervisor.attr("PURE")),
          listed_(supervisor.attr("CALLS")),
          shortcuts_(supervisor.attr("shortcuts")) {}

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

    void enter(PyFrameObject* frame) {
        if (!levels_.empty() && levels_.back().verdict == kIgnore) return;
        const nb::object code = nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
        const nb::object held = nb::borrow(reinterpret_cast<PyObject*>(frame));
        const nb::object table = call(sites_of_, code.ptr());
        levels_.push_back({frame, held, table, table.is_none() ? kIgnore : kFollow});
        if (!table.is_none()) report_instructions(frame, true);
    }

    void leave() {
        const Level level = std::move(levels_.back());
        levels_.pop_back();
        if (!level.table.is_none()) report_instructions(level.frame, false);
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

    bool are_values(PyFrameObject* frame, int slot, int end) const {
        for (; slot < end; ++slot)
            if (!is_value(restride_get_slot(frame, slot))) return false;
        return true;
    }

    // Whether indexing with it gives a view, and not a copy or one element.
    bool is_slicing(PyObject* key) const {
        const bool is_tuple = PyTuple_CheckExact(key);
        bool slices = false;
        for (Py_ssize_t i = 0; i < (is_tuple ? PyTuple_GET_SIZE(key) : 1); ++i) {
            PyObject* part = is_tuple ? PyTuple_GET_ITEM(key, i) : key;
            if (PyLong_CheckExact(part)) continue;
            if (part != Py_None && part != Py_Ellipsis && !(PySlice_Check(part) && is_value(part)))
                return false;
            slices = true;
        }
        return slices;
    }

    // The set of what may be done to this array without asking, or null.
    PyObject* shortcuts_for(PyObject* x) const {
        return x && !shortcuts_.is_none() ? PyDict_GetItem(shortcuts_.ptr(), type_of(x)) : nullptr;
    }

    // The usual cases of `_relays_safely` in instructions.py, which a loop asks for on every turn.
    bool relays_safely(PyObject* x) const {
        PyTypeObject* type = Py_TYPE(x);
        if (type != &PyZip_Type && type != &PyEnum_Type && type != &PySeqIter_Type) return false;
        return !type->tp_traverse(x, is_unsafe_part, const_cast<Watcher*>(this));
    }

    static int is_unsafe_part(PyObject* part, void* watcher) {
        if (PyTuple_CheckExact(part))
            return PyTuple_Type.tp_traverse(part, is_unsafe_item, watcher);
        return is_unsafe_item(part, watcher);
    }

    static int is_unsafe_item(PyObject* x, void* watcher) {
        const Watcher& self = *static_cast<const Watcher*>(watcher);
        return PyCallable_Check(x) || !(has_type_in(self.holders_, x) || self.shortcuts_for(x) ||
                                        (Py_IS_TYPE(x, &PySeqIter_Type) && self.relays_safely(x)));
    }

    Verdict judge_call(PyFrameObject* frame, int slot, int end) const {
        if (!restride_get_slot(frame, slot)) ++slot;  // the place of `self` may be empty
        PyObject* callee = restride_get_slot(frame, slot++);
        if (slot < end && !restride_get_slot(frame, slot)) ++slot;
        const nb::object id = nb::steal(PyLong_FromVoidPtr(callee));
        if (!id.is_valid()) throw nb::python_error();
        if (PyFunction_Check(callee) && !PyDict_GetItem(listed_.ptr(), id.ptr()))
            return shortcuts_.is_none() ? kAsk : kFollow;
        if (is_in(pure_.ptr(), id.ptr()) && are_values(frame, slot, end)) return kCheck;
        PyObject* first = slot < end ? restride_get_slot(frame, slot) : nullptr;
        const bool is_free = is_in(shortcuts_for(first), id.ptr());
        return is_free && are_values(frame, slot + 1, end) ? kIgnore : kAsk;
    }

    // Most instructions work on numbers and tuples, or make views. The supervisor need not see
    // them.
    Verdict judge(PyFrameObject* frame, const Site& site, PyObject* place) const {
        const int end = site.first + site.count;
        if (site.filter == Site::kAlways) return kAsk;
        if (site.filter == Site::kCall) return judge_call(frame, site.first, end);
        if (site.filter == Site::kUnlessValues)
            return are_values(frame, site.first, end) ? kFollow : kAsk;
        if (site.filter == Site::kIfChecked) {
            const bool checked = levels_.size() > 1 && levels_.end()[-2].verdict == kCheck;
            return checked && !are_values(frame, site.first, end) ? kAsk : kFollow;
        }
        PyObject* x = restride_get_slot(frame, site.first);
        if (!x || has_type_in(holders_, x))
            return are_values(frame, site.first + 1, end) ? kFollow : kAsk;
        if (site.filter == Site::kIterate) return relays_safely(x) ? kFollow : kAsk;
        if (site.filter == Site::kAttribute)
            return is_in(shortcuts_for(x), PyTuple_GET_ITEM(place, 1)) ? kFollow : kAsk;
        if (site.filter != Site::kItem ||
            !is_in(shortcuts_for(x), reinterpret_cast<PyObject*>(&PySlice_Type)))
            return kAsk;
        const bool slices = site.count == 2 ? is_slicing(restride_get_slot(frame, end - 1))
                                            : are_values(frame, site.first + 1, end);
        return slices ? kIgnore : kAsk;
    }

    void step(PyFrameObject* frame) {
        const nb::object table = levels_.back().table;
        if (table.is_none()) return;
        levels_.back().verdict = kFollow;
        const int at = PyFrame_GetLasti(frame) / 2;
        const char* sites = PyBytes_AS_STRING(PyTuple_GET_ITEM(table.ptr(), 0));
        const Site site = reinterpret_cast<const Site*>(sites)[at];
        if (site.filter == Site::kNever) return;
        PyObject* place = PyTuple_GET_ITEM(PyTuple_GET_ITEM(table.ptr(), 1), at);
        if (const Verdict verdict = judge(frame, site, place); verdict != kAsk) {
            levels_.back().verdict = verdict;
            return;
        }

        nb::list operands;
        for (int slot = site.first; slot < site.first + site.count; ++slot)
            if (PyObject* operand = restride_get_slot(frame, slot))
                operands.append(nb::handle(operand));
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
    nb::object sites_of_, tick_, values_, holders_, pure_, listed_, shortcuts_;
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

bool prepare_watching() { return restride_has_frame_slots() && prepare_instruction_events(trace); }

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
