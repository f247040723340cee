// SPDX-License-Identifier: MIT
// The threads that launch through a gate, and getting them a CPU promptly when they wake.
#pragma once

#include "client/short_slice.hpp"
#include "intercept/clock.hpp"

#include <linux/hetsched.h>

#include <array>

namespace hetsched::intercept {

/// The latest few threads to have launched. The module knows only the process's main thread, so the
/// gate names these and its own thread to it, and the patch then boosts them. Where they still
/// wait, they get short slices.
///
/// A thread is noted only where a launch takes the gate's lock anyway. While the process is alone
/// that is when its lane has been seen idle, so any thread whose delays starve the device is found.
class LaunchingThreads {
  public:
    using Ids = std::array<pid_t, HETSCHED_HINT_THREADS - 1>;

    /// Notes the caller, under the gate's mutex. A thread that has just launched is never replaced,
    /// or a large pool would change the list at every launch.
    void note(Clock::time_point now) { note(detail::this_thread_id(), now); }
    void note(pid_t thread, Clock::time_point now);

    /// Under the gate's mutex. Free places are zero.
    [[nodiscard]] const Ids &ids() const { return ids_; }

  private:
    Ids ids_{};
    std::array<Clock::time_point, std::tuple_size_v<Ids>> launched_at_{};
};

/// Short slices for a gate's own thread, which alone uses this, and for its launching threads.
class GateSlices {
  public:
    /// Call it often while the process uses the device.
    void update(const LaunchingThreads::Ids &ids, Clock::time_point now);

    /// The process has stopped using the device, so its threads may be computing.
    void restore_launchers();

  private:
    struct Thread {
        pid_t id = 0;
        detail::SliceAdvisor advisor;
        detail::ShortSlice slice;
    };

    Thread own_;
    std::array<Thread, std::tuple_size_v<LaunchingThreads::Ids>> launchers_;
};

} // namespace hetsched::intercept
