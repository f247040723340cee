// SPDX-License-Identifier: MIT
#include "devices/identity.hpp"

#include <cstdio>

namespace hetsched::detail {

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
