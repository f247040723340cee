// SPDX-License-Identifier: MIT
// What the drivers say about this machine's devices.
#pragma once

#include <linux/hetsched.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

struct _cl_device_id;

namespace hetsched::detail {

enum class DeviceType { gpu, cpu, accelerator, other };

/// A device as one driver sees it, or as all of them do.
struct Hardware {
    std::string uuid;     ///< "uuid:...", or empty
    std::string pci;      ///< "pci:...", or empty
    std::string position; ///< the driver's platform and the device's index in it
    std::uint32_t kinds = 0;
    DeviceType type = DeviceType::other;
    std::uint64_t memory = 0;
    _cl_device_id *opencl = nullptr;

    [[nodiscard]] const std::string &identity() const {
        return !uuid.empty() ? uuid : !pci.empty() ? pci : position;
    }
};

/// Empty for the all-zero UUID, which drivers give when they have none.
std::string uuid_identity(const std::array<unsigned char, 16> &bytes);
std::string pci_identity(unsigned domain, unsigned bus, unsigned device, unsigned function);

/// One entry for each device, GPUs first, in an order that does not depend on the drivers'.
/// Each inner list is one platform's, whose devices are distinct whatever it says about them.
std::vector<Hardware> merge_hardware(std::vector<std::vector<Hardware>> platforms);

/// This machine's accelerators. The drivers are asked once in a process. Thread-safe.
const std::vector<Hardware> &local_hardware();

/// True in the forked child of a process that had started the drivers, which do not survive a fork.
bool drivers_are_inherited();

} // namespace hetsched::detail
