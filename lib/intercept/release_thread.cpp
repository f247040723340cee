// SPDX-License-Identifier: MIT
// Finding out what is done, and the thread that gives the unit back when the program does not.
#include "base/signals.hpp"
#include "base/warn.hpp"
#include "intercept/device_gate.hpp"

#include <pthread.h>

#include <algorithm>
#include <thread>
#include <utility>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

// The host's flag and some drivers' events can only be polled.
constexpr Time tick_alone = 5ms;
constexpr Time tick_contended = 500us;
constexpr Time contention_lasts = 1s;

} // namespace

/// Returns whether the awaited work will call wake(). Does nothing while another thread polls.
bool Gate::poll(Lock &lock, const Poll &how) {
    if (polling_ || in_flight_.size() == 0) {
        return false;
    }
    polling_ = true;
    polled_.clear();
    for (std::size_t i = 0; i < std::min(how.most, in_flight_.size()); ++i) {
        polled_.push_back(&in_flight_[i]);
    }
    lock.unlock();

    // Either exit() sees the count and waits, or this sees that it has begun.
    ++shared_.polling;
    bool wakes = false;
    bool progress = false;
    const void *busy_lane = nullptr;
    for (std::size_t i = 0; i < polled_.size() && !shared_.exiting; ++i) {
        InFlightLaunches::Item &item = *polled_[i];
        const bool behind = busy_lane != nullptr && item.launch.lane == busy_lane;
        item.done =
            (how.doomed != nullptr && (*how.doomed)(*item.work)) || (!behind && item.work->done());
        if (item.done) {
            progress = true;
            continue;
        }
        busy_lane = item.launch.lane;
        if (how.flush && !item.flushed) {
            item.flushed = true;
            item.work->flush();
        }
        if (i + 1 == how.awaited) {
            item.wakes = wakes = item.wakes ? *item.wakes : item.work->wake_when_done(*this);
        }
    }
    if (progress) {
        lock.lock();
        in_flight_.retire(polled_.size(), Clock::now(), finished_);
        slack_ = stalls_ = 0;
        measure_room();
        ++wakes_;
        lock.unlock();
        finished_.clear();
    }
    --shared_.polling;

    lock.lock();
    polling_ = false;
    if (progress && waiters_ != 0) {
        changed_.notify_all();
    }
    return wakes;
}

void Gate::collect(const std::function<bool(Work &)> &doomed) {
    Lock lock(mutex_);
    // The polling thread may be this one, or wait for it, if this is a callback.
    const Clock::time_point limit = doomed ? Clock::time_point::max() : Clock::now() + 100ms;
    while (polling_ && Clock::now() < limit) {
        changed_.wait_for(lock, 50us);
    }
    poll(lock, {.doomed = doomed ? &doomed : nullptr});
}

void Gate::start_release_thread() {
    if (has_release_thread_) {
        return;
    }
    const detail::SignalsBlocked blocked;
    try {
        std::thread([this] { run_release_thread(); }).detach();
        has_release_thread_ = true;
    } catch (const std::system_error &error) {
        detail::warn(std::string("cannot start a thread (") + error.what() +
                     "), so this process runs unscheduled; raise `ulimit -u`");
        shared_.exiting = true;
    }
}

void Gate::run_release_thread() {
    pthread_setname_np(pthread_self(), "hetsched-gate");
    Lock lock(mutex_);
    for (std::uint64_t seen = 0;;) {
        if (delegated_) {
            call_host(lock, &DeviceLease::take);
        } else if (calling_ || !lease_.held()) {
            needed_.wait(lock);
        } else {
            // A thread that waits to launch does its own polling, and the program is not idle.
            needed_.wait_for(lock, !contended_     ? tick_alone
                                   : waiters_ != 0 ? short_gap
                                                   : tick_contended);
            if (delegated_ || calling_ || !lease_.held()) {
                continue;
            }
            lease_.account();
            contended_ = contended_ && Clock::now() - contended_at_ < contention_lasts;
            // While launches keep coming, their threads do the polling and yielding.
            if (std::exchange(seen, entries_) == entries_ && waiters_ == 0) {
                tend(lock);
            }
        }
    }
}

void Gate::tend(Lock &lock) {
    poll(lock, {.flush = true});
    if (delegated_ || calling_ || !lease_.held() || waiters_ != 0) {
        return;
    }
    const Clock::time_point now = Clock::now();
    const bool wanted = lease_.granted() && lease_.attention();
    if (drained() || shared_.exiting) {
        // Without a grant there is nothing to give back, and asking again is expensive.
        const bool over = lease_.granted()
                              ? wanted || long_gaps_ || now - in_flight_.progress() >= short_gap
                              : lease_.attention();
        if (over) {
            call_host(lock, &DeviceLease::release);
        }
    } else if (wanted && shared_.queued != 0 && now >= stalls_at(false)) {
        // Yield to avoid a cross-device deadlock: this kernel may be waiting for one on a unit that
        // we are queued for.
        call_host(lock, &DeviceLease::take);
    } else if (wanted) {
        contended_ = true;
        contended_at_ = now;
    }
}

} // namespace hetsched::intercept
