// SPDX-License-Identifier: MIT
// Calls into Python from code that runs without the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <unistd.h>

#include <exception>

namespace hetsched::python {

/// One thread's hold on the GIL, across calls that nest.
///
/// Python ends a daemon thread that asks for the GIL during finalisation by unwinding its stack,
/// which would run destructors that need the interpreter. Such a thread sleeps here instead, until
/// the process has gone.
class Interpreter {
  public:
    /// Makes the call with the GIL released. The thread must hold it.
    template <typename Call> void without_gil(Call call) {
        release();
        guarded(call, &Interpreter::take);
    }

    /// Makes the call with the GIL held. The thread must be inside without_gil().
    template <typename Call> void with_gil(Call call) {
        take();
        guarded(call, &Interpreter::release);
    }

  private:
    /// Stops any unwinding but an exception's. A handler could not, while another one is active.
    struct ExitTrap {
        bool passed = false;
        int exceptions = std::uncaught_exceptions();

        ~ExitTrap() {
            while (!passed && std::uncaught_exceptions() == exceptions) {
                pause();
            }
        }
    };

    template <typename Call> void guarded(Call &call, void (Interpreter::*undo)()) {
        try {
            ExitTrap trap;
            call();
            trap.passed = true;
        } catch (...) {
            (this->*undo)();
            throw;
        }
        (this->*undo)();
    }

    void release() { thread_ = PyEval_SaveThread(); }

    void take() {
        ExitTrap trap;
        PyEval_RestoreThread(thread_);
        trap.passed = true;
    }

    PyThreadState *thread_ = nullptr;
};

} // namespace hetsched::python
