// SPDX-License-Identifier: MIT
#include "hetsched-ctl/outsiders/throttle.hpp"

#include "control/format.hpp"
#include "control/proc.hpp"
#include "hetsched-ctl/outsiders/pause.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace hetsched::ctl::outsiders {
namespace {

using namespace std::chrono_literals;

constexpr Time shortest_period = 100ms;
constexpr Time longest_period = 1600ms;
constexpr Time shortest_run = 10ms;
constexpr Time setting_lasts = 3s;
constexpr int most_failed_traces = 3;

/// A shell takes a job that stops for one that its user has suspended: it takes the terminal back,
/// and runs the next command. These programs stop themselves with their child, and would stay so.
/// And Linux sends SIGHUP to a process group that is orphaned while a member is stopped.
bool stop_would_harm(const ProcessHandle &process, pid_t parent) {
    constexpr std::array<std::string_view, 6> wrappers{"nsenter", "runuser", "script",
                                                       "su",      "sudo",    "unshare"};
    return process.has_terminal() || !process.is_in_session_leaders_group() ||
           std::ranges::count(wrappers, process_name(parent)) != 0;
}

} // namespace

// A proportional-integral controller. The excess is the sum of all errors so far, so the first term
// alone settles where the shares are right, but leaves the process ahead by a constant; the second
// pays that back. Their scales are several times the delay of a sample, or the fraction would
// swing. It falls exponentially, because work that is already queued runs on, so that stopping may
// have no effect until the process runs for a tenth of the time.
double ShareController::run_fraction(Time excess, Clock::time_point now) {
    constexpr Time scale = 1s;
    constexpr Time integral_time = 6s;
    constexpr Time wanted_excess = 400ms;
    constexpr double least = 1.0 * shortest_run / longest_period;

    const Time elapsed = std::min<Time>(now - std::exchange(updated_, now), 1s);
    integral_ += (1.0 * (excess - wanted_excess) / scale) * (1.0 * elapsed / integral_time);
    integral_ = std::clamp(integral_, 0.0, -std::log(least));
    return excess > 0s ? std::max(std::exp(-1.0 * excess / scale - integral_), least) : 1;
}

Throttle::Throttle(const ProcessHandle &process, double run_fraction)
    : process_(process), run_fraction_(run_fraction), expires_(Clock::now() + setting_lasts),
      thread_([this](const std::stop_token &stop) { run(stop); }) {}

void Throttle::set(double run_fraction) {
    const std::lock_guard lock(mutex_);
    run_fraction_ = run_fraction;
    expires_ = Clock::now() + setting_lasts;
    changed_.notify_one();
}

double Throttle::wait_for_setting(const std::stop_token &stop) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, stop, [&] { return run_fraction_ < 1 && Clock::now() < expires_; });
    return run_fraction_;
}

/// False if the process is to be let go.
bool Throttle::sleep_until(Clock::time_point time, const std::stop_token &stop) {
    std::unique_lock lock(mutex_);
    return !changed_.wait_until(lock, stop, time, [&] { return run_fraction_ >= 1; }) &&
           !stop.stop_requested();
}

// Periods begin at multiples of their length, so a user's processes run at the same time. Else one
// would take what another leaves, and those that wait for each other would hardly run at all.
void Throttle::run(const std::stop_token &stop) {
    while (!stop.stop_requested()) {
        const double fraction = wait_for_setting(stop);
        const Clock::time_point now = Clock::now();
        Time period = shortest_period;
        while (period * fraction < shortest_run && period < longest_period) {
            period *= 2;
        }
        const Clock::time_point begins = now - now.time_since_epoch() % period;
        const Clock::time_point ends = begins + period;
        // However late we are, it gets some time between two stops.
        const Clock::time_point stops =
            std::max(begins + duration_cast<Time>(period * fraction), now + shortest_run / 2);
        if (sleep_until(stops, stop) && ends - stops > 2ms) {
            hold(ends, stop);
        }
        sleep_until(ends, stop);
    }
}

void Throttle::hold(Clock::time_point until, const std::stop_token &stop) {
    const ProcessHandle::Status status = process_.status();
    if (status.tracer != 0) {
        complain("it has a debugger or a tracer");
        return;
    }
    if (status.state == 'T' || status.state == 'X') {
        return;
    }
    const bool may_trace = failed_traces_ < most_failed_traces;
    if (!may_trace || !(evades_signals_ || stop_would_harm(process_, status.parent))) {
        const SignalPause paused(process_);
        if (paused.error() == 0) {
            sleep_until(until, stop);
            evades_signals_ = paused.was_undone();
            return;
        }
        if (!may_trace) {
            complain(std::strerror(paused.error()));
            return;
        }
    }
    TracePause paused(process_, until);
    sleep_until(until, stop);
    failed_traces_ = paused.end() ? 0 : failed_traces_ + 1;
}

void Throttle::complain(std::string_view reason) {
    if (!std::exchange(has_complained_, true)) {
        print_message(
            fmt::format("cannot throttle the outsider {}: {}", process_.description(), reason));
    }
}

} // namespace hetsched::ctl::outsiders
