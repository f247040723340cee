// SPDX-License-Identifier: MIT
// The devices that a program started from this process would see.
#pragma once

#include "devices/identity.hpp"

#include <string>
#include <vector>

namespace hetsched::ctl {

/// Speeds compare only within a class. The better class comes first.
enum class DeviceClass { cuda_card, discrete_gpu, integrated_gpu, other };

struct VisibleDevice {
    detail::DeviceIdentity id;
    DeviceClass device_class = DeviceClass::other;
    double speed = 1;       ///< multiprocessors or compute units, times their clock
    std::string cuda_entry; ///< the CUDA_VISIBLE_DEVICES that shows only it; empty without CUDA
};

/// CUDA's cards in the driver's order, then the devices that only OpenCL shows. The drivers are
/// asked in a child process, so they interpret the environment themselves.
std::vector<VisibleDevice> visible_devices();

/// Sets the environment so that the device is a program's only CUDA card and first OpenCL device.
void select_device(const VisibleDevice &device);

} // namespace hetsched::ctl
