// SPDX-License-Identifier: MIT
#include "hetsched-ctl/usage/period.hpp"

#include "control/errors.hpp"
#include "control/format.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>
#include <optional>

namespace hetsched::ctl::usage {
namespace {

/// In milliseconds.
constexpr std::array<Scale, 6> period_scales{{{"ms", 1},
                                              {"s", 1'000},
                                              {"m", 60'000},
                                              {"h", 3'600'000},
                                              {"d", 86'400'000},
                                              {"w", 604'800'000}}};

/// Far enough back for any record, and no arithmetic overflows.
constexpr double longest_ago_ms = 1e14;

std::optional<std::chrono::milliseconds> parse_ago(std::string_view text) {
    constexpr std::string_view digits = "0123456789.";
    double total = 0;
    do {
        const std::string_view number = text.substr(0, text.find_first_not_of(digits));
        text.remove_prefix(number.size());
        const std::string_view suffix = text.substr(0, text.find_first_of(digits));
        text.remove_prefix(suffix.size());
        const auto *scale = std::ranges::find(period_scales, suffix, &Scale::suffix);
        double amount = 0;
        const auto [end, error] = std::from_chars(number.begin(), number.end(), amount);
        if (scale == period_scales.end() || error != std::errc() || end != number.end()) {
            return std::nullopt;
        }
        total += amount * static_cast<double>(scale->factor);
    } while (!text.empty());
    return std::chrono::milliseconds(std::llround(std::min(total, longest_ago_ms)));
}

std::optional<WallTime> parse_date(const std::string &text) {
    // strptime() would take "26-03-01" for the year 26.
    if (text.find_first_not_of("0123456789") != 4) {
        return std::nullopt;
    }
    for (const std::string_view format : {"%Y-%m", "%F", "%F %R", "%FT%R", "%F %T", "%FT%T",
                                          "%F %R %z", "%FT%R %z", "%F %T %z", "%FT%T %z"}) {
        std::tm parts{};
        parts.tm_mday = 1;
        const char *end = strptime(text.c_str(), std::string(format).c_str(), &parts);
        const auto month = std::chrono::year(1900 + parts.tm_year) / (parts.tm_mon + 1);
        if (end == nullptr || *end != '\0' || !(month / parts.tm_mday).ok()) {
            continue;
        }
        const std::chrono::seconds offset(parts.tm_gmtoff);
        parts.tm_isdst = -1;
        return WallTime(format.ends_with("%z") ? std::chrono::seconds(timegm(&parts)) - offset
                                               : std::chrono::seconds(std::mktime(&parts)));
    }
    return std::nullopt;
}

} // namespace

WallTime parse_time(const std::string &option, const std::string &value, WallTime now) {
    const WallTime today = bucket_at(day_level, now).begin;
    if (value == "now") {
        return now;
    }
    if (value == "today") {
        return today;
    }
    if (value == "yesterday") {
        return bucket_at(day_level, today - std::chrono::seconds(1)).begin;
    }
    if (const auto ago = parse_ago(value)) {
        return now - *ago;
    }
    if (const auto date = parse_date(value)) {
        return *date;
    }
    fail_usage("{} cannot be {}; give a time ago in s, m, h, d or w, as in 90m or 7d, or a date "
               "that exists, as in 2026-03-01 or '2026-03-01 14:30'",
               option, quote(value));
}

std::string time_text(WallTime time) {
    const std::time_t seconds =
        std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count();
    std::tm local{};
    localtime_r(&seconds, &local);
    std::array<char, 64> text{};
    return {text.data(), std::strftime(text.data(), text.size(), "%F %T", &local)};
}

} // namespace hetsched::ctl::usage
