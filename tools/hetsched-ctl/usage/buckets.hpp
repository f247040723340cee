// SPDX-License-Identifier: MIT
// The spans of time that records cover, which grow as the records age.
#pragma once

#include <array>
#include <chrono>

namespace hetsched::ctl::usage {

using WallTime = std::chrono::sys_time<std::chrono::milliseconds>;

inline WallTime wall_time() {
    return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

/// From `begin` up to but not including `end`.
struct Period {
    WallTime begin;
    WallTime end;
};

struct Level {
    std::chrono::seconds length; ///< of a bucket
    std::chrono::seconds kept;   ///< after which its records are merged into the next level's
};

/// A bucket is at most a twelfth of its age, but for those of the first level. A level's number is
/// part of the schema.
inline constexpr std::array<Level, 6> levels{{{std::chrono::seconds(1), std::chrono::minutes(2)},
                                              {std::chrono::seconds(10), std::chrono::minutes(15)},
                                              {std::chrono::minutes(1), std::chrono::hours(3)},
                                              {std::chrono::minutes(15), std::chrono::hours(25)},
                                              {std::chrono::hours(1), std::chrono::days(40)},
                                              {std::chrono::days(1), std::chrono::seconds(0)}}};

/// Its records are kept for ever.
inline constexpr std::size_t day_level = levels.size() - 1;

/// The bucket that has `time`. Hours and days are those of the local clock, so that a period from
/// one date to another has whole buckets only.
Period bucket_at(std::size_t level, WallTime time);

} // namespace hetsched::ctl::usage
