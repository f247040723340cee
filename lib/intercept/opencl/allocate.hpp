// SPDX-License-Identifier: MIT
// Counts and limits one allocation, of any kind.
//
// In a context with one device, an object is counted as it is made. In a context with several, no
// device is known to need it yet, so each counts it from its first use there (residency.hpp), which
// is also when drivers allocate it. So does a card for an object that is backed by host memory.
#pragma once

#include "intercept/opencl/objects.hpp"

#include <functional>

namespace hetsched::intercept::opencl {

struct Request {
    ObjectInfo info;
    cl_device_id device = nullptr; ///< if the call names one
    bool estimated = false;        ///< the finished object knows its size better
};

/// Calls the driver, and always sets the status. With `smallest`, it may ask for the least size
/// that is valid: the caller only wants to know whether the driver accepts the other arguments.
using Create = std::function<void *(bool smallest, cl_int *status)>;

/// Frees what a Create has made.
using Discard = std::function<void(void *)>;

/// Returns what `create` made. `status` may be null. If there is no room, it is what the driver
/// says of the arguments, or else CL_MEM_OBJECT_ALLOCATION_FAILURE.
void *allocate(const Request &request, cl_int *status, const Create &create,
               const Discard &discard);

/// Begins an allocation, and returns its first admit(). If the process's abandoned objects are in
/// the way, it first waits for the commands that still use them.
bool admit(std::optional<Allocation> &allocation, Footprint &footprint, std::uint64_t bytes,
           Patience patience);

/// Each fills in its part of the layer's table.
void wrap_mem_objects(cl_icd_dispatch &table);
void wrap_svm(cl_icd_dispatch &table);

} // namespace hetsched::intercept::opencl
