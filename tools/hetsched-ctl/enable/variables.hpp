// SPDX-License-Identifier: MIT
// Names the OpenCL layer in the environments that PAM and systemd give to programs.
//
// An entry in /etc/OpenCL/vendors would need no variable, but ocl-icd then passes over a driver
// that has no platform, and keeps pointers into a table that it has shrunk.
#pragma once

#include "hetsched-ctl/enable/root.hpp"

namespace hetsched::ctl {

inline constexpr const char *systemd_drop_in = "/etc/systemd/system.conf.d/zz-hetsched.conf";
inline constexpr const char *user_manager_drop_in = "/etc/environment.d/zz-hetsched.conf";

/// Every file that set_variables() would write outside our own folder.
std::vector<std::string> files_for_variables(const Root &root);

/// Puts our entries before those that each place already has.
void set_variables(Root &root);

void remove_variables(Root &root);

} // namespace hetsched::ctl
