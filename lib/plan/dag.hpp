// SPDX-License-Identifier: MIT
// A workload's edges, indexed by task.
#pragma once

#include "plan/workload.hpp"

namespace hetsched::plan {

class CycleError : public InputError {
  public:
    /// Each task of `cycle` must finish before the next, and the last before the first.
    CycleError(const Workload &workload, const std::vector<TaskId> &cycle);

    TaskId task; ///< one of the cycle's
};

/// Each task's predecessors and successors, and a topological order.
class Dag {
  public:
    struct Link {
        TaskId task;
        double transfer;
    };

    /// Throws CycleError.
    explicit Dag(const Workload &workload) : Dag(workload, workload.edges) {}
    Dag(const Workload &workload, std::span<const Edge> edges);

    [[nodiscard]] std::span<const Link> before(TaskId task) const { return before_.of(task); }
    [[nodiscard]] std::span<const Link> after(TaskId task) const { return after_.of(task); }

    /// Every task after its predecessors, and otherwise as in the workload.
    [[nodiscard]] const std::vector<TaskId> &order() const { return order_; }

    [[nodiscard]] std::vector<TaskId> last_first() const {
        return {order_.rbegin(), order_.rend()};
    }

    /// With every edge turned round.
    [[nodiscard]] Dag reversed() const;

  private:
    struct Lists {
        Lists(std::size_t tasks, std::span<const Edge> edges, TaskId Edge::*owner,
              TaskId Edge::*other);

        [[nodiscard]] std::span<const Link> of(TaskId task) const {
            return {links.data() + starts[task], links.data() + starts[task + 1]};
        }

        std::vector<std::uint32_t> starts;
        std::vector<Link> links;
    };

    Lists before_;
    Lists after_;
    std::vector<TaskId> order_;
};

/// When a task's inputs are on each unit. Only the unit that holds the last of them can have them
/// sooner than the others, so two times are enough.
class Arrival {
  public:
    struct Source {
        double finish = 0;
        UnitId unit = 0;
    };

    explicit Arrival(double floor) : elsewhere_(floor), at_home_(floor) {}

    Arrival(double floor, std::span<const Dag::Link> inputs, const Source *sources)
        : Arrival(floor) {
        for (const auto &[task, transfer] : inputs) {
            const double there = sources[task].finish + transfer;
            home_ = there > elsewhere_ ? sources[task].unit : home_;
            elsewhere_ = std::max(elsewhere_, there);
        }
        at_home_ = std::max(floor, on(home_, inputs, sources));
    }

    [[nodiscard]] double on(UnitId unit) const { return unit == home_ ? at_home_ : elsewhere_; }

    static double on(UnitId unit, std::span<const Dag::Link> inputs, const Source *sources) {
        double last = 0;
        for (const auto &[task, transfer] : inputs) {
            // A factor, since a branch would often be mispredicted.
            const double paid = sources[task].unit != unit ? 1 : 0;
            last = std::max(last, sources[task].finish + paid * transfer);
        }
        return last;
    }

  private:
    double elsewhere_;
    double at_home_;
    UnitId home_ = 0;
};

} // namespace hetsched::plan
