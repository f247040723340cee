// SPDX-License-Identifier: MIT
// hetsched-ctl plan, as the parser sees it. The rest of this folder is a plugin.
#include "hetsched-ctl/plugin.hpp"

namespace hetsched::ctl {

Command plan_command() {
    return {.name = "plan",
            .summary = "Plan a task graph or a matrix of times",
            .options = {{"FILE", "", "JSON, matrix, CSV, STG, DOT, DAX or WfCommons; or -", true},
                        {"--algorithm", "NAME",
                         "best (the default), heft, cpop, peft, migheft;\nwithout edges also "
                         "minmin, maxmin, sufferage"},
                        {"--compare", nullptr, "a table of all the algorithms"},
                        {"--json", nullptr, "the schedule, for scripts"},
                        {"--gantt", "FILE.svg", "draw the plan"},
                        {"--processors", "N", "equal units, where the file names none"},
                        {"--speeds", "X,Y,...", "a unit for each speed, which divides the times"},
                        {"--bandwidth", "BYTES", "a second, which divides the sizes: 1e9, 100M"},
                        {"--time", "T", "how long best searches (250ms)"},
                        {"--iterations", "N", "instead of --time, for a run that repeats exactly"},
                        {"--seed", "N", "for the search (1)"},
                        {"--device", "KIND",
                         "where minmin, maxmin and sufferage run: auto (the\nfastest), cpu, "
                         "opencl, cuda or a unit"}},
            .run = [](const Arguments &arguments) { run_plugin("ctl-plan.so", arguments); }};
}

} // namespace hetsched::ctl
