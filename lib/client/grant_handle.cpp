// SPDX-License-Identifier: MIT
#include "client/grant_handle.hpp"

#include "client/stall.hpp"

#include <cerrno>
#include <cstring>
#include <mutex>
#include <set>
#include <utility>

namespace hetsched::detail {
namespace {

using Steady = std::chrono::steady_clock;

/// The threads that have left a request queued, once for each. The host cannot tell that such a
/// thread must not block: it may be granted the unit only later, and never hear of it.
struct WaitingThreads {
    std::mutex mutex;
    std::multiset<pid_t> ids;
};

TaskRequest request_for(const char *unit_or_kind) {
    TaskRequest request;
    request.wanted = unit_or_kind;
    return request;
}

} // namespace

GrantHandle::GrantHandle(const char *unit_or_kind, Connector connector)
    : client_(request_for(unit_or_kind), connector), wanted_(unit_or_kind) {}

GrantHandle::~GrantHandle() {
    if (polled_) {
        cancel();
    }
}

int GrantHandle::check_caller(bool blocks) {
    if (inherited()) {
        problem_ = explain(-EBADFD);
        return -EBADFD;
    }
    if (!blocks) {
        return 0;
    }
    const pid_t self = this_thread_id();
    auto &waiting = per_process<WaitingThreads>();
    const std::lock_guard lock(waiting.mutex);
    if (waiting.ids.count(self) <= (waiting_thread_ == self ? 1U : 0U)) {
        return 0;
    }
    problem_ = "this thread has another request queued, and blocking could deadlock; wait for "
               "both through its event loop";
    return -EDEADLK;
}

void GrantHandle::set_state(State state) {
    state_ = state;
    const pid_t thread = state == State::waiting ? this_thread_id() : 0;
    if (thread == waiting_thread_) {
        return;
    }
    auto &waiting = per_process<WaitingThreads>();
    const std::lock_guard lock(waiting.mutex);
    if (thread != 0) {
        waiting.ids.insert(thread);
    }
    if (const pid_t before = std::exchange(waiting_thread_, thread)) {
        waiting.ids.erase(waiting.ids.find(before));
    }
}

void GrantHandle::arm() {
    if (ready_ && state_ == State::waiting) {
        ready_->arm(client_.wakeup());
    } else if (ready_ && state_ == State::ready) {
        ready_->arm({.delay = std::chrono::nanoseconds()});
    }
}

int GrantHandle::finish(int error) {
    if (error == -EAGAIN) {
        set_state(State::waiting);
        problem_ = "the request is still queued; keep off the device, and poll again";
        arm();
        return error;
    }
    if (error != 0) {
        problem_ = client_.problem();
    }
    if (!client_.running()) {
        client_.release();
    }
    set_state(client_.running() ? State::held : State::idle);
    return error;
}

int GrantHandle::acquire() {
    const int error = check_caller(true);
    return error != 0 ? error : finish(client_.acquire());
}

int GrantHandle::checkpoint() {
    if (state_ != State::held) {
        return poll(std::chrono::nanoseconds::max());
    }
    const int error = check_caller(true);
    return error != 0 ? error : finish(client_.checkpoint(false));
}

int GrantHandle::enqueue() {
    const int error = poll({});
    if (error == 0) {
        set_state(State::ready);
    }
    return error == -EAGAIN ? 0 : error;
}

int GrantHandle::poll(std::chrono::nanoseconds timeout) {
    const bool blocks = timeout.count() != 0;
    if (const int error = check_caller(blocks)) {
        if (state_ == State::waiting) {
            cancel();
        }
        return error;
    }
    polled_ = true;
    if (ready_) {
        ready_->clear();
    }
    if (state_ == State::ready && !client_.attention()) {
        return finish(0);
    }

    const Steady::time_point began = Steady::now();
    const Steady::time_point deadline =
        began + std::min<Steady::duration>(timeout, Steady::time_point::max() - began);
    for (;;) {
        const AnswerDeadline limit(deadline);
        const int error = client_.try_turn(blocks);
        host_is_late_ = AnswerDeadline::was_missed();
        const Steady::duration left = deadline - Steady::now();
        if (error != -EAGAIN || left <= Steady::duration::zero()) {
            return finish(error);
        }
        client_.wakeup().wait(left);
    }
}

int GrantHandle::wait(std::chrono::nanoseconds timeout) {
    const int error = poll(timeout);
    return error == -EAGAIN ? time_out() : error;
}

int GrantHandle::time_out() {
    cancel();
    problem_ =
        "timed out waiting for " + std::string(unit_name()) +
        (host_is_late_ ? ": " + explain(-ETIME) : "; `hetsched-ctl status` shows who has it");
    return -ETIMEDOUT;
}

void GrantHandle::cancel() {
    if (inherited()) {
        return;
    }
    if (ready_) {
        ready_->clear();
    }
    // If the host is late, the connection is closed instead, which ends the task as well.
    const AnswerDeadline limit(Steady::now());
    client_.release();
    set_state(State::idle);
}

int GrantHandle::fd() {
    if (const int error = check_caller(false)) {
        return error;
    }
    if (!ready_) {
        if (const int error = ready_.emplace().open()) {
            ready_.reset();
            problem_ = std::string("cannot make a descriptor to poll: ") + std::strerror(-error) +
                       "; close some files, or raise `ulimit -n`";
            return error;
        }
        arm();
    }
    return ready_->get();
}

const char *GrantHandle::unit_name() const {
    const hetsched_unit &unit = client_.grant().unit;
    return unit.id != 0 ? unit.name : wanted_.c_str();
}

} // namespace hetsched::detail
