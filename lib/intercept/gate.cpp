// SPDX-License-Identifier: MIT
// The gates of the process.
#include "base/warn.hpp"
#include "intercept/device_gate.hpp"
#include "intercept/naming.hpp"

#include <set>
#include <thread>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

struct Gates {
    Shared shared{};
    std::mutex mutex;
    std::atomic<Gate *> newest = nullptr;
    std::set<unsigned> kinds;
    std::set<std::string> warned;
};

thread_local unsigned callback_depth = 0;

Gates &gates() {
    return detail::per_process<Gates>();
}

/// Keeps the gates' threads out of drivers that are being torn down, and has them report the time
/// that they have not yet counted. It waits for no lock, since exit() may have been called from a
/// signal handler.
void before_exit() {
    Shared &shared = gates().shared;
    shared.exiting = true;
    for (const auto limit = Clock::now() + 1s; shared.polling != 0 && Clock::now() < limit;) {
        std::this_thread::sleep_for(50us);
    }
    const Clock::time_point limit = Clock::now() + 250ms;
    for (Gate *gate = gates().newest; gate != nullptr; gate = gate->older()) {
        while (!gate->wind_up() && Clock::now() < limit) {
            std::this_thread::sleep_for(50us);
        }
        gate->account();
    }
}

Gate &usable(Gate &gate) {
    return gate.inherited() ? gate_for(gate.device()) : gate;
}

} // namespace

Gate &gate_for(const Device &device) {
    Gates &known = gates();
    const std::lock_guard lock(known.mutex);
    // The caller's driver has started by now, so this runs before its exit handlers.
    if (known.kinds.insert(device.kind).second) {
        std::atexit(before_exit);
    }
    // A device that matches several partitions of a card keeps the first one's gate.
    Gate *oldest = nullptr;
    for (Gate *gate = known.newest; gate != nullptr; gate = gate->older()) {
        oldest = same_device(gate->device(), device) ? gate : oldest;
    }
    if (oldest != nullptr) {
        return *oldest;
    }
    known.newest = new Gate(device, known.shared, known.newest);
    return *known.newest;
}

LaunchGuard::LaunchGuard(Gate &gate)
    : gate_(usable(gate)),
      admission_(gate_.try_enter_alone() ? Admission{} : gate_.enter(callback_depth != 0)) {}

LaunchGuard::~LaunchGuard() {
    gate_.leave();
}

Watch LaunchGuard::watch_for(const Launch &launch) const {
    return gate_.watch_for(launch);
}

void LaunchGuard::launched(Lane &lane, const Launch &launch, std::unique_ptr<Work> work) {
    gate_.launched(lane, launch, std::move(work), metered());
}

void wake(Gate &gate) {
    gate.wake();
}

void collect() {
    for (Gate *gate = gates().newest; gate != nullptr; gate = gate->older()) {
        gate->collect();
    }
}

Clock::time_point last_device_work() {
    Clock::time_point latest;
    for (Gate *gate = gates().newest; gate != nullptr; gate = gate->older()) {
        latest = std::max(latest, gate->last_active());
    }
    return latest;
}

InCallback::InCallback() {
    ++callback_depth;
    ++gates().shared.callbacks;
}

InCallback::~InCallback() {
    --callback_depth;
    --gates().shared.callbacks;
}

void warn_unscheduled(const std::string &path) {
    Gates &known = gates();
    const std::lock_guard lock(known.mutex);
    if (is_under_run() && known.warned.insert(path).second) {
        detail::warn(std::string(program_invocation_short_name) + " uses " + path +
                     ", which is not scheduled");
    }
}

} // namespace hetsched::intercept
