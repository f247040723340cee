// SPDX-License-Identifier: MIT
// Naming units and looking them up, for `unit` and the configuration file. Failures are thrown as
// UsageError.
#pragma once

#include "control/command.hpp"

#include <linux/hetsched.h>

namespace hetsched::ctl {

using Units = std::vector<hetsched_unit>;

/// Null if there is none.
const hetsched_unit *find_by_name(const Units &units, std::string_view name);
const hetsched_unit *find_by_identity(const Units &units, std::string_view identity);

void set_name(hetsched_unit &unit, const std::string &name);

/// The unit that represents a scanned device. A unit that was added by hand may have no identity,
/// and is then matched by name and kind.
const hetsched_unit *find_by_device(const Units &units, const hetsched_unit &device);

/// Appends a scanned device. If its name is taken, "gpu0" becomes "gpu1", and so on.
hetsched_unit &add_device(Units &units, hetsched_unit device);

/// A unit with only NAME set, and --kind and --identity if they are given.
hetsched_unit unit_from_arguments(const Arguments &arguments);

/// This machine's devices. It says on standard error why any may be missing.
Units scan_devices();

} // namespace hetsched::ctl
