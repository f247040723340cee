// SPDX-License-Identifier: MIT
// Reads workloads in every format of docs/reference/formats.md, recognised by content.
#pragma once

#include "plan/workload.hpp"

#include <optional>
#include <string_view>

namespace hetsched::plan {

namespace limits {
inline constexpr std::size_t bytes = (std::size_t{1} << 31) - 1;
inline constexpr std::size_t tasks = 10'000'000;
inline constexpr std::size_t units = 65'536;
inline constexpr std::size_t entries = std::size_t{1} << 27; ///< tasks times units
inline constexpr std::size_t edges = 50'000'000;
inline constexpr std::size_t nesting = 64;
inline constexpr std::uint32_t checkpoints = 1'000'000'000;
inline constexpr double time = 1e100; ///< so that no sum or square overflows
} // namespace limits

/// The units, for files that do not describe their own. Messages name these as options.
struct Platform {
    std::optional<std::size_t> processors{};
    std::vector<double> speeds{};      ///< a time is divided by its unit's speed
    std::optional<double> bandwidth{}; ///< a size is divided by this; without it, sizes are free
};

struct Input {
    Workload workload; ///< valid, without a cycle, and with names in UTF-8
    std::string format;
    std::vector<std::string> notes; ///< what was assumed, for the user to see
};

/// Throws InputError, whose message begins with `name` and the place.
Input read_workload(std::string_view text, const std::string &name, const Platform &platform = {});

/// "-" is standard input.
Input read_workload_file(const std::string &path, const Platform &platform = {});

} // namespace hetsched::plan
