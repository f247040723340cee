// SPDX-License-Identifier: MIT
// The configuration file, which sets units and rules with the options of the command line.
#pragma once

#include "control/snapshot.hpp"
#include "hetsched-ctl/unit/names.hpp"
#include "hetsched-ctl/unit/settings.hpp"

namespace hetsched::ctl {

inline constexpr const char *system_config = "/etc/hetsched/hetsched.conf";

/// A user or a Unix group that a line gives by name.
struct AccountName {
    std::string option; ///< "--user" or "--group"
    std::string name;

    auto operator<=>(const AccountName &) const = default;
};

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

    struct Line {
        unsigned number;
        std::vector<std::string> words;
        /// With Names::later. The line has the id 0 in its place.
        std::optional<AccountName> account{};
    };

    struct UnitLine : Line {
        hetsched_unit unit; ///< its name, and its kinds and identity if they are given
        UnitSettings settings;

        /// Such a line is applied before the scan, so that the device gets its name.
        [[nodiscard]] bool names_device() const { return unit.identity[0] != 0 && unit.kinds != 0; }
    };

    struct RuleLine : Line {
        hetsched_rule rule;
    };

    /// When users and groups are looked up.
    enum class Names { now, later };

    /// Reads the file, and checks all that does not depend on a host.
    explicit Config(std::string path, Names names = Names::now);

    /// As a file with only the line `scan`, or with none.
    static Config without_file(bool scans);

    /// What must change for the host to agree with the file. Scans, if the file asks for that.
    /// Only with Names::now.
    [[nodiscard]] Changes changes(const HostState &host) const;

    [[nodiscard]] const std::string &path() const { return path_; }
    [[nodiscard]] bool scans() const { return scan_line_.has_value(); }
    [[nodiscard]] const std::vector<UnitLine> &unit_lines() const { return units_; }
    [[nodiscard]] const std::vector<RuleLine> &rule_lines() const { return rules_; }

    /// The unit that a line stands for, which is added to `units` if the line describes a new one.
    static hetsched_unit &find_or_add(Units &units, const hetsched_unit &wanted);

    /// `after` has the units of `before` in their places, and then any new ones.
    static std::vector<UnitChange> differences(const Units &before, const Units &after);

  private:
    Config() = default;

    void read_line(Line line);
    Arguments parse(Line &line, const std::vector<Option> &options) const;
    void add_rule(const Line &line, const hetsched_rule &rule);
    [[nodiscard]] std::vector<UnitChange> unit_changes(const HostState &host) const;
    [[nodiscard]] std::vector<RuleChange> rule_changes(const HostState &host) const;

    /// Runs `action`, and prefixes any UsageError that it throws with "FILE:LINE: ".
    template <typename Action> void at_line(unsigned line, Action action) const;

    std::string path_;
    Names names_ = Names::now;
    std::optional<unsigned> scan_line_;
    std::vector<UnitLine> units_;
    std::vector<RuleLine> rules_;
    /// By the rule's key, and its party's name if that has not been looked up.
    std::map<std::pair<Rules::Key, std::string>, unsigned> rule_numbers_;
};

} // namespace hetsched::ctl
