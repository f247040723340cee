// SPDX-License-Identifier: MIT
// Waiting for tasks to leave or reach a unit, for `migrate` and `unit drain`.
#pragma once

#include "control/command.hpp"
#include "control/host.hpp"

#include <chrono>
#include <functional>

namespace hetsched::ctl {

using Tasks = std::vector<hetsched_task>;

inline constexpr std::chrono::milliseconds task_poll_interval{10};
inline constexpr Option wait_option{"--wait", "TIME",
                                    "How long to wait for that (default 10s; 0: don't)"};

/// The value of `wait_option`, if it is given.
std::chrono::nanoseconds parse_wait(const Arguments &arguments,
                                    std::chrono::nanoseconds otherwise = std::chrono::seconds(10));

/// Waits until no task is `pending`, and returns those that still are after `timeout`. A
/// footprint counts as an idle task that takes memory.
Tasks wait_for_tasks(Host &host, std::chrono::nanoseconds timeout,
                     const std::function<bool(const hetsched_task &)> &pending);

/// "'a' (pid 1), 'b' (pid 2)", without repeats.
std::string tasks_text(const Tasks &tasks);

} // namespace hetsched::ctl
