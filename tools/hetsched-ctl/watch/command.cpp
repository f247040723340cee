// SPDX-License-Identifier: MIT
// hetsched-ctl watch, as the parser sees it. watch.cpp and the duties are a plugin.
#include "hetsched-ctl/plugin.hpp"
#include "hetsched-ctl/watch/state_dir.hpp"

namespace hetsched::ctl {

Command watch_command() {
    return {"watch",
            "Record usage and charge outsiders, beside the module",
            {state_dir_option},
            [](const Arguments &arguments) { run_plugin("ctl-watch.so", arguments); }};
}

} // namespace hetsched::ctl
