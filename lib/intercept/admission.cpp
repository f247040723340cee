// SPDX-License-Identifier: MIT
// When a launch may go ahead.
#include "intercept/device_gate.hpp"

#include "client/shared_symbol.hpp"

#include <pthread.h>

#include <algorithm>
#include <utility>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

/// Limits the harm when a kernel's time depends on its arguments, and jumps.
constexpr std::size_t most_in_flight = 128;
/// Work that is this late may be waiting for a later launch. Half of the default hold limit.
constexpr Time patience = 1s;
constexpr Time patience_in_a_hurry = 1ms;

/// A launch is no cancellation point, but the waits in it would be.
class NotCancelled {
  public:
    NotCancelled() { pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before_); }
    NotCancelled(const NotCancelled &) = delete;
    NotCancelled &operator=(const NotCancelled &) = delete;
    ~NotCancelled() { pthread_setcancelstate(before_, nullptr); }

  private:
    int before_ = 0;
};

} // namespace

Gate::Gate(const Device &device, Shared &shared, Gate *older)
    : device_(device), older_(older), shared_(shared), lease_(device), slice_(lease_.slice()),
      last_cost_(slice_) {}

/// The work in flight, which is what a newcomer waits for on top of the slice.
Time Gate::window() const {
    return std::clamp<Time>(contended_ ? slice_ / 2 : slice_, 1ms, 50ms);
}

/// Alone, the device always has the next launch at hand, however long they are.
std::size_t Gate::least_in_flight() const {
    return contended_ ? 0 : 1;
}

void Gate::measure_room() {
    const std::size_t count = in_flight_.size() - in_flight_.lasting() + guards_;
    const Time load = in_flight_.load() + last_cost_ * guards_;
    const unsigned part = full_ ? 2 : 1;
    full_ =
        count > least_in_flight() && (load * part >= window() || count * part >= most_in_flight);
}

Clock::time_point Gate::stalls_at(bool in_a_hurry) const {
    const Time next = in_flight_.due(1) - in_flight_.progress();
    return in_flight_.progress() + (in_a_hurry ? std::min(next, window()) + patience_in_a_hurry
                                               : 2 * next + patience * (1 << stalls_));
}

bool Gate::enter(bool in_callback) {
    Lock lock(mutex_);
    if (calling_ || delegated_ || !lease_.held() || full_ || asked()) {
        const NotCancelled not_cancelled;
        ++waiters_;
        wait_for_turn(lock, in_callback);
        --waiters_;
    }
    const bool tracked = !shared_.exiting && lease_.needs_drain();
    fresh_ = false;
    ++entries_;
    if (guards_++ != 0 || waiters_ != 0) {
        measure_room();
    }
    return tracked;
}

void Gate::wait_for_turn(Lock &lock, bool in_callback) {
    for (bool polled = false; !shared_.exiting;) {
        if (calling_ || delegated_) {
            changed_.wait(lock);
            continue;
        }
        const bool yielding = !lease_.held() || (asked() && in_flight_.lasting() == 0);
        if (yielding && drained()) {
            get_turn(lock);
            continue;
        }
        measure_room();
        if (!yielding && (!full_ || in_callback || fresh_)) {
            return;
        }
        if (!std::exchange(polled, true)) {
            poll(lock, {});
            continue;
        }
        polled = false;
        if (slack_ != 0) {
            --slack_;
            return;
        }

        const bool in_a_hurry = shared_.callbacks != 0;
        const Clock::time_point now = Clock::now();
        const Clock::time_point limit = stalls_at(in_a_hurry);
        if (now < limit) {
            wait_for_work(lock,
                          yielding ? in_flight_.size()
                                   : in_flight_.excess(window() / 2 - 1ns, most_in_flight / 2 - 1,
                                                       least_in_flight()),
                          limit);
        } else if (yielding && in_a_hurry) {
            // What is left waits for the callback, and so leaves the device to others.
            get_turn(lock);
        } else {
            // Holding on beyond the hold limit is for the unit's overrun mode to judge.
            stalls_ = std::min<std::size_t>(stalls_ + 1, 10);
            slack_ = std::size_t{1} << (2 * stalls_);
            in_flight_.give_up(now);
        }
    }
}

/// Returns when the oldest `count` may be done, or anything else may have changed.
void Gate::wait_for_work(Lock &lock, std::size_t count, Clock::time_point limit) {
    const std::uint64_t wakes = wakes_;
    const Clock::time_point due = in_flight_.due(count);
    const bool wakes_us = poll(lock, {.flush = true, .awaited = count});
    if (wakes_ != wakes) {
        return;
    }
    // Even a driver that calls back may do so late, or not after a failure.
    const Clock::time_point now = Clock::now();
    const Time left = due - now;
    const Time nap = wakes_us ? std::clamp<Time>(std::chrono::abs(left) * 5 / 4 + 1ms, 1ms, 50ms)
                              : std::clamp<Time>(left > 0ns ? left / 2 : -left / 8, 20us, 1ms);
    changed_.wait_until(lock, std::min(now + nap, limit));
}

/// The launching thread asks by itself where it can: that saves two wake-ups, and makes it the one
/// that the fair-class patch favours. But a thread that holds a grant may not wait for another.
void Gate::get_turn(Lock &lock) {
    thread_local const Gate *asks_for = nullptr;
    if (asks_for == nullptr) {
        asks_for = this;
    }
    start_release_thread();
    if (!has_release_thread_) {
        return;
    }
    if (asks_for == this && !detail::library_is_loaded()) {
        call_host(lock, &DeviceLease::take);
    } else {
        delegated_ = true;
        needed_.notify_one();
    }
}

void Gate::call_host(Lock &lock, void (DeviceLease::*call)()) {
    const bool taking = call == &DeviceLease::take;
    const bool had_turn = lease_.held();
    const bool was_asked = lease_.granted() && lease_.attention();
    const Clock::time_point began = Clock::now();
    calling_ = true;
    lock.unlock();
    shared_.queued += taking ? 1 : 0;
    (lease_.*call)();
    shared_.queued -= taking ? 1 : 0;
    lock.lock();
    calling_ = delegated_ = false;

    const Clock::time_point now = Clock::now();
    if (was_asked || (taking && lease_.granted() && entries_ != 0 && now - began > short_gap)) {
        contended_ = true;
        contended_at_ = now;
    }
    if (taking) {
        long_gaps_ = !had_turn && entries_ != 0 && began - in_flight_.progress() >= short_gap;
        in_flight_.restart(now);
        slack_ = stalls_ = 0;
        needed_.notify_one();
    }
    fresh_ = taking && waiters_ != 0;
    covered_ = lease_.scheduled();
    slice_ = lease_.slice();
    ++wakes_;
    changed_.notify_all();
}

void Gate::launched(const Launch &launch, std::unique_ptr<Work> work) {
    stats_.launches.fetch_add(1, std::memory_order_relaxed);
    const Clock::time_point now = Clock::now();
    Lock lock(mutex_);
    if (!covered_) {
        stats_.unscheduled.fetch_add(1, std::memory_order_relaxed);
    }
    last_cost_ = 0ns;
    if (work) {
        last_cost_ = in_flight_.add(launch, std::move(work), slice_, now);
    }
    // Earlier launches are cleared away now, while the device is busy with this one.
    if (in_flight_.size() > 1) {
        poll(lock, {.most = std::min<std::size_t>(in_flight_.size() - 1, 2)});
    }
}

void Gate::leave() {
    const Lock lock(mutex_);
    --guards_;
    if (in_flight_.size() == 0) {
        in_flight_.restart(Clock::now());
    }
    measure_room();
    if (waiters_ != 0) {
        ++wakes_;
        changed_.notify_all();
    }
}

void Gate::wake() {
    {
        const Lock lock(mutex_);
        ++wakes_;
    }
    changed_.notify_all();
}

} // namespace hetsched::intercept
