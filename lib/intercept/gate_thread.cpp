// SPDX-License-Identifier: MIT
// The gate's own thread, which samples the work in flight and makes every call to the host.
#include "base/signals.hpp"
#include "base/warn.hpp"
#include "client/shared_symbol.hpp"
#include "intercept/device_gate.hpp"
#include "intercept/naming.hpp"

#include <pthread.h>

#include <algorithm>
#include <thread>
#include <utility>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

constexpr Time report_interval = 10ms;
constexpr Time report_interval_alone = 20ms;
/// How long a slot is kept with nothing in flight: the gap that the policy too counts as short.
constexpr Time short_gap = 2ms;
/// Longer than the gaps within one request, and short against the request itself.
constexpr Time priority_gap = 300us;
/// A grant with no slot is in nobody's way, and asking for it again would delay a launch.
constexpr Time idle_beside = 100ms;
constexpr Time contention_lasts = 1s;
/// A longer time between samples means that the process was stopped.
constexpr Time longest_sample = 100ms;
/// From when one process has joined a host until all that are launching have, and the work that
/// they had queued has ended.
constexpr Time time_to_rejoin = 300ms;
/// How often an idle process looks for a host, while it has time to report.
constexpr Time idle_look_interval = 1s;

} // namespace

void Gate::start_thread() {
    if (thread_ != std::thread::id() || shared_.exiting) {
        return;
    }
    const detail::SignalsBlocked blocked;
    try {
        std::thread thread([this] { run_thread(); });
        thread_ = thread.get_id();
        thread.detach();
    } catch (const std::system_error &error) {
        if (is_under_run()) {
            detail::warn(std::string("cannot start a thread (") + error.what() +
                         "), so this process runs unscheduled; raise `ulimit -u`");
        }
        shared_.exiting = true;
    }
}

/// The host's page and most drivers' events can only be polled.
Time Gate::tick_interval() const {
    if (state_ == State::alone) {
        return counts_siblings() ? siblings_.until_tick(Clock::now()) : 5ms;
    }
    if (sharing(HETSCHED_SHARING_PRIORITY) && granted()) {
        return priority_gap;
    }
    if (sharing(HETSCHED_SHARING_DRAIN)) {
        return waiters_ != 0 && state_ == State::metered ? 2ms : 500us;
    }
    return sharing(HETSCHED_SHARING_OVERLAP) ? 2ms : 5ms;
}

Time Gate::idle_limit() const {
    if (sharing(HETSCHED_SHARING_PRIORITY)) {
        return priority_gap;
    }
    if (sharing(HETSCHED_SHARING_OVERLAP) && !sharing(HETSCHED_SHARING_SLOT)) {
        return idle_beside;
    }
    // A program that did not come back soon after its last burst will not do so now.
    return last_pause_ >= short_gap && !sharing(HETSCHED_SHARING_OVERLAP) ? 0ns : short_gap;
}

/// Counts the others on the device while no host knows of them all.
void Gate::count_peers(Clock::time_point now) {
    if (!covered_) {
        peers_until_ = now + time_to_rejoin;
    }
    if (state_ != State::idle && now < peers_until_) {
        crowd_.others = peers_.exchange(state_ == State::alone || in_flight() ? meter_.busy() : 0);
    } else {
        peers_.leave();
    }
}

bool Gate::counts_siblings() const {
    return has_siblings_ && state_ == State::alone && !peers_.joined() && !shared_.exiting;
}

void Gate::tick(Lock &lock) {
    poll(lock, {.lanes = true, .flush = true});
    const Clock::time_point now = Clock::now();
    const bool busy = in_flight();
    if (busy) {
        active_at_ = now;
    }
    const bool alone = state_ == State::alone;
    if (alone) {
        launches_.restart(now);
    } else if (stalled(now) && waiters_ != 0) {
        changed_.notify_all();
    }

    count_peers(now);
    std::optional<Siblings::Sample> seen{{.in_flight = busy}};
    if (!counts_siblings()) {
        siblings_.leave();
    } else if (seen = siblings_.tick(busy, now); !seen) {
        return;
    }
    meter_.sample({.length = std::min(now - std::exchange(sampled_at_, now), longest_sample),
                   .in_flight = seen->in_flight,
                   .held = waiters_ != 0,
                   .by_clock = alone || launches_.overdue(crowd_, now),
                   .has_slot = granted() && sharing(HETSCHED_SHARING_SLOT),
                   .queued = launches_.cost(),
                   .slowdown = Crowd{seen->others.value_or(crowd_.others)}.slowdown()},
                  now);
    if (!covered_) {
        lease_.add_unscheduled(Time(meter_.take_report().device_ns));
    } else if (!sharing(HETSCHED_SHARING_OVERLAP)) {
        meter_.take_report(); // the host charges by the clock
    }
    lease_.account();
}

void Gate::report(Lock &lock, bool at_once) {
    const Clock::time_point now = Clock::now();
    const bool left_over = in_flight() && !granted();
    const std::uint32_t flags = meter_.kind() | (left_over ? HETSCHED_REPORT_IN_FLIGHT : 0) |
                                (in_flight() && launches_.stalled() ? HETSCHED_REPORT_STALLED : 0);
    const Time interval = state_ == State::alone ? report_interval_alone : report_interval;
    const bool due =
        at_once || (!granted() && !left_over) ? meter_.owes() : now - reported_at_ >= interval;
    if (!sharing(HETSCHED_SHARING_OVERLAP) || (!due && flags == reported_flags_)) {
        return;
    }
    hetsched_report figures = meter_.take_report();
    figures.flags = reported_flags_ = flags;
    reported_at_ = now;
    lock.unlock();
    const bool taken = lease_.report(figures);
    lock.lock();
    if (!peers_.joined()) {
        crowd_.others = taken ? static_cast<double>(figures.others) / HETSCHED_LOAD_SCALE : 0;
        has_siblings_ |= crowd_.others > 0 && state_ == State::alone &&
                         (lease_.sharing() & HETSCHED_SHARING_ALONE) != 0;
    }
}

/// On a unit that allows no overlap, the host does not say whether others want it.
void Gate::read_sharing() {
    sharing_ = lease_.sharing();
    if (!sharing(HETSCHED_SHARING_OVERLAP) && (asked_at_ || Clock::now() < contended_until_)) {
        sharing_ |= HETSCHED_SHARING_DRAIN;
    }
}

/// Takes over what the host's page says, while there is a grant.
void Gate::follow_host() {
    read_sharing();
    if (state_ == State::alone && (!sharing(HETSCHED_SHARING_ALONE) || lease_.attention())) {
        state_ = State::metered;
    } else if (state_ == State::metered && sharing(HETSCHED_SHARING_ALONE) && !lease_.attention()) {
        state_ = State::alone;
        changed_.notify_all();
    }
}

bool Gate::may_yield() {
    if (!in_flight() || (sharing(HETSCHED_SHARING_OVERLAP) && !sharing(HETSCHED_SHARING_DRAIN))) {
        return true;
    }
    // Work that waits for a callback leaves the device to others. Work that waits for a launch on a
    // unit that we are queued for would deadlock with a job that holds that unit and wants this
    // one. Any other is for the unit's overrun mode to judge.
    return stalled(Clock::now()) && ((shared_.callbacks != 0 && waiters_ != 0) ||
                                     (shared_.queued != 0 && launches_.stalled()));
}

/// A program that uses libhetsched may take the unit by itself, and its launches must not then wait
/// for this gate's grant. So there the gate queues only for a launch that is sure to stay waiting.
bool Gate::wants_grant() const {
    if (!detail::library_is_loaded()) {
        return wanted_ || waiters_ != 0;
    }
    return waiters_ != 0 && !(in_flight() && reports_ && sharing(HETSCHED_SHARING_OVERLAP));
}

/// Gives back the grant, if there is one, and waits for another if it is `wanted`.
void Gate::call_host(Lock &lock, bool wanted) {
    const bool had_grant = granted();
    if (wanted) {
        last_pause_ = had_grant || !lease_.has_run() ? 0ns : Clock::now() - active_at_;
    }
    state_ = State::queued;
    if (had_grant) {
        report(lock, true);
    }
    if (wanted && !reports_) {
        sharing_ = 0; // the unit that it finds may allow no overlap
    }
    lock.unlock();
    int refusal = 0;
    if (wanted) {
        ++shared_.queued;
        refusal = lease_.take();
        --shared_.queued;
    } else {
        lease_.release();
    }
    lock.lock();

    if (std::exchange(asked_at_, std::nullopt)) {
        contended_until_ = Clock::now() + contention_lasts;
    }
    if (refusal != 0) {
        refusal_ = refusal;
        ++refusals_;
        wanted_ = reports_ = false;
        sharing_ = 0; // or stalled work would let launches by
        changed_.notify_all();
    }
    if (!wanted || refusal != 0) {
        state_ = State::idle;
        return;
    }
    const Clock::time_point now = Clock::now();
    active_at_ = reported_at_ = now;
    // Work that has run on since the last sample is charged by the next one.
    sampled_at_ = in_flight() && sharing(HETSCHED_SHARING_OVERLAP) ? sampled_at_ : now;
    reported_flags_ &= ~HETSCHED_REPORT_IN_FLIGHT;
    covered_ = lease_.scheduled();
    own_grant_ = lease_.own_grant();
    reports_ = lease_.granted();
    slice_ = lease_.slice();
    wanted_ = false;
    fresh_ = waiters_ != 0;
    state_ = State::metered;
    follow_host();
    ++wakes_;
    changed_.notify_all();
}

/// Work that is left over from the last grant is still charged, and may stall.
std::optional<Time> Gate::while_queued() {
    Lock lock(mutex_);
    if (!sharing(HETSCHED_SHARING_OVERLAP) || shared_.exiting) {
        return std::nullopt;
    }
    tick(lock);
    report(lock, false);
    const bool left_over = in_flight() || (reported_flags_ & HETSCHED_REPORT_IN_FLIGHT) != 0;
    return left_over ? std::optional(tick_interval()) : std::nullopt;
}

/// Launches go by meanwhile, since they do not read the lease in this state.
bool Gate::look_for_host(Lock &lock) {
    lock.unlock();
    const bool found = lease_.look_for_host();
    lock.lock();
    return found;
}

void Gate::wait_while_idle(Lock &lock) {
    peers_.leave();
    siblings_.leave();
    slices_.restore_launchers();
    if (!lease_.has_unreported() || detail::library_is_loaded()) {
        needed_.wait(lock);
    } else if (needed_.wait_for(lock, idle_look_interval) == std::cv_status::timeout &&
               look_for_host(lock)) {
        wanted_ = true;
    }
    const Clock::time_point now = Clock::now();
    meter_.paused(now - std::exchange(sampled_at_, now));
}

/// Others signal `needed_` only with the mutex, so this never interrupts its own thread in that.
bool Gate::wind_up() {
    if (!granted()) {
        return true;
    }
    if (const Lock lock(mutex_, std::try_to_lock); lock) {
        needed_.notify_one();
    }
    return false;
}

void Gate::run_thread() {
    pthread_setname_np(pthread_self(), "hetsched-gate");
    Lock lock(mutex_);
    while (!shared_.exiting) {
        if (state_ == State::idle && wants_grant()) {
            call_host(lock, true);
        } else if (state_ == State::idle && !in_flight() &&
                   (reported_flags_ & HETSCHED_REPORT_IN_FLIGHT) == 0) {
            wait_while_idle(lock);
            continue;
        } else if (state_ == State::yielding) {
            read_sharing();
            if (may_yield()) {
                call_host(lock, wants_grant());
                continue;
            }
            wait_for_work(lock, launches_.size(), Clock::now() + tick_interval());
            tick(lock);
            report(lock, false);
            continue;
        }

        needed_.wait_for(lock, tick_interval(), [&] {
            return shared_.exiting || state_ == State::yielding ||
                   (state_ == State::idle && wants_grant());
        });
        tick(lock);
        report(lock, false);
        favour_launchers(lock);
        if (state_ == State::alone && lease_.should_look()) {
            look_for_host(lock);
        }
        if (state_ == State::alone || state_ == State::metered) {
            follow_host();
        }
        const Clock::time_point now = Clock::now();
        if (state_ == State::metered) {
            check_attention(lock, now);
        }
        if (granted() && !in_flight() && waiters_ == 0 && now - active_at_ >= idle_limit()) {
            state_ = State::yielding;
        }
    }

    if (granted()) {
        tick(lock); // which no longer asks the driver, so work counts as it was last seen
        report(lock, true);
    }
    // The process may take a while yet to exit, and its launches now go by.
    state_ = State::idle;
    changed_.notify_all();
    lock.unlock();
    lease_.release();
}

} // namespace hetsched::intercept
