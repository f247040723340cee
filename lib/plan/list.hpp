// SPDX-License-Identifier: MIT
// The stages of the list schedulers, for callers that plan one graph many times.
#pragma once

#include "plan/dag.hpp"
#include "plan/replan.hpp"

namespace hetsched::plan {

/// For each task, the mean time of what is left of it, over the units that run it.
std::vector<double> mean_times(const Workload &workload, const Progress &progress = {});

/// Each task's weight, plus the largest rank with transfer among its successors.
std::vector<double> upward_ranks(const Dag &dag, std::vector<double> weights);

/// The tasks, highest rank first. No task may rank below one of its successors.
std::vector<TaskId> by_rank(const Dag &dag, const std::vector<double> &ranks);

enum class Migration {
    no,
    running_first, ///< running tasks choose before the others do
    in_order,      ///< a running task may lose its unit to one that comes before it
};

/// Places what is left of each task, in that order, where it finishes first.
Schedule place_in_order(const Workload &workload, const Dag &dag, std::span<const TaskId> order,
                        Migration migration, const Progress &progress = {});

Schedule migheft(const Workload &workload, const Dag &dag, const Progress &progress);
Schedule cpop(const Workload &workload, const Dag &dag);
Schedule peft(const Workload &workload, const Dag &dag);

} // namespace hetsched::plan
