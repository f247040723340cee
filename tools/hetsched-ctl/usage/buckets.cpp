// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/buckets.hpp"

#include <algorithm>
#include <ctime>

namespace hetsched::ctl::usage {
namespace {

Period aligned_bucket(WallTime time, std::chrono::seconds length, std::chrono::seconds offset) {
    const auto past = ((time.time_since_epoch() + offset) % length + length) % length;
    return {time - past, time - past + length};
}

WallTime midnight_after(std::tm day, int days) {
    day.tm_mday += days;
    day.tm_hour = day.tm_min = day.tm_sec = 0;
    day.tm_isdst = -1;
    return WallTime(std::chrono::seconds(std::mktime(&day)));
}

} // namespace

Period bucket_at(std::size_t level, WallTime time) {
    // Every time zone is a multiple of 15 minutes from UTC.
    if (levels[level].length < std::chrono::hours(1)) {
        return aligned_bucket(time, levels[level].length, {});
    }
    const std::time_t seconds =
        std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
    std::tm local{};
    localtime_r(&seconds, &local);
    const Period hour =
        aligned_bucket(time, std::chrono::hours(1), std::chrono::seconds(local.tm_gmtoff));
    if (level != day_level) {
        return hour;
    }
    // Where the clocks change at midnight, mktime() may choose the wrong side.
    return {std::min(midnight_after(local, 0), hour.begin),
            std::max(midnight_after(local, 1), hour.end)};
}

} // namespace hetsched::ctl::usage
