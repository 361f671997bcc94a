// Giving up the GIL, and surviving the interpreter's exit while it is given up.
#pragma once

#include <Python.h>

#include <chrono>
#include <exception>
#include <thread>

namespace restride {

// Before 3.14, Python ends a daemon thread that asks for the GIL during exit by unwinding it,
// which aborts the process at the first noexcept frame. Such a thread waits here instead.
template <class Call>
void call_python(const Call& call) {
    struct Park {
        bool unwinding = true;
        ~Park() {
            while (unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
        }
    } park;
    call();
    park.unwinding = false;
}

template <class Work>
void without_gil(const Work& work) {
    PyThreadState* state = PyEval_SaveThread();
    std::exception_ptr error;
    try {
        work();
    } catch (...) {
        error = std::current_exception();
    }
    call_python([&] { PyEval_RestoreThread(state); });
    if (error) std::rethrow_exception(error);
}

}  // namespace restride
