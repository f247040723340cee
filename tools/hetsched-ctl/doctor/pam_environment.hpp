// SPDX-License-Identifier: MIT
// What a service's PAM stack puts in a session's environment.
#pragma once

#include <string>
#include <vector>

namespace hetsched::ctl {

/// Has libpam run the stack's pam_env rules for this user, and no others: those would log, mount
/// and start things. Returns "NAME=VALUE" items, or throws.
std::vector<std::string> pam_environment(const std::string &service);

} // namespace hetsched::ctl
