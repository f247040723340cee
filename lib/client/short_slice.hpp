// SPDX-License-Identifier: MIT
// A short CPU slice for a thread that feeds a device.
//
// From Linux 6.12 on, a thread may ask sched_setattr() for a shorter slice. It gets no more CPU,
// but usually gets it at once when it wakes, so the device does not idle behind CPU-bound programs.
//
// New threads and processes inherit a slice. SCHED_FLAG_RESET_ON_FORK would prevent that, but an
// unprivileged thread can never clear the flag, and its own sched_setscheduler() calls then fail.
// So the slice's last digits mark whose it is, and a sweep over the thread numbers that Linux has
// handed out since takes it from every heir.
#pragma once

#include "client/slice_advisor.hpp"

namespace hetsched::detail {

/// Shortens the slice of one thread of this process, and restores it. It leaves alone:
///
///  - a thread whose policy is not SCHED_OTHER, or whose slice the program has set;
///  - every thread, if HETSCHED_SHORT_SLICE is 0;
///  - every thread, if the caller has a seccomp filter and that variable is not 1: a filter may
///    kill for these calls, as systemd's `SystemCallFilter=~@resources` does.
///
/// A forked child cannot restore its parent's. Not thread-safe, but any thread may use it.
class ShortSlice {
  public:
    using Time = std::chrono::nanoseconds;

    ShortSlice();
    ShortSlice(const ShortSlice &) = delete;
    ShortSlice &operator=(const ShortSlice &) = delete;
    ~ShortSlice() { restore(); }

    /// Restores any other thread first. Returns whether the thread now has that slice; it does not
    /// if the slice would be over half of the default. Makes no system call if nothing changes.
    bool set(pid_t thread, Time slice);

    /// Gives the advisor a sample of the thread and sweeps, if that is due, and does as the advisor
    /// says. Zero is the caller.
    void follow(SliceAdvisor &advisor, pid_t thread, Time now);

    /// Sweeps too. Keeps whatever the program has changed meanwhile.
    void restore() {
        if (is_set()) {
            undo();
        }
    }

    [[nodiscard]] bool is_set() const { return thread_ != 0; }

  private:
    void sweep();
    void undo();

    pid_t thread_ = 0;
    Time slice_{};
    std::int64_t swept_to_ = 0; ///< a thread number
};

/// gettid(), with no system call after the first.
pid_t this_thread_id();

} // namespace hetsched::detail
