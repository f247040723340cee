// SPDX-License-Identifier: MIT
// The text form of `status`, which the demonstration shows too.
#pragma once

#include "control/snapshot.hpp"

namespace hetsched::ctl {

/// Lists at most `most_waiters` waiters for each unit.
void print_text(const Snapshot &snapshot, std::size_t most_waiters);

} // namespace hetsched::ctl
