// SPDX-License-Identifier: MIT
#include "client/task_client.hpp"

#include "base/wire.hpp"
#include "client/coarse_clock.hpp"
#include "client/shared_symbol.hpp"
#include "client/stall.hpp"

#include <cerrno>
#include <utility>

namespace hetsched::detail {
namespace {

/// The pause after a host has refused a task that had saved its state in order to join it.
constexpr auto retry_after_refusal = std::chrono::seconds(2);
constexpr auto cancel_interval = std::chrono::milliseconds(20);

/// Is it the request that is at fault, rather than the host?
bool is_refusal(int error) {
    return error == -ENODEV || error == -EFBIG || error == -EDEADLK || error == -ELOOP ||
           error == -EINVAL;
}

const hetsched_unit *find_unit(const std::vector<hetsched_unit> &units, std::uint32_t id) {
    const auto found = std::ranges::find(units, id, &hetsched_unit::id);
    return found != units.end() ? &*found : nullptr;
}

} // namespace

TaskClient::TaskClient(TaskRequest request, Connector connector)
    : request_(std::move(request)), connector_(connector) {}

TaskClient::~TaskClient() {
    release();
    if (cached_.connection && !cached_.connection->inherited() && !cached_.target.empty() &&
        !is_gate()) {
        try {
            keep_idle(std::move(cached_));
        } catch (const std::bad_alloc &) {
            // The connection is then closed instead of cached.
        }
    }
}

void TaskClient::set_phase(Phase phase) {
    const Phase before = std::exchange(phase_, phase);
    if (phase == before) {
        return;
    }
    deadlock_checked_ = false;
    if (phase == Phase::idle || phase == Phase::running) {
        warn_of_lock_at_.reset();
    }
    if (!is_gate()) {
        if (phase == Phase::idle || before == Phase::idle) {
            LibraryState::add(LibraryState::tasks, phase == Phase::idle ? -1 : 1);
        }
        LibraryState::add(LibraryState::changes, 1);
    }
}

bool TaskClient::retry_is_due() const {
    return coarse_now() >= retry_at_;
}

/// A stalled host asks nobody to yield, so the holder of a unit's lock must notice the stall by
/// itself, or it would keep the others off the unit to its end.
bool TaskClient::host_is_quiet() const {
    const std::uint32_t beat = cached_.connection->heartbeat();
    if (beat == 0) {
        return false;
    }
    const auto now = coarse_now();
    if (std::exchange(heartbeat_, beat) != beat) {
        heartbeat_at_ = now;
    }
    return now - heartbeat_at_ > 2 * wire::heartbeat_interval;
}

bool TaskClient::is_cancelled() {
    cancelled_ = cancelled_ || (request_.cancelled && request_.cancelled());
    return cancelled_;
}

/// A deadline would cost the task its place in the queue, so a wait that can be cancelled polls.
int TaskClient::call_and_wait(unsigned command, hetsched_wait &arg) {
    Connection &host = *cached_.connection;
    const bool polls = request_.cancelled || !host.can_block();
    if (polls && command == HETSCHED_ACQUIRE) {
        // The host checks only blocking calls for deadlock, so make one that expires at once.
        arg.deadline_ns = 1;
        if (const int error = host.wait(command, arg); error != -ETIMEDOUT) {
            return error;
        }
        arg.deadline_ns = 0;
    }
    arg.flags |= polls ? HETSCHED_WAIT_NONBLOCK : 0;
    for (;;) {
        if (const int error = host.wait(command, arg); error != -EAGAIN) {
            return error;
        }
        for (std::chrono::milliseconds nap(1); !is_cancelled() && !host.poll(nap);) {
            nap = std::min(2 * nap, cancel_interval);
        }
        if (cancelled_) {
            return -ECANCELED;
        }
    }
}

/// Waits by polling while the caller has something to attend to, and then by blocking.
int TaskClient::call_and_attend(unsigned command, hetsched_wait &arg) {
    Connection &host = *cached_.connection;
    arg.flags |= HETSCHED_WAIT_NONBLOCK;
    for (bool ready = true; const auto nap = request_.while_waiting();) {
        if (const int error = ready ? host.wait(command, arg) : -EAGAIN; error != -EAGAIN) {
            return error;
        }
        ready = host.poll(*nap);
    }
    arg.flags &= ~HETSCHED_WAIT_NONBLOCK;
    return call_and_wait(command, arg);
}

int TaskClient::wait(unsigned command, unsigned flags, Mode mode) {
    auto arg = sized<hetsched_wait>();
    arg.flags = flags;
    arg.seq = command == HETSCHED_ACQUIRE ? 0 : seq_;
    lock_.drop();
    if (!is_gate()) {
        cpu_slice_.before_wait(); // a gate has GateSlices
    }
    unanswered_ = true;
    int error = mode != Mode::block      ? call_once(command, arg, mode)
                : request_.while_waiting ? call_and_attend(command, arg)
                                         : call_and_wait(command, arg);
    if (error == -EAGAIN && !queued_ && !is_gate()) {
        // A gate that looked before the host had the request saw the task still running.
        LibraryState::add(LibraryState::changes, 1);
    }
    queued_ = error == -EAGAIN || (queued_ && error == -EDEADLK);
    if (error == 0 && find_unit(cached_.units, arg.unit) == nullptr) {
        error = cached_.connection->list(HETSCHED_LIST_UNITS, cached_.units);
    }
    unanswered_ = false;
    if (error == -EAGAIN) {
        return error;
    }
    const hetsched_unit *unit = find_unit(cached_.units, arg.unit);
    if (error != 0 || unit == nullptr) {
        return fail(error != 0 ? error : -EIDRM);
    }

    const hetsched_unit *offered = find_unit(cached_.units, arg.target);
    seq_ = arg.seq;
    grant_ = {true, *unit, arg.kind, static_cast<hetsched_answer>(arg.answer),
              offered != nullptr ? *offered : hetsched_unit{}};
    exclusive_ = (arg.grant_flags & HETSCHED_GRANT_EXCLUSIVE) != 0;
    return 0;
}

/// Sets the task up if need be, and gets a grant. The task must have no state on any unit.
int TaskClient::join(Mode mode) {
    const bool reused = cached_.connection != nullptr && !queued_;
    const bool is_set_up =
        queued_ || (reused && !request_.filter_units && cached_.target == target());
    int error = is_set_up ? 0 : set_up();
    error = error != 0 ? error : wait(HETSCHED_ACQUIRE, 0, mode);
    if (error == -EAGAIN) {
        return error;
    }
    if (error == 0) {
        if (!request_.filter_units) {
            pinned_ = text(grant_.unit.name);
        }
        end_outage(request_.wanted);
        return 0;
    }

    // What is known about the host may be out of date: it may be a new one, or have a new unit.
    const bool was_shared = cached_.connection && cached_.connection->kind() != HostKind::embedded;
    const bool again = error == -ECONNRESET ? reused || !was_shared : reused && error == -ENODEV;
    cached_ = {};
    queued_ = false;
    if (!again) {
        return error;
    }
    const int second = join(mode);
    return error == -ECONNRESET && was_shared && second == -ENODEV ? -EHOSTDOWN : second;
}

void TaskClient::go_unscheduled() {
    if (cancelled_) {
        return;
    }
    cached_ = {};
    grant_.scheduled = false;
    grant_.answer = HETSCHED_ANSWER_RUN;
    retry_at_ = coarse_now() + retry_interval;
    begin_outage(request_.wanted, request_.quiet ? "" : problem_);
}

/// Gets a grant, or else goes on with no host.
int TaskClient::start(Mode mode) {
    set_phase(Phase::joining);
    if (!cached_.connection && !request_.filter_units && !is_gate()) {
        cached_ = take_idle(target());
    }
    const int error = join(mode);
    if (error == -EAGAIN || (error != 0 && AnswerDeadline::was_missed())) {
        host_was_late_ = host_was_late_ || AnswerDeadline::was_missed();
        return -EAGAIN; // a host that is late has not stalled yet
    }
    if (denies_device(error) || (error == -EDEADLK && mode != Mode::block) ||
        (is_refusal(error) && !started_ && !(error == -ENODEV && in_outage(request_.wanted)))) {
        set_phase(Phase::idle);
        return error;
    }
    if (error != 0) {
        go_unscheduled();
    }
    started_ = true;
    return 0;
}

int TaskClient::acquire() {
    const int error = start(Mode::block);
    return error != 0 ? error : take_unit_lock(request_.can_save);
}

/// Tries to get a grant for a task that has started and has lost its host or unit.
int TaskClient::rejoin(bool saved) {
    const bool was_told_to_save = !grant_.scheduled && grant_.answer == HETSCHED_ANSWER_EVICT;
    grant_.scheduled = false;
    pass_unit_lock();
    if (request_.can_save && !saved) {
        // The new host may choose any unit, so the task is told to save its state first.
        if (!was_told_to_save && set_up() == 0) {
            grant_.answer = HETSCHED_ANSWER_EVICT;
            return 0;
        }
    } else if (const int error = join(); error == 0 || denies_device(error)) {
        retry_at_ = {}; // a task that is denied the device hears so at each checkpoint
        return error;
    }
    go_unscheduled();
    if (was_told_to_save) {
        retry_at_ = coarse_now() + retry_after_refusal;
    }
    return 0;
}

/// Sends a checkpoint, or the answer to an offer. If the host or the unit is lost, it rejoins.
int TaskClient::respond(unsigned command, unsigned flags, bool saved) {
    if (!grant_.scheduled) {
        return grant_.answer == HETSCHED_ANSWER_EVICT || retry_is_due() ? rejoin(saved) : 0;
    }

    const int error = wait(command, flags);
    if (error == 0 || error == -EBADFD || error == -EDEADLK || cancelled_) {
        return error;
    }
    cached_ = {};
    return rejoin(saved);
}

int TaskClient::respond_and_lock(unsigned command, unsigned flags, bool saved) {
    set_phase(Phase::yielding);
    const int error = respond(command, flags, saved);
    if (error == -EBADFD || denies_device(error)) {
        return error;
    }
    const int second = take_unit_lock(saved);
    return error != 0 ? error : second;
}

int TaskClient::checkpoint(bool saved) {
    return respond_and_lock(HETSCHED_CHECKPOINT, saved ? HETSCHED_WAIT_SAVED : 0, saved);
}

int TaskClient::commit() {
    return respond_and_lock(HETSCHED_MOVE, 0, true);
}

int TaskClient::refuse() {
    return respond_and_lock(HETSCHED_MOVE, HETSCHED_WAIT_REFUSE, false);
}

void TaskClient::hint(hetsched_hint hint) {
    if (grant_.scheduled) {
        hint.size = sizeof hint;
        hint.unit = hint.unit != 0 ? hint.unit : grant_.unit.id;
        cached_.connection->call(HETSCHED_HINT, &hint);
    }
}

std::uint32_t TaskClient::sharing() const {
    if (grant_.scheduled) {
        return cached_.connection->sharing();
    }
    return lock_.held() ? 0 : HETSCHED_SHARING_OVERLAP | HETSCHED_SHARING_ALONE;
}

bool TaskClient::report(hetsched_report &report) {
    report.size = sizeof report;
    return cached_.connection && cached_.connection->call(HETSCHED_REPORT, &report) == 0;
}

void TaskClient::release() {
    lock_.drop();
    auto arg = sized<hetsched_leave>();
    if (std::exchange(unanswered_, false) ||
        ((grant_.scheduled || queued_) && cached_.connection->call(HETSCHED_RELEASE, &arg) != 0)) {
        cached_ = {};
    }
    grant_.scheduled = queued_ = false;
    set_phase(Phase::idle);
    cpu_slice_.restore();
}

} // namespace hetsched::detail
