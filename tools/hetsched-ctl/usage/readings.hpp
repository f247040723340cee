// SPDX-License-Identifier: MIT
// Readings of the host's totals, on their way to the database.
#pragma once

#include "hetsched-ctl/usage/buckets.hpp"

#include <linux/hetsched.h>

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

namespace hetsched::ctl::usage {

/// In the order of the database's columns.
enum Counter : std::uint8_t {
    device_ns,
    outsider_ns,
    wait_ns,
    memory_wait_ns,
    memory_mib_ms,
    counter_count
};

using Counters = std::array<std::uint64_t, counter_count>;

/// A total's id and since_ns, which no other total has had since the boot.
using TotalKey = std::array<std::uint64_t, 2>;

/// Intervals are measured on the monotonic clock, and only dated by the wall clock.
struct Moment {
    std::chrono::nanoseconds monotonic;
    WallTime wall;

    static Moment now() {
        return {std::chrono::steady_clock::now().time_since_epoch(), wall_time()};
    }
};

struct Reading {
    Moment at;
    Counters counters;
};

/// Readings that are not in the database yet. They are whole counters, and the database knows how
/// much of each it has. So one that is stored twice adds nothing, and leaving one out only makes
/// the time of the use less exact, as long as a later one is stored.
class Backlog {
  public:
    struct Total {
        std::uint32_t uid = 0;
        std::string unit;
        std::string cgroup; ///< that of its job or container
        Reading latest{};
        std::vector<Reading> pending; ///< oldest first
        bool listed = true;           ///< the host still has it
    };

    /// About 25 MB, at the defaults.
    explicit Backlog(std::size_t most_readings = 200'000, std::size_t most_totals = 50'000)
        : most_readings_(most_readings), most_totals_(most_totals) {}

    /// Takes the host's list, or a part of it. Returns the users whose totals have changed.
    std::set<std::uint32_t> add(std::span<const hetsched_total> list, Moment now,
                                bool is_whole = true);

    /// Makes the latest reading of each total pending, even if it is as the one before.
    void repeat_latest();

    /// The pending readings have been stored.
    void clear();

    [[nodiscard]] const std::map<TotalKey, Total> &totals() const { return totals_; }
    [[nodiscard]] std::size_t size() const { return size_; }

  private:
    void make_pending(Total &total);
    void shrink();

    std::size_t most_readings_;
    std::size_t most_totals_;
    std::map<TotalKey, Total> totals_;
    std::size_t size_ = 0;
};

} // namespace hetsched::ctl::usage
