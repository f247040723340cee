// SPDX-License-Identifier: MIT
#include "plan/dag.hpp"

#include <algorithm>
#include <numeric>

namespace hetsched::plan {
namespace {

std::string describe(const Workload &workload, const std::vector<TaskId> &cycle) {
    constexpr std::size_t most_named = 20;
    std::string text = "these tasks form a cycle: ";
    for (std::size_t i = 0; i < std::min(cycle.size(), most_named); ++i) {
        text += cite(workload.task_name(cycle[i])) + " -> ";
    }
    if (cycle.size() > most_named) {
        text += "(" + std::to_string(cycle.size() - most_named) + " more) -> ";
    }
    return text + cite(workload.task_name(cycle.front())) + "; remove one of its edges";
}

} // namespace

CycleError::CycleError(const Workload &workload, const std::vector<TaskId> &cycle)
    : InputError(describe(workload, cycle)), task(cycle.front()) {}

Dag::Lists::Lists(std::size_t tasks, std::span<const Edge> edges, TaskId Edge::*owner,
                  TaskId Edge::*other)
    : starts(tasks + 2), links(edges.size()) {
    for (const Edge &edge : edges) {
        ++starts[edge.*owner + 2];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    for (const Edge &edge : edges) {
        links[starts[edge.*owner + 1]++] = {edge.*other, edge.transfer};
    }
}

Dag::Dag(const Workload &workload, std::span<const Edge> edges)
    : before_(workload.tasks, edges, &Edge::to, &Edge::from),
      after_(workload.tasks, edges, &Edge::from, &Edge::to) {
    enum Mark : std::uint8_t { unseen, on_path, listed };
    std::vector<Mark> marks(workload.tasks, unseen);
    std::vector<std::uint32_t> visited(workload.tasks);
    std::vector<TaskId> path;
    order_.reserve(workload.tasks);
    for (TaskId root = 0; root < workload.tasks; ++root) {
        if (marks[root] == unseen) {
            path.push_back(root);
        }
        while (!path.empty()) {
            const TaskId task = path.back();
            marks[task] = on_path;
            if (visited[task] == before(task).size()) {
                marks[task] = listed;
                order_.push_back(task);
                path.pop_back();
                continue;
            }
            const TaskId next = before(task)[visited[task]++].task;
            if (marks[next] == on_path) {
                path.erase(path.begin(), std::ranges::find(path, next));
                std::reverse(path.begin() + 1, path.end());
                throw CycleError(workload, path);
            }
            if (marks[next] == unseen) {
                path.push_back(next);
            }
        }
    }
}

Dag Dag::reversed() const {
    Dag other = *this;
    std::swap(other.before_, other.after_);
    std::ranges::reverse(other.order_);
    return other;
}

} // namespace hetsched::plan
