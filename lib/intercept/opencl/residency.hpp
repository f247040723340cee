// SPDX-License-Identifier: MIT
// Gives a command the device memory that it needs: for the deferred objects that it is the first to
// use on its device, and for a driver that allocates only when an object is used.
#pragma once

#include "intercept/opencl/objects.hpp"

#include <functional>

namespace hetsched::intercept::opencl {

/// The objects that a command uses. They are only collected while some object is deferred.
struct Uses {
    ObjectIds ids{};
    bool maps = false; ///< what lies in the host's memory then stays there

    /// A handle, a pointer, or anything else, which is ignored.
    void add(const void *address);

    /// A malformed list counts as empty; the driver will refuse it.
    template <typename T> void add_each(T *const *list, std::size_t count) {
        for (std::size_t i = 0; list != nullptr && i < count; ++i) {
            add(list[i]);
        }
    }
};

/// A launch of the kernel, with the arguments that it has now.
Uses uses_of(cl_kernel kernel, cl_command_queue queue);

/// Counts the deferred objects in the device's memory, waiting for room if need be. False if there
/// is none.
bool make_resident(GlobalMemory &memory, const Uses &uses);

/// Repeats a call that the driver had no memory for, for as long as more room can be made.
cl_int retry_with_room(GlobalMemory &memory, const std::function<cl_int()> &call);

/// Makes a call that enqueues a command. It may wait, so the caller must hold no LaunchGuard.
template <typename Call>
cl_int with_room(GlobalMemory &memory, const Uses &uses, const Call &call) {
    if (!uses.ids.empty() && !make_resident(memory, uses)) {
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    }
    const cl_int status = call();
    return status == CL_MEM_OBJECT_ALLOCATION_FAILURE ? retry_with_room(memory, std::cref(call))
                                                      : status;
}

/// Fills in its part of the layer's table.
void wrap_kernel_arguments(cl_icd_dispatch &table);

} // namespace hetsched::intercept::opencl
