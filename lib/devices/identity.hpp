// SPDX-License-Identifier: MIT
// The strings that tie a unit to a device.
#pragma once

#include <linux/hetsched.h>

#include <array>
#include <span>
#include <string>

namespace hetsched::detail {

/// The three ways to identify a device, the most reliable first. A unit's identity is one of them.
struct DeviceIdentity {
    std::string uuid;     ///< "uuid:...", or empty
    std::string pci;      ///< "pci:...", or empty
    std::string position; ///< the driver's platform and the device's index in it

    /// The most reliable one that the device has.
    [[nodiscard]] const std::string &identity() const {
        return !uuid.empty() ? uuid : !pci.empty() ? pci : position;
    }
};

/// The unit that stands for a device, or null. One with no identity stands for the first device of
/// its `kind`, which is an enum hetsched_kind.
const hetsched_unit *unit_for_device(const DeviceIdentity &id, unsigned kind, bool is_first,
                                     std::span<const hetsched_unit> units);

/// Empty for the all-zero UUID, which drivers give when they have none.
std::string uuid_identity(const std::array<unsigned char, 16> &bytes);
std::string pci_identity(unsigned domain, unsigned bus, unsigned device, unsigned function);

} // namespace hetsched::detail
