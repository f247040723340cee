// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/cuda/counting/abi.hpp"

#include <string_view>

namespace hetsched::intercept::cuda {

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define HETSCHED_EACH(name, since, parameters) HETSCHED_HOOK name parameters;
#include "intercept/cuda/counting/hooks.inc"
#undef HETSCHED_EACH

/// The hook for a function that the driver's cuGetProcAddress has found; null if it is none of
/// these.
void *counting_hook(std::string_view name, const void *function, int version, bool per_thread);

} // namespace hetsched::intercept::cuda
