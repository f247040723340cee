// SPDX-License-Identifier: MIT
// Makes, follows and remakes the plan for a graph's tasks that have estimates. It is a state
// machine: events and the time in seconds go in, decisions come out. Not thread-safe.
#pragma once

#include "graph/pace.hpp"
#include "plan/ready.hpp"
#include "plan/replan.hpp"

#include <hetsched/options.hpp>

#include <deque>
#include <map>

namespace hetsched::detail {

using Vertex = plan::Ready::Vertex;

/// Ready's lane for plain functions, which take no time in a plan.
inline constexpr unsigned function_lane = 0;

/// The plan gives an order and cuts, never start times: a piece starts as soon as it is first in
/// its seat's queue and its task is free. A seat is one slot of a unit.
class Follower {
  public:
    struct Launch {
        Vertex task;
        unsigned unit;
    };

    /// `graph` tells the dependencies, and is up to date before each call.
    Follower(const plan::Ready &graph, std::span<const unsigned> slots, bool replan);

    /// With a cost for each unit.
    void add(Vertex task, std::vector<plan::Cost> costs, std::uint32_t checkpoints);

    /// A task to run now. It is under way until paused() or forget().
    std::optional<Launch> next(double now);

    /// Returns the unit for the task's next step, or nothing if it is to stop and wait.
    std::optional<unsigned> stepped(Vertex task, Progress progress, double now);

    /// The task has stopped as it was told.
    void paused(Vertex task);

    /// The task has ended, or goes on outside the plan. It need not be one of ours.
    void forget(Vertex task, double now);

    /// Whether review() is worth calling. That can become true by the time passing, if is_busy().
    [[nodiscard]] bool wants_review(double now) const;
    [[nodiscard]] bool is_busy() const;
    void review(double now);

    [[nodiscard]] std::uint64_t plans() const { return plans_; }

  private:
    struct Stay {
        plan::UnitId seat;
        Pace pace;
    };

    struct Job {
        std::vector<plan::Cost> declared; ///< for each unit
        std::vector<double> measured;     ///< compute times for each unit; 0 until known
        std::uint32_t checkpoints;
        std::uint32_t reached = 0; ///< fewer than `checkpoints`
        double share = 0;
        bool under_way = false;
        bool in_plan = false;
        std::optional<Stay> stay{};
        std::vector<std::size_t> pieces{}; ///< those still to do or being done, the last first
    };

    struct Seat {
        unsigned unit;
        std::optional<Vertex> holder{};
        std::deque<std::size_t> queue{}; ///< of pieces; those of forgotten tasks are skipped
    };

    struct Checkpoint {
        std::uint32_t count;
        double at;   ///< when we should hear of it
        double save; ///< the part of that time which is the task's last save
    };

    // follower.cpp
    [[nodiscard]] plan::Cost cost(const Job &job, unsigned unit) const;
    [[nodiscard]] Checkpoint next_checkpoint(const Job &job, const Stay &stay) const;
    std::optional<std::size_t> first_in_queue(Seat &seat);
    void sit(Vertex task, Job &job, double now);
    void leave(Job &job, double share, double now);

    // review.cpp
    void gather();
    void update_costs();
    [[nodiscard]] plan::Progress progress(double now) const;
    void adopt(plan::Schedule schedule);

    const plan::Ready &graph_;
    bool replan_;
    std::vector<Seat> seats_;
    std::vector<double> slowness_; ///< for each unit: recent times over their estimates
    std::map<Vertex, Job> jobs_;

    std::vector<Vertex> members_; ///< for each task of the workload
    plan::Workload workload_;     ///< its units are the seats, and one more for functions
    plan::Schedule plan_;
    std::size_t planned_ = 0;      ///< jobs in the plan when it was gathered
    std::size_t planned_left_ = 0; ///< those of them that are still known
    Vertex first_open_ = 0;
    bool must_gather_ = false;
    bool has_news_ = false;
    std::uint64_t plans_ = 0;
};

} // namespace hetsched::detail
