// SPDX-License-Identifier: MIT
// Chooses and checks the work-groups of a launch.
#pragma once

#include "portable/sequence.hpp"

namespace hetsched::portable::detail {

/// A launch with its groups chosen and checked, and no arguments yet. Throws Error.
Operation launch_over(const Kernel &kernel, const Range &range);

} // namespace hetsched::portable::detail
