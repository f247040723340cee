// SPDX-License-Identifier: MIT
// Plans and starts those of a graph's tasks that have estimates.
#pragma once

#include "graph/progress_rate.hpp"
#include "plan/ready.hpp"
#include "plan/replan.hpp"

#include <hetsched/options.hpp>

#include <deque>
#include <map>
#include <set>

namespace hetsched::detail {

using Vertex = plan::ReadyQueue::Vertex;

/// The ready queue's lane for plain functions, which take no time in a plan.
inline constexpr unsigned function_lane = 0;

/// A state machine that makes, executes and updates the plan: events and the time in seconds go in,
/// and decisions come out. Not thread-safe.
///
/// It takes from the plan only the order and where tasks are split, never start times: a piece
/// starts as soon as it is first in its slot's queue and its task can run.
class PlanExecutor {
  public:
    struct Launch {
        Vertex task;
        unsigned unit;
    };

    /// `graph` holds the dependencies; the caller updates it before each call. `slots` has a count
    /// for each unit.
    PlanExecutor(const plan::ReadyQueue &graph, std::span<const unsigned> slots, bool replan);

    /// `costs` has an entry for each unit.
    void add(Vertex task, std::vector<plan::Cost> costs, std::uint32_t checkpoints);

    /// A task to run now. It is under way until paused() or forget().
    std::optional<Launch> next(double now);

    /// Returns the unit for the task's next step, or nothing if it is to stop and wait.
    std::optional<unsigned> stepped(Vertex task, Progress progress, double now);

    /// The task has stopped as it was told.
    void paused(Vertex task);

    /// The task has ended, or goes on outside the plan. It need not have been added.
    void forget(Vertex task, double now);

    /// Cheaper than forget(), since a function's end never calls for a new plan.
    void function_finished(Vertex function) { advance_sources(function); }

    /// Whether update_plan() is worth calling. While is_busy(), that can become true with no event,
    /// because a task is late.
    [[nodiscard]] bool needs_plan_update(double now) const;
    [[nodiscard]] bool is_busy() const;
    void update_plan(double now);

    [[nodiscard]] std::uint64_t plans() const { return plans_; }

    /// The vertices that have been looked at to choose what to plan, over all plans.
    [[nodiscard]] std::uint64_t visited() const { return visited_; }

  private:
    /// A piece that holds its slot.
    struct RunningPiece {
        plan::UnitId slot;
        ProgressRate rate;
    };

    struct Job {
        std::vector<plan::Cost> declared; ///< for each unit
        std::vector<double> measured;     ///< compute times for each unit; 0 until known
        std::uint32_t checkpoints;
        std::uint32_t reached = 0; ///< fewer than `checkpoints`
        double share = 0;          ///< the fraction of its steps that is done
        bool under_way = false;
        bool in_plan = false;
        std::optional<RunningPiece> running{};
        std::vector<std::size_t> pieces{}; ///< those still to do or being done, the last first
    };

    /// One slot of a unit, and the pieces that are planned for it.
    struct SlotQueue {
        unsigned unit;
        std::optional<Vertex> holder{};
        std::deque<std::size_t> queue{}; ///< of pieces; those of forgotten tasks are skipped
    };

    struct Checkpoint {
        std::uint32_t count;
        double at;   ///< when the task should report it
        double save; ///< the part of that time which is the task's last save
    };

    // plan_executor.cpp
    [[nodiscard]] plan::Cost cost(const Job &job, unsigned unit) const;
    [[nodiscard]] Checkpoint next_checkpoint(const Job &job, const RunningPiece &running) const;
    std::optional<std::size_t> first_in_queue(SlotQueue &slot);
    void occupy_slot(Vertex task, Job &job, double now);
    void release_slot(Job &job, double share, double now);

    // plan_update.cpp
    void add_if_source(Vertex vertex);
    void advance_sources(Vertex ended);
    void select_tasks();
    void build_workload();
    void update_costs();
    [[nodiscard]] plan::Progress progress(double now) const;
    void adopt(plan::Schedule schedule);

    const plan::ReadyQueue &graph_;
    bool replan_;
    std::vector<SlotQueue> slots_;
    std::vector<double> slowdown_; ///< for each unit: recent times over their estimates
    std::map<Vertex, Job> jobs_;
    std::set<Vertex> sources_; ///< the jobs and functions that wait for nothing, and have not ended
    Vertex first_new_ = 0;     ///< no selection has seen this vertex, or any later one

    std::vector<Vertex> vertices_; ///< the vertex of each task of workload_
    plan::Workload workload_;      ///< its units are the slots, and one more for functions
    plan::Schedule plan_;
    std::size_t planned_ = 0;      ///< jobs that select_tasks() put in the plan
    std::size_t planned_left_ = 0; ///< those of them that are not forgotten yet
    bool must_select_ = false;
    bool plan_is_stale_ = false;
    std::uint64_t plans_ = 0;
    std::uint64_t visited_ = 0;
};

} // namespace hetsched::detail
