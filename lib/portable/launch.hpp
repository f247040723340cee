// SPDX-License-Identifier: MIT
// A launch's range, apart from its arguments.
#pragma once

#include "portable/sequence.hpp"

namespace hetsched::portable::detail {

/// A launch with its groups chosen and checked, and no arguments yet. Throws Error.
Operation launch_over(const Kernel &kernel, const Range &range);

} // namespace hetsched::portable::detail
