// SPDX-License-Identifier: MIT
// A job on an OpenCL or a CUDA device.
#pragma once

#include "portable/executor.hpp"

#include <hetsched/untyped.hpp>

namespace hetsched::portable::detail {

opencl::Source opencl_source(const Program &program);
cuda::Source cuda_source(const Program &program);

/// Launches each kernel with nothing to do, since some drivers compile for each size of group.
void warm_up(opencl::Device &device, const Sequence &sequence);

/// The job alone on the device, where its buffers stay until save(). That also sets `cursor`.
template <typename Device>
std::unique_ptr<untyped::Loaded> load_on(Device &device, const Sequence &sequence,
                                         const Tuning &tuning, Cursor &cursor, Pace &pace);

/// The device as one of several units. Each piece's results come back at once.
template <typename Device>
std::unique_ptr<Executor> device_executor(Device &device, const Sequence &sequence);

} // namespace hetsched::portable::detail
