// SPDX-License-Identifier: MIT
// Keeps two holders off a unit where overlap destroys work, even with no host.
#pragma once

#include "hetsched/fork.hpp"

#include <optional>
#include <string>
#include <string_view>

namespace hetsched::detail {

/// A lock on /run/lock/hetsched-NAME.lock. It ends with the process, however that does.
class UnitLock {
  public:
    /// Has any program locked this unit since the machine started?
    static bool exists(std::string_view unit);

    /// Waits for it. A unit with several slots is shared. Warns once if it cannot be had.
    void take(std::string_view unit, bool shared);
    void drop();

  private:
    std::optional<PrivateFd> file_;
    std::string unit_;
    bool held_ = false;
};

} // namespace hetsched::detail
