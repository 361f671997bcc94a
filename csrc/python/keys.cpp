#include "keys.h"

#include <cstdint>
#include <cstring>

#include "arrays.h"
#include "gil.h"

namespace restride {

namespace {

constexpr int kMaxDepth = 100;  // a list may contain itself

void append(nb::list& tokens, nb::handle value, nb::handle other, int depth) {
    if (depth > kMaxDepth) {
        PyErr_SetString(PyExc_RecursionError, "an argument is nested too deeply");
        throw nb::python_error();
    }
    PyObject* object = value.ptr();
    if (PyLong_CheckExact(object) || PyUnicode_CheckExact(object) || object == Py_None ||
        object == Py_Ellipsis)
        return tokens.append(value);
    tokens.append(value.type());
    if (PyTuple_CheckExact(object) || PyList_CheckExact(object)) {
        const nb::tuple items(value);  // a snapshot, in case `other` changes the list
        tokens.append(items.size());
        for (nb::handle item : items) append(tokens, item, other, depth + 1);
    } else if (PyDict_CheckExact(object)) {
        tokens.append(nb::len(value));
        for (const auto [key, item] : nb::borrow<nb::dict>(value)) {
            append(tokens, key, other, depth + 1);
            append(tokens, item, other, depth + 1);
        }
    } else if (PySlice_Check(object)) {
        const auto* slice = reinterpret_cast<PySliceObject*>(object);
        for (PyObject* part : {slice->start, slice->stop, slice->step})
            append(tokens, part, other, depth + 1);
    } else if (PyFloat_CheckExact(object)) {
        const double number = PyFloat_AS_DOUBLE(object);
        std::int64_t bits;
        std::memcpy(&bits, &number, sizeof bits);
        tokens.append(bits);
    } else if (PyBool_Check(object)) {
        tokens.append(value);
    } else {
        PyObject* token = nullptr;
        call_python([&] { token = PyObject_CallOneArg(other.ptr(), object); });
        if (!token) throw nb::python_error();
        tokens.append(nb::steal(token));
    }
}

}  // namespace

nb::object freeze(nb::handle value, nb::handle other) {
    nb::list tokens;
    append(tokens, value, other, 0);
    return nb::tuple(tokens);
}

nb::object call_key(nb::handle name, nb::handle arrays, nb::handle args, nb::handle kwargs,
                    nb::handle other) {
    nb::list tokens;
    tokens.append(name);
    if (!append_specs(tokens, arrays)) return nb::none();
    append(tokens, args, other, 0);
    if (nb::len(kwargs)) append(tokens, kwargs, other, 0);
    return nb::tuple(tokens);
}

}  // namespace restride
