// SPDX-License-Identifier: MIT
// A workload without edges as the batch planners' matrix, and their result as a schedule.
#pragma once

#include "plan/batch/batch.hpp"
#include "plan/schedule.hpp"

namespace hetsched::plan {

/// The matrix of each task's whole time on each unit. The workload must outlive it. The times are
/// copied only if they have an init or a fini.
class WholeTimes {
  public:
    explicit WholeTimes(const Workload &workload) : workload_(workload) {
        for (std::size_t at = 0; at < workload.init.size(); ++at) {
            sums_.push_back(workload.init[at] + workload.compute[at] + workload.fini[at]);
        }
    }

    [[nodiscard]] batch::Matrix matrix() const {
        return {sums_.empty() ? workload_.compute : sums_, workload_.tasks, workload_.units};
    }

    /// In the order in which the tasks were chosen.
    [[nodiscard]] Schedule schedule(const batch::Schedule &assignments) const {
        Schedule schedule;
        for (const auto &[task, unit, start, finish] : assignments) {
            schedule.pieces.push_back(
                {task, unit, 0, workload_.checkpoints_of(task), start, finish});
        }
        return schedule;
    }

  private:
    const Workload &workload_;
    std::vector<double> sums_;
};

} // namespace hetsched::plan
