// SPDX-License-Identifier: MIT
#include "hetsched-ctl/outsiders/estimate.hpp"

#include <algorithm>
#include <ctime>
#include <utility>

namespace hetsched::ctl::outsiders {
namespace {

using namespace std::chrono_literals;

/// Of a core. The driver's threads wake now and then in an idle process too.
constexpr double idle_cpu_use = 0.001;
/// Longer than the throttle stops a process for.
constexpr Time activity_lasts = 2s;

Time cpu_time_of(pid_t pid) {
    clockid_t clock = 0;
    timespec time{};
    const bool known =
        pid > 0 && clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &time) == 0;
    return known ? 1s * time.tv_sec + Time(time.tv_nsec) : Time{};
}

} // namespace

void Estimator::divide(Sample &sample, const RunFraction &run_fraction, Clock::time_point now) {
    const auto before = std::exchange(activities_, {});
    std::vector<DeviceUser *> active;
    for (DeviceUser &user : sample.users) {
        if (user.busy) {
            continue;
        }
        Activity &activity = activities_[user.pid] = {cpu_time_of(user.pid), now};
        if (const auto found = before.find(user.pid); found != before.end()) {
            const Activity &last = found->second;
            const auto idle = (now - last.read) * idle_cpu_use * run_fraction(user.pid);
            activity.active_until =
                activity.cpu_time - last.cpu_time > idle ? now + activity_lasts : last.active_until;
        }
        if (now < activity.active_until) {
            active.push_back(&user);
        } else {
            user.busy = 0;
        }
    }
    if (!sample.shared_busy) {
        return;
    }

    // What the stopped ones leave goes to the others, if there are any.
    double left = *sample.shared_busy;
    for (DeviceUser *user : active) {
        const double part = std::min(*sample.shared_busy, run_fraction(user->pid)) /
                            static_cast<double>(active.size());
        user->busy = part;
        left -= part;
    }
    const auto is_throttled = [&](const DeviceUser *user) { return run_fraction(user->pid) < 1; };
    if (!std::ranges::all_of(active, is_throttled)) {
        std::erase_if(active, is_throttled);
    }
    for (DeviceUser *user : active) {
        user->busy =
            user->busy.value_or(0) + std::max(left, 0.0) / static_cast<double>(active.size());
    }
}

} // namespace hetsched::ctl::outsiders
