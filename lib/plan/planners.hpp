// SPDX-License-Identifier: MIT
// The planners for graphs. Each throws InputError for a cycle, and keeps no state between calls.
#pragma once

#include "plan/schedule.hpp"

#include <chrono>
#include <functional>
#include <optional>

namespace hetsched::plan {

/// Topcuoglu, Hariri and Wu, 2002.
Schedule heft(const Workload &workload);
Schedule cpop(const Workload &workload);

/// Arabnejad and Barbosa, 2014.
Schedule peft(const Workload &workload);

/// Lösch and Platzner, 2020: a task may run in two pieces. Never longer than HEFT's plan.
Schedule migheft(const Workload &workload);

/// The options of best().
struct Search {
    std::chrono::nanoseconds time = std::chrono::milliseconds(250);
    std::optional<std::uint64_t> iterations{}; ///< replaces `time`; with `seed`, repeats exactly
    std::uint64_t seed = 1;
    std::vector<Schedule> starts{}; ///< more plans to start from; the result is never worse
    std::function<void(double fraction, double makespan)> progress{};
};

struct Found {
    Schedule schedule;
    std::uint64_t iterations; ///< pass it as Search::iterations to get this schedule again
};

/// Searches orders, placements and splits. Never longer than the plans of the four above.
Found best(const Workload &workload, const Search &search = {});

} // namespace hetsched::plan
