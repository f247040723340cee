// SPDX-License-Identifier: MIT
#pragma once

namespace hetsched::intercept::cuda {

/// Makes fork() and exit() in other threads wait while it lives, for a few seconds at most. A child
/// would inherit the dynamic linker's locks, or a library that is half started, and exit() would
/// run that library's destructors. It does not nest.
///
/// It converts to false if either has begun, and the work must then be put off.
class Undisturbed {
  public:
    Undisturbed();
    Undisturbed(const Undisturbed &) = delete;
    Undisturbed &operator=(const Undisturbed &) = delete;
    ~Undisturbed();

    explicit operator bool() const { return entered_; }

    /// exit() waits only after a call of this, and does so before the handlers that it has by then.
    static void watch_exit();
    static bool exiting();

  private:
    bool entered_;
};

} // namespace hetsched::intercept::cuda
