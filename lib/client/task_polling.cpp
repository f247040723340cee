// SPDX-License-Identifier: MIT
// A TaskClient's waits, taken one step at a time, for a caller that must be able to leave them.
#include "client/stall.hpp"
#include "client/task_client.hpp"

#include <poll.h>

#include <cerrno>
#include <limits>

namespace hetsched::detail {
namespace {

/// The host checks only blocking calls for deadlock, and does so first. No grant has this number,
/// so the call then fails, and the task keeps its grant or its place.
bool would_deadlock(Connection &host) {
    auto arg = sized<hetsched_wait>();
    arg.seq = std::numeric_limits<std::uint64_t>::max();
    arg.deadline_ns = 1;
    return host.wait(HETSCHED_CHECKPOINT, arg) == -EDEADLK;
}

} // namespace

void TaskClient::Wakeup::wait(std::chrono::nanoseconds limit) const {
    limit = std::clamp(delay.value_or(limit), {}, std::max(limit, {}));
    pollfd host{fd, POLLIN, 0};
    const timespec time{limit.count() / std::nano::den, limit.count() % std::nano::den};
    ppoll(&host, 1, &time, nullptr);
}

int TaskClient::call_once(unsigned command, hetsched_wait &arg, Mode mode) {
    Connection &host = *cached_.connection;
    if (mode == Mode::poll_and_block && !deadlock_checked_) {
        if (would_deadlock(host)) {
            return -EDEADLK;
        }
        deadlock_checked_ = true;
    }
    if (queued_ && !host.poll({})) {
        return -EAGAIN;
    }
    arg.flags |= HETSCHED_WAIT_NONBLOCK;
    return host.wait(command, arg);
}

/// Leaves the task in the phase `joining` if it has to look for its host.
int TaskClient::try_yield(Mode mode) {
    set_phase(Phase::yielding);
    if (grant_.scheduled) {
        const int error = wait(HETSCHED_CHECKPOINT, 0, mode);
        if (error == -EDEADLK && queued_) {
            release();
        } else if (error == -EDEADLK) {
            try_unit_lock(); // it still holds the unit
        }
        if (error == 0 || error == -EAGAIN || error == -EDEADLK) {
            return error;
        }
        cached_ = {};
        grant_.scheduled = false;
    } else if (!retry_is_due()) {
        return 0;
    }
    pass_unit_lock();
    set_phase(Phase::joining);
    return 0;
}

int TaskClient::try_turn(bool will_block) {
    const Mode mode = will_block ? Mode::poll_and_block : Mode::poll;
    int error = 0;
    if (phase_ == Phase::running || phase_ == Phase::yielding ||
        (phase_ == Phase::locking && attention())) {
        error = try_yield(mode);
    }
    if (error == 0 && (phase_ == Phase::idle || phase_ == Phase::joining)) {
        error = start(mode);
    }
    return error != 0 || try_unit_lock() ? error : -EAGAIN;
}

TaskClient::Wakeup TaskClient::wakeup() const {
    if (!queued_) {
        return {.delay = phase_ == Phase::locking ? lock_interval : retry_interval};
    }
    // Only `serve` can stall, and then it wakes nobody.
    const Connection &host = *cached_.connection;
    return {host.fd(),
            host.kind() == HostKind::serve ? std::optional(StallTimer::interval) : std::nullopt};
}

} // namespace hetsched::detail
