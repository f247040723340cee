// SPDX-License-Identifier: MIT
// A job on an OpenCL or a CUDA device.
#pragma once

#include "portable/executor.hpp"
#include "portable/state.hpp"

#include <hetsched/untyped.hpp>

namespace hetsched::portable::detail {

opencl::Source opencl_source(const Program &program);
cuda::Source cuda_source(const Program &program);

/// Launches each kernel once with nothing to do, because some drivers compile it again for each
/// work-group size.
void warm_up(opencl::Device &device, const Sequence &sequence);

/// Loads the whole job on one device. Its buffers stay there until save(), which also updates
/// the state's cursor.
template <typename Device>
std::unique_ptr<untyped::Loaded> load_on(Device &device, State &state, const Tuning &tuning,
                                         ChunkSizer &sizer);

/// An executor for a device that shares launches with other units.
template <typename Device>
std::unique_ptr<Executor> device_executor(Device &device, const Sequence &sequence);

} // namespace hetsched::portable::detail
