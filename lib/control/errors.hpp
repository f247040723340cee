// SPDX-License-Identifier: MIT
// How a command fails. main() prints the message, and chooses the exit status.
#pragma once

#include <fmt/core.h>

#include <stdexcept>

namespace hetsched::ctl {

/// Wrong usage or input: exit status 2. Any other exception gives 1.
class UsageError : public std::runtime_error {
  public:
    using std::runtime_error::runtime_error;
};

template <typename... Args>
[[noreturn]] void fail_usage(fmt::format_string<Args...> message, Args &&...args) {
    throw UsageError(fmt::format(message, std::forward<Args>(args)...));
}

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args &&...args) {
    throw std::runtime_error(fmt::format(message, std::forward<Args>(args)...));
}

} // namespace hetsched::ctl
