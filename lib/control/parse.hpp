// SPDX-License-Identifier: MIT
// Parses options' values. Each function takes the option's name, for its message, and throws
// UsageError.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace hetsched::ctl {

/// Whether it is all digits, and so an id and not a name.
bool is_numeric(const std::string &value);

/// Decimal digits only.
std::uint32_t parse_number(const std::string &option, const std::string &value, std::uint32_t least,
                           std::uint32_t most);

/// "500us", "1.5s". Returns nanoseconds.
std::uint64_t parse_duration(const std::string &option, const std::string &value,
                             std::chrono::nanoseconds least, std::chrono::nanoseconds most);

/// "512M", "1.5G" or "8GiB", in powers of 1024; or "0". Returns bytes.
std::uint64_t parse_size(const std::string &option, const std::string &value);

/// The same, from 1K to the 16T that a host takes.
std::uint64_t parse_memory_limit(const std::string &option, const std::string &value);

std::int32_t parse_pid(const std::string &option, const std::string &value);

/// "30%", "12.5%" or "12,5 %": above zero, and at most 100%. Returns parts in HETSCHED_WHOLE_UNIT.
std::uint64_t parse_percent(const std::string &option, const std::string &value);

/// "cuda,opencl". Returns a mask.
std::uint32_t parse_kinds(const std::string &option, const std::string &value);

/// Returns an enum hetsched_overrun.
std::uint32_t parse_overrun(const std::string &option, const std::string &value);

/// A name, or a numeric id, which need not have an account.
std::uint32_t parse_user(const std::string &option, const std::string &value);
std::uint32_t parse_group(const std::string &option, const std::string &value);

} // namespace hetsched::ctl
