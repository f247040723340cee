// SPDX-License-Identifier: MIT
// What the OpenCL and CUDA back ends do alike.
#pragma once

#include <hetsched/error.hpp>

#include <dlfcn.h>

#include <string>

namespace hetsched::detail {

template <typename Function> bool find_symbol(void *library, const char *name, Function &function) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
}

/// For a copy of `size` bytes to or from a buffer of `limit`.
inline void check_bounds(std::size_t offset, std::size_t size, std::size_t limit) {
    if (offset > limit || size > limit - offset) {
        throw Error(Errc::usage, "a copy of " + std::to_string(size) +
                                     " bytes passes the end of a buffer of " +
                                     std::to_string(limit) + "; copy less, or start earlier");
    }
}

} // namespace hetsched::detail
