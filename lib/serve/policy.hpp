// SPDX-License-Identifier: MIT
// The scheduling policy, for C++.
#pragma once

#include <cerrno>
#include <cstring>

extern "C" {
#include <sched/host.h>
}

namespace hetsched::serve {

/// Copies an argument of `length` bytes into `request`, with the checks that the module makes.
/// Returns how many of its bytes the policy knows, or a negative errno.
inline int read_argument(hs_request &request, const char *bytes, std::size_t length) {
    u32 size = 0;
    std::memcpy(&size, bytes, length < sizeof size ? 0 : sizeof size);
    const int known = hs_command_size(request.command, size);
    if (known < 0) {
        return known;
    }
    if (length != size) {
        return -EINVAL;
    }
    for (std::size_t i = known; i < length; ++i) {
        if (bytes[i] != 0) {
            return -E2BIG;
        }
    }
    std::memset(&request.arg, 0, sizeof request.arg);
    std::memcpy(&request.arg, bytes, known);
    return known;
}

} // namespace hetsched::serve
