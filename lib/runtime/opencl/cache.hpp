// SPDX-License-Identifier: MIT
// Contexts and compiled programs, which all of a process's tasks share. A context takes some of its
// device's memory, so only those of devices that a task has run on last to the process's end.
#pragma once

#include "runtime/opencl/build.hpp"

#include <functional>

namespace hetsched::detail {

using SharedContext = std::shared_ptr<_cl_context>;

/// A program that may never run. With its last owner it is released, and so is its context.
struct BuiltProgram {
    SharedContext context;
    ProgramHandle program;
};

/// Compiles at the first call, and then calls `warm_up`; other threads wait for both. Throws as
/// build_source(), Errc::device if the device cannot be opened, or what `warm_up` throws, and then
/// keeps nothing. Later calls open nothing: they return null if the program has been released.
std::shared_ptr<BuiltProgram> precompile(cl_device_id device, const opencl::Source &source,
                                         const std::function<void(BuiltProgram &)> &warm_up);

/// The device's context, kept from now on. Throws Errc::device if it cannot be opened.
cl_context shared_context(cl_device_id device);

/// The program, kept from now on. Compiles as precompile() does, or brings back what that released.
cl_program shared_program(cl_device_id device, const opencl::Source &source,
                          const std::function<void(cl_program)> &warm_up);

} // namespace hetsched::detail
