#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_2_0_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#include <numpy/arrayobject.h>

#include <cstring>
#include <stdexcept>
#include <vector>

#include "frame_slots.h"
#include "system/output_pool.h"

namespace restride {

namespace {

PyDataMem_Handler handler = {
    "restride_pool",
    1,
    {nullptr, [](void*, size_t bytes) { return pool::allocate(bytes); },
     [](void*, size_t count, size_t size) {
         void* data = size && count > SIZE_MAX / size ? nullptr : pool::allocate(count * size);
         return data ? std::memset(data, 0, count * size) : nullptr;
     },
     [](void*, void* data, size_t bytes) { return pool::reallocate(data, bytes); },
     [](void*, void* data, size_t) { pool::release(data); }}};
PyObject* handler_capsule = nullptr;
constexpr unsigned kNumPyTraceDomain = 389047;  // np.lib.tracemalloc_domain

nb::object own(PyObject* result) {
    if (!result) throw nb::python_error();
    return nb::steal(result);
}

PyArrayObject* as_array(nb::handle object) {
    if (!PyArray_Check(object.ptr())) throw nb::type_error("expected a NumPy array");
    return reinterpret_cast<PyArrayObject*>(object.ptr());
}

// Copying the bytes of references would corrupt their counts.
PyArrayObject* as_plain_array(nb::handle object) {
    PyArrayObject* array = as_array(object);
    if (PyDataType_REFCHK(PyArray_DESCR(array)))
        throw nb::type_error("an array of Python objects cannot be copied as bytes");
    return array;
}

struct Numbers {
    explicit Numbers(const nb::tuple& values) : count(int(values.size())) {
        if (values.size() > NPY_MAXDIMS) throw nb::value_error("too many axes");
        for (int i = 0; i < count; ++i) at[i] = nb::cast<npy_intp>(values[i]);
    }
    int count;
    npy_intp at[NPY_MAXDIMS];
};

Range extent(PyArrayObject* array) {
    if (PyArray_SIZE(array) == 0) return {0, 0};
    Range range{0, PyArray_ITEMSIZE(array)};
    for (int i = 0; i < PyArray_NDIM(array); ++i) {
        const Index far = checked_multiply(PyArray_DIM(array, i) - 1, PyArray_STRIDE(array, i));
        Index& end = far < 0 ? range.lo : range.hi;
        end = checked_add(end, far);
    }
    return range;
}

}  // namespace

void import_numpy() {
    if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
    handler_capsule = own(PyCapsule_New(&handler, "mem_handler", nullptr)).release().ptr();
}

Source source_of(nb::handle object) {
    PyArrayObject* array = as_plain_array(object);
    return {PyArray_BYTES(array), extent(array)};
}

char* target_of(nb::handle object, Index bytes) {
    PyArrayObject* array = as_plain_array(object);
    if (!PyArray_ISWRITEABLE(array) || !PyArray_IS_C_CONTIGUOUS(array) ||
        PyArray_NBYTES(array) != bytes)
        throw nb::value_error("the output must be writable, contiguous and of the plan's size");
    return PyArray_BYTES(array);
}

std::pair<const Index*, Index> indices_of(nb::handle object) {
    PyArrayObject* array = as_array(object);
    if (!PyArray_ISSIGNED(array) || PyArray_ITEMSIZE(array) != sizeof(Index) ||
        !PyArray_ISCARRAY_RO(array))
        throw nb::type_error("expected a contiguous int64 array");
    return {static_cast<const Index*>(PyArray_DATA(array)), PyArray_SIZE(array)};
}

nb::object empty(const nb::tuple& shape, nb::handle dtype, bool aligned) {
    if (!PyArray_DescrCheck(dtype.ptr())) throw nb::type_error("expected a NumPy dtype");
    auto* descr = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
    const Numbers sizes(shape);
    double bytes = double(PyDataType_ELSIZE(descr));
    for (int i = 0; i < sizes.count; ++i) bytes *= double(sizes.at[i]);
    const auto allocate = [&] {
        Py_INCREF(descr);
        return own(PyArray_Empty(sizes.count, sizes.at, descr, 0));
    };
    if (!aligned && bytes < pool::kSmallest) return allocate();

    // The handler is a context variable, so no other thread sees it; the array keeps its own.
    struct Restore {
        nb::object before;
        ~Restore() { Py_XDECREF(PyDataMem_SetHandler(before.ptr())); }
    } restore{own(PyDataMem_SetHandler(handler_capsule))};
    return allocate();
}

nb::object reserve(const nb::tuple& shape, const nb::tuple& strides, nb::handle dtype,
                   bool pooled) {
    if (!PyArray_DescrCheck(dtype.ptr())) throw nb::type_error("expected a NumPy dtype");
    auto* descr = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
    const Numbers sizes(shape), steps(strides);
    if (sizes.count != steps.count) throw nb::value_error("expected a stride for each axis");
    Index bytes = PyDataType_ELSIZE(descr);
    for (int i = 0; i < sizes.count; ++i) bytes = checked_multiply(bytes, sizes.at[i]);
    if (bytes <= 0) throw nb::value_error("expected at least one element");

    PyObject* capsule = pooled ? handler_capsule : PyDataMem_DefaultHandler;
    const PyDataMemAllocator& allocator =
        static_cast<PyDataMem_Handler*>(PyCapsule_GetPointer(capsule, "mem_handler"))->allocator;
    void* data = allocator.malloc(allocator.ctx, std::size_t(bytes));
    if (!data) throw std::bad_alloc();
    Py_INCREF(descr);
    PyObject* array = PyArray_NewFromDescr(&PyArray_Type, descr, sizes.count, sizes.at, steps.at,
                                           data, NPY_ARRAY_WRITEABLE, nullptr);
    if (!array) allocator.free(allocator.ctx, data, std::size_t(bytes));
    nb::object result = own(array);
    reinterpret_cast<PyArrayObject_fields*>(array)->mem_handler = Py_NewRef(capsule);
    PyArray_ENABLEFLAGS(as_array(result), NPY_ARRAY_OWNDATA);
    const Range range = extent(as_array(result));
    if (range.lo || range.hi != bytes) throw nb::value_error("the strides leave gaps or overlap");
    return result;
}

void report_filled(nb::handle object) {
    PyArrayObject* array = as_array(object);
    restride_track(kNumPyTraceDomain, PyArray_DATA(array), std::size_t(PyArray_NBYTES(array)));
}

nb::object view(nb::handle object, Index offset, const nb::tuple& shape, const nb::tuple& strides,
                bool writable) {
    PyArrayObject* base = as_array(object);
    const Numbers sizes(shape), steps(strides);
    if (sizes.count != steps.count) throw nb::value_error("expected a stride for each axis");
    for (int i = 0; i < sizes.count; ++i)
        if (sizes.at[i] == 0) offset = 0;
    Py_INCREF(PyArray_DESCR(base));
    nb::object result = own(
        PyArray_NewFromDescr(&PyArray_Type, PyArray_DESCR(base), sizes.count, sizes.at, steps.at,
                             PyArray_BYTES(base) + offset,
                             writable ? PyArray_FLAGS(base) & NPY_ARRAY_WRITEABLE : 0, nullptr));
    if (PyArray_SetBaseObject(as_array(result), object.inc_ref().ptr()) < 0)
        throw nb::python_error();
    const Range inner = extent(as_array(result)), outer = extent(base);
    if (inner.size() &&
        (checked_add(offset, inner.lo) < outer.lo || checked_add(offset, inner.hi) > outer.hi))
        throw nb::value_error("the view lies outside its array");
    return result;
}

nb::object borrow(nb::handle owner, std::uintptr_t address, const nb::tuple& shape,
                  const nb::tuple& strides, nb::handle dtype) {
    if (!PyArray_DescrCheck(dtype.ptr())) throw nb::type_error("expected a NumPy dtype");
    auto* descr = reinterpret_cast<PyArray_Descr*>(dtype.ptr());
    Numbers sizes(shape), steps(strides);
    if (sizes.count != steps.count) throw nb::value_error("expected a stride for each axis");
    if (!address && PyArray_MultiplyList(sizes.at, sizes.count))
        throw nb::value_error("the array has no memory");
    for (int i = 0; i < steps.count; ++i)
        steps.at[i] = checked_multiply(steps.at[i], PyDataType_ELSIZE(descr));
    static char nothing;  // given a null address, NumPy would allocate
    void* data = address ? reinterpret_cast<void*>(address) : &nothing;
    Py_INCREF(descr);
    nb::object result = own(PyArray_NewFromDescr(&PyArray_Type, descr, sizes.count, sizes.at,
                                                 steps.at, data, NPY_ARRAY_WRITEABLE, nullptr));
    if (PyArray_SetBaseObject(as_array(result), owner.inc_ref().ptr()) < 0)
        throw nb::python_error();
    return result;
}

nb::object borrow_bytes(nb::handle owner, Range addresses) {
    const nb::object byte = own(reinterpret_cast<PyObject*>(PyArray_DescrFromType(NPY_UINT8)));
    return borrow(owner, std::uintptr_t(addresses.lo), nb::make_tuple(addresses.size()),
                  nb::make_tuple(1), byte);
}

bool append_specs(nb::list& tokens, nb::handle arrays) {
    if (!PyTuple_CheckExact(arrays.ptr()) || !PyTuple_GET_SIZE(arrays.ptr())) return false;
    PyArray_Descr* dtype = nullptr;
    PyArrayObject* last = nullptr;
    std::vector<npy_intp> numbers;
    numbers.reserve(64);
    for (nb::handle object : nb::borrow<nb::tuple>(arrays)) {
        if (!PyArray_CheckExact(object.ptr())) return false;
        PyArrayObject* array = as_array(object);
        if (!dtype) dtype = PyArray_DESCR(array);
        if (!PyArray_EquivTypes(dtype, PyArray_DESCR(array))) return false;
        const int rank = PyArray_NDIM(array);
        // A long join repeats one shape and strides. Counting the repeats keeps its key short.
        if (last && PyArray_SAMESHAPE(array, last) &&
            PyArray_CompareLists(PyArray_STRIDES(array), PyArray_STRIDES(last), rank)) {
            ++numbers.back();
            continue;
        }
        last = array;
        numbers.push_back(rank);
        numbers.insert(numbers.end(), PyArray_DIMS(array), PyArray_DIMS(array) + rank);
        numbers.insert(numbers.end(), PyArray_STRIDES(array), PyArray_STRIDES(array) + rank);
        numbers.push_back(1);
    }
    tokens.append(nb::handle(reinterpret_cast<PyObject*>(dtype)));
    tokens.append(nb::bytes(numbers.data(), numbers.size() * sizeof(npy_intp)));
    return true;
}

bool writes_directly(nb::handle out, const nb::sequence& inputs) {
    PyArrayObject* target = as_array(out);
    if (!PyArray_ISWRITEABLE(target) || !PyArray_IS_C_CONTIGUOUS(target)) return false;
    const auto start = reinterpret_cast<std::intptr_t>(PyArray_DATA(target));
    for (nb::handle input : inputs) {
        const Range range = extent(as_array(input));
        const Index at = reinterpret_cast<std::intptr_t>(PyArray_DATA(as_array(input))) - start;
        if (at + range.lo < PyArray_NBYTES(target) && at + range.hi > 0) return false;
    }
    return true;
}

}  // namespace restride
