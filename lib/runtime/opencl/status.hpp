// SPDX-License-Identifier: MIT
// OpenCL's status codes as errors.
#pragma once

#include "devices/opencl_loader.hpp"

#include <hetsched/error.hpp>

#include <string_view>

namespace hetsched::detail {

/// The code's name, and what to do about it.
std::string explain_opencl(cl_int status);

/// Throws Errc::device unless the status is success. `action` and `object` follow "cannot".
inline void check_opencl(cl_int status, std::string_view action, std::string_view object = {}) {
    if (status != CL_SUCCESS) {
        throw Error(Errc::device, "OpenCL cannot " + std::string(action) + std::string(object) +
                                      ": " + explain_opencl(status));
    }
}

} // namespace hetsched::detail
