// SPDX-License-Identifier: MIT
// Shows the program the device that `hetsched-ctl run --on` chose before all others.
#pragma once

#include "intercept/opencl/driver.hpp"

namespace hetsched::intercept::opencl {

/// Fills in its part of the layer's table, if a device was chosen.
void wrap_device_order(cl_icd_dispatch &table);

/// The chosen device's platform; null if there is none. It starts every driver's devices.
cl_platform_id chosen_platform();

/// The platform that a context's properties name, or null.
cl_platform_id platform_in(const cl_context_properties *properties);

} // namespace hetsched::intercept::opencl
