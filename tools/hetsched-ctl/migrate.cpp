// SPDX-License-Identifier: MIT
// hetsched-ctl migrate
#include "control/command.hpp"
#include "control/host.hpp"
#include "control/parse.hpp"
#include "hetsched-ctl/common/task_wait.hpp"

#include <unistd.h>

#include <algorithm>
#include <thread>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;

/// A process's tasks, by the host's answer.
struct Orders {
    Tasks moving;
    Tasks immovable;
    bool any_there = false; ///< on the unit already

    [[nodiscard]] bool empty() const { return moving.empty() && immovable.empty() && !any_there; }
};

bool has_task(const Tasks &tasks, const hetsched_task &task) {
    return std::ranges::find(tasks, task.id, &hetsched_task::id) != tasks.end();
}

Orders request_migrations(Host &host, std::int32_t pid, const hetsched_unit &unit) {
    Orders orders;
    for (const hetsched_task &task : host.tasks()) {
        if (task.pid != pid) {
            continue;
        }
        if (task.unit == unit.id && task.state != HETSCHED_STATE_IDLE) {
            orders.any_there = true;
            continue;
        }
        auto target = detail::sized<hetsched_target>();
        target.task = task.id;
        target.unit = unit.id;
        if (const int error = host.call(HETSCHED_MIGRATE, target); error == -EXDEV) {
            orders.immovable.push_back(task);
        } else if (error == -EPERM && task.uid != geteuid()) {
            fail("cannot move {}: permission denied, since it is user {}'s; run this as that user, "
                 "or as root",
                 tasks_text({task}), task.uid);
        } else if (error != -ESRCH && error != -ENOMSG) {
            host.check(error, "move the task");
            orders.moving.push_back(task);
        }
    }
    return orders;
}

/// A portable job's further workers on the CPU are tasks with the job's name. They cannot move, but
/// they end when the job does move.
bool may_be_a_helper(const hetsched_task &task, const Orders &orders) {
    return std::ranges::any_of(orders.moving, [&](const hetsched_task &job) {
        return job.unit == task.unit && detail::text(job.name) == detail::text(task.name);
    });
}

void refuse_if_any(const Tasks &immovable, const hetsched_unit &unit) {
    if (!immovable.empty()) {
        fail("{} cannot move to {}: {}it does not migrate, has no code for that unit, was started "
             "for others, {}or does not fit; choose another unit",
             tasks_text(immovable), detail::text(unit.name),
             (unit.flags & HETSCHED_UNIT_DRAINING) != 0
                 ? "only an administrator can move a task to a draining unit. Otherwise "
                 : "",
             (unit.flags & HETSCHED_UNIT_RESTRICTED) != 0 ? "is not in the unit's group, " : "");
    }
}

void migrate(const Arguments &arguments) {
    const auto pid = parse_pid("PID", arguments.at("PID"));
    const std::string &name = arguments.at("UNIT");
    const auto timeout = parse_wait(arguments);

    Host host;
    const hetsched_unit unit = host.unit(name);
    Orders orders;
    // A task that is writing its state file has no grant for a moment.
    for (int attempt = 0; attempt < 20 && orders.empty(); ++attempt) {
        std::this_thread::sleep_for(attempt == 0 ? 0ms : task_poll_interval);
        orders = request_migrations(host, pid, unit);
    }
    if (orders.empty()) {
        if (std::ranges::count(host.footprints(), pid, &hetsched_footprint::pid) != 0) {
            fail("process {0} has no task that runs or waits, and its memory cannot move to "
                 "another unit; `hetsched-ctl park {0}` moves that to host memory",
                 pid);
        }
        fail("process {} has no task that runs or waits; `hetsched-ctl status` shows who has", pid);
    }
    Tasks stuck = orders.immovable;
    std::erase_if(stuck, [&](const hetsched_task &task) { return may_be_a_helper(task, orders); });
    refuse_if_any(stuck, unit);

    const Tasks left = wait_for_tasks(host, timeout, [&](const hetsched_task &task) {
        return task.unit != unit.id &&
               (has_task(orders.moving, task) ||
                (has_task(orders.immovable, task) && task.state != HETSCHED_STATE_IDLE));
    });
    if (!left.empty() && timeout != 0s) {
        // Helpers stay until their job has its new grant.
        if (std::ranges::none_of(host.tasks(), [&](const hetsched_task &task) {
                return has_task(orders.moving, task) &&
                       (task.unit != unit.id || task.state == HETSCHED_STATE_WAITING);
            })) {
            refuse_if_any(left, unit);
        }
        fail("{} has not moved yet, and will at its next checkpoint; `hetsched-ctl status` shows "
             "where it is",
             tasks_text(left));
    }
    fmt::print("process {} {} to {}\n", pid, left.empty() ? "has moved" : "will move", name);
}

} // namespace

Command migrate_command() {
    return {"migrate",
            "Move a process's tasks to a unit",
            {{"PID", "", "The process", true}, {"UNIT", "", "The unit's name", true}, wait_option},
            migrate};
}

} // namespace hetsched::ctl
