// SPDX-License-Identifier: MIT
#include "intercept/device_lease.hpp"

#include "base/warn.hpp"
#include "client/shared_symbol.hpp"
#include "intercept/environment.hpp"
#include "intercept/naming.hpp"

#include <unistd.h>

#include <utility>

namespace hetsched::intercept {
namespace {

using namespace std::chrono_literals;
using detail::text;

constexpr Time retry_interval = 100ms;
constexpr Time own_grant_interval = 10ms;

/// The gate never starts an embedded host. Inside an unmodified program, one would have nobody to
/// share with, and would start every driver from within a launch.
detail::Connected connect_shared_only(bool /*fresh*/) {
    return detail::connect_shared();
}

/// The job of this process: Slurm's, or that of the outermost `run`, or else one of its own.
std::uint64_t job_number() {
    for (const char *variable : {"SLURM_JOB_ID", job_variable}) {
        const char *value = getenv(variable);
        if (const std::uint64_t job = value != nullptr ? strtoull(value, nullptr, 10) : 0) {
            return job;
        }
    }
    // A pid alone is not enough, since containers repeat them.
    static const auto started = static_cast<std::uint64_t>(Clock::now().time_since_epoch().count());
    return started << 22 | static_cast<std::uint64_t>(getpid());
}

} // namespace

/// Goes on with no grant, unless the error denies the device, and is then returned. An empty
/// problem is not reported, nor one that is the same as the last.
int DeviceLease::fail(const Failure &failure) {
    const auto &[error, problem] = failure;
    const bool denied = detail::denies_device(error);
    excluded_ = excluded_ || error == -EACCES;
    if (!problem.empty() && std::exchange(last_warning_, problem) != problem) {
        detail::warn(program_invocation_short_name + (denied ? " is refused its device: " + problem
                                                             : " runs unscheduled: " + problem));
    }
    had_grant_ = false;
    go_without_grant(denied ? State::none : State::unscheduled, retry_interval);
    return denied ? error : 0;
}

/// Makes sure that there is a task client for the device's unit, if the host has one.
DeviceLease::Failure DeviceLease::find_unit() {
    const detail::Connected host = detail::connect_shared();
    if (!host.connection) {
        if (detail::is_out_of_files(host.error)) {
            return {host.error, host.problem};
        }
        return {-EHOSTDOWN, getenv(no_host_variable) != nullptr ? "" : host.problem};
    }
    std::vector<hetsched_unit> units;
    if (const int error = host.connection->list(HETSCHED_LIST_UNITS, units)) {
        return {error, detail::explain(error)};
    }
    const hetsched_unit *unit = unit_of(device_, units);
    if (unit == nullptr) {
        return {-ENODEV, "the host has no unit for its device " + device_.id.identity() +
                             "; add it with `hetsched-ctl unit scan`"};
    }
    if (text(unit->name) != unit_) {
        unit_ = text(unit->name);
        detail::TaskRequest request;
        request.name = task_name();
        request.wanted = unit_;
        request.job = job_number();
        request.while_waiting = while_waiting_;
        client_.emplace(std::move(request), connect_shared_only);
    }
    return {};
}

/// Whether the program holds the unit through libhetsched. If so, waiting for it would deadlock.
bool DeviceLease::program_holds_unit() {
    if (!detail::library_is_loaded()) {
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
        return detail::UnitLock::exists(unit_) && !has_client(); // the lock may be the program's
    }
    const hetsched_unit *unit = unit_of(device_, units);
    const auto held = std::ranges::count_if(tasks, [&, self = getpid()](const hetsched_task &task) {
        return unit != nullptr && task.unit == unit->id && task.pid == self &&
               task.state != HETSCHED_STATE_IDLE && task.state != HETSCHED_STATE_WAITING;
    });
    return held > (granted() ? 1 : 0);
}

void DeviceLease::go_without_grant(State state, Time length) {
    release();
    state_ = state;
    retry_at_ = Clock::now() + length;
}

int DeviceLease::take() {
    if (!had_grant_ && !has_client()) {
        if (const Failure failure = find_unit(); !client_) {
            return fail(failure);
        }
    }
    if (program_holds_unit()) {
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
    const int error = has_client() ? client_->checkpoint(false) : client_->acquire();
    if (error != 0) {
        return fail({error, client_->problem()});
    }
    state_ = State::client;
    had_grant_ = granted();
    excluded_ = excluded_ && !had_grant_;
    if (excluded_) {
        return fail({-EACCES, ""});
    }
    if (had_grant_) {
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
    return client_ && client_->report(report);
}

void DeviceLease::release() {
    held_.stop();
    if (std::exchange(state_, State::none) == State::client) {
        client_->release();
    }
}

} // namespace hetsched::intercept
