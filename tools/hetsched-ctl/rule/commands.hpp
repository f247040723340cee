// SPDX-License-Identifier: MIT
// What `weight`, `priority` and `limit` share with the configuration file.
#pragma once

#include "control/command.hpp"

#include <linux/hetsched.h>

namespace hetsched::ctl {

/// The options of the command with this name; none if it does not set rules.
std::vector<Option> rule_options(std::string_view command);

/// The arguments for HETSCHED_RULE_SET that those options describe. Throws UsageError.
std::vector<hetsched_rule> rules_from_arguments(std::string_view command,
                                                const Arguments &arguments);

} // namespace hetsched::ctl
