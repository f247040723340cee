// SPDX-License-Identifier: MIT
// The atomic functions that portable kernels have beyond OpenCL C 1.2's: add, sub, min, max, xchg
// and cmpxchg on float and double, and both prefixes, atomic_ and atom_, on every type.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace hetsched::clc {

/// Declarations for libclang of the atomic functions that the text calls and does not define.
std::string declare_atomics(std::string_view user_text);

/// What a driver is given in place of a built-in function that it lacks.
struct OpenClFunction {
    std::string name;
    std::string definition; ///< empty if the driver has the function under that name
};

/// `type` is the call's result, as in "float", and `is_local` is whether its first argument points
/// to local memory. Returns nothing if the call can stay as it is.
std::optional<OpenClFunction> opencl_atomic(std::string_view name, std::string_view type,
                                            bool is_local);

} // namespace hetsched::clc
