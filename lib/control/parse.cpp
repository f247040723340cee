// SPDX-License-Identifier: MIT
#include "control/parse.hpp"

#include "base/abi.hpp"
#include "control/errors.hpp"
#include "control/format.hpp"

#include <grp.h>
#include <pwd.h>

#include <charconv>
#include <limits>
#include <optional>
#include <span>

namespace hetsched::ctl {
namespace {

constexpr std::uint32_t highest_id = std::numeric_limits<std::uint32_t>::max() - 1; // -1 is "none"

std::optional<std::uint64_t> parse_digits(std::string_view text) {
    std::uint64_t number = 0;
    const char *last = text.data() + text.size();
    const auto [end, error] = std::from_chars(text.data(), last, number);
    return error == std::errc() && end == last ? std::optional(number) : std::nullopt;
}

/// DIGITS[.DIGITS]SUFFIX, rounded down. Nothing if it is malformed or does not fit.
std::optional<std::uint64_t> parse_scaled(std::string_view text, std::span<const Scale> scales) {
    const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
    const auto scale = std::ranges::find(scales, text.substr(number.size()), &Scale::suffix);
    const std::size_t point = number.find('.');
    const std::string_view decimals = point == number.npos ? "0" : number.substr(point + 1);
    const auto whole = parse_digits(number.substr(0, point));
    if (scale == scales.end() || !whole || !parse_digits(decimals)) {
        return std::nullopt;
    }
    std::uint64_t fraction = 0;
    for (auto digit = decimals.rbegin(); digit != decimals.rend(); ++digit) {
        fraction = (fraction + (*digit - '0') * scale->factor) / 10;
    }
    std::uint64_t amount = 0;
    if (__builtin_mul_overflow(*whole, scale->factor, &amount) ||
        __builtin_add_overflow(amount, fraction, &amount)) {
        return std::nullopt;
    }
    return amount;
}

std::optional<std::uint64_t> parse_bytes(std::string_view text) {
    if (text.ends_with("iB") && !text.ends_with("BiB")) {
        text.remove_suffix(2);
    }
    return parse_scaled(text, size_scales);
}

} // namespace

bool is_numeric(const std::string &value) {
    return !value.empty() && value.find_first_not_of("0123456789") == std::string::npos;
}

std::uint32_t parse_number(const std::string &option, const std::string &value, std::uint32_t least,
                           std::uint32_t most) {
    const auto number = parse_digits(value);
    if (!number || *number < least || *number > most) {
        fail_usage("{} cannot be {}; give a whole number from {} to {}", option, quote(value),
                   least, most);
    }
    return static_cast<std::uint32_t>(*number);
}

std::uint64_t parse_duration(const std::string &option, const std::string &value,
                             std::chrono::nanoseconds least, std::chrono::nanoseconds most) {
    const auto ns = parse_scaled(value, time_scales);
    const auto from = static_cast<std::uint64_t>(least.count());
    const auto to = static_cast<std::uint64_t>(most.count());
    if (!ns || *ns < from || *ns > to) {
        fail_usage(
            "{} cannot be {}; give a time from {} to {} with its unit, as in 500us, 10ms or 2s",
            option, quote(value), duration_text(from), duration_text(to));
    }
    return *ns;
}

std::uint64_t parse_size(const std::string &option, const std::string &value) {
    if (value == "0") {
        return 0;
    }
    const auto bytes = parse_bytes(value);
    if (!bytes || *bytes == 0) {
        fail_usage(
            "{} cannot be {}; give a size with its unit, as in 512M or 8G, or 0 for no limit",
            option, quote(value));
    }
    return *bytes;
}

std::uint64_t parse_memory_limit(const std::string &option, const std::string &value) {
    constexpr std::uint64_t least = 1ULL << 10;
    constexpr std::uint64_t most = 16ULL << 40;
    const auto bytes = parse_bytes(value);
    if (value == "0" || bytes == 0) {
        fail_usage("{} cannot be {}, which could mean no memory or no limit; give a size, as in "
                   "512M or 8G",
                   option, quote(value));
    }
    if (!bytes || *bytes < least || *bytes > most) {
        fail_usage("{} cannot be {}; give a size from {} to {} with its unit, as in 512M or 8G",
                   option, quote(value), size_text(least), size_text(most));
    }
    return *bytes;
}

std::int32_t parse_pid(const std::string &option, const std::string &value) {
    return static_cast<std::int32_t>(
        parse_number(option, value, 1, std::numeric_limits<std::int32_t>::max()));
}

std::uint64_t parse_percent(const std::string &option, const std::string &value) {
    constexpr std::uint64_t percent = HETSCHED_WHOLE_UNIT / 100;
    constexpr std::array<Scale, 2> scales{{{"%", percent}, {" %", percent}}};
    const auto refuse = [&](const std::string &why) {
        fail_usage("{} cannot be {}{}", option, quote(value), why);
    };
    std::string text = value;
    const std::size_t comma = text.find(',');
    if (comma != text.npos) {
        text[comma] = '.';
    }
    const auto parts = parse_scaled(text, scales);
    const auto bare = parse_scaled(text + '%', scales);
    if (!parts && !bare) {
        refuse("; give a percentage, as in 30% or 12.5%");
    } else if (text.find_first_of("123456789") == text.npos) {
        refuse(", which could mean no time or no setting; give more than 0%, or --forget to remove "
               "the setting");
    } else if (bare && *bare <= percent) {
        refuse(fmt::format(", which could mean {}% or {}; write the one that you mean", text,
                           percent_text(*bare * 100)));
    } else if (bare) {
        refuse(fmt::format("; write the percent sign, as in {}",
                           percent_text(std::min<std::uint64_t>(*bare, HETSCHED_WHOLE_UNIT))));
    } else if (comma != text.npos && text.find_first_of(" %") - comma == 4 && text[0] != '0') {
        refuse(", where the comma could mark thousands; write a decimal point, as in 12.5%");
    } else if (*parts > HETSCHED_WHOLE_UNIT) {
        refuse("; give at most 100%, which is all the time of all a unit's slots");
    } else if (*parts == 0) {
        refuse("; give at least " + percent_text(1));
    }
    return parts.value_or(0);
}

std::uint32_t parse_kinds(const std::string &option, const std::string &value) {
    std::uint32_t mask = 0;
    for (std::size_t start = 0; start <= value.size();) {
        const std::string name = value.substr(start, value.find(',', start) - start);
        const auto kind = detail::parse_kind(name);
        if (!kind) {
            fail_usage("there is no kind {}; {} takes one or more of {}", quote(name), option,
                       kinds_text(~0U));
        }
        mask |= 1U << *kind;
        start += name.size() + 1;
    }
    return mask;
}

std::uint32_t parse_overrun(const std::string &option, const std::string &value) {
    for (const auto mode : {HETSCHED_OVERRUN_SHARE, HETSCHED_OVERRUN_WAIT, HETSCHED_OVERRUN_KILL}) {
        if (value == overrun_name(mode)) {
            return mode;
        }
    }
    fail_usage("{} cannot be {}; choose share, wait or kill", option, quote(value));
}

std::uint32_t parse_user(const std::string &option, const std::string &value) {
    if (is_numeric(value)) {
        return parse_number(option, value, 0, highest_id);
    }
    const passwd *user = getpwnam(value.c_str());
    if (user == nullptr) {
        fail_usage("there is no user {}; give a name from `getent passwd`, or a uid", quote(value));
    }
    return user->pw_uid;
}

std::uint32_t parse_group(const std::string &option, const std::string &value) {
    if (is_numeric(value)) {
        return parse_number(option, value, 0, highest_id);
    }
    const group *entry = getgrnam(value.c_str());
    if (entry == nullptr) {
        fail_usage("there is no group {}; give a name from `getent group`, or a gid", quote(value));
    }
    return entry->gr_gid;
}

} // namespace hetsched::ctl
