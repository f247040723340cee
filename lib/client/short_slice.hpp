// SPDX-License-Identifier: MIT
// A short CPU slice for a thread that feeds a device.
//
// From Linux 6.12 on, a thread may ask sched_setattr() for a shorter slice. It gets no more CPU,
// but usually gets it at once when it wakes, so the device does not idle behind CPU-bound programs.
//
// Only SCHED_FLAG_RESET_ON_FORK keeps new threads and processes from inheriting the slice, and only
// CAP_SYS_NICE can clear that flag again. Where it stays, sched_getscheduler() shows it, and the
// thread must pass it when it sets a policy. So a slice is set only on the evidence of a
// SliceAdvisor, and on an unmodified program's threads only if the user asks.
#pragma once

#include "client/slice_advisor.hpp"

namespace hetsched::detail {

/// HETSCHED_SHORT_SLICE: 0 is `never`, and 1 is `asked`.
enum class SliceSetting { never, automatic, asked };
SliceSetting slice_setting();

/// Shortens the slice of one thread of this process, and restores it. It leaves alone:
///
///  - a thread whose policy is not SCHED_OTHER, or whose slice the program has set;
///  - one that has a negative nice level, or whose limits allow that or a real-time policy, since
///    the flag would keep those from its children;
///  - every thread, if the caller has a seccomp filter and the user has not asked: a filter may
///    kill for these calls, as systemd's `SystemCallFilter=~@resources` does.
///
/// In a forked child it does nothing. Not thread-safe, but any thread may use it.
class ShortSlice {
  public:
    using Time = std::chrono::nanoseconds;

    ShortSlice() = default;
    ShortSlice(const ShortSlice &) = delete;
    ShortSlice &operator=(const ShortSlice &) = delete;
    ~ShortSlice() { restore(); }

    /// Restores any other thread first. Returns whether the thread now has that slice; it does not
    /// if the slice would be over half of the default. Makes no system call if nothing changes.
    bool set(pid_t thread, Time slice);

    /// Gives the advisor a sample of the thread if one is due, and does as it says. Zero is the
    /// caller.
    void follow(SliceAdvisor &advisor, pid_t thread, Time now);

    /// Keeps whatever the program has changed meanwhile.
    void restore() {
        if (is_set()) {
            undo();
        }
    }

    [[nodiscard]] bool is_set() const { return thread_ != 0; }

  private:
    void undo();

    pid_t thread_ = 0;
    Time slice_{};
    bool had_flag_ = false;
};

/// gettid(), with no system call after the first.
pid_t this_thread_id();

} // namespace hetsched::detail
