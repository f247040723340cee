// SPDX-License-Identifier: MIT
// Reads a service's PAM stack.
#pragma once

#include "hetsched-ctl/enable/root.hpp"

namespace hetsched::ctl {

struct PamRule {
    std::string type; ///< "session", "auth", ...
    std::string module;
    std::vector<std::string> arguments;

    [[nodiscard]] bool sets_environment() const { return module.ends_with("pam_env.so"); }
};

/// The rules of /etc/pam.d/SERVICE and of what it includes, in order. Without `with_ours`, those
/// that `enable` added are left out.
std::vector<PamRule> read_pam_stack(const Root &root, const std::string &service, bool with_ours);

} // namespace hetsched::ctl
