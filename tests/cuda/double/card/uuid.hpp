// SPDX-License-Identifier: MIT
#pragma once

#include <array>
#include <cstdlib>
#include <string_view>

namespace cuda_double::card {

/// It repeats the number, and ends with the first four characters of CUDA_DOUBLE_SERIAL if that is
/// set. Cards with one UUID share their claims on room, and tests that run together must not.
inline std::array<char, 16> uuid_bytes(unsigned number) {
    std::array<char, 16> bytes{};
    bytes.fill(static_cast<char>(number));
    if (const char *serial = std::getenv("CUDA_DOUBLE_SERIAL")) {
        std::string_view(serial).copy(&bytes[12], 4);
    }
    return bytes;
}

} // namespace cuda_double::card
