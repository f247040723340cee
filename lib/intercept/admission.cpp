// SPDX-License-Identifier: MIT
// When a launch may go ahead.
#include "intercept/device_gate.hpp"
#include "intercept/not_cancelled.hpp"

#include <algorithm>
#include <utility>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;

/// Limits the harm when a kernel's time depends on its arguments, and jumps.
constexpr std::size_t most_items = 128;
constexpr Time shallow_window = 500us;
/// How long a coupled job may take to reach the end of its step.
constexpr Time longest_step = 500ms;

} // namespace

Gate::Gate(const Device &device, Shared &shared, Gate *older)
    : device_(device), older_(older), shared_(shared),
      lease_(device, [this] { return while_queued(); }), slice_(lease_.slice()) {}

/// The most work in flight, which is what the next holder has to wait for or to run beside.
Time Gate::window() const {
    if (sharing(HETSCHED_SHARING_SHALLOW)) {
        return shallow_window;
    }
    const bool in_turns =
        sharing(HETSCHED_SHARING_DRAIN | HETSCHED_SHARING_SLOT) ||
        (sharing(HETSCHED_SHARING_OVERLAP) && meter_.kind() == HETSCHED_REPORT_SATURATING);
    return std::clamp<Time>(in_turns ? slice_ / 2 : slice_, 1ms, 50ms);
}

bool Gate::has_room(Clock::time_point now) {
    const unsigned launching = guards_;
    const std::size_t count = launches_.size() + launching;
    const Time load = launches_.remaining(now) + last_cost_ * launching;
    const unsigned part = full_ ? 2 : 1;
    full_ = count != 0 && (load * part > window() || count * part > most_items);
    return !full_;
}

/// Leaves the state `metered` if the host asks. The tasks of a coupled job must all stop at the
/// same point, or one leaves a kernel behind that spins until the next turn. They all have nothing
/// in flight where a step ends.
void Gate::check_attention(Lock &lock, Clock::time_point now) {
    if (fresh_ || !lease_.attention()) {
        asked_at_.reset();
        return;
    }
    asked_at_ = asked_at_.value_or(now);
    if ((lease_.sharing() & HETSCHED_SHARING_COUPLED) != 0 && now - *asked_at_ < longest_step) {
        poll(lock, {.lanes = true});
        if (state_ != State::metered || fresh_ || in_flight()) {
            return;
        }
    }
    state_ = State::yielding;
    needed_.notify_one();
}

Admission Gate::enter(bool in_callback) {
    Lock lock(mutex_);
    // Stalled work that has ended already must not seem to have waited for this launch.
    if (launches_.stalled()) {
        poll(lock, {.most = 1});
    }
    const Clock::time_point now = Clock::now();
    if (state_ == State::alone && own_grant_may_have_ended()) {
        state_ = State::metered;
    }
    if (state_ == State::metered) {
        check_attention(lock, now);
    }
    int refusal = 0;
    if (state_ != State::metered || !has_room(now)) {
        const NotCancelled not_cancelled;
        ++waiters_;
        refusal = wait_to_launch(lock, in_callback);
        --waiters_;
        meter_.waited(Clock::now() - now);
    }
    if (!in_flight()) {
        launches_.restart(Clock::now());
    }
    if (launches_.stalled()) {
        launches_.let_by(Clock::now());
    }
    fresh_ = false;
    ++guards_;
    return {.metered = state_ != State::alone && !shared_.exiting, .refusal = refusal};
}

/// Returns zero, or the error with which the launch is refused.
int Gate::wait_to_launch(Lock &lock, bool in_callback) {
    start_thread();
    if (std::this_thread::get_id() == thread_) {
        return 0; // in a callback that the driver ran when the gate flushed; nobody could wake it
    }
    const std::uint64_t refusals = refusals_;
    for (bool polled = false; !shared_.exiting && state_ != State::alone;) {
        if (refusals_ != refusals) {
            return refusal_;
        }
        const Clock::time_point now = Clock::now();
        if (state_ == State::metered) {
            check_attention(lock, now);
        }
        if (state_ != State::metered) {
            wanted_ = true;
            needed_.notify_one();
        }
        if (state_ == State::metered && (fresh_ || in_callback || has_room(now))) {
            return 0;
        }

        if (!std::exchange(polled, true)) {
            poll(lock,
                 {.most = launches_.stalled() ? 1 : SIZE_MAX, .lanes = launches_.size() == 0});
            continue;
        }
        polled = false;
        if (must_let_by(now)) {
            return 0;
        }
        if (state_ == State::metered) {
            wait_for_room(lock, now);
        } else {
            changed_.wait(lock);
        }
    }
    return 0;
}

void Gate::wait_for_room(Lock &lock, Clock::time_point now) {
    // Room also comes as the oldest launch runs, so that the next is there before it ends.
    const Time excess = launches_.remaining(now) - window() / 2;
    const bool running = now < launches_.due(1) && excess > 0ns;
    wait_for_work(lock, launches_.excess(window() / 2, most_items / 2),
                  now + (running ? excess : 2ms));
}

Watch Gate::watch_for(const Launch &launch) {
    const Lock lock(mutex_);
    return launches_.watch_for(launch, window() / 4, Clock::now());
}

void Gate::list_lane(Lane &lane, Clock::time_point now) {
    if (lanes_.empty() && state_ == State::alone) {
        launches_.clear_tail(now);
    }
    if (!lane.listed_.exchange(true)) {
        lanes_.push_back(lane.shared_from_this());
    }
    active_at_ = now;
}

void Gate::launched(Lane &lane, const Launch &launch, std::unique_ptr<Work> work, bool metered) {
    stats_.launches.fetch_add(1, std::memory_order_relaxed);
    if (!covered_.load(std::memory_order_relaxed)) {
        stats_.unscheduled.fetch_add(1, std::memory_order_relaxed);
    }
    // Whoever polls clears launched_ before it asks the lane, and listed_ before it looks at
    // launched_ again. So it has either seen this launch, or the lane stays or is put on the list.
    const bool watched = work != nullptr;
    if (!watched && !lane.launched_) {
        lane.launched_ = true;
    }
    if ((!metered && !watched && lane.listed_) || shared_.exiting) {
        return;
    }

    Lock lock(mutex_);
    const Clock::time_point now = Clock::now();
    active_at_ = now;
    launchers_.note(now);
    if (!watched) {
        list_lane(lane, now);
        if (!metered) {
            return;
        }
    }
    const Time unknown = sharing(HETSCHED_SHARING_OVERLAP) ? window() / 4 : 2 * window();
    const std::optional<Time> cost =
        launches_.add(launch, lane.in_order() ? &lane : nullptr, std::move(work), unknown, now);
    last_cost_ = cost.value_or(unknown);
    meter_.launched(cost, now);
    if (watched) {
        // Earlier launches are cleared away now, while the device is busy with this one.
        poll(lock, {.most = std::min<std::size_t>(launches_.size() - 1, 4)});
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
