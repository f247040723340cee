// SPDX-License-Identifier: MIT
// The table of subcommands.
#include "control/command.hpp"

namespace hetsched::ctl {

Command status_command();
Command top_command();
Command trace_command();
Command metrics_command();
Command usage_command();
Command doctor_command();
Command run_command();
Command plan_command();
Command serve_command();
Command watch_command();
Command cdi_command();
Command unit_command();
Command weight_command();
Command priority_command();
Command limit_command();
Command apply_command();
Command slurm_rules_command();
Command migrate_command();
Command park_command();
Command unpark_command();
Command revoke_command();
Command enable_command();
Command disable_command();
Command off_command();
Command on_command();

Command command_table() {
    return {.name = "hetsched-ctl",
            .summary = "Shows and controls how accelerators are shared. With no command: status.",
            .run = status_command().run,
            .subcommands = {
                status_command(),  top_command(),    trace_command(),       metrics_command(),
                usage_command(),   doctor_command(), run_command(),         enable_command(),
                disable_command(), cdi_command(),    plan_command(),        serve_command(),
                watch_command(),   unit_command(),   weight_command(),      priority_command(),
                limit_command(),   apply_command(),  slurm_rules_command(), migrate_command(),
                park_command(),    unpark_command(), revoke_command(),      off_command(),
                on_command()}};
}

} // namespace hetsched::ctl
