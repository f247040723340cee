// SPDX-License-Identifier: MIT
// Keeps two holders off a unit where overlap destroys work, even with no host.
#pragma once

#include "base/fd.hpp"

#include <string>
#include <string_view>

namespace hetsched::detail {

/// A lock on a file in /run/lock. It ends with the process, and no child inherits it.
class UnitLock {
  public:
    /// `announced`: a gate in this process is told while it is held.
    explicit UnitLock(bool announced = false) : announced_(announced) {}
    UnitLock(const UnitLock &) = delete;
    UnitLock &operator=(const UnitLock &) = delete;
    ~UnitLock() { drop(); }

    static std::string path(std::string_view unit);

    /// Has any program locked this unit since the machine started?
    static bool exists(std::string_view unit);

    /// False if another holder has the lock. If the file cannot be locked at all, this warns once
    /// and returns true.
    bool try_take(std::string_view unit, bool shared, bool quiet = false);
    void drop();
    [[nodiscard]] bool held() const { return static_cast<bool>(file_); }

  private:
    Mapping file_;
    pid_t owner_ = 0;
    bool announced_;
};

} // namespace hetsched::detail
