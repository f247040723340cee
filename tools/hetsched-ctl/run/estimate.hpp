// SPDX-License-Identifier: MIT
// Estimates on which unit a new program would finish first.
#pragma once

#include <linux/hetsched.h>

#include <cstdint>
#include <string>
#include <vector>

namespace hetsched::ctl {

/// The host's lists.
struct HostLoad {
    std::vector<hetsched_usage> usage{};
    std::vector<hetsched_task> tasks{};
    std::vector<hetsched_group> groups{};
    std::vector<hetsched_rule> rules{};
    std::vector<hetsched_footprint> footprints{};
};

/// The user who starts the program, as far as rules can tell.
struct Caller {
    std::uint32_t uid = 0;
    std::vector<std::uint32_t> gids{};
    std::string cgroup{};     ///< its path in the v2 hierarchy
    std::uint64_t memory = 0; ///< from --memory; else zero
};

/// A unit on which the program could start.
struct Candidate {
    hetsched_unit unit{};
    double speed = 1; ///< relative to the other candidates
    std::vector<std::uint32_t>
        starting{};            ///< a uid for each program sent here that has no task yet
    std::size_t outsiders = 0; ///< processes on the device that have no task or footprint
    std::uint64_t outsiders_memory = 0;
};

/// The part of one slot, 0 to 1, that a program would get if it always had work.
double expected_share(const Candidate &candidate, const HostLoad &load, const Caller &caller);

/// The index of the candidate with the best speed times share; among equals, of the least used. A
/// unit with room for the caller's memory goes before one where idle processes must be parked for
/// that, and that before one where it must wait. Without such a figure, room means not being nearly
/// full. A unit that is draining comes last. `candidates` is not empty.
std::size_t best_candidate(const std::vector<Candidate> &candidates, const HostLoad &load,
                           const Caller &caller);

} // namespace hetsched::ctl
