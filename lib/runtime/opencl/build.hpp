// SPDX-License-Identifier: MIT
// Compiling for an OpenCL device, and telling whose fault a failure is.
#pragma once

#include "devices/opencl_loader.hpp"

#include <hetsched/opencl.hpp>

#include <memory>

namespace hetsched::detail {

using ProgramHandle = std::unique_ptr<_cl_program, cl_int (*)(cl_program)>;

/// Throws Errc::build, with the log, for a mistake in the source or its options. Throws
/// Errc::device if the device fails for a reason of its own.
ProgramHandle build_source(cl_context context, cl_device_id device, const opencl::Source &source);

/// Empty if the driver gives none.
std::string binary_of(cl_program program);

/// Null if the driver does not take it back.
ProgramHandle build_binary(cl_context context, cl_device_id device, const std::string &binary,
                           const std::string &options);

} // namespace hetsched::detail
