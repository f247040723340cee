// SPDX-License-Identifier: MIT
// Finding out which of a gate's launches have ended.
#include "intercept/device_gate.hpp"

#include <algorithm>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

/// Where work must not overlap, letting launches by delays everybody. Half the default hold limit.
constexpr Time exclusive_patience = 1s;
constexpr Time patience_in_callback = 1ms;

} // namespace

/// Returns whether the awaited work will call wake(). Does nothing while another thread polls.
bool Gate::poll(Lock &lock, const Poll &how) {
    const std::size_t count = std::min(how.most, launches_.size());
    if (polled_.active || (count == 0 && (!how.lanes || lanes_.empty()))) {
        return false;
    }
    polled_.active = true;
    polled_.items.clear();
    polled_.lanes.clear();
    for (std::size_t i = 0; i < count; ++i) {
        polled_.items.push_back(&launches_[i]);
    }
    for (std::size_t i = 0; how.lanes && i < lanes_.size(); ++i) {
        polled_.lanes.push_back(lanes_[i].get());
    }
    lock.unlock();

    // Either exit() sees the count and waits, or this sees that it has begun.
    ++shared_.polling;
    const bool wakes = poll_items(how);
    bool progressed = false;
    std::erase_if(polled_.lanes, [&](Lane *lane) {
        lane->launched_ = false;
        if (shared_.exiting) {
            return true;
        }
        const bool idle = lane->idle();
        progressed = lane->progressed() || progressed;
        return !idle;
    });
    lock.lock();
    if (progressed && std::ranges::none_of(polled_.items, &InFlightLaunches::Item::done)) {
        launches_.backlog_moved(Clock::now());
    }
    retire_polled();
    if (!polled_.finished.empty() || !polled_.dropped.empty()) {
        lock.unlock();
        polled_.finished.clear();
        polled_.dropped.clear();
        lock.lock();
        ++wakes_;
        changed_.notify_all();
    }
    --shared_.polling;
    polled_.active = false;
    return wakes;
}

bool Gate::poll_items(const Poll &how) {
    bool wakes = false;
    const void *busy_lane = nullptr;
    for (std::size_t i = 0; i < polled_.items.size() && !shared_.exiting; ++i) {
        InFlightLaunches::Item &item = *polled_.items[i];
        item.done = (busy_lane == nullptr || item.lane != busy_lane) && item.work->done();
        if (item.done) {
            item.duration = item.work->duration();
            continue;
        }
        busy_lane = item.lane;
        if (how.flush && !item.flushed) {
            item.flushed = true;
            item.work->flush();
        }
        if (i + 1 == how.awaited) {
            item.wakes = wakes = item.wakes ? *item.wakes : item.work->wake_when_done(*this);
        }
    }
    return wakes;
}

void Gate::retire_polled() {
    const Clock::time_point now = Clock::now();
    launches_.retire(polled_.items.size(), crowd_, now, polled_.finished);
    for (Lane *lane : polled_.lanes) {
        lane->listed_ = false;
        if (lane->launched_) {
            lane->listed_ = true;
            continue;
        }
        const auto listed = std::ranges::find(lanes_, lane, &std::shared_ptr<Lane>::get);
        polled_.dropped.push_back(std::move(*listed));
        lanes_.erase(listed);
    }
    if (!polled_.lanes.empty() && launches_.size() == 0) {
        launches_.restart(now);
    }
    if (lanes_.empty()) {
        launches_.clear_tail(now);
    }
    if (!polled_.finished.empty() || !polled_.lanes.empty()) {
        active_at_ = now;
    }
}

/// Whether the work in flight has stopped making progress. It must have been polled just before.
bool Gate::stalled(Clock::time_point now) {
    if (!in_flight()) {
        return false;
    }
    const Time patience = sharing(HETSCHED_SHARING_OVERLAP) ? 0s : exclusive_patience;
    if (now >= launches_.stalls_at(crowd_) + patience) {
        launches_.set_stalled(now);
    }
    // The driver may finish nothing until a callback returns.
    return launches_.stalled() ||
           (shared_.callbacks != 0 &&
            now >= std::min(launches_.due(1), launches_.began() + window()) + patience_in_callback);
}

/// Whether a launch must go by, because the work in flight may be waiting for it.
bool Gate::must_let_by(Clock::time_point now) {
    if (!stalled(now)) {
        return false;
    }
    if (sharing(HETSCHED_SHARING_OVERLAP)) {
        return true;
    }
    // Everybody will have to wait for what goes by here, so the number grows only slowly.
    const auto patiences = static_cast<std::size_t>((now - launches_.began()) / exclusive_patience);
    return granted() && (!launches_.stalled() || launches_.size() < 8 * patiences * patiences);
}

/// Returns when the oldest `count` may be done, or anything else may have changed.
void Gate::wait_for_work(Lock &lock, std::size_t count, Clock::time_point limit) {
    const std::uint64_t wakes = wakes_;
    const Clock::time_point due = launches_.due(count);
    const bool wakes_us = poll(lock, {.flush = true, .awaited = count});
    if (wakes_ != wakes) {
        return;
    }
    // Even a driver that calls back may do so late, or not after a failure.
    const Clock::time_point now = Clock::now();
    const Time left = due - now;
    const Time nap =
        wakes_us ? limit - now : std::clamp<Time>(left > 0ns ? left / 2 : -left / 8, 20us, 1ms);
    changed_.wait_until(lock, std::min(now + nap, limit));
}

Clock::time_point Gate::last_active() {
    const Lock lock(mutex_);
    return in_flight() || waiters_ != 0 ? Clock::now() : active_at_;
}

void Gate::collect() {
    Lock lock(mutex_);
    // The polling thread may be this one, or wait for it, if this is a callback.
    for (const auto limit = Clock::now() + 100ms; polled_.active && Clock::now() < limit;) {
        changed_.wait_for(lock, 50us);
    }
    poll(lock, {});
}

} // namespace hetsched::intercept
