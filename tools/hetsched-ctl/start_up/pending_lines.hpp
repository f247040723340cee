// SPDX-License-Identifier: MIT
// Applies a configuration line by line, over several attempts.
#pragma once

#include "hetsched-ctl/start_up/name_lookup.hpp"

namespace hetsched::ctl {

/// A host as it is now, and the means to change it. The functions return 0 or a negative errno.
struct HostAccess {
    Config::HostState state;
    std::function<int(const Config::UnitChange &)> change_unit;
    std::function<int(const hetsched_rule &)> set_rule;
};

/// The lines of a configuration that have not been applied yet. The first attempt overrides what
/// the host has, as `apply` does. Later ones leave alone what has been set since.
class PendingLines {
  public:
    /// `config` was read with Config::Names::later.
    explicit PendingLines(const Config &config);

    [[nodiscard]] std::set<AccountName> names() const;

    /// Whether a line waits for a unit, or a device for room on the host.
    [[nodiscard]] bool needs_scan() const;

    /// Drops the lines that the file, as it is now, no longer has.
    void follow_edits(const Config &now);

    /// Applies all that it can, and adds those of `devices` that have not had a unit before.
    /// Returns what it has changed.
    Config::Changes attempt(const HostAccess &host, const Units &devices, const NameLookup &lookup);

    /// Why each line that is left could not be applied, as "FILE:LINE: cause; remedy".
    [[nodiscard]] std::vector<std::string> problems() const;

  private:
    template <typename Line> struct Pending {
        Line line;
        std::string problem{}; ///< from the last attempt; empty if that succeeded
        /// Counts the last readings that lacked the line. One may have met the file half written.
        unsigned times_missing = 0;
        /// For a unit that has all its settings but its group: the group that it admits meanwhile.
        std::optional<std::uint32_t> interim_gid{};
    };
    using PendingUnit = Pending<Config::UnitLine>;

    void attempt_rules(const HostAccess &host, const NameLookup &lookup, Config::Changes &made);
    void attempt_units(const HostAccess &host, const Units &devices, const NameLookup &lookup,
                       Config::Changes &made);
    void plan_line(PendingUnit &pending, Units &units, const Config::HostState &host,
                   const NameLookup &lookup) const;
    void plan_devices(const Units &devices, Units &units);
    void note_refusal(const Config::UnitChange &change, int error);
    void report(unsigned line, std::string_view what) const;
    template <typename Line> void drop_applied(std::vector<Pending<Line>> &lines) const;

    std::string path_;
    std::vector<PendingUnit> units_;
    std::vector<Pending<Config::RuleLine>> rules_;
    std::vector<std::string> device_problems_;

    bool is_first_attempt_ = true;
    Rules rules_at_start_;
    std::set<Rules::Key> rules_applied_;
    /// By identity: the devices that have had a unit, and the units that our scans have added.
    std::set<std::string> devices_seen_;
    std::map<std::string, hetsched_unit> devices_added_;
    std::map<std::string, std::uint64_t> scanned_memory_;
};

} // namespace hetsched::ctl
