// SPDX-License-Identifier: MIT
// What the drivers say about this machine's devices.
#pragma once

#include "devices/identity.hpp"

#include <linux/hetsched.h>

#include <cstdint>
#include <vector>

struct _cl_device_id;

namespace hetsched::detail {

enum class DeviceType { gpu, cpu, accelerator, other };

/// A device as one driver sees it, or as all of them do.
struct Hardware : DeviceIdentity {
    std::uint32_t kinds = 0;
    DeviceType type = DeviceType::other;
    std::uint64_t memory = 0;
    _cl_device_id *opencl = nullptr;
};

/// One entry for each device, GPUs first, in an order that does not depend on the drivers'.
/// Each inner list is one platform's. Its devices count as distinct even if their identities agree.
std::vector<Hardware> merge_hardware(std::vector<std::vector<Hardware>> platforms);

/// This machine's accelerators. The drivers are asked once in a process. Thread-safe.
const std::vector<Hardware> &local_hardware();

/// True in the forked child of a process that had started the drivers, which do not survive a fork.
bool drivers_are_inherited();

} // namespace hetsched::detail
