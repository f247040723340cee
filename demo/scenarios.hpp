// SPDX-License-Identifier: MIT
// The three parts of the demonstration.
#pragma once

#include "jobs.hpp"

namespace hetsched::demo {

/// Work done in a second, by a job alone on its unit.
struct Speeds {
    double md5_on_cpu;
    double md5_on_device;
    double factor_on_cpu;
};

/// A party's share of a unit.
struct Share {
    std::string unit;
    std::string party;
    double asked;   ///< 0 to 1
    double got;     ///< 0 to 1, of the time for which the unit was held
    Seconds period; ///< in which every party held the unit or waited
};

/// On each unit, parties with unequal weights compete.
std::vector<Share> compete(DemoHost &host, Jobs &jobs);

struct MixResult {
    std::size_t jobs = 0;
    Seconds total{};
    Seconds mean_turnaround{};
    std::size_t jobs_moved = 0;
    unsigned migrations = 0;
};

/// The workload of Beisel et al. (ASAP 2011): MD5 searches and factoring, free to use any unit.
MixResult mix(DemoHost &host, Jobs &jobs, const Speeds &speeds);

struct UnmodifiedResult {
    std::string output;     ///< the line with the program's own result
    std::string statistics; ///< from `run --stats`
};

/// Debian's clpeak shares the device with one of our jobs.
UnmodifiedResult unmodified(DemoHost &host, Jobs &jobs);

} // namespace hetsched::demo
