// SPDX-License-Identifier: MIT
// What `weight` and the configuration file share.
#pragma once

#include "hetsched-ctl/common/command.hpp"

#include <linux/hetsched.h>

namespace hetsched::ctl {

std::vector<Option> weight_options();

/// The argument for HETSCHED_WEIGHT_SET that those options describe. Throws UsageError.
hetsched_weight weight_from_arguments(const Arguments &arguments);

/// "user alice", "cgroup /a/b".
std::string owner_text(const hetsched_weight &entry);

} // namespace hetsched::ctl
