// SPDX-License-Identifier: MIT
#include "intercept/launching_threads.hpp"

#include "intercept/device_gate.hpp"

#include <algorithm>

namespace hetsched::intercept {
namespace {

constexpr Time launcher_tenure = std::chrono::milliseconds(100);

} // namespace

void LaunchingThreads::note(pid_t thread, Clock::time_point now) {
    std::size_t place = std::ranges::find(ids_, thread) - ids_.begin();
    if (place == ids_.size()) {
        place = std::ranges::min_element(launched_at_) - launched_at_.begin();
        if (ids_[place] != 0 && now - launched_at_[place] < launcher_tenure) {
            return;
        }
        ids_[place] = thread;
    }
    launched_at_[place] = now;
}

void GateSlices::update(const LaunchingThreads::Ids &ids, Clock::time_point now) {
    own_.slice.follow(own_.advisor, 0, now.time_since_epoch());
    for (std::size_t i = 0; i < ids.size() && ids[i] != 0; ++i) {
        Thread &thread = launchers_[i];
        if (thread.id != ids[i]) {
            thread.id = ids[i];
            thread.advisor = {};
        }
        thread.slice.follow(thread.advisor, thread.id, now.time_since_epoch());
    }
}

void GateSlices::restore_launchers() {
    for (Thread &thread : launchers_) {
        thread.slice.restore();
    }
}

/// For the gate's thread, after each tick.
void Gate::favour_launchers(Lock &lock) {
    const LaunchingThreads::Ids ids = launchers_.ids();
    lock.unlock();
    lease_.name_threads(ids);
    slices_.update(ids, Clock::now());
    lock.lock();
}

} // namespace hetsched::intercept
