// SPDX-License-Identifier: MIT
// What `weight` and the configuration file share.
#pragma once

#include "hetsched-ctl/common/command.hpp"

#include <linux/hetsched.h>

namespace hetsched::ctl {

std::vector<Option> weight_options();

/// The request that those options make. Throws UsageError.
hetsched_weight described_weight(const Arguments &arguments);

/// "user alice", "cgroup /a/b".
std::string owner_text(const hetsched_weight &entry);

} // namespace hetsched::ctl
