// SPDX-License-Identifier: MIT
#include "intercept/in_flight_launches.hpp"

#include <algorithm>
#include <utility>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

/// The longest time slice that a driver is taken to have, with its switch.
constexpr Time driver_slice = 4500us;
/// Timing a launch costs the program about as much as two more launches.
constexpr Time timing_interval = 4ms;
constexpr unsigned launches_in_doubt = 256;
constexpr Time stall_margin = 2ms;
/// For a kernel that has not been timed. XLA's kernel waits 100 ms for the host.
constexpr Time first_patience = 40ms;

} // namespace

Time Crowd::round() const {
    return scaled(driver_slice, std::max(others, 1.0));
}

Watch InFlightLaunches::watch_for(const Launch &launch, Time step, Clock::time_point now) {
    const auto known = times_.predict(launch);
    const bool ends_item = known && tail_ + known->cost >= step;
    // Costly kernels are the likelier to end an item, and so are timed the more often.
    const bool due = now - timed_at_ >= (ends_item ? timing_interval : 2 * timing_interval);
    if (known && known->settled && !due && doubts_ == 0) {
        return ends_item ? Watch::end : Watch::nothing;
    }
    doubts_ -= doubts_ != 0 ? 1 : 0;
    timed_at_ = now;
    return Watch::duration;
}

std::optional<Time> InFlightLaunches::add(const Launch &launch, const void *lane,
                                          std::unique_ptr<Work> work, Time unknown,
                                          Clock::time_point now) {
    const auto known = times_.predict(launch);
    if (work) {
        const Time cost = tail_ + (known ? known->cost : unknown);
        items_.push_back({launch, lane, cost,
                          known ? std::optional(tail_ + known->typical) : std::nullopt,
                          known ? std::nullopt : std::optional(now), std::move(work)});
        load_ += cost;
        tail_ = {};
    } else if (known) {
        tail_ += known->cost;
    }
    return known ? std::optional(known->cost) : std::nullopt;
}

void InFlightLaunches::learn(const Item &item, const Crowd &crowd, Clock::time_point now) {
    Time most = Time::max();
    // A stalled kernel that ends as soon as the program has had its way was waiting for it. To
    // learn it as long would make the next wait longer still. One that runs on is merely long.
    if (stalled_ && &item == &items_.front()) {
        most = 4 * (now - *stalled_ - crowd.round());
        doubts_ = most > 0ns && item.typical ? launches_in_doubt : doubts_;
    }
    // The driver may have loaded or compiled it between the events, inside the call.
    if (item.first_at) {
        most = std::min(most, now - *item.first_at);
    }
    if (item.duration) {
        times_.learn(item.launch, std::min(*item.duration, most), crowd.slowdown());
    }
}

void InFlightLaunches::retire(std::size_t count, const Crowd &crowd, Clock::time_point now,
                              std::vector<std::unique_ptr<Work>> &out) {
    const auto end = items_.begin() + static_cast<std::ptrdiff_t>(count);
    for (auto item = items_.begin(); item != end; ++item) {
        if (item->done) {
            learn(*item, crowd, now);
            load_ -= item->cost;
            out.push_back(std::move(item->work));
        }
    }
    if (count != 0 && items_.front().done) {
        restart(now);
        backlog_step_ = {};
    }
    items_.erase(std::remove_if(items_.begin(), end, [](const Item &item) { return item.done; }),
                 end);
    if (!items_.empty() && !items_.front().typical) {
        if (const auto learnt = times_.predict(items_.front().launch)) {
            items_.front().typical = learnt->typical;
        }
    }
}

void InFlightLaunches::clear_tail(Clock::time_point now) {
    tail_ = backlog_step_ = {};
    backlog_moved_at_ = now;
}

void InFlightLaunches::backlog_moved(Clock::time_point now) {
    backlog_step_ = now - std::exchange(backlog_moved_at_, now);
    restart(now);
}

void InFlightLaunches::restart(Clock::time_point now) {
    began_ = now;
    stalled_.reset();
}

bool InFlightLaunches::overdue(const Crowd &crowd, Clock::time_point now) const {
    if (backlog_step_ != 0ns || (!items_.empty() && !items_.front().typical)) {
        return true;
    }
    const Time cost = items_.empty() ? tail_ : items_.front().cost;
    return now - began_ > scaled(cost, crowd.slowdown()) + crowd.round();
}

Clock::time_point InFlightLaunches::stalls_at(const Crowd &crowd) const {
    const std::optional<Time> typical = items_.empty() ? tail_ : items_.front().typical;
    // The next holder may have started, and not yet be among the others.
    const Time longest = std::max(typical.value_or(0ns), backlog_step_);
    const Time patience =
        scaled(longest, 1.25 * (crowd.slowdown() + 1)) + crowd.round() + stall_margin;
    return began_ + (typical ? patience : std::max(patience, first_patience));
}

Time InFlightLaunches::remaining(Clock::time_point now) const {
    return load_ + tail_ - (items_.empty() ? 0ns : std::min(now - began_, items_.front().cost));
}

std::size_t InFlightLaunches::excess(Time load, std::size_t count) const {
    std::size_t ended = 0;
    for (Time left = load_ + tail_; ended < size() && (left > load || size() - ended > count);) {
        left -= items_[ended++].cost;
    }
    return ended;
}

Clock::time_point InFlightLaunches::due(std::size_t count) const {
    Clock::time_point time = began_;
    for (std::size_t i = 0; i < std::min(count, size()); ++i) {
        time += items_[i].cost;
    }
    return time;
}

} // namespace hetsched::intercept
