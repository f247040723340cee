// SPDX-License-Identifier: MIT
// Making the follower's plan, from the graph and the progress as they are now.
#include "graph/follower.hpp"

namespace hetsched::detail {
namespace {

using State = plan::Ready::State;

/// Bounds the time that one review takes. Later tasks come in when half of these have ended.
constexpr std::size_t most_members = 2048;

/// The share of the remaining time that a new plan must save. Measured times are noisy, and with
/// less, tasks move to and fro.
constexpr double least_gain = 0.05;

/// What a vertex has among its open ancestors.
enum class Ancestry : std::uint8_t { nothing, members, outsiders };

} // namespace

/// Chooses what to plan: the jobs, and the functions between them, that wait for nothing whose end
/// is unknown. Planning further would leave seats reserved for tasks that cannot start.
void Follower::gather() {
    while (graph_.state(first_open_) >= State::finished) {
        ++first_open_;
    }
    const Vertex end = jobs_.rbegin()->first + 1;
    std::vector<Ancestry> ancestry(end - first_open_);
    members_.clear();
    planned_ = 0;
    for (Vertex vertex = first_open_; vertex < end; ++vertex) {
        const Ancestry from = ancestry[vertex - first_open_];
        const bool is_function = graph_.lane(vertex) == function_lane;
        if (graph_.state(vertex) >= State::finished || (is_function && from == Ancestry::nothing)) {
            continue;
        }
        const auto job = jobs_.find(vertex);
        const bool fits = members_.size() < most_members || graph_.state(vertex) == State::taken;
        const bool joins =
            (is_function || job != jobs_.end()) && from != Ancestry::outsiders && fits;
        if (joins) {
            members_.push_back(vertex);
        }
        if (job != jobs_.end()) {
            job->second.in_plan = joins;
            planned_ += joins ? 1 : 0;
        }
        graph_.for_each_successor(vertex, [&](Vertex successor) {
            if (successor < end) {
                Ancestry &to = ancestry[successor - first_open_];
                to = std::max(to, joins ? Ancestry::members : Ancestry::outsiders);
            }
        });
    }
    planned_left_ = planned_;

    workload_ = {};
    workload_.tasks = members_.size();
    workload_.units = seats_.size() + 1;
    workload_.compute.assign(workload_.tasks * workload_.units, plan::never);
    workload_.init.assign(workload_.compute.size(), 0);
    workload_.fini.assign(workload_.compute.size(), 0);
    workload_.checkpoints.assign(workload_.tasks, 1);
    for (plan::TaskId from = 0; from < members_.size(); ++from) {
        if (graph_.lane(members_[from]) == function_lane) {
            workload_.compute[from * workload_.units + seats_.size()] = 0;
        }
        graph_.for_each_successor(members_[from], [&](Vertex successor) {
            const auto to = std::ranges::lower_bound(members_, successor);
            if (to != members_.end() && *to == successor) {
                workload_.edges.push_back({from, static_cast<plan::TaskId>(to - members_.begin())});
            }
        });
    }
}

void Follower::update_costs() {
    for (std::size_t task = 0; task < members_.size(); ++task) {
        const auto job = jobs_.find(members_[task]);
        if (job == jobs_.end()) {
            continue;
        }
        workload_.checkpoints[task] = job->second.checkpoints;
        for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
            const plan::Cost here = cost(job->second, seats_[seat].unit);
            const std::size_t at = task * workload_.units + seat;
            workload_.init[at] = here.init;
            workload_.compute[at] = here.compute;
            workload_.fini[at] = here.fini;
        }
    }
}

plan::Progress Follower::progress(double now) const {
    using Task = plan::TaskProgress;
    plan::Progress progress{now, {}};
    for (const Vertex vertex : members_) {
        Task &task = progress.tasks.emplace_back(Task{Task::waiting, 0, 0, now});
        const auto found = jobs_.find(vertex);
        if (found == jobs_.end()) {
            task.state = graph_.state(vertex) >= State::finished ? Task::finished : Task::waiting;
            continue;
        }
        const Job &job = found->second;
        task.done = job.reached;
        if (job.stay) {
            // A task that is late is taken to need as long again.
            const Checkpoint next = next_checkpoint(job, *job.stay);
            task = {Task::running, job.stay->seat, next.count,
                    now + std::abs(next.at - now) - next.save};
        }
    }
    return progress;
}

void Follower::adopt(plan::Schedule schedule) {
    plan_ = std::move(schedule);
    for (Seat &seat : seats_) {
        seat.queue.clear();
    }
    for (const Vertex vertex : members_) {
        if (const auto job = jobs_.find(vertex); job != jobs_.end()) {
            job->second.pieces.clear();
        }
    }
    for (std::size_t i = 0; i < plan_.pieces.size(); ++i) {
        const plan::Piece &piece = plan_.pieces[i];
        const auto found = jobs_.find(members_[piece.task]);
        if (found == jobs_.end()) {
            continue;
        }
        Job &job = found->second;
        if (!job.stay || !job.pieces.empty()) {
            seats_[piece.unit].queue.push_back(i);
        }
        job.pieces.insert(job.pieces.begin(), i);
    }
}

void Follower::review(double now) {
    if (jobs_.empty()) {
        return;
    }
    has_news_ = false;
    if (std::exchange(must_gather_, false)) {
        gather();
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
