// SPDX-License-Identifier: MIT
// The command line, progress and exit status that the example programs share.
#pragma once

#include <hetsched/options.hpp>
#include <hetsched/report.hpp>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace examples {

/// An option that takes a value.
struct CommandOption {
    const char *name;  ///< as "--length"
    const char *value; ///< what --help calls the value
    const char *help;
};

struct Command {
    const char *name;
    const char *usage;                  ///< the text of --help above the options
    std::vector<CommandOption> options; ///< besides those that every example has
};

/// A command line, parsed.
class Invocation {
  public:
    std::vector<std::string> operands;
    std::map<std::string, std::string> values; ///< of the program's own options
    hetsched::Options options;
    bool stats = false;

    /// Prints the report on standard error, if --stats was given.
    void show(const hetsched::Report &report) const;
};

/// Runs `body`, and returns the exit status: 2 if the usage is wrong or it throws
/// std::invalid_argument, 1 if it throws anything else or its output is lost.
int run_command(const Command &command, int argc, char **argv,
                const std::function<void(const Invocation &)> &body);

/// Decimal digits after optional spaces and a plus sign, as coreutils reads them. Empty if the
/// number passes 2^64 - 1. Throws std::invalid_argument if it is no number.
std::optional<std::uint64_t> parse_number(const std::string &text);

} // namespace examples
