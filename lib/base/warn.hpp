// SPDX-License-Identifier: MIT
#pragma once

#include "base/text.hpp"

#include <cstdio>
#include <string>

namespace hetsched::detail {

/// Prints one line on standard error, with nothing that a terminal would act on.
inline void warn(const std::string &message) {
    std::fprintf(stderr, "hetsched: %s.\n", escape_controls(message).c_str());
}

} // namespace hetsched::detail
