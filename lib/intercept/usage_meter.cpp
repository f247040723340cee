// SPDX-License-Identifier: MIT
#include "intercept/usage_meter.hpp"

#include <algorithm>
#include <utility>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

/// A shorter time between launches is taken to be the program's own. A longer one may include a
/// wait for the device, so there the samples tell how much was idle.
constexpr Time longest_launch_gap = 1ms;
/// No driver switches to another process in a shorter gap.
constexpr Time no_switch_gap = 100us;
/// A job is judged by the times at which it has work, so a longer pause counts as this much.
constexpr Time longest_pause = 20ms;
/// After so long without a launch, as at its start, a program begins something new.
constexpr Time new_phase = 100ms;
constexpr Time least_history = 20ms;
/// A program that has hardly paused for so long saturates the device, whatever it did before.
constexpr Time long_stretch = 30ms;
constexpr Time unusual_pause = 10ms;
constexpr Time most_history = 300ms;
/// With shorter kernels, the CPU is the limit, and events cannot time them.
constexpr Time launch_bound_cost = 20us;
/// How far costs and samples may drift apart before the excess is dropped.
constexpr Time most_drift = 20ms;
constexpr Time busy_average = 20ms;
constexpr Time demand_average = 100ms;

double ratio(Time part, Time whole) {
    return std::chrono::duration<double>(part) / whole;
}

void average(double &mean, double value, Time length, Time span) {
    mean += (value - mean) * ratio(length, length + span);
}

std::uint32_t as_load(double part) {
    return static_cast<std::uint32_t>(std::clamp(part, 0.0, 1.0) * HETSCHED_LOAD_SCALE);
}

} // namespace

void UsageMeter::Solo::add(const Solo &more) {
    device += more.device;
    short_gaps += more.short_gaps;
    pauses += more.pauses;
    launches += more.launches;
}

void UsageMeter::launched(std::optional<Time> cost, Clock::time_point now) {
    const Time gap = std::max(now - std::exchange(last_launch_, now), 0ns);
    const Time pause = std::exchange(pause_, 0ns);
    const Time idle = std::max(gap - backlog_, 0ns);
    backlog_ = std::max(backlog_ - gap, 0ns) + cost.value_or(0ns);
    if (!cost) {
        return;
    }
    Solo step{.device = *cost, .launches = 1};
    if (gap < longest_launch_gap) {
        step.short_gaps = idle;
    } else if (gap < new_phase) {
        step.pauses = std::min(pause, longest_pause);
    }
    solo_.add(step);
    if (step.pauses >= unusual_pause) {
        latest_ = {};
    } else {
        latest_.add(step);
    }
    uncharged_ += *cost;
}

void UsageMeter::classify() {
    if (latest_.total() >= long_stretch) {
        if (ratio(latest_.device, latest_.total()) >= 0.95 && kind_ != HETSCHED_REPORT_SATURATING) {
            solo_ = latest_;
        }
        latest_ = {};
    }
    const Time total = solo_.total();
    if (total < least_history) {
        return;
    }
    const double demand = ratio(solo_.device, total);
    const bool launch_bound = solo_.device < solo_.launches * launch_bound_cost;
    const std::uint32_t before = std::exchange(kind_, 0);
    if (!launch_bound && demand >= (before == HETSCHED_REPORT_SATURATING ? 0.85 : 0.92)) {
        kind_ = HETSCHED_REPORT_SATURATING;
    } else if (!launch_bound && demand >= (before != 0 ? 0.4 : 0.47) &&
               solo_.pauses > solo_.short_gaps) {
        kind_ = HETSCHED_REPORT_BURSTY;
    }
    if (total > most_history) {
        solo_ = {solo_.device / 2, solo_.short_gaps / 2, solo_.pauses / 2, solo_.launches / 2};
    }
}

Time UsageMeter::charge(const Sample &sample, bool busy) {
    const Time equal_part = busy ? scaled(sample.length, 1 / sample.slowdown) : 0ns;
    Time due{};
    if (sample.has_slot || kind_ == HETSCHED_REPORT_SATURATING) {
        allowance_ += busy ? sample.length : 0ns;
        due = std::max(uncharged_ - sample.queued, equal_part);
    } else {
        allowance_ += equal_part;
        due = std::max(uncharged_, sample.by_clock ? equal_part : 0ns);
    }
    due = std::min(due, allowance_);
    allowance_ = std::min(allowance_ - due, most_drift);
    uncharged_ = std::clamp(uncharged_ - due, 0ns, sample.queued + most_drift);
    return due;
}

void UsageMeter::sample(const Sample &sample, Clock::time_point now) {
    if (sample.length <= 0ns) {
        return;
    }
    const bool busy = sample.in_flight || now - last_launch_ < no_switch_gap;
    if (!busy && !sample.held) {
        pause_ += sample.length;
    }
    if (!sample.in_flight) {
        backlog_ = 0ns;
    }
    others_ = sample.slowdown - 1;
    const Time used = charge(sample, busy);
    owed_ += used + (sample.has_slot && !busy ? sample.length : 0ns);

    if (busy || !sample.held) {
        average(busy_, busy ? 1 : 0, sample.length, busy_average);
        average(used_, ratio(used, sample.length), sample.length, demand_average);
        average(idle_, busy ? 0 : 1, sample.length, demand_average);
    }
    classify();
}

hetsched_report UsageMeter::take_report() {
    hetsched_report report{};
    report.flags = kind_;
    report.device_ns = static_cast<std::uint64_t>(std::exchange(owed_, 0ns).count());
    // Much of a burst's time in flight is a wait, which slows nobody. So give the load that would
    // get the device time that the bursts got.
    const double load = used_ * std::max(1.0, others_ / std::max(1 - used_, 0.1));
    report.busy = as_load(kind_ == HETSCHED_REPORT_BURSTY ? std::min(busy_, load) : busy_);
    report.demand = as_load(used_ > 0 ? used_ / (used_ + idle_) : 0);
    return report;
}

} // namespace hetsched::intercept
