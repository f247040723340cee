// SPDX-License-Identifier: MIT
// Which unit is which, for `unit` and the configuration file. Failures are thrown as UsageError.
#pragma once

#include "hetsched-ctl/common/command.hpp"

#include <linux/hetsched.h>

namespace hetsched::ctl {

using Units = std::vector<hetsched_unit>;

/// Null if there is none.
const hetsched_unit *named(const Units &units, std::string_view name);
const hetsched_unit *identified(const Units &units, std::string_view identity);

void set_name(hetsched_unit &unit, const std::string &name);

/// The unit that already stands for a device. One added by hand may have only the name to show it.
const hetsched_unit *counterpart(const Units &units, const hetsched_unit &device);

/// Counts on from "gpu0" to "gpu1" and so on, until no unit has the name.
std::string free_name(const Units &units, std::string name);

/// A unit with only NAME set, and --kind and --identity if they are given.
hetsched_unit described_unit(const Arguments &arguments);

/// This machine's devices.
Units scan_devices();

} // namespace hetsched::ctl
