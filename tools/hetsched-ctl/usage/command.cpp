// SPDX-License-Identifier: MIT
// hetsched-ctl usage, as the parser sees it. usage.cpp is a plugin.
#include "hetsched-ctl/plugin.hpp"

namespace hetsched::ctl {

Command usage_command() {
    return {"usage",
            "Report device time, memory and waiting over a period",
            {{"--state-dir", "DIR", "Where usage is kept (default /var/lib/hetsched)"},
             {"--since", "TIME", "From a time ago or a date: 90m, 7d, 2026-03-01"},
             {"--until", "TIME", "Up to such a time, but not including it"},
             {"--by", "WHAT", "user (default), cgroup, unit, or several: user,unit"},
             {"--user", "USER", "Only this user, by name or uid"},
             {"--cgroup", "PATH", "Only this cgroup or pattern, and those below it"},
             {"--unit", "NAME", "Only this unit"},
             {"--json", nullptr, "Print a list of JSON objects"},
             {"--csv", nullptr, "Print CSV"}},
            [](const Arguments &arguments) { run_plugin("ctl-usage.so", arguments); }};
}

} // namespace hetsched::ctl
