// SPDX-License-Identifier: MIT
// The native half of hetsched.Grant. Its waits are short, and _acquire.py repeats them, so that
// Python handles signals in between.
#include "interpreter.hpp"
#include "module.hpp"

#include "client/grant_handle.hpp"
#include "runtime/embedded.hpp"

#include <hetsched/error.hpp>
#include <nanobind/stl/string.h>

#include <fcntl.h>

#include <cerrno>
#include <mutex>

namespace nb = nanobind;

namespace hetsched::python {
namespace {

using detail::GrantHandle;

nb::str decode(const std::string &text) {
    return nb::str(nb::bytes(text.data(), text.size()).attr("decode")("utf-8", "backslashreplace"));
}

[[noreturn]] void raise_error(int error, const std::string &problem) {
    if (error == -ETIMEDOUT || detail::denies_device(error)) {
        // The number selects the subclass: TimeoutError, or PermissionError.
        const nb::object raised = nb::handle(PyExc_OSError)(-error, decode(problem));
        PyErr_SetObject(raised.type().ptr(), raised.ptr());
        throw nb::python_error();
    }
    if (error == -EDEADLK || error == -EBADFD) {
        throw Error(Errc::usage, problem);
    }
    throw Error(error == -ENODEV ? Errc::no_unit : Errc::host, problem);
}

/// A GrantHandle that any thread may use, at any time. The GIL guards every field. A thread that
/// gives it up counts itself in `users_`, and uses the handle under the mutex; while there is no
/// such thread, the GIL guards the handle too.
class GrantBase {
  public:
    explicit GrantBase(const std::string &unit) : unit_(unit) {
        if (unit.empty() || unit.find('\0') != std::string::npos) {
            throw nb::value_error("acquire needs a unit's name or a kind, such as \"gpu0\" or "
                                  "\"cuda\"; `hetsched-ctl status` lists the units");
        }
        handle_ = std::make_unique<GrantHandle>(unit.c_str(), detail::connect_shared_or_embedded);
    }
    GrantBase(const GrantBase &) = delete;
    GrantBase &operator=(const GrantBase &) = delete;
    ~GrantBase() { forget_if_inherited(); }

    [[nodiscard]] bool may_go_on() {
        return users_ == 0 && !released_ && !handle_->needs_checkpoint();
    }

    bool poll(double seconds) {
        const auto timeout =
            std::chrono::ceil<std::chrono::nanoseconds>(std::chrono::duration<double>(seconds));
        return may_go_on() || call([&](GrantHandle &handle) {
                                  return handle.needs_checkpoint() ? handle.poll(timeout) : 0;
                              }) == 0;
    }

    /// The caller owns it. The GIL keeps release() from closing the original during the copy.
    int copy_of_fd() {
        const int copy = fcntl(call(std::mem_fn(&GrantHandle::fd)), F_DUPFD_CLOEXEC, 0);
        if (copy < 0) {
            PyErr_SetFromErrno(PyExc_OSError);
            throw nb::python_error();
        }
        return copy;
    }

    /// Another thread may have finished the wait, and must then keep the unit.
    void time_out() {
        call([](GrantHandle &handle) { return handle.held() ? 0 : handle.time_out(); });
    }

    void leave_queue() {
        if (!released_ && !handle_->inherited()) {
            without_gil([&] {
                if (handle_ && !handle_->held()) {
                    handle_->cancel();
                }
            });
        }
    }

    void release() {
        if (!released_) {
            forget_if_inherited();
            released_ = true;
            if (handle_) {
                without_gil([&] { handle_.reset(); });
            }
        }
    }

    void check_not_released() const {
        if (released_) {
            throw Error(Errc::usage, "the grant has been released; acquire another");
        }
    }

    [[nodiscard]] bool released() const { return released_; }
    [[nodiscard]] nb::str unit() const { return decode(unit_); }
    [[nodiscard]] nb::str identity() const { return decode(identity_); }

  private:
    /// In a forked child, a thread that is gone may have been changing the handle, under the mutex.
    /// Its descriptors are closed already.
    void forget_if_inherited() {
        if (handle_ && handle_->inherited()) {
            std::ignore = handle_.release();
        }
    }

    template <typename Work> void without_gil(Work work) {
        struct User {
            unsigned &count;
            ~User() { --count; }
        } const user{++users_};
        Interpreter().without_gil([&] {
            std::unique_lock next(turnstile_);
            const std::lock_guard lock(mutex_);
            next.unlock();
            work();
        });
    }

    /// Returns what `work` returns, or raises if that is an error other than -EAGAIN.
    template <typename Work> int call(Work work) {
        int result = -EBADFD;
        std::string problem = detail::explain(result);
        std::string unit = unit_;
        std::string identity = identity_;
        if (!released_ && !handle_->inherited()) {
            without_gil([&] {
                if (handle_) {
                    result = work(*handle_);
                    problem = handle_->problem();
                    unit = handle_->unit_name();
                    identity = handle_->unit_identity();
                }
            });
        }
        check_not_released();
        unit_ = std::move(unit);
        identity_ = std::move(identity);
        if (result < 0 && result != -EAGAIN) {
            raise_error(result, problem);
        }
        return result;
    }

    unsigned users_ = 0;
    bool released_ = false;
    std::unique_ptr<GrantHandle> handle_;
    std::mutex mutex_;
    std::mutex turnstile_; ///< so that a thread that repeats its wait cannot overtake another
    std::string unit_;
    std::string identity_;
};

/// Grant.checkpoint as Python defines it. It lives as long as the process.
PyObject *python_checkpoint = nullptr;

/// Whether a checkpoint's arguments are plainly right, so that Python need not check them.
bool is_plain_timeout(PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    const Py_ssize_t named = keywords != nullptr ? PyTuple_GET_SIZE(keywords) : 0;
    if (count + named != 1 || (named == 1 && PyUnicode_CompareWithASCIIString(
                                                 PyTuple_GET_ITEM(keywords, 0), "timeout") != 0)) {
        return false;
    }
    PyObject *timeout = arguments[0];
    int overflow = 0;
    return timeout == Py_None || (PyFloat_CheckExact(timeout) && PyFloat_AS_DOUBLE(timeout) >= 0) ||
           (PyLong_CheckExact(timeout) && PyLong_AsLongAndOverflow(timeout, &overflow) >= 0);
}

PyObject *checkpoint(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                     PyObject *keywords) {
    if (((count == 0 && keywords == nullptr) || is_plain_timeout(arguments, count, keywords)) &&
        nb::inst_ready(self) && nb::inst_ptr<GrantBase>(self)->may_go_on()) {
        Py_RETURN_NONE;
    }
    // No destructor may run here without the GIL, which it would if Python ended the thread.
    PyObject *method = PyMethod_New(python_checkpoint, self);
    PyObject *result =
        method != nullptr ? PyObject_Vectorcall(method, arguments, count, keywords) : nullptr;
    Py_XDECREF(method);
    return result;
}

/// Python calls a C method without any dispatch, but only if it belongs to the object's very class.
void add_fast_checkpoint(const nb::type_object_t<GrantBase> &type) {
    nb::object slow = type.attr("checkpoint");
    const nb::str doc(nb::str("checkpoint($self, /, timeout=None)\n--\n\n{}")
                          .format(nb::getattr(slow, "__doc__")));
    static std::string &text = *new std::string(doc.c_str());
    static PyMethodDef definition{
        "checkpoint", reinterpret_cast<PyCFunction>(reinterpret_cast<void *>(checkpoint)),
        METH_FASTCALL | METH_KEYWORDS, text.c_str()};
    const auto method =
        nb::steal(PyDescr_NewMethod(reinterpret_cast<PyTypeObject *>(type.ptr()), &definition));
    if (!method.is_valid()) {
        throw nb::python_error();
    }
    python_checkpoint = slow.release().ptr();
    nb::setattr(type, "checkpoint", method);
}

} // namespace

void bind_acquire(nb::module_ &module) {
    // A daemon thread may hold a grant to the end.
    nb::set_leak_warnings(false);

    // __enter__ and __exit__ are native so that no KeyboardInterrupt can be raised inside them.
    nb::class_<GrantBase>(module, "GrantBase", "The native half of `Grant`.")
        .def(nb::init<const std::string &>(), nb::arg("unit"))
        .def_prop_ro("unit", &GrantBase::unit, "The name of the unit.")
        .def_prop_ro("identity", &GrantBase::identity,
                     "Which device the unit is: \"uuid:...\", \"pci:...\", or another form. Empty "
                     "if the unit has none, or no host has been reached yet.")
        .def_prop_ro("released", &GrantBase::released, "Whether `release` has been called.")
        .def("release", &GrantBase::release,
             "Gives the unit back. Any thread may call it, any number of times. A checkpoint that "
             "is waiting then raises `Error`.")
        .def(
            "__enter__",
            [](nb::pointer_and_handle<GrantBase> self) {
                self.p->check_not_released();
                return nb::borrow(self.h);
            },
            nb::sig("def __enter__(self) -> typing_extensions.Self"))
        .def(
            "__exit__", [](GrantBase &self, const nb::args & /*exception*/) { self.release(); },
            nb::sig("def __exit__(self, *exception: object) -> None"));

    // These are functions, and not methods, to keep them out of Grant's interface.
    module.def("poll_grant", [](GrantBase &grant, double seconds) { return grant.poll(seconds); });
    module.def("copy_grant_fd", [](GrantBase &grant) { return grant.copy_of_fd(); });
    module.def("time_out_grant", [](GrantBase &grant) { grant.time_out(); });
    module.def("leave_queue", [](GrantBase &grant) { grant.leave_queue(); });
    module.def("add_fast_checkpoint", add_fast_checkpoint);
}

} // namespace hetsched::python
