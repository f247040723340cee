// SPDX-License-Identifier: MIT
// Back ends for code that opens its devices by itself. They only say which device a unit is.
#pragma once

#include "runtime/task/backend.hpp"

namespace hetsched::python {

/// What a loader gets as its device.
struct FrameworkDevice {
    std::string unit;
    std::uintptr_t handle = 0; ///< CUDA's index, or a cl_device_id
};

/// Null for a kind that has none.
const detail::Backend *framework_backend(unsigned kind);

} // namespace hetsched::python
