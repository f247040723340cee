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
};

/// The user who starts the program, as far as rules can tell.
struct Caller {
    std::uint32_t uid = 0;
    std::vector<std::uint32_t> gids{};
    std::string cgroup{}; ///< its path in the v2 hierarchy
};

/// A unit on which the program could start.
struct Candidate {
    hetsched_unit unit{};
    double speed = 1; ///< relative to the other candidates
    std::vector<std::uint32_t>
        starting{};            ///< a uid for each program sent here that has no task yet
    std::size_t outsiders = 0; ///< processes on the device that have no task
    std::uint64_t outsiders_memory = 0;
};

/// The part of one slot, 0 to 1, that a program would get if it always had work.
double expected_share(const Candidate &candidate, const HostLoad &load, const Caller &caller);

/// The index of the candidate with the best speed times share; among equals, of the least used. A
/// unit whose memory is nearly full is a last resort, and one that is draining the very last.
/// `candidates` is not empty.
std::size_t best_candidate(const std::vector<Candidate> &candidates, const HostLoad &load,
                           const Caller &caller);

} // namespace hetsched::ctl
