// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/environment.hpp"
#include "intercept/memory/bytes.hpp"

#include <charconv>
#include <cstdlib>
#include <string_view>

namespace hetsched::intercept {

/// From `run --memory`.
struct JobLimit {
    Bytes bytes = unlimited;
    std::uint64_t job = 0;

    static JobLimit from_environment();
};

inline JobLimit JobLimit::from_environment() {
    const char *value = secure_getenv(memory_variable);
    const std::string_view text = value != nullptr ? value : "";
    const char *end = text.data() + text.size();
    JobLimit limit;
    const auto size = std::from_chars(text.data(), end, limit.bytes);
    const bool valid = size.ec == std::errc() && size.ptr != end && *size.ptr == ':' &&
                       std::from_chars(size.ptr + 1, end, limit.job).ptr == end &&
                       limit.bytes != 0 && limit.job != 0;
    return valid ? limit : JobLimit{};
}

} // namespace hetsched::intercept
