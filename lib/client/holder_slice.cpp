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
    steps_left_ = stride;
    steps_ += slice_.is_set() ? 1 : stride;
    if (slice_.is_set()) {
        follow_advice(now);
    }
    if (now - counted_at_ >= SliceAdvisor::shortest_interval) {
        const bool sleeps = now - counted_at_ >= steps_ * shortest_sleeping_step;
        if (sleeps && counted_at_.count() != 0) {
            follow_advice(now);
        }
        counted_at_ = now;
        steps_ = 0;
    }
}

void HolderSlice::follow_advice(SliceAdvisor::Time now) {
    ThreadHistory &history = thread_history;
    if (const unsigned generation = fork_generation(); history.generation != generation) {
        history = {.generation = generation};
    }
    slice_.follow(history.advisor, 0, now);
    // A thread that turns to long computations must not keep the slice for many of them.
    steps_left_ = slice_.is_set() ? 1 : steps_left_;
}

} // namespace hetsched::detail
