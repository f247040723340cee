// SPDX-License-Identifier: MIT
// Contexts and compiled programs, which all of a process's tasks share and which last to its end.
#pragma once

#include "devices/opencl_loader.hpp"

#include <hetsched/opencl.hpp>

#include <functional>

namespace hetsched::detail {

/// Throws Errc::no_unit if the device cannot be opened. Thread-safe.
cl_context shared_context(cl_device_id device);

/// Compiles at the first call, and then calls `warm_up`; other threads wait for both. Throws
/// Errc::build with the compiler's log, or what `warm_up` throws, and then keeps nothing.
cl_program shared_program(cl_device_id device, const opencl::Source &source,
                          const std::function<void(cl_program)> &warm_up);

} // namespace hetsched::detail
