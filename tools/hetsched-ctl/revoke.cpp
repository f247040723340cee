// SPDX-License-Identifier: MIT
// hetsched-ctl revoke
#include "control/command.hpp"
#include "control/format.hpp"
#include "control/host.hpp"
#include "control/parse.hpp"
#include "control/snapshot.hpp"

namespace hetsched::ctl {
namespace {

/// A holder may yield between being listed and being revoked. The command then tries again, with
/// the next holder.
constexpr int revoke_attempts = 5;

bool holds_slot(const hetsched_task &task) {
    return task.state == HETSCHED_STATE_RUNNING || task.state == HETSCHED_STATE_LATE;
}

/// Returns false if the task no longer holds a grant.
bool revoke_task(Host &host, const hetsched_task &task) {
    auto target = detail::sized<hetsched_target>();
    target.task = task.id;
    const int error = host.call(HETSCHED_REVOKE, target);
    if (error == -ESRCH || error == -ENOMSG) {
        return false;
    }
    host.check(error, "revoke the grant");
    fmt::print("revoked the {} of {} (pid {})\n", holds_slot(task) ? "grant" : "memory",
               quote(detail::text(task.name)), task.pid);
    return true;
}

void revoke(const Arguments &arguments) {
    const auto pid = arguments.parsed("--pid", parse_pid);
    const bool by_unit = arguments.has("--unit");
    if (!pid && !by_unit) {
        fail_usage("no grant is named; give --pid PID, --unit NAME, or both");
    }

    Host host;
    const std::uint32_t unit = by_unit ? host.unit(arguments.at("--unit")).id : 0;
    for (int attempt = 0; attempt < revoke_attempts; ++attempt) {
        bool revoked = false;
        for (const hetsched_task &task : host.tasks()) {
            const bool keeps_memory =
                pid && task.state != HETSCHED_STATE_WAITING && takes_memory(task);
            if ((holds_slot(task) || keeps_memory) && (!pid || task.pid == *pid) &&
                (!by_unit || task.unit == unit)) {
                revoked = revoke_task(host, task) || revoked;
            }
        }
        if (revoked) {
            return;
        }
    }
    for (const hetsched_footprint &footprint : host.footprints()) {
        if (footprint.pid == pid && footprint.bytes != 0 && !is_parked(footprint) &&
            (!by_unit || footprint.unit == unit)) {
            fail("process {0} holds no slot, and its memory cannot be revoked; `hetsched-ctl park "
                 "{0}` moves that off the device",
                 footprint.pid);
        }
    }
    fail("{} slot{}; `hetsched-ctl status` shows who does",
         pid ? fmt::format("process {} holds no", *pid) : "nobody holds a",
         by_unit ? " of " + arguments.at("--unit") : "");
}

} // namespace

Command revoke_command() {
    return {"revoke",
            "Take slots from their holders at once",
            {{"--pid", "PID", "The grants of this process"},
             {"--unit", "NAME", "The grants on this unit"}},
            revoke};
}

} // namespace hetsched::ctl
