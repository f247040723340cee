// SPDX-License-Identifier: MIT
// Each unit is a process with a thread for each slot; one more process has a thread for each task.
#include "hetsched-ctl/common/format.hpp"
#include "hetsched-ctl/common/task_text.hpp"
#include "hetsched-ctl/trace/recording.hpp"

#include <nlohmann/json.hpp>

#include <ostream>
#include <set>

namespace hetsched::ctl {

void write_json(const Recording &recording, std::ostream &to) {
    using nlohmann::json;
    constexpr std::uint32_t tasks_pid = 1;
    const char *separator = "\n";
    const auto emit = [&](const json &event) { to << std::exchange(separator, ",\n") << event; };
    const auto us = [](std::int64_t ns) { return static_cast<double>(ns) / 1e3; };

    // Perfetto takes a thread's id to be unique among all processes.
    std::map<std::pair<std::uint32_t, std::uint64_t>, std::size_t> threads;
    std::set<std::uint32_t> processes;
    const auto on_track = [&](json event, std::uint32_t pid, const std::string &process,
                              std::uint64_t key, const std::string &thread) {
        const auto [track, is_new] = threads.try_emplace({pid, key}, threads.size() + 1'000'000);
        const auto name = [&, tid = track->second](const char *what, const std::string &words) {
            emit({{"ph", "M"},
                  {"name", what},
                  {"pid", pid},
                  {"tid", tid},
                  {"args", {{"name", words}}}});
        };
        if (processes.insert(pid).second) {
            name("process_name", process);
        }
        if (is_new) {
            name("thread_name", thread);
        }
        event["pid"] = pid;
        event["tid"] = track->second;
        emit(event);
    };
    const auto on_task = [&](json event, std::uint64_t id) {
        const Recording::Task &task = recording.tasks.at(id);
        on_track(std::move(event), tasks_pid, "tasks", id,
                 task.name + " (pid " + std::to_string(task.pid) + ')');
    };

    std::map<std::uint32_t, std::string> users;
    for (const auto &[id, task] : recording.tasks) {
        if (!users.contains(task.uid)) {
            users[task.uid] = printable(user_name(task.uid));
        }
    }

    to << R"({"displayTimeUnit": "ms", "traceEvents": [)";
    for (const Recording::Stretch &stretch : recording.stretches) {
        if (!stretch.holds && stretch.end == stretch.start) {
            continue;
        }
        const Recording::Task &task = recording.tasks.at(stretch.task);
        const std::string unit = recording.unit_name(stretch.unit);
        json event{{"ph", "X"},
                   {"cat", stretch.holds ? "run" : "wait"},
                   {"name", (stretch.holds ? "on " : "waiting for ") + unit},
                   {"ts", us(stretch.start)},
                   {"dur", us(stretch.end - stretch.start)},
                   {"args", {{"unit", unit}, {"pid", task.pid}, {"user", users[task.uid]}}}};
        on_task(event, stretch.task);
        if (stretch.holds) {
            event["cat"] = "grant";
            event["name"] = task.name;
            on_track(event, tasks_pid + stretch.unit, unit, stretch.slot,
                     "slot " + std::to_string(stretch.slot));
        }
    }
    for (const Recording::Mark &mark : recording.marks) {
        const bool moved = mark.type == HETSCHED_EVENT_MIGRATE;
        const std::string unit = recording.unit_name(mark.unit);
        on_task({{"ph", "i"},
                 {"s", "t"},
                 {"cat", moved ? "migrate" : "revoke"},
                 {"name", moved ? "from " + recording.unit_name(mark.detail) + " to " + unit
                                : "lost " + unit + ": " + reason_text(mark.detail)},
                 {"ts", us(mark.time)}},
                mark.task);
    }
    to << "\n]}\n";
}

} // namespace hetsched::ctl
