// SPDX-License-Identifier: MIT
// A Python task's state, as the runtime serializes it.
#pragma once

#include "interpreter.hpp"

#include <hetsched/untyped.hpp>

#include <optional>

namespace hetsched::python {

/// Bytes go straight between the runtime's stream and buffers that Python names, with the GIL
/// released. The runtime calls it from inside Interpreter::without_gil().
class StateBuffers {
  public:
    /// `run` has two generators: buffers_to_write(), and buffers_to_fill(), whose every buffer is
    /// full by the time that it is asked for the next. None in its place skips the rest.
    StateBuffers(Interpreter &interpreter, nanobind::handle run)
        : interpreter_(interpreter), run_(run) {}

    [[nodiscard]] untyped::State untyped();

    /// The runtime blames the file for any failure to read it. This throws what was no such
    /// failure, such as KeyboardInterrupt, if there was one.
    void rethrow_interruption();

  private:
    template <typename Transfer>
    bool for_each(const char *generator, int access, Transfer transfer);
    void write(std::ostream &to);
    void read(std::istream &from);

    Interpreter &interpreter_;
    nanobind::handle run_;
    std::exception_ptr interruption_;
};

} // namespace hetsched::python
