// SPDX-License-Identifier: MIT
// A recording in the Trace Event Format. Each unit is a process with a thread for each slot; one
// more process has a thread for each task.
#include "control/format.hpp"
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
    for (const Recording::Interval &interval : recording.intervals) {
        if (!interval.holds && interval.end == interval.start) {
            continue;
        }
        const Recording::Task &task = recording.tasks.at(interval.task);
        const std::string unit = recording.unit_name(interval.unit);
        json event{{"ph", "X"},
                   {"cat", interval.holds ? "run" : "wait"},
                   {"name", (interval.holds ? "on " : "waiting for ") + unit},
                   {"ts", us(interval.start)},
                   {"dur", us(interval.end - interval.start)},
                   {"args", {{"unit", unit}, {"pid", task.pid}, {"user", users[task.uid]}}}};
        on_task(event, interval.task);
        if (interval.holds) {
            event["cat"] = "grant";
            event["name"] = task.name;
            on_track(event, tasks_pid + interval.unit, unit, interval.slot,
                     "slot " + std::to_string(interval.slot));
        }
    }
    for (const Recording::Instant &instant : recording.instants) {
        const bool moved = instant.type == HETSCHED_EVENT_MIGRATE;
        const std::string unit = recording.unit_name(instant.unit);
        on_task({{"ph", "i"},
                 {"s", "t"},
                 {"cat", moved ? "migrate" : "revoke"},
                 {"name", moved ? "from " + recording.unit_name(instant.detail) + " to " + unit
                                : "lost " + unit + ": " + reason_text(instant.detail)},
                 {"ts", us(instant.time)}},
                instant.task);
    }
    to << "\n]}\n";
}

} // namespace hetsched::ctl
