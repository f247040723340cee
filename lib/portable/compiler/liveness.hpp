// SPDX-License-Identifier: MIT
// Which values have to outlast a barrier, from a kernel's graph of control flow.
#pragma once

#include "tree.hpp"

#include <set>

namespace hetsched::clc {

/// The variables that may be read, by name, after a barrier that follows their last assignment.
/// The kernel has been lowered.
std::set<const Variable *> live_at_barriers(const Function &kernel);

} // namespace hetsched::clc
