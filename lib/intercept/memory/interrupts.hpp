// SPDX-License-Identifier: MIT
#pragma once

namespace hetsched::intercept {

/// Notices SIGINT and SIGTERM while it lives, if the program handles them. Python's handler only
/// sets a flag, and may run in another thread than the one that waits, so EINTR is no guide.
/// Instead a function of ours stands in front of the program's handler for as long as any watch
/// lives.
class InterruptWatch {
  public:
    InterruptWatch();
    InterruptWatch(const InterruptWatch &) = delete;
    InterruptWatch &operator=(const InterruptWatch &) = delete;
    ~InterruptWatch();

    [[nodiscard]] bool interrupted() const;

  private:
    unsigned seen_;
};

} // namespace hetsched::intercept
