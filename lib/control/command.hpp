// SPDX-License-Identifier: MIT
// Describes a command and its options, without the parser's header.
#pragma once

#include "control/errors.hpp"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace hetsched::ctl {

struct Option {
    const char *name;  ///< "--slots", or "NAME" for a positional argument
    const char *value; ///< what the help calls its value; null for a flag
    const char *help;
    bool required = false;
};

/// The options that were given, by name, as they were typed.
class Arguments {
  public:
    void set(const std::string &name, const std::string &value) { values_[name] = value; }

    [[nodiscard]] bool has(const std::string &name) const { return values_.contains(name); }
    [[nodiscard]] std::size_t count() const { return values_.size(); }

    /// For an option that is required, or known to be there.
    [[nodiscard]] const std::string &at(const std::string &name) const { return values_.at(name); }

    /// `parse(name, value)`, if the option was given.
    template <typename Parse> auto parsed(const std::string &name, Parse parse) const {
        return has(name) ? std::optional(parse(name, at(name))) : std::nullopt;
    }

    /// With Command::takes_command: the words after the options.
    std::vector<std::string> command;

  private:
    std::map<std::string, std::string> values_;
};

/// A command of hetsched-ctl. It has a function to run, or subcommands.
struct Command {
    const char *name;
    const char *summary;
    std::vector<Option> options{};
    void (*run)(const Arguments &) = nullptr;
    std::vector<Command> subcommands{};
    /// Its options are followed by another program's command line. Only at the top level.
    bool takes_command = false;
};

Command command_table();

} // namespace hetsched::ctl
