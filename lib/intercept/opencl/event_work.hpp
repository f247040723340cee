// SPDX-License-Identifier: MIT
// A launch in flight, as its event shows it.
#pragma once

#include "intercept/opencl/driver.hpp"

namespace hetsched::intercept::opencl {

/// Takes over one reference to the event.
std::unique_ptr<Work> watch(cl_command_queue queue, cl_event event);

/// The gates flush a queue without holding a reference, since that would change what its last
/// release does. Call this before any release of it; it flushes on their behalf.
void before_release(cl_command_queue queue);

} // namespace hetsched::intercept::opencl
