// SPDX-License-Identifier: MIT
#include "devices/identity.hpp"

#include "base/abi.hpp"

#include <cstdio>

namespace hetsched::detail {

const hetsched_unit *unit_for_device(const DeviceIdentity &id, unsigned kind, bool is_first,
                                     std::span<const hetsched_unit> units) {
    for (const std::string *identity : {&id.uuid, &id.pci, &id.position}) {
        for (const hetsched_unit &unit : units) {
            if (!identity->empty() && text(unit.identity) == *identity) {
                return &unit;
            }
        }
    }
    for (const hetsched_unit &unit : units) {
        if (is_first && text(unit.identity).empty() && (unit.kinds >> kind & 1) != 0) {
            return &unit;
        }
    }
    return nullptr;
}

std::string uuid_identity(const std::array<unsigned char, 16> &bytes) {
    if (bytes == std::array<unsigned char, 16>{}) {
        return {};
    }
    constexpr const char *digits = "0123456789abcdef";
    std::string identity = "uuid:";
    for (std::size_t i = 0; i < bytes.size(); ++i) {
        if (i == 4 || i == 6 || i == 8 || i == 10) {
            identity += '-';
        }
        identity += digits[bytes[i] >> 4];
        identity += digits[bytes[i] & 15];
    }
    return identity;
}

std::string pci_identity(unsigned domain, unsigned bus, unsigned device, unsigned function) {
    std::array<char, 48> identity{};
    std::snprintf(identity.data(), identity.size(), "pci:%04x:%02x:%02x.%x", domain, bus, device,
                  function);
    return identity.data();
}

} // namespace hetsched::detail
