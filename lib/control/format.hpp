// SPDX-License-Identifier: MIT
// Formats values for output.
#pragma once

#include "control/accounts.hpp"

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace hetsched::ctl {

/// A suffix, and what it multiplies by.
struct Scale {
    std::string_view suffix;
    std::uint64_t factor;
};

inline constexpr std::array<Scale, 6> time_scales{{{"ns", 1},
                                                   {"us", 1'000},
                                                   {"ms", 1'000'000},
                                                   {"s", 1'000'000'000},
                                                   {"m", 60'000'000'000},
                                                   {"h", 3'600'000'000'000}}};

inline constexpr std::array<Scale, 5> size_scales{
    {{"B", 1}, {"K", 1ULL << 10}, {"M", 1ULL << 20}, {"G", 1ULL << 30}, {"T", 1ULL << 40}}};

/// To about three digits, in a form that the options accept: "10ms", "1.5s", "8G".
std::string duration_text(std::uint64_t ns);
std::string size_text(std::uint64_t bytes);

/// Parts in HETSCHED_WHOLE_UNIT, exactly: "30%", "12.5%".
std::string percent_text(std::uint64_t parts);

/// Printable ASCII only: any other byte becomes \xNN, and a backslash is doubled.
std::string printable(std::string_view bytes);

/// The same, in single quotes.
std::string quote(std::string_view bytes);

/// "1 slot", "2 slots".
std::string counted(std::uint64_t count, std::string_view noun);

std::vector<std::string_view> kind_list(std::uint32_t mask);

/// "cuda,opencl".
std::string kinds_text(std::uint32_t mask);

/// For enum hetsched_overrun.
std::string_view overrun_name(std::uint32_t mode);

/// For enum hetsched_outsiders.
std::string_view outsider_policy_name(std::uint32_t policy);

/// Prints "hetsched-ctl: MESSAGE" on standard error, with control characters spelled out. It does
/// not throw if standard error is closed.
void print_message(std::string_view message);

} // namespace hetsched::ctl
