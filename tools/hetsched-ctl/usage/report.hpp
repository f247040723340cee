// SPDX-License-Identifier: MIT
// Sums the records of a period.
#pragma once

#include "hetsched-ctl/usage/readings.hpp"
#include "hetsched-ctl/usage/state_folder.hpp"

#include <functional>
#include <optional>

namespace hetsched::ctl::usage {

/// What the rows are told apart by.
struct Grouping {
    bool user = false;
    bool cgroup = false;
    bool unit = false;
};

struct Query {
    Period period{WallTime::min(), WallTime::max()};
    Grouping by{};
    /// Each of these that is given leaves other records out.
    std::optional<std::uint32_t> uid{};
    std::string user{}; ///< a name, as it was at the time
    std::string unit{};
    std::string cgroup{}; ///< a path or a pattern, with everything below it
    /// The uid that is called `user` now, for records that have no name.
    std::optional<std::uint32_t> uid_of_user{};
};

/// Fields that the rows are not grouped by are empty.
struct Row {
    std::uint32_t uid = 0;
    std::string user{}; ///< also empty if no name was recorded
    std::string cgroup{};
    std::string unit{};
    std::array<double, counter_count> amounts{};
};

/// Is called often, with the number of sums in memory. It may throw to end the report.
using Progress = std::function<void(std::size_t sums)>;

/// The rows, with the most device time first. A record that lies across an edge of the period
/// counts in proportion. `patience` is the longest wait for a lock.
std::vector<Row> read_report(
    const StateFolder &folder, const Query &query, std::chrono::milliseconds patience,
    const Progress &progress = [](std::size_t) {});

} // namespace hetsched::ctl::usage
