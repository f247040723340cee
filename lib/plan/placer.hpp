// SPDX-License-Identifier: MIT
// What the list schedulers share: a plan that grows one task at a time, filling idle gaps.
#pragma once

#include "plan/dag.hpp"
#include "plan/replan.hpp"
#include "plan/timeline.hpp"

namespace hetsched::plan {

/// A task is placed after its predecessors. All three arguments must outlive the placer.
class Placer {
  public:
    Placer(const Workload &workload, const Dag &dag, const Progress &progress);

    /// Whole, where it finishes first. `penalty`, if given, is added to each unit's finish.
    void place(TaskId task, const double *penalty = nullptr);
    void place_on(TaskId task, UnitId unit);

    /// Whole or in two pieces, whichever finishes first. A running task may stay or move.
    void place_or_split(TaskId task);

    /// Lets a running task end where it is. It comes before any other placement on that unit.
    void keep(TaskId task);

    [[nodiscard]] Schedule finish() &&;

  private:
    /// A gap, as one task could use it.
    struct Slot {
        UnitId unit = 0;
        bool continues = false; ///< it lengthens the task's present stay, at no further overhead
        double open = 0;
        double close = never;
        std::uint32_t holds = 0; ///< checkpoints
    };

    struct Choice {
        double finish = never;
        Slot last{};
        Slot first{};
        std::uint32_t cut = 0; ///< checkpoints in `first`; 0 for a single piece
    };

    [[nodiscard]] std::uint32_t left(TaskId task) const;
    [[nodiscard]] Arrival arrival(TaskId task) const;
    [[nodiscard]] double length(TaskId task, const Slot &slot, std::uint32_t count) const;
    [[nodiscard]] std::uint32_t fitting(TaskId task, const Slot &slot, double until) const;
    [[nodiscard]] std::optional<Slot> continuation(TaskId task) const;
    [[nodiscard]] Choice whole(TaskId task, const Arrival &inputs, const double *penalty) const;
    void collect_slots(TaskId task, const Arrival &inputs, double deadline);
    void try_cuts(TaskId task, const Slot &first, const Slot &last, Choice &best) const;
    void commit(TaskId task, const Choice &choice);
    void occupy(TaskId task, const Slot &slot, std::uint32_t first, std::uint32_t count);

    const Workload &workload_;
    const Dag &dag_;
    const Progress &progress_;
    std::vector<Timeline> timelines_;
    std::vector<Arrival::Source> ends_; ///< of each task's latest piece
    std::vector<Piece> pieces_;         ///< first the stays of the running tasks
    std::size_t stays_ = 0;
    std::vector<std::optional<std::size_t>> open_stay_; ///< for each unit: one that can still grow
    std::vector<Slot> slots_;
};

/// What the start of a plan owes to the progress so far.
struct Outset {
    /// Throws InputError for progress that does not fit the workload.
    Outset(const Workload &workload, const Progress &progress);

    std::vector<double> free;          ///< for each unit, if its task left at once
    std::vector<Arrival::Source> ends; ///< for each task that has begun, likewise
    std::vector<Piece> stays;          ///< for each running task, a piece of no checkpoints
};

inline TaskProgress progress_of(const Progress &progress, TaskId task) {
    return progress.tasks.empty() ? TaskProgress{} : progress.tasks[task];
}

/// A task that has begun has its inputs, and takes them along in its state.
inline bool has_begun(const TaskProgress &task) {
    return task.state != TaskProgress::waiting || task.done != 0;
}

} // namespace hetsched::plan
