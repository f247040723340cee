// SPDX-License-Identifier: MIT
// What lies below the layer: the next layer, or the loader and its drivers.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl_layer.h>

#include "devices/opencl_loader.hpp"
#include "intercept/gate.hpp"

#include <optional>

namespace hetsched::intercept::opencl {

using detail::query_value;

/// The functions below the layer. Set once, before the program's first call. Only those that
/// dispatch.cpp lists are there.
inline cl_icd_dispatch next{};

class GlobalMemory;

/// The device that a queue runs on.
struct Target {
    Gate *gate;
    GlobalMemory *memory;
    /// The driver, such as Oclgrind, runs a queue only inside the call that waits for it, so that
    /// call takes the grant. It is not thread-safe.
    bool runs_in_caller;
};

/// Nothing if the queue is not valid; the driver will then report the error.
std::optional<Target> target_of(cl_command_queue queue);

/// Nothing if its platform does not list it, as when it is not available.
std::optional<Target> target_of(cl_device_id device);

/// Whether target_of() has met a driver that runs in the caller.
bool any_runs_in_caller();

/// The index of the gate's device. Every process takes gates in this order.
std::size_t rank_of(const Gate *gate);

bool is_in_order(cl_command_queue queue);

/// The part of `next` that finding devices needs.
detail::OpenCl functions_below();

} // namespace hetsched::intercept::opencl
