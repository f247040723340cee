// SPDX-License-Identifier: MIT
// A plan in a form that is easy to change, and the times that follow from it.
#pragma once

#include "plan/dag.hpp"
#include "plan/schedule.hpp"

namespace hetsched::plan::search {

/// Stands for the unit on which the task would finish first.
inline constexpr UnitId any_unit = ~UnitId{0};

/// A piece without its times. A task has one main step, which finishes it. A task that is split
/// also has a head start: an earlier step that runs its first checkpoints.
struct Step {
    TaskId task;
    UnitId unit;
    bool head_start = false;

    /// A head start's checkpoints. With 0 it runs as many as delay nothing: it ends in time for the
    /// next step on its unit, or for when its main step's unit becomes free.
    std::uint32_t cut = 0;
};

/// Each step after those that it waits for. Each unit takes its steps in this order.
using Sequence = std::vector<Step>;

/// For a schedule with at most two pieces of a task.
Sequence sequence_of(const Workload &workload, const Schedule &schedule);

/// Turns a sequence into start and finish times.
class Decoder {
  public:
    Decoder(const Workload &workload, const Dag &dag);

    /// The makespan; or `never`, as soon as it is sure to pass `limit`.
    double run(const Sequence &sequence, double limit = never);

    Schedule schedule(const Sequence &sequence);

    /// After a whole run: the root mean square of the times at which the units end.
    [[nodiscard]] double spread() const;

  private:
    static constexpr TaskId no_task = ~TaskId{0};

    struct HeadStart {
        UnitId unit = any_unit; ///< any_unit: the task has none
        std::uint32_t done = 0;
        double start = 0;
        double finish = 0;
    };

    template <bool divisible> double decode(const Sequence &sequence, double limit);
    void begin_head_start(const Step &step);
    void end_head_start(UnitId unit, double until);
    void commit_head_start(TaskId task, std::uint32_t count);
    UnitId soonest_unit(TaskId task, double &ready) const;

    const Workload &workload_;
    const Dag &dag_;
    bool divisible_;
    std::vector<double> times_; ///< of whole tasks, as Workload::compute
    std::vector<double> tails_;

    std::vector<double> free_;             ///< for each unit
    std::vector<TaskId> open_head_starts_; ///< for each unit: whose head start has no end yet
    std::vector<HeadStart> head_starts_;
    std::vector<Arrival::Source> ends_; ///< of each task's main step
    std::vector<Piece> *pieces_ = nullptr;
};

} // namespace hetsched::plan::search
