// SPDX-License-Identifier: MIT
#pragma once

#include <cstdio>
#include <string>

namespace hetsched::detail {

/// Prints one line on standard error.
inline void warn(const std::string &message) {
    std::fprintf(stderr, "hetsched: %s.\n", message.c_str());
}

} // namespace hetsched::detail
