#include "answer.h"

namespace restride {

namespace {

struct Answer {
    PyObject base;
    PyObject* value;
};

PyObject*& value_of(PyObject* self) { return reinterpret_cast<Answer*>(self)->value; }

PyObject* create(PyTypeObject* type, PyObject* args, PyObject*) {
    PyObject* value = nullptr;
    if (!PyArg_UnpackTuple(args, "Answer", 1, 1, &value)) return nullptr;
    PyObject* self = PyType_GenericAlloc(type, 0);
    if (self) value_of(self) = Py_NewRef(value);
    return self;
}

void destroy(PyObject* self) {
    PyTypeObject* type = Py_TYPE(self);
    Py_DECREF(value_of(self));
    PyObject_Free(self);
    Py_DECREF(type);
}

PyObject* get(PyObject* self, PyObject*) { return Py_NewRef(value_of(self)); }
PyObject* call(PyObject* self, PyObject*, PyObject*) { return get(self, nullptr); }
PyObject* compare(PyObject* self, PyObject*, int) { return get(self, nullptr); }
PyObject* unary(PyObject* self) { return get(self, nullptr); }
int assign(PyObject*, PyObject*, PyObject*) { return 0; }

}  // namespace

nanobind::object make_answer_type() {
    static PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(create)},
                                  {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                                  {Py_tp_call, reinterpret_cast<void*>(call)},
                                  {Py_tp_getattro, reinterpret_cast<void*>(get)},
                                  {Py_mp_subscript, reinterpret_cast<void*>(get)},
                                  {Py_mp_ass_subscript, reinterpret_cast<void*>(assign)},
                                  {Py_nb_add, reinterpret_cast<void*>(get)},
                                  {Py_nb_subtract, reinterpret_cast<void*>(get)},
                                  {Py_nb_multiply, reinterpret_cast<void*>(get)},
                                  {Py_nb_true_divide, reinterpret_cast<void*>(get)},
                                  {Py_nb_negative, reinterpret_cast<void*>(unary)},
                                  {Py_tp_richcompare, reinterpret_cast<void*>(compare)},
                                  {0, nullptr}};
    static PyType_Spec spec = {"restride._core.Answer", sizeof(Answer), 0, Py_TPFLAGS_DEFAULT,
                               slots};
    PyObject* type = PyType_FromSpec(&spec);
    if (!type) throw nanobind::python_error();
    return nanobind::steal(type);
}

}  // namespace restride
