// SPDX-License-Identifier: MIT
// Shows the program the device that `hetsched-ctl run --on` chose before all others.
#pragma once

#include "intercept/opencl/driver.hpp"

namespace hetsched::intercept::opencl {

/// Fills in its part of the layer's table, if a device was chosen.
void wrap_device_order(cl_icd_dispatch &table);

} // namespace hetsched::intercept::opencl
