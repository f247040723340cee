// SPDX-License-Identifier: MIT
// The units that `unit set --group` keeps this user from. The process remembers them, so that it
// keeps off their devices while the host is off or gone.
#pragma once

#include <linux/hetsched.h>

#include <optional>
#include <string>
#include <vector>

namespace hetsched::detail {

/// Takes note of a shared host's units. Thread-safe.
void remember_units(const std::vector<hetsched_unit> &units);

/// The same, for a run that joins no host: asks the shared one, if there is one.
void ask_for_units();

/// The cause and the remedy, if this user may not use the unit's device. The unit may be one that
/// the process has found by itself, under another name than the host's. Thread-safe.
std::optional<std::string> why_excluded(const hetsched_unit &unit);

} // namespace hetsched::detail
