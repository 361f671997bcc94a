#include "records.h"

#include <algorithm>
#include <numeric>
#include <unordered_map>
#include <vector>

#include "arrays.h"
#include "gil.h"

namespace restride {

namespace {

// It may be a property, which runs Python code.
nb::object attribute(nb::handle owner, nb::handle name) {
    PyObject* value = nullptr;
    call_python([&] { value = PyObject_GetAttr(owner.ptr(), name.ptr()); });
    if (!value) throw nb::python_error();
    return nb::steal(value);
}

nb::handle interned(const char* text) { return PyUnicode_InternFromString(text); }

nb::handle field(nb::handle tuple, Py_ssize_t i) {
    if (!PyTuple_Check(tuple.ptr()) || i >= PyTuple_GET_SIZE(tuple.ptr()))
        throw nb::type_error("a record, a read or a reach must be a tuple with all its fields");
    return PyTuple_GET_ITEM(tuple.ptr(), i);
}

nb::handle step_of(nb::handle record) { return field(record, 0); }
nb::handle reads_of(nb::handle record) { return field(record, 1); }
bool is_record(nb::handle source) { return PyTuple_Check(source.ptr()); }  // and not an array

// Records, each after those that it reads.
struct Chain {
    Chain(const nb::sequence& last, nb::handle end_type) : ends(end_type) {
        for (nb::handle record : last) visit(record);
    }

    bool ends_at(nb::handle record) const { return step_of(record).type().is(ends); }

    void visit(nb::handle record) {
        if (numbers.count(record.ptr())) return;
        if (!ends_at(record))
            for (nb::handle read : reads_of(record))
                if (is_record(field(read, 0))) visit(field(read, 0));
        numbers[record.ptr()] = ~Index(records.size());
        records.push_back(nb::borrow(record));
    }

    nb::handle ends;
    std::vector<nb::object> records;
    std::unordered_map<PyObject*, Index> numbers;
};

// One read of a real array. Its region is itself, or the lowest of the reads that it overlaps.
struct Read {
    nb::object array, dtype;
    Index itemsize, address;
    Range bytes;
    std::size_t region;
    Index input = -1;
};

void append_reads(nb::handle record, std::vector<Read>& reads) {
    static const nb::handle kReaches = interned("reaches"), kDtypes = interned("dtypes"),
                            kDtype = interned("dtype"), kItemsize = interned("itemsize");
    const nb::handle step = step_of(record);
    nb::object reaches, dtypes;
    Index next = 0;
    for (nb::handle read : reads_of(record)) {
        const Index i = next++;
        if (is_record(field(read, 0))) continue;
        if (!reaches) reaches = attribute(step, kReaches), dtypes = attribute(step, kDtypes);
        const nb::object reach = reaches[i];
        const nb::object dtype = dtypes.is_none() ? attribute(step, kDtype) : nb::object(dtypes[i]);
        const Index itemsize = std::max(Index{1}, nb::cast<Index>(attribute(dtype, kItemsize)));
        const Index at = nb::cast<Index>(field(read, 1));
        const Range bytes{checked_add(at, nb::cast<Index>(field(reach, 0))),
                          checked_add(at, nb::cast<Index>(field(reach, 1)))};
        reads.push_back({nb::borrow(field(read, 0)), dtype, itemsize, at, bytes, reads.size()});
    }
}

void merge_overlaps(std::vector<Read>& reads) {
    std::vector<std::size_t> order(reads.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(),
                     [&](auto a, auto b) { return reads[a].bytes.lo < reads[b].bytes.lo; });
    Read* open = nullptr;
    for (const std::size_t i : order) {
        Read& read = reads[i];
        if (open && read.bytes.lo < open->bytes.hi && read.dtype.equal(open->dtype) &&
            (read.bytes.lo - open->bytes.lo) % read.itemsize == 0) {
            open->bytes.hi = std::max(open->bytes.hi, read.bytes.hi);
            read.region = open->region;
        } else {
            open = &read;
        }
    }
}

}  // namespace

nb::list in_order(const nb::sequence& records) {
    nb::list found;
    for (const nb::object& record : Chain(records, nb::none()).records) found.append(record);
    return found;
}

nb::tuple flatten(const nb::sequence& records, nb::list hosts, bool merges, nb::handle ends) {
    const Chain chain(records, ends);
    std::vector<Read> reads;
    for (const nb::object& record : chain.records)
        if (!chain.ends_at(record)) append_reads(record, reads);
    if (merges) merge_overlaps(reads);

    nb::list nodes, outputs;
    auto next = reads.begin();
    for (const nb::object& record : chain.records) {
        if (chain.ends_at(record)) {
            nodes.append(nb::make_tuple(nb::none(), nb::make_tuple(hosts.size(), 0)));
            hosts.append(record);
            continue;
        }
        nb::list node;
        node.append(step_of(record));
        for (nb::handle given : reads_of(record)) {
            if (const nb::handle source = field(given, 0); is_record(source)) {
                node.append(nb::make_tuple(chain.numbers.at(source.ptr()), field(given, 1)));
                continue;
            }
            const Read& read = *next++;
            Read& region = reads[read.region];
            if (region.input < 0) {
                region.input = Index(hosts.size());
                hosts.append(borrow_bytes(region.array, region.bytes));
            }
            const Index offset = (read.address - region.bytes.lo) / read.itemsize;
            node.append(nb::make_tuple(region.input, offset));
        }
        nodes.append(nb::tuple(node));
    }
    for (nb::handle record : records) outputs.append(~chain.numbers.at(record.ptr()));
    return nb::make_tuple(nb::tuple(nodes), nb::tuple(outputs));
}

}  // namespace restride
