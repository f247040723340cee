// SPDX-License-Identifier: MIT
// Parses the command line and the lines of the configuration file, with CLI11. That header is slow
// to compile, so only parser.cpp includes it. Mistakes are thrown as UsageError.
#pragma once

#include "control/command.hpp"

namespace hetsched::ctl {

/// Runs the command that the arguments choose from `table`, or prints the help or the version.
void run_command_line(const Command &table, int argc, char **argv);

/// Parses a line whose first word is its keyword, and whose other words are `options`.
Arguments parse_config_line(const std::vector<std::string> &words,
                            const std::vector<Option> &options);

} // namespace hetsched::ctl
