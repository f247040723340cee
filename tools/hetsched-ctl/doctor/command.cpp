// SPDX-License-Identifier: MIT
// hetsched-ctl doctor, as the parser sees it. The rest of this folder is a plugin.
#include "hetsched-ctl/plugin.hpp"

namespace hetsched::ctl {

Command doctor_command() {
    return {"doctor",
            "Say what this machine has, and how to get the rest",
            {},
            [](const Arguments &arguments) { run_plugin("ctl-doctor.so", arguments); }};
}

} // namespace hetsched::ctl
