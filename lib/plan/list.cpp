// SPDX-License-Identifier: MIT
#include "plan/list.hpp"

#include "plan/placer.hpp"
#include "plan/planners.hpp"

#include <queue>

namespace hetsched::plan {
namespace {

/// A topological order that always takes the task of highest priority among those whose
/// predecessors have been taken.
std::vector<TaskId> by_priority(const Dag &dag, const std::vector<double> &priority) {
    const auto later = [&](TaskId a, TaskId b) {
        return priority[a] != priority[b] ? priority[a] < priority[b] : a > b;
    };
    std::priority_queue<TaskId, std::vector<TaskId>, decltype(later)> ready(later);
    std::vector<std::size_t> missing(priority.size());
    for (const TaskId task : dag.order()) {
        missing[task] = dag.before(task).size();
        if (missing[task] == 0) {
            ready.push(task);
        }
    }
    std::vector<TaskId> order;
    while (!ready.empty()) {
        order.push_back(ready.top());
        ready.pop();
        for (const Dag::Link &next : dag.after(order.back())) {
            if (--missing[next.task] == 0) {
                ready.push(next.task);
            }
        }
    }
    return order;
}

std::vector<TaskId> critical_path(const Dag &dag, const std::vector<double> &ranks) {
    std::vector<TaskId> path;
    if (!ranks.empty()) {
        path.push_back(
            *std::ranges::max_element(dag.order(), {}, [&](TaskId task) { return ranks[task]; }));
    }
    while (!path.empty() && !dag.after(path.back()).empty()) {
        path.push_back(std::ranges::max(dag.after(path.back()), {}, [&](const Dag::Link &next) {
                           return next.transfer + ranks[next.task];
                       }).task);
    }
    return path;
}

/// The fastest unit for the path, among the units that run the most of it.
UnitId unit_for(const Workload &workload, const std::vector<TaskId> &path) {
    std::vector<std::pair<std::size_t, double>> missed_and_time(workload.units);
    for (const TaskId task : path) {
        for (UnitId unit = 0; unit < workload.units; ++unit) {
            if (workload.runs(task, unit)) {
                missed_and_time[unit].second += workload.time(task, unit);
            } else {
                ++missed_and_time[unit].first;
            }
        }
    }
    return std::ranges::min_element(missed_and_time) - missed_and_time.begin();
}

/// For each task and unit: the longest path from there to the end, if each later task got its best
/// unit.
std::vector<double> optimistic_costs(const Workload &workload, const Dag &dag) {
    const std::size_t units = workload.units;
    std::vector<double> table(workload.tasks * units);
    std::vector<double> through(units);
    for (const TaskId task : dag.last_first()) {
        for (UnitId unit = 0; unit < units; ++unit) {
            through[unit] = table[task * units + unit] + workload.time(task, unit);
        }
        const double least = std::ranges::min(through);
        for (const auto &[earlier, transfer] : dag.before(task)) {
            for (UnitId unit = 0; unit < units; ++unit) {
                double &cost = table[earlier * units + unit];
                cost = std::max(cost, std::min(through[unit], least + transfer));
            }
        }
    }
    return table;
}

/// Rank order accesses memory at random, which is slow once a workload outgrows the cache.
[[gnu::always_inline]] inline void prefetch(const Workload &workload, const Dag &dag,
                                            std::span<const TaskId> coming) {
    constexpr std::size_t ahead = 6;
    if (coming.size() > ahead && workload.units > 0) {
        const double *times = &workload.compute[coming[ahead] * workload.units];
        __builtin_prefetch(times);
        __builtin_prefetch(times + workload.units / 2);
        __builtin_prefetch(times + workload.units - 1);
        __builtin_prefetch(dag.before(coming[ahead]).data());
    }
}

std::vector<TaskId> heft_order(const Workload &workload, const Dag &dag, const Progress &progress) {
    return by_rank(dag, upward_ranks(dag, mean_times(workload, progress)));
}

} // namespace

std::vector<double> mean_times(const Workload &workload, const Progress &progress) {
    std::vector<double> means(workload.tasks);
    for (TaskId task = 0; task < workload.tasks; ++task) {
        const std::uint32_t all = workload.checkpoints_of(task);
        const std::uint32_t done = task < progress.tasks.size() ? progress.tasks[task].done : 0;
        double sum = 0;
        double count = 0;
        for (UnitId unit = 0; unit < workload.units; ++unit) {
            if (workload.runs(task, unit)) {
                sum += workload.time(task, unit, all - std::min(done, all));
                ++count;
            }
        }
        means[task] = count > 0 ? sum / count : 0;
    }
    return means;
}

std::vector<double> upward_ranks(const Dag &dag, std::vector<double> weights) {
    for (const TaskId task : dag.last_first()) {
        double longest = 0;
        for (const auto &[next, transfer] : dag.after(task)) {
            longest = std::max(longest, transfer + weights[next]);
        }
        weights[task] += longest;
    }
    return weights;
}

std::vector<TaskId> by_rank(const Dag &dag, const std::vector<double> &ranks) {
    std::vector<TaskId> order = dag.order();
    std::ranges::stable_sort(order, [&](TaskId a, TaskId b) { return ranks[a] > ranks[b]; });
    return order;
}

Schedule place_in_order(const Workload &workload, const Dag &dag, std::span<const TaskId> order,
                        Migration migration, const Progress &progress) {
    Placer placer(workload, dag, progress);
    const auto state = [&](TaskId task) { return progress_of(progress, task).state; };
    for (const TaskId task : order) {
        if (state(task) == TaskProgress::running && migration == Migration::no) {
            placer.keep(task);
        } else if (state(task) == TaskProgress::running && migration == Migration::running_first) {
            placer.place_or_split(task);
        }
    }
    for (std::size_t i = 0; i < order.size(); ++i) {
        const TaskId task = order[i];
        prefetch(workload, dag, order.subspan(i));
        if (state(task) == TaskProgress::waiting && migration == Migration::no) {
            placer.place(task);
        } else if (state(task) == TaskProgress::waiting ||
                   (state(task) == TaskProgress::running && migration == Migration::in_order)) {
            placer.place_or_split(task);
        }
    }
    return std::move(placer).finish();
}

Schedule heft(const Workload &workload, const Progress &progress) {
    const Dag dag(workload);
    return place_in_order(workload, dag, heft_order(workload, dag, progress), Migration::no,
                          progress);
}

Schedule migheft(const Workload &workload, const Dag &dag, const Progress &progress) {
    const std::vector<TaskId> order = heft_order(workload, dag, progress);
    Schedule best = place_in_order(workload, dag, order, Migration::no, progress);
    const auto consider = [&](Migration migration) {
        Schedule other = place_in_order(workload, dag, order, migration, progress);
        if (other.makespan() < best.makespan() * (1 - rounding)) {
            best = std::move(other);
        }
    };
    if (workload.divisible()) {
        consider(Migration::running_first);
        if (std::ranges::count(progress.tasks, TaskProgress::running, &TaskProgress::state) != 0) {
            consider(Migration::in_order);
        }
    }
    return best;
}

Schedule cpop(const Workload &workload, const Dag &dag) {
    const std::vector<double> means = mean_times(workload);
    std::vector<double> priority = upward_ranks(dag, means);
    const std::vector<TaskId> path = critical_path(dag, priority);
    const UnitId path_unit = unit_for(workload, path);
    std::vector<bool> pinned(workload.tasks);
    for (const TaskId task : path) {
        pinned[task] = workload.runs(task, path_unit);
    }
    std::vector<double> downward(workload.tasks);
    for (const TaskId task : dag.order()) {
        for (const auto &[earlier, transfer] : dag.before(task)) {
            downward[task] =
                std::max(downward[task], downward[earlier] + means[earlier] + transfer);
        }
        priority[task] += downward[task];
    }

    const Progress none;
    Placer placer(workload, dag, none);
    for (const TaskId task : by_priority(dag, priority)) {
        if (pinned[task]) {
            placer.place_on(task, path_unit);
        } else {
            placer.place(task);
        }
    }
    return std::move(placer).finish();
}

Schedule peft(const Workload &workload, const Dag &dag) {
    // Without edges the table is all zeros, and as large as the workload.
    const auto table =
        workload.edges.empty() ? std::vector<double>() : optimistic_costs(workload, dag);
    std::vector<double> priority(workload.tasks);
    for (std::size_t at = 0; at < table.size(); ++at) {
        priority[at / workload.units] += table[at];
    }
    const Progress none;
    Placer placer(workload, dag, none);
    for (const TaskId task : by_priority(dag, priority)) {
        placer.place(task, table.empty() ? nullptr : &table[task * workload.units]);
    }
    return std::move(placer).finish();
}

Schedule heft(const Workload &workload) {
    return heft(workload, {});
}

Schedule migheft(const Workload &workload, const Progress &progress) {
    return migheft(workload, Dag(workload), progress);
}

Schedule migheft(const Workload &workload) {
    return migheft(workload, Progress{});
}

Schedule cpop(const Workload &workload) {
    return cpop(workload, Dag(workload));
}

Schedule peft(const Workload &workload) {
    return peft(workload, Dag(workload));
}

} // namespace hetsched::plan
