// SPDX-License-Identifier: MIT
#include "state.hpp"

#include <hetsched/error.hpp>

#include <istream>
#include <limits>
#include <memory>
#include <ostream>

namespace nb = nanobind;

namespace hetsched::python {

template <typename Transfer>
bool StateBuffers::for_each(const char *generator, int access, Transfer transfer) {
    for (const nb::handle buffer : run_.attr(generator)()) {
        if (buffer.is_none()) {
            return false;
        }
        Py_buffer view;
        if (PyObject_GetBuffer(buffer.ptr(), &view, access) != 0) {
            throw nb::python_error();
        }
        const std::unique_ptr<Py_buffer, void (*)(Py_buffer *)> held(&view, PyBuffer_Release);
        std::streamsize count = 0;
        interpreter_.without_gil(
            [&] { count = transfer(static_cast<char *>(view.buf), view.len); });
        if (count != view.len) {
            throw Error(Errc::state, "it ends too soon");
        }
    }
    return true;
}

void StateBuffers::write(std::ostream &to) {
    interpreter_.with_gil([&] {
        for_each("buffers_to_write", PyBUF_SIMPLE,
                 [&](char *bytes, std::streamsize size) { return to.rdbuf()->sputn(bytes, size); });
    });
}

void StateBuffers::read(std::istream &from) {
    bool is_wanted = true;
    interpreter_.with_gil([&] {
        try {
            is_wanted = for_each("buffers_to_fill", PyBUF_WRITABLE, [&](char *bytes, auto size) {
                return from.rdbuf()->sgetn(bytes, size);
            });
        } catch (const nb::python_error &error) {
            // "Remove the file" would be bad advice for a lack of memory, too.
            if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) {
                interruption_ = std::current_exception();
            }
            throw Error(Errc::state, nb::str(error.value()).c_str());
        }
    });
    if (!is_wanted) {
        from.ignore(std::numeric_limits<std::streamsize>::max());
    }
}

untyped::State StateBuffers::untyped() {
    return {
        this,
        [](const void *self, std::ostream &to) {
            const_cast<StateBuffers *>(static_cast<const StateBuffers *>(self))->write(to);
        },
        [](void *self, std::istream &from) { static_cast<StateBuffers *>(self)->read(from); },
    };
}

void StateBuffers::rethrow_interruption() {
    if (interruption_) {
        std::rethrow_exception(interruption_);
    }
}

} // namespace hetsched::python
