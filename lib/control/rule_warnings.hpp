// SPDX-License-Identifier: MIT
// Finds rules that are valid, but do not do what whoever set them would expect.
#pragma once

#include "control/snapshot.hpp"

#include <filesystem>
#include <functional>
#include <set>

namespace hetsched::ctl {

/// What the warnings depend on, besides the host.
struct Machine {
    /// Where the root of cgroup v2 is mounted; empty if this process cannot see it.
    std::filesystem::path cgroups;
    /// The names that the group database lists for a gid.
    std::function<std::set<std::string>(std::uint32_t)> members;

    static Machine local();
};

/// The warnings that concern any of `rules`, which must be in `snapshot` unless they are being
/// forgotten. Each is a cause, then a semicolon and the remedy, and is escaped.
std::vector<std::string> rule_warnings(const Snapshot &snapshot,
                                       const std::vector<hetsched_rule> &rules,
                                       const Machine &machine = Machine::local());

/// Prints them on standard error.
void print_rule_warnings(const Snapshot &snapshot, const std::vector<hetsched_rule> &rules);

} // namespace hetsched::ctl
