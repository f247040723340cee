// SPDX-License-Identifier: MIT
// Sums of sizes. A program may ask for any size, so they saturate.
#pragma once

#include <linux/hetsched.h>

#include <cstdint>

namespace hetsched::intercept {

using Bytes = std::uint64_t;

inline constexpr Bytes unlimited = HETSCHED_UNLIMITED;
inline constexpr Bytes mebibyte = Bytes{1} << 20;

constexpr Bytes plus(Bytes a, Bytes b) {
    return a > unlimited - b ? unlimited : a + b;
}

constexpr Bytes minus(Bytes a, Bytes b) {
    return a > b ? a - b : 0;
}

} // namespace hetsched::intercept
