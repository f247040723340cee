// SPDX-License-Identifier: MIT
// hetsched-ctl migrate
#include "hetsched-ctl/common/command.hpp"
#include "hetsched-ctl/common/host.hpp"
#include "hetsched-ctl/common/parse.hpp"
#include "hetsched-ctl/common/task_wait.hpp"

#include <limits>
#include <set>
#include <thread>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;

/// Asks the host to move each of the process's tasks. Returns the ids of those that will move, or
/// are on the unit already.
std::set<std::uint64_t> request_migrations(Host &host, std::int32_t pid, const hetsched_unit &unit,
                                           Tasks &immovable) {
    std::set<std::uint64_t> moving;
    for (const hetsched_task &task : host.tasks()) {
        if (task.pid != pid) {
            continue;
        }
        if (task.unit == unit.id && task.state != HETSCHED_STATE_IDLE) {
            moving.insert(task.id);
            continue;
        }
        auto target = detail::sized<hetsched_target>();
        target.task = task.id;
        target.unit = unit.id;
        if (const int error = host.call(HETSCHED_MIGRATE, target); error == -EXDEV) {
            immovable.push_back(task);
        } else if (error != -ESRCH && error != -ENOMSG) {
            host.check(error, "move the task");
            moving.insert(task.id);
        }
    }
    return moving;
}

void migrate(const Arguments &arguments) {
    const auto pid = static_cast<std::int32_t>(
        parse_number("PID", arguments.at("PID"), 1, std::numeric_limits<std::int32_t>::max()));
    const std::string &name = arguments.at("UNIT");
    const auto timeout = parse_wait(arguments);

    Host host;
    const hetsched_unit unit = host.unit(name);
    Tasks immovable;
    std::set<std::uint64_t> moving;
    // A task that is writing its state file has no grant for a moment.
    for (int attempt = 0; attempt < 20 && moving.empty() && immovable.empty(); ++attempt) {
        std::this_thread::sleep_for(attempt == 0 ? 0ms : task_poll_interval);
        moving = request_migrations(host, pid, unit, immovable);
    }
    if (!immovable.empty()) {
        fail("{} cannot move to {}: it does not migrate, has no code for that unit, was started "
             "for others, or does not fit; choose another unit",
             tasks_text(immovable), name);
    }
    if (moving.empty()) {
        fail("process {} has no task that runs or waits; `hetsched-ctl status` shows who has", pid);
    }
    const Tasks slow = wait_for_tasks(host, timeout, [&](const hetsched_task &task) {
        return moving.contains(task.id) && task.unit != unit.id;
    });
    if (!slow.empty() && timeout != 0s) {
        fail("{} has not moved yet, and will at its next checkpoint; `hetsched-ctl status` shows "
             "where it is",
             tasks_text(slow));
    }
    fmt::print("process {} {} to {}\n", pid, slow.empty() ? "has moved" : "will move", name);
}

} // namespace

Command migrate_command() {
    return {"migrate",
            "Move a process's tasks to a unit",
            {{"PID", "", "The process", true}, {"UNIT", "", "The unit's name", true}, wait_option},
            migrate};
}

} // namespace hetsched::ctl
