// SPDX-License-Identifier: MIT
// hetsched-ctl migrate, and hetsched-ctl unit drain | undrain

#include "hetsched-ctl/common/command.hpp"
#include "hetsched-ctl/common/format.hpp"
#include "hetsched-ctl/common/host.hpp"
#include "hetsched-ctl/common/parse.hpp"

#include <limits>
#include <set>
#include <thread>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;
using detail::text;
using Tasks = std::vector<hetsched_task>;

constexpr auto poll_interval = 10ms;
const Option wait_option{"--wait", "TIME", "How long to wait for that (default 10s; 0: don't)"};

std::chrono::nanoseconds parse_wait(const Arguments &arguments) {
    const auto parse = [](const std::string &option, const std::string &value) {
        return std::chrono::nanoseconds(value == "0" ? 0 : parse_duration(option, value, 0s, 24h));
    };
    return arguments.parsed("--wait", parse).value_or(10s);
}

/// Waits until no task is `pending`, and returns those that still are when the time is up.
template <typename Pending>
Tasks await(Host &host, std::chrono::nanoseconds patience, Pending pending) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (;; std::this_thread::sleep_for(poll_interval)) {
        Tasks tasks = host.tasks();
        std::erase_if(tasks, std::not_fn(pending));
        if (tasks.empty() || std::chrono::steady_clock::now() >= deadline) {
            return tasks;
        }
    }
}

std::string describe(const Tasks &tasks) {
    std::string words;
    for (const hetsched_task &task : tasks) {
        words += fmt::format("{}{} (pid {})", words.empty() ? "" : ", ", quote(text(task.name)),
                             task.pid);
    }
    return words;
}

/// Orders the move of each of the process's tasks, and returns those that are on their way.
std::set<std::uint64_t> order_moves(Host &host, std::int32_t pid, const hetsched_unit &unit,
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
    const auto patience = parse_wait(arguments);

    Host host;
    const hetsched_unit unit = host.unit(name);
    Tasks immovable;
    std::set<std::uint64_t> moving;
    // A task that is writing its state file has no grant for a moment.
    for (int attempt = 0; attempt < 20 && moving.empty() && immovable.empty(); ++attempt) {
        std::this_thread::sleep_for(attempt == 0 ? 0ms : poll_interval);
        moving = order_moves(host, pid, unit, immovable);
    }
    if (!immovable.empty()) {
        fail("{} cannot move to {}: it does not migrate, has no code for that unit, was started "
             "for others, or does not fit; choose another unit",
             describe(immovable), name);
    }
    if (moving.empty()) {
        fail("process {} has no task that runs or waits; `hetsched-ctl status` shows who has", pid);
    }
    const Tasks slow = await(host, patience, [&](const hetsched_task &task) {
        return moving.contains(task.id) && task.unit != unit.id;
    });
    if (!slow.empty() && patience != 0s) {
        fail("{} has not moved yet, and will at its next checkpoint; `hetsched-ctl status` shows "
             "where it is",
             describe(slow));
    }
    fmt::print("process {} {} to {}\n", pid, slow.empty() ? "has moved" : "will move", name);
}

hetsched_unit set_draining(Host &host, const std::string &name, bool draining) {
    hetsched_unit unit = host.unit(name);
    unit.flags = (unit.flags & ~HETSCHED_UNIT_DRAINING) | (draining ? HETSCHED_UNIT_DRAINING : 0);
    host.check(host.call(HETSCHED_UNIT_SET, unit), "change unit " + name);
    return unit;
}

void drain(const Arguments &arguments) {
    const std::string &name = arguments.at("NAME");
    const auto patience = parse_wait(arguments);
    Host host;
    const hetsched_unit unit = set_draining(host, name, true);
    const Tasks left = await(host, patience, [&](const hetsched_task &task) {
        return task.unit == unit.id && (task.state != HETSCHED_STATE_IDLE || takes_memory(task));
    });
    if (!left.empty() && patience != 0s) {
        fail("{} is draining, but still has {}; tasks that can go nowhere else stay until they end",
             name, describe(left));
    }
    fmt::print("{0} is {1}; `hetsched-ctl unit undrain {0}` puts it back in use\n", name,
               left.empty() ? "drained" : "draining");
}

void undrain(const Arguments &arguments) {
    Host host;
    set_draining(host, arguments.at("NAME"), false);
}

} // namespace

Command migrate_command() {
    return {"migrate",
            "Move a process's tasks to a unit",
            {{"PID", "", "The process", true}, {"UNIT", "", "The unit's name", true}, wait_option},
            migrate};
}

Command with_draining(Command unit) {
    const Option name{"NAME", "", "The unit's name", true};
    unit.subcommands.push_back(
        {"drain", "Move away every task that can go elsewhere", {name, wait_option}, drain});
    unit.subcommands.push_back({"undrain", "Let tasks come back", {name}, undrain});
    return unit;
}

} // namespace hetsched::ctl
