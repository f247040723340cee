// SPDX-License-Identifier: MIT
#include "intercept/device_lease.hpp"

#include "base/warn.hpp"
#include "intercept/environment.hpp"
#include "intercept/job.hpp"
#include "intercept/naming.hpp"

#include <unistd.h>

#include <utility>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;
using detail::text;

constexpr Time longest_look_interval = 1s;
constexpr Time own_grant_interval = 10ms;
/// How soon a queued gate notices that a waiting task of the program has been given the unit.
constexpr Time library_poll_interval = 2ms;

/// The gate never starts an embedded host. Inside an unmodified program, one would have nobody to
/// share with, and would start every driver from within a launch.
detail::Connected connect_shared_only(bool /*fresh*/) {
    return detail::connect_shared();
}

/// A host's unit for a device.
struct Offer {
    int error = 0;
    std::string problem{};
    std::string unit{};
    bool off = false;
    std::unique_ptr<detail::Connection> connection{};
};

Offer ask_for_unit(const Device &device) {
    detail::Connected host = detail::connect_shared();
    if (!host.connection) {
        if (detail::is_out_of_files(host.error)) {
            return {host.error, host.problem};
        }
        return {-EHOSTDOWN, secure_getenv(no_host_variable) != nullptr ? "" : host.problem};
    }
    auto info = detail::sized<hetsched_info>();
    std::vector<hetsched_unit> units;
    int error = host.connection->call(HETSCHED_INFO, &info);
    error = error != 0 ? error : host.connection->list(HETSCHED_LIST_UNITS, units);
    if (error != 0) {
        // No host refuses these calls to a user, so that is a sandbox's doing.
        return {error == -EACCES ? -EHOSTDOWN : error, detail::explain(error)};
    }
    const hetsched_unit *unit = unit_of(device, units);
    if (unit == nullptr) {
        return {-ENODEV, "the host has no unit for its device " + device.id.identity() +
                             "; add it with `hetsched-ctl unit scan`"};
    }
    return {.unit = std::string(text(unit->name)),
            .off = (info.state & HETSCHED_HOST_OFF) != 0,
            .connection = std::move(host.connection)};
}

} // namespace

/// An empty problem is not reported, nor one that is the same as the last. Without `run`, only a
/// refusal is.
void DeviceLease::say(const Failure &failure) {
    const auto &[error, problem] = failure;
    const bool denied = detail::denies_device(error);
    if (!problem.empty() && (denied || is_under_run()) &&
        std::exchange(last_warning_, problem) != problem) {
        detail::warn(program_invocation_short_name + (denied ? " is refused its device: " + problem
                                                             : " runs unscheduled: " + problem));
    }
}

/// Goes on with no grant, unless the error denies the device, and is then returned.
int DeviceLease::fail(const Failure &failure) {
    say(failure);
    const bool denied = detail::denies_device(failure.error);
    excluded_ = excluded_ || failure.error == -EACCES;
    had_grant_ = false;
    unreported_ = denied ? 0ns : unreported_;
    go_without_grant(denied ? State::none : State::unscheduled, look_interval_);
    return denied ? failure.error : 0;
}

/// Makes sure that there is a task client for the device's unit, if the host has one.
DeviceLease::Failure DeviceLease::find_unit() {
    Offer offer = ask_for_unit(device_);
    if (offer.error == 0 && offer.unit != unit_) {
        unit_ = offer.unit;
        detail::TaskRequest request;
        request.name = task_name();
        request.wanted = unit_;
        request.job = job_number();
        request.quiet = !is_under_run();
        request.while_waiting = while_waiting_;
        request.history = [this] {
            named_ = {}; // the host that it is being set up with has not been told
            return std::vector<hetsched_hint>();
        };
        client_.emplace(std::move(request), connect_shared_only);
        client_->adopt(std::move(offer.connection));
    }
    return {offer.error, offer.problem};
}

/// A look costs two failed system calls while there is no host. One that has no unit for the device
/// is asked ever more rarely, since a host that has just started gets its units soon.
bool DeviceLease::look_for_host() {
    const Offer offer = ask_for_unit(device_);
    const bool answered = offer.error == -ENODEV || (offer.error == 0 && !offer.off);
    look_interval_ = answered ? std::min(look_interval_ * 17 / 16, longest_look_interval)
                              : shortest_look_interval;
    retry_at_ = Clock::now() + look_interval_;
    if (offer.error == -ENODEV && !client_) {
        say({offer.error, offer.problem});
    }
    host_found_ = (offer.error == 0 && !offer.off) || detail::denies_device(offer.error);
    return host_found_;
}

/// Whether the program holds the unit through libhetsched. If so, waiting for it would deadlock.
bool DeviceLease::program_holds_unit(bool gate_may_hold) {
    library_ = detail::LibraryState::now();
    if (!library_.has_tasks()) {
        return false;
    }
    std::vector<hetsched_unit> units;
    std::vector<hetsched_task> tasks;
    const auto look = [&] {
        return observer_ && observer_->list(HETSCHED_LIST_UNITS, units) == 0 &&
               observer_->list(HETSCHED_LIST_TASKS, tasks) == 0;
    };
    bool seen = look();
    if (!seen) {
        observer_ = detail::connect_shared().connection;
        seen = look();
    }
    if (!seen) {
        return library_.has_locks() && detail::UnitLock::exists(unit_) && !gate_may_hold;
    }
    const hetsched_unit *unit = unit_of(device_, units);
    return std::ranges::any_of(tasks, [&, self = getpid()](const hetsched_task &task) {
        return unit != nullptr && task.unit == unit->id && task.pid == self &&
               task.id != client_->id() && task.state != HETSCHED_STATE_IDLE &&
               task.state != HETSCHED_STATE_WAITING;
    });
}

/// Acquires or yields. While the gate is queued, a task of the program may be given the unit, and
/// would keep it while its launches wait here. The gate then leaves the queue, with -EALREADY.
int DeviceLease::wait_for_turn() {
    if (!detail::library_is_loaded()) {
        return has_client() ? client_->checkpoint(false) : client_->acquire();
    }
    // A task that is given the unit may not know yet: its thread may be the one that waits here.
    for (Clock::time_point look_at = Clock::now() + own_grant_interval;;) {
        if (const int error = client_->try_turn(false); error != -EAGAIN) {
            return error;
        }
        const Time nap = library_.has_tasks() ? library_poll_interval : own_grant_interval;
        client_->wakeup().wait(std::min(nap, while_waiting_().value_or(nap)));
        if (library_has_changed() || Clock::now() >= look_at) {
            if (program_holds_unit(false)) {
                client_->release();
                return -EALREADY;
            }
            look_at = Clock::now() + own_grant_interval;
        }
    }
}

void DeviceLease::go_without_grant(State state, Time length) {
    release();
    state_ = state;
    host_found_ = false;
    retry_at_ = Clock::now() + length;
}

int DeviceLease::take() {
    if (!had_grant_ && !has_client()) {
        if (const Failure failure = find_unit(); !client_) {
            return fail(failure);
        }
    }
    if (program_holds_unit(has_client())) {
        go_without_grant(State::own_grant, own_grant_interval);
        return 0;
    }
    if (has_client() && !granted()) {
        // The host that comes back may have another name for the device.
        const std::string before = unit_;
        find_unit();
        state_ = unit_ == before ? state_ : State::none;
    }

    held_.stop();
    const Clock::time_point began = Clock::now();
    const int error = wait_for_turn();
    if (error == -EALREADY) {
        go_without_grant(State::own_grant, own_grant_interval);
        return 0;
    }
    if (error != 0) {
        return fail({error, client_->problem()});
    }
    state_ = State::client;
    had_grant_ = granted();
    excluded_ = excluded_ && !had_grant_;
    if (excluded_) {
        return fail({-EACCES, ""});
    }
    if (!had_grant_ && (sharing() & HETSCHED_SHARING_ALONE) != 0) {
        return fail({-EHOSTDOWN, ""}); // the client has said why, and has no lock to keep
    }
    if (had_grant_) {
        look_interval_ = shortest_look_interval;
        report_unscheduled();
        slice_ = Time(client_->grant().unit.slice_ns);
        RunStats::inherited().waited_ns += (Clock::now() - began).count();
        if ((sharing() & HETSCHED_SHARING_OVERLAP) == 0) {
            held_.start();
        }
        ++RunStats::inherited().grants;
    }
    return 0;
}

bool DeviceLease::report(hetsched_report &report) {
    RunStats::inherited().held_ns += report.device_ns;
    const Time used(report.device_ns);
    const bool taken = client_ && client_->report(report);
    if (!taken && had_grant_ && state_ != State::own_grant) {
        add_unscheduled(used);
    }
    return taken;
}

void DeviceLease::name_threads(const LaunchingThreads::Ids &ids) {
    if (granted() && ids != named_ && (client_->features() & HETSCHED_FEATURE_THREADS) != 0) {
        hetsched_hint hint{};
        *std::ranges::copy(ids, hint.threads).out = detail::this_thread_id();
        client_->hint(hint);
        named_ = ids;
    }
}

void DeviceLease::report_unscheduled() {
    hetsched_report report{};
    report.flags = HETSCHED_REPORT_UNSCHEDULED;
    report.device_ns = unreported_.count();
    if (unreported_ == 0ns || (client_->features() & HETSCHED_FEATURE_TOTALS) == 0 ||
        client_->report(report)) {
        unreported_ = 0ns;
    }
}

void DeviceLease::release() {
    held_.stop();
    if (std::exchange(state_, State::none) == State::client) {
        client_->release();
    }
}

} // namespace hetsched::intercept
