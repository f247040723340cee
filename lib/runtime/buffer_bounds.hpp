// SPDX-License-Identifier: MIT
#pragma once

#include <hetsched/error.hpp>

#include <string>

namespace hetsched::detail {

/// Throws Errc::usage unless `size` bytes at `offset` lie within a buffer of `limit` bytes.
inline void check_bounds(std::size_t offset, std::size_t size, std::size_t limit) {
    if (offset > limit || size > limit - offset) {
        throw Error(Errc::usage, "a copy of " + std::to_string(size) +
                                     " bytes passes the end of a buffer of " +
                                     std::to_string(limit) + "; copy less, or start earlier");
    }
}

} // namespace hetsched::detail
