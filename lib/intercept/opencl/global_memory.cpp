// SPDX-License-Identifier: MIT
#include "intercept/opencl/global_memory.hpp"

#include "client/shared_symbol.hpp"
#include "intercept/opencl/dispatch.hpp"

#include <algorithm>
#include <cstring>

namespace hetsched::intercept::opencl {
namespace {

template <typename T> T device_value(cl_device_id device, cl_device_info what) {
    T value{};
    query_value(next.clGetDeviceInfo, device, what, value);
    return value;
}

/// Replaces the index-th T in an answer, which need not be aligned, with what `change` makes of it.
template <typename T, typename Change>
void rewrite(void *answer, std::size_t bytes, std::size_t index, Change change) {
    if ((index + 1) * sizeof(T) <= bytes) {
        char *place = static_cast<char *>(answer) + index * sizeof(T);
        T value{};
        std::memcpy(&value, place, sizeof value);
        value = change(value);
        std::memcpy(place, &value, sizeof value);
    }
}

/// AMD's answer is what is free, and then the largest free block, in KiB.
void limit_free_memory(GlobalMemory &memory, void *answer, std::size_t bytes) {
    std::size_t free = 0;
    rewrite<std::size_t>(answer, bytes, 0, [&](std::uint64_t real) {
        const DeviceMemory figures{real << 10, memory.total};
        free = memory.has_footprint() ? reported_memory(memory.footprint(), figures).free
                                      : reported_total(memory.device(), figures.free);
        return free >>= 10;
    });
    rewrite<std::size_t>(answer, bytes, 1, [&](std::size_t real) { return std::min(real, free); });
}

} // namespace

GlobalMemory::GlobalMemory(Device device, cl_device_id handle)
    : unified(device_value<cl_bool>(handle, CL_DEVICE_HOST_UNIFIED_MEMORY) != CL_FALSE),
      total(device_value<cl_ulong>(handle, CL_DEVICE_GLOBAL_MEM_SIZE)),
      largest_object(device_value<cl_ulong>(handle, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      device_(std::move(device)) {}

Footprint &GlobalMemory::footprint() {
    if (footprint_ == nullptr) {
        detail::mark_opencl_counted();
        footprint_ = &footprint_for(device_, *this);
    }
    return *footprint_;
}

std::vector<cl_device_id> devices_of(cl_context context) {
    std::size_t size = 0;
    if (context == nullptr || !driver_has<&cl_icd_dispatch::clGetContextInfo>(context) ||
        next.clGetContextInfo(context, CL_CONTEXT_DEVICES, 0, nullptr, &size) != CL_SUCCESS) {
        return {};
    }
    std::vector<cl_device_id> devices(size / sizeof(cl_device_id));
    if (next.clGetContextInfo(context, CL_CONTEXT_DEVICES, size,
                              static_cast<void *>(devices.data()), nullptr) != CL_SUCCESS) {
        return {};
    }
    return devices;
}

cl_int get_limited_device_info(cl_device_id device, cl_device_info what, std::size_t room,
                               void *out, std::size_t *size) {
    if (out == nullptr ||
        (what != CL_DEVICE_GLOBAL_MEM_SIZE && what != CL_DEVICE_MAX_MEM_ALLOC_SIZE &&
         what != CL_DEVICE_GLOBAL_FREE_MEMORY_AMD)) {
        return next.clGetDeviceInfo(device, what, room, out, size);
    }
    std::size_t own_size = 0;
    size = size != nullptr ? size : &own_size;
    const cl_int status = next.clGetDeviceInfo(device, what, room, out, size);
    if (const std::optional<Target> target =
            status == CL_SUCCESS ? target_of(device) : std::nullopt) {
        const std::size_t bytes = std::min(*size, room);
        if (what == CL_DEVICE_GLOBAL_FREE_MEMORY_AMD) {
            limit_free_memory(*target->memory, out, bytes);
        } else {
            rewrite<cl_ulong>(out, bytes, 0, [&](cl_ulong real) {
                return reported_total(target->memory->device(), real);
            });
        }
    }
    return status;
}

} // namespace hetsched::intercept::opencl
