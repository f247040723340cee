// SPDX-License-Identifier: MIT
// The strings that tie a unit to a device.
#pragma once

#include <array>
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

/// Empty for the all-zero UUID, which drivers give when they have none.
std::string uuid_identity(const std::array<unsigned char, 16> &bytes);
std::string pci_identity(unsigned domain, unsigned bus, unsigned device, unsigned function);

} // namespace hetsched::detail
