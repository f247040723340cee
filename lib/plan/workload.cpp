// SPDX-License-Identifier: MIT
#include "plan/workload.hpp"

#include "base/utf8.hpp"

#include <fmt/core.h>

#include <cmath>

namespace hetsched::plan {
namespace {

bool is_time(double value) {
    return value >= 0 && std::isfinite(value);
}

void validate_task(const Workload &workload, TaskId task) {
    bool runs = false;
    for (UnitId unit = 0; unit < workload.units; ++unit) {
        const Cost cost = workload.cost(task, unit);
        if (!is_time(cost.init) || !is_time(cost.fini) || !(cost.compute >= 0)) {
            throw InputError(fmt::format("task '{}' has a negative or non-finite time on unit '{}'",
                                         workload.task_name(task), workload.unit_name(unit)));
        }
        runs = runs || cost.compute != never;
    }
    if (!runs) {
        throw InputError(fmt::format("task '{}' can run nowhere; give it a time on some unit",
                                     workload.task_name(task)));
    }
    if (workload.checkpoints_of(task) == 0) {
        throw InputError(
            fmt::format("task '{}' needs at least one checkpoint", workload.task_name(task)));
    }
}

} // namespace

std::string cite(std::string_view text) {
    constexpr std::size_t longest = 80;
    return '\'' + detail::printable_utf8(text, longest) + '\'';
}

TaskId Workload::add_task(std::span<const Cost> costs, std::uint32_t checkpoint_count) {
    if (costs.size() != units) {
        throw InputError(fmt::format("a task has {} costs for {} units", costs.size(), units));
    }
    for (const Cost &cost : costs) {
        if (cost.init != 0 || cost.fini != 0 || !init.empty()) {
            init.resize(compute.size());
            fini.resize(compute.size());
            init.push_back(cost.init);
            fini.push_back(cost.fini);
        }
        compute.push_back(cost.compute);
    }
    if (checkpoint_count != 1 || !checkpoints.empty()) {
        checkpoints.resize(tasks, 1);
        checkpoints.push_back(checkpoint_count);
    }
    return static_cast<TaskId>(tasks++);
}

bool Workload::divisible() const {
    return std::ranges::any_of(checkpoints, [](std::uint32_t count) { return count > 1; });
}

std::string Workload::task_name(TaskId task) const {
    return task < task_names.size() ? task_names[task] : std::to_string(task);
}

std::string Workload::unit_name(UnitId unit) const {
    return unit < unit_names.size() ? unit_names[unit] : std::to_string(unit);
}

void validate(const Workload &workload) {
    const std::size_t entries = workload.tasks * workload.units;
    if (workload.compute.size() != entries || workload.init.size() != workload.fini.size() ||
        (!workload.init.empty() && workload.init.size() != entries) ||
        (!workload.checkpoints.empty() && workload.checkpoints.size() != workload.tasks)) {
        throw InputError(fmt::format("the workload's tables do not fit {} tasks and {} units",
                                     workload.tasks, workload.units));
    }
    for (TaskId task = 0; task < workload.tasks; ++task) {
        validate_task(workload, task);
    }
    for (const Edge &edge : workload.edges) {
        if (edge.from >= workload.tasks || edge.to >= workload.tasks) {
            throw InputError(
                fmt::format("the edge from {} to {} names an unknown task", edge.from, edge.to));
        }
        if (!is_time(edge.transfer)) {
            throw InputError(
                fmt::format("the edge from '{}' to '{}' has a negative or non-finite transfer",
                            workload.task_name(edge.from), workload.task_name(edge.to)));
        }
    }
}

} // namespace hetsched::plan
