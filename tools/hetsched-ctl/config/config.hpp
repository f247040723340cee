// SPDX-License-Identifier: MIT
// The configuration file, which sets units and rules with the options of the command line.
#pragma once

#include "hetsched-ctl/common/snapshot.hpp"
#include "hetsched-ctl/unit/settings.hpp"

namespace hetsched::ctl {

inline constexpr const char *system_config = "/etc/hetsched/hetsched.conf";

/// A parsed configuration file. A mistake is thrown as UsageError, beginning "FILE:LINE: ". Nothing
/// here changes a host.
class Config {
  public:
    /// A host's limits, and its current units and rules.
    struct HostState {
        hetsched_info limits;
        std::vector<hetsched_unit> units{};
        Rules rules{};
    };

    /// `before` is empty for a unit that is new.
    struct UnitChange {
        std::optional<hetsched_unit> before;
        hetsched_unit after;
    };

    /// A rule whose value is zero is not set.
    struct RuleChange {
        hetsched_rule before;
        hetsched_rule after;
    };

    struct Changes {
        std::vector<UnitChange> units;
        std::vector<RuleChange> rules;

        /// Warns on standard error about the changed rules, given the host as it is before them.
        void print_warnings(Snapshot before) const;
    };

    /// Reads the file, and checks all that does not depend on a host.
    explicit Config(std::string path);

    /// What must change for the host to agree with the file. Scans, if the file asks for that.
    [[nodiscard]] Changes changes(const HostState &host) const;

  private:
    struct UnitLine {
        unsigned line;
        hetsched_unit unit; ///< its name, and its kinds and identity if they are given
        UnitSettings settings;
    };

    struct RuleLine {
        unsigned line;
        hetsched_rule rule;
    };

    void read_line(unsigned line, const std::vector<std::string> &words);
    [[nodiscard]] std::vector<UnitChange> unit_changes(const HostState &host) const;
    [[nodiscard]] std::vector<RuleChange> rule_changes(const HostState &host) const;

    /// Runs `action`, and prefixes any UsageError that it throws with "FILE:LINE: ".
    template <typename Action> void at_line(unsigned line, Action action) const;

    std::string path_;
    std::optional<unsigned> scan_line_;
    std::vector<UnitLine> units_;
    std::vector<RuleLine> rules_;
    std::map<Rules::Key, unsigned> rule_lines_;
};

} // namespace hetsched::ctl
