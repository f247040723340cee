// SPDX-License-Identifier: MIT
#include "hetsched-ctl/common/task_wait.hpp"

#include "control/format.hpp"
#include "control/parse.hpp"

#include <thread>

namespace hetsched::ctl {

std::chrono::nanoseconds parse_wait(const Arguments &arguments,
                                    std::chrono::nanoseconds otherwise) {
    using namespace std::chrono_literals;
    const auto parse = [](const std::string &option, const std::string &value) {
        return std::chrono::nanoseconds(value == "0" ? 0 : parse_duration(option, value, 0s, 24h));
    };
    return arguments.parsed(wait_option.name, parse).value_or(otherwise);
}

Tasks wait_for_tasks(Host &host, std::chrono::nanoseconds timeout,
                     const std::function<bool(const hetsched_task &)> &pending) {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    for (;; std::this_thread::sleep_for(task_poll_interval)) {
        Tasks tasks = host.tasks();
        std::ranges::transform(host.footprints(), std::back_inserter(tasks), as_task);
        std::erase_if(tasks, std::not_fn(pending));
        if (tasks.empty() || std::chrono::steady_clock::now() >= deadline) {
            return tasks;
        }
    }
}

std::string tasks_text(const Tasks &tasks) {
    std::string words;
    for (const hetsched_task &task : tasks) {
        const auto one = fmt::format("{} (pid {})", quote(detail::text(task.name)), task.pid);
        if (words.find(one) == std::string::npos) {
            words.append(words.empty() ? "" : ", ").append(one);
        }
    }
    return words;
}

} // namespace hetsched::ctl
