// SPDX-License-Identifier: MIT
// Decides whether a thread that feeds a device would gain from a short CPU slice.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>

namespace hetsched::detail {

/// Linux's counters for one thread, since it started.
struct ThreadTimes {
    std::chrono::nanoseconds ran{};
    std::chrono::nanoseconds delayed{}; ///< ready to run, and waiting for a CPU
    std::int64_t sleeps = 0;

    /// Of one of the process's threads; zero is the caller. Nothing if the thread has ended, /proc
    /// is missing, or the kernel lacks CONFIG_SCHED_INFO.
    static std::optional<ThreadTimes> read(pid_t thread);
};

/// A short slice helps a thread that runs in brief bursts, and waits for a CPU when it wakes. One
/// that computes or spins would only be preempted more often, and one that has a CPU to itself,
/// or the patch's boost, has no use for it. This tells them apart from samples of ThreadTimes,
/// which grow rare while nothing is to be gained. It makes no system call.
class SliceAdvisor {
  public:
    using Time = std::chrono::nanoseconds;

    /// The least time between two samples, and from the first due() to the first sample.
    static constexpr Time shortest_interval = std::chrono::milliseconds(50);

    [[nodiscard]] bool due(Time now) {
        if (due_at_ == Time::zero()) {
            due_at_ = now + shortest_interval;
        }
        return now >= due_at_;
    }

    void sample(Time now, const std::optional<ThreadTimes> &times);

    /// What the thread should have while it holds a device, or zero for the kernel's default.
    [[nodiscard]] Time slice() const { return slice_; }

    /// The thread cannot have that slice, so there is no more advice until the next sample.
    void decline() { slice_ = {}; }

  private:
    std::optional<ThreadTimes> last_;
    Time sampled_at_{};
    Time due_at_{};
    Time interval_ = shortest_interval;
    Time busy_until_{};
    Time slice_{};
};

} // namespace hetsched::detail
