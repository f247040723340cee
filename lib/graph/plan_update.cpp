// SPDX-License-Identifier: MIT
// Makes the executor's plan, from the graph and the progress as they are now.
#include "graph/plan_executor.hpp"

#include <queue>
#include <unordered_map>

namespace hetsched::detail {
namespace {

using State = plan::ReadyQueue::State;

/// Bounds the time that planning takes. Later tasks are planned when half of these have ended.
constexpr std::size_t most_planned = 2048;

/// The share of the remaining time that a new plan must save, after the cost of its moves. Measured
/// times are noisy, and with less, tasks move to and fro.
constexpr double least_gain = 0.05;

/// A blocked vertex, as far as select_tasks() has got with its predecessors.
struct Reached {
    std::uint32_t edges = 0;
    bool follows_plan = false;
};

} // namespace

void PlanExecutor::add_if_source(Vertex vertex) {
    const State state = graph_.state(vertex);
    if ((state == State::ready || state == State::taken) &&
        (graph_.lane(vertex) == function_lane || jobs_.contains(vertex))) {
        sources_.insert(vertex);
    }
}

void PlanExecutor::advance_sources(Vertex ended) {
    sources_.erase(ended);
    if (graph_.state(ended) == State::finished) {
        graph_.for_each_successor(ended, [&](Vertex successor) { add_if_source(successor); });
    }
}

/// Chooses what to plan: the jobs, and the functions between them, that wait for nothing whose end
/// is unknown. Planning further would leave slots reserved for tasks that cannot start.
///
/// It walks forwards from the sources, lowest vertex first, and enters a vertex once it has passed
/// all of its predecessors. So it never sees the part of the graph that cannot be planned yet.
void PlanExecutor::select_tasks() {
    for (; first_new_ < graph_.size(); ++first_new_, ++visited_) {
        add_if_source(first_new_);
    }
    std::vector<Vertex> started;
    for (const Vertex vertex : std::exchange(vertices_, {})) {
        if (const auto job = jobs_.find(vertex); job != jobs_.end()) {
            job->second.in_plan = false;
            if (graph_.state(vertex) == State::taken) {
                started.push_back(vertex);
            }
        }
    }

    const Vertex last = jobs_.rbegin()->first;
    std::unordered_map<Vertex, Reached> reached;
    std::priority_queue<Vertex, std::vector<Vertex>, std::greater<>> entered;
    auto source = sources_.begin();
    while (vertices_.size() < most_planned) {
        if (source != sources_.end() && (entered.empty() || *source < entered.top())) {
            entered.push(*source++);
        }
        if (entered.empty() || entered.top() > last) {
            break;
        }
        const Vertex vertex = entered.top();
        entered.pop();
        const bool joins = graph_.lane(vertex) != function_lane || reached[vertex].follows_plan;
        if (joins) {
            vertices_.push_back(vertex);
        }
        ++visited_;
        graph_.for_each_successor(vertex, [&](Vertex successor) {
            ++visited_;
            if (graph_.state(successor) == State::blocked &&
                (graph_.lane(successor) == function_lane || jobs_.contains(successor))) {
                Reached &next = reached[successor];
                next.follows_plan = next.follows_plan || joins;
                if (++next.edges == graph_.blockers(successor)) {
                    entered.push(successor);
                }
            }
        });
    }
    // A task that has started stays in the plan, however full that is.
    for (const Vertex vertex : started) {
        if (vertices_.empty() || vertex > vertices_.back()) {
            vertices_.push_back(vertex);
        }
    }

    planned_ = 0;
    for (const Vertex vertex : vertices_) {
        if (const auto job = jobs_.find(vertex); job != jobs_.end()) {
            job->second.in_plan = true;
            ++planned_;
        }
    }
    planned_left_ = planned_;
}

void PlanExecutor::build_workload() {
    workload_ = {};
    workload_.tasks = vertices_.size();
    workload_.units = slots_.size() + 1;
    workload_.compute.assign(workload_.tasks * workload_.units, plan::never);
    workload_.init.assign(workload_.compute.size(), 0);
    workload_.fini.assign(workload_.compute.size(), 0);
    workload_.checkpoints.assign(workload_.tasks, 1);
    for (plan::TaskId from = 0; from < vertices_.size(); ++from) {
        if (graph_.lane(vertices_[from]) == function_lane) {
            workload_.compute[from * workload_.units + slots_.size()] = 0;
        }
        graph_.for_each_successor(vertices_[from], [&](Vertex successor) {
            const auto to = std::ranges::lower_bound(vertices_, successor);
            if (to != vertices_.end() && *to == successor) {
                workload_.edges.push_back(
                    {from, static_cast<plan::TaskId>(to - vertices_.begin())});
            }
        });
    }
}

void PlanExecutor::update_costs() {
    for (std::size_t task = 0; task < vertices_.size(); ++task) {
        const auto job = jobs_.find(vertices_[task]);
        if (job == jobs_.end()) {
            continue;
        }
        workload_.checkpoints[task] = job->second.checkpoints;
        for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
            const plan::Cost here = cost(job->second, slots_[slot].unit);
            const std::size_t at = task * workload_.units + slot;
            workload_.init[at] = here.init;
            workload_.compute[at] = here.compute;
            workload_.fini[at] = here.fini;
        }
    }
}

plan::Progress PlanExecutor::progress(double now) const {
    using Task = plan::TaskProgress;
    plan::Progress progress{now, {}};
    for (const Vertex vertex : vertices_) {
        Task &task = progress.tasks.emplace_back(Task{Task::waiting, 0, 0, now});
        const auto found = jobs_.find(vertex);
        if (found == jobs_.end()) {
            task.state = graph_.state(vertex) >= State::finished ? Task::finished : Task::waiting;
            continue;
        }
        const Job &job = found->second;
        task.done = job.reached;
        if (job.running) {
            // A task that is late by some time is assumed to need that much longer.
            const Checkpoint next = next_checkpoint(job, *job.running);
            task = {Task::running, job.running->slot, next.count,
                    now + std::abs(next.at - now) - next.save};
        }
    }
    return progress;
}

void PlanExecutor::adopt(plan::Schedule schedule) {
    plan_ = std::move(schedule);
    for (SlotQueue &slot : slots_) {
        slot.queue.clear();
    }
    for (const Vertex vertex : vertices_) {
        if (const auto job = jobs_.find(vertex); job != jobs_.end()) {
            job->second.pieces.clear();
        }
    }
    for (std::size_t i = 0; i < plan_.pieces.size(); ++i) {
        const plan::Piece &piece = plan_.pieces[i];
        const auto found = jobs_.find(vertices_[piece.task]);
        if (found == jobs_.end()) {
            continue;
        }
        Job &job = found->second;
        if (!job.running || !job.pieces.empty()) {
            slots_[piece.unit].queue.push_back(i);
        }
        job.pieces.insert(job.pieces.begin(), i);
    }
}

void PlanExecutor::update_plan(double now) {
    if (jobs_.empty()) {
        return;
    }
    plan_is_stale_ = false;
    if (std::exchange(must_select_, false)) {
        select_tasks();
        build_workload();
        update_costs();
        adopt(planned_ != 0 ? plan::migheft(workload_, progress(now)) : plan::Schedule{});
        plans_ += planned_ != 0 ? 1 : 0;
    } else if (planned_left_ != 0) {
        update_costs();
        plan::Replanned result =
            plan::replan(workload_, progress(now), plan_, {.gain = least_gain});
        adopt(std::move(result.schedule));
        plans_ += result.changed ? 1 : 0;
    }
}

} // namespace hetsched::detail
