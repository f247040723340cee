// SPDX-License-Identifier: MIT
// A device's memory, and what the program is told of its size.
#pragma once

#include "intercept/memory/memory.hpp"
#include "intercept/opencl/driver.hpp"

#include <vector>

namespace hetsched::intercept::opencl {

/// The memory of a device and its sub-devices. Thread-safe, and never destroyed.
class GlobalMemory final : public MemorySource {
  public:
    GlobalMemory(Device device, cl_device_id handle);

    /// OpenCL has no portable way to ask what is free.
    std::optional<DeviceMemory> query() override { return std::nullopt; }

    [[nodiscard]] const Device &device() const { return device_; }

    /// The first call makes it, and so starts a thread.
    Footprint &footprint();
    [[nodiscard]] bool has_footprint() const { return footprint_ != nullptr; }

    /// The device works in the host's memory, as a CPU or an integrated GPU does.
    const bool unified;
    /// The driver's own CL_DEVICE_GLOBAL_MEM_SIZE and CL_DEVICE_MAX_MEM_ALLOC_SIZE.
    const std::uint64_t total;
    const std::uint64_t largest_object;

  private:
    const Device device_;
    std::atomic<Footprint *> footprint_ = nullptr;
};

/// Empty if the context is not valid.
std::vector<cl_device_id> devices_of(cl_context context);

/// clGetDeviceInfo, with sizes that respect the process's memory limit.
cl_int get_limited_device_info(cl_device_id device, cl_device_info what, std::size_t room,
                               void *out, std::size_t *size);

} // namespace hetsched::intercept::opencl
