// SPDX-License-Identifier: MIT
#include "client/holder_slice.hpp"

#include "base/fork.hpp"
#include "client/coarse_clock.hpp"

namespace hetsched::detail {
namespace {

/// A thread whose steps are quicker than this does not sleep in them.
constexpr std::chrono::microseconds shortest_sleeping_step{20};

/// It has no destructor, so exit handlers can still use grants.
struct ThreadHistory {
    unsigned generation = 0;
    SliceAdvisor advisor{};
};

thread_local ThreadHistory thread_history;

} // namespace

void HolderSlice::before_wait() {
    follow_advice(coarse_now());
}

void HolderSlice::count_steps() {
    const SliceAdvisor::Time now = coarse_now();
    steps_ += stride_;
    bool sleeps = slice_.is_set();
    if (now - counted_at_ >= SliceAdvisor::shortest_interval) {
        const bool slow = now - counted_at_ >= steps_ * shortest_sleeping_step;
        sleeps |= slow && counted_at_.count() != 0;
        stride_ = slow ? short_stride : long_stride;
        counted_at_ = now;
        steps_ = 0;
    }
    steps_left_ = stride_;
    if (sleeps) {
        follow_advice(now);
    }
}

void HolderSlice::follow_advice(SliceAdvisor::Time now) {
    ThreadHistory &history = thread_history;
    if (const unsigned generation = fork_generation(); history.generation != generation) {
        history = {.generation = generation};
    }
    slice_.follow(history.advisor, 0, now);
    // A thread that turns to long computations must not keep the slice for many of them.
    if (slice_.is_set()) {
        steps_left_ = stride_ = 1;
    }
}

} // namespace hetsched::detail
