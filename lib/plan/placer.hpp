// SPDX-License-Identifier: MIT
// What the list schedulers share: a plan that grows one task at a time, filling idle gaps.
#pragma once

#include "plan/dag.hpp"
#include "plan/replan.hpp"
#include "plan/timeline.hpp"

namespace hetsched::plan {

/// Builds a plan by insertion. A task must be placed after its predecessors. All three arguments
/// must outlive the placer.
class Placer {
  public:
    Placer(const Workload &workload, const Dag &dag, const Progress &progress);

    /// Places the task unsplit, where it finishes first. `penalty`, if given, is added to each
    /// unit's finish.
    void place(TaskId task, const double *penalty = nullptr);
    void place_on(TaskId task, UnitId unit);

    /// Places it unsplit or in two pieces, whichever finishes first. A running task may stay or
    /// move.
    void place_or_split(TaskId task);

    /// Lets a running task end where it is. It comes before any other placement on that unit.
    void keep(TaskId task);

    [[nodiscard]] Schedule finish() &&;

  private:
    /// An idle gap on a unit, as one task could use it.
    struct UsableGap {
        UnitId unit = 0;
        bool continues = false; ///< it extends the task's running piece, with no init or fini
        double open = 0;
        double close = never;
        std::uint32_t capacity = 0; ///< in checkpoints
    };

    struct Choice {
        double finish = never;
        UsableGap last{};
        UsableGap first{};
        std::uint32_t cut = 0; ///< checkpoints in `first`; 0 for a single piece
    };

    [[nodiscard]] std::uint32_t left(TaskId task) const;
    [[nodiscard]] Arrival arrival(TaskId task) const;
    [[nodiscard]] double length(TaskId task, const UsableGap &gap, std::uint32_t count) const;
    [[nodiscard]] std::uint32_t fitting(TaskId task, const UsableGap &gap, double until) const;
    [[nodiscard]] std::optional<UsableGap> continuation(TaskId task) const;
    [[nodiscard]] Choice whole(TaskId task, const Arrival &inputs, const double *penalty) const;
    void collect_gaps(TaskId task, const Arrival &inputs, double deadline);
    void try_cuts(TaskId task, const UsableGap &first, const UsableGap &last, Choice &best) const;
    void commit(TaskId task, const Choice &choice);
    void occupy(TaskId task, const UsableGap &gap, std::uint32_t first, std::uint32_t count);

    const Workload &workload_;
    const Dag &dag_;
    const Progress &progress_;
    std::vector<Timeline> timelines_;
    std::vector<Arrival::Source> ends_; ///< of each task's latest piece
    std::vector<Piece> pieces_;         ///< first those of the running tasks
    std::size_t running_count_ = 0;
    std::vector<std::optional<std::size_t>> extendable_; ///< for each unit: its running piece
    std::vector<UsableGap> gaps_;
};

/// The units and tasks at the start of a plan, given the progress so far.
struct InitialState {
    /// Throws InputError for progress that does not fit the workload.
    InitialState(const Workload &workload, const Progress &progress);

    std::vector<double> free;          ///< when each unit is free, if its task left at once
    std::vector<Arrival::Source> ends; ///< for each task that has begun, likewise
    std::vector<Piece> running_pieces; ///< for each running task, a piece of no checkpoints
};

inline TaskProgress progress_of(const Progress &progress, TaskId task) {
    return progress.tasks.empty() ? TaskProgress{} : progress.tasks[task];
}

/// A task that has begun has its inputs, and takes them along in its state.
inline bool has_begun(const TaskProgress &task) {
    return task.state != TaskProgress::waiting || task.done != 0;
}

} // namespace hetsched::plan
