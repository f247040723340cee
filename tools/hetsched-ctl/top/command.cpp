// SPDX-License-Identifier: MIT
// hetsched-ctl top, as the parser sees it. The rest of this folder is a plugin.
#include "hetsched-ctl/plugin.hpp"

namespace hetsched::ctl {

Command top_command() {
    return {"top",
            "Watch the units, live",
            {{"--interval", "TIME", "Between samples (default 1s)"}},
            [](const Arguments &arguments) { run_plugin("ctl-top.so", arguments); }};
}

} // namespace hetsched::ctl
