// SPDX-License-Identifier: MIT
// Planning again while a workload runs. The workload holds the estimates as they are now.
#pragma once

#include "plan/schedule.hpp"

#include <optional>

namespace hetsched::plan {

struct TaskProgress {
    enum State : std::uint8_t {
        waiting,  ///< on no unit; if `done` is not 0, its state is saved by time `at`
        running,  ///< holds `unit`, with its init paid and `done` checkpoints passed by time `at`
        finished, ///< ended on `unit` at time `at`; also for one that failed or was cancelled
    };
    State state = waiting;
    UnitId unit = 0;
    std::uint32_t done = 0; ///< at most the task's checkpoints; less than that if waiting
    double at = 0;          ///< may be later than Progress::now
};

/// How far a workload has got. At most one task runs on a unit: a device with several slots is
/// several units.
struct Progress {
    double now = 0;
    std::vector<TaskProgress> tasks;  ///< for each task, or empty if none has started
    std::vector<double> busy_until{}; ///< for each unit, or empty: other work, or a fini
};

// The plans below hold what is left to do, on the clock of Progress::now. A running task's first
// piece is on its unit, first in that unit's queue, and has no init. If the task is to leave at
// once, that piece has no checkpoints and is only the fini.

/// HEFT's plan for the rest. Running tasks stay where they are.
Schedule heft(const Workload &workload, const Progress &progress);

/// The shorter of HEFT's plan and MigHEFT's, in which a running task may move.
Schedule migheft(const Workload &workload, const Progress &progress);

/// What is left of `plan`, with the same units, cuts and queues, and its times brought up to date.
/// A task that is found running elsewhere than planned ends there. One that the plan lacks comes
/// last, so no planned task may depend on it.
Schedule retime(const Workload &workload, const Progress &progress, const Schedule &plan);

struct Replanning {
    bool migrate = true; ///< false: HEFT alone
    double gain = 0.01;  ///< the share of the remaining time that a new plan must save
};

struct Replanned {
    Schedule schedule; ///< to be followed from now on, in either case
    bool changed;      ///< false: it is retime()'s
};

/// Plans the rest again, and adopts the new plan only if it wins after the cost of moving.
Replanned replan(const Workload &workload, const Progress &progress, const Schedule &plan,
                 const Replanning &how = {});

} // namespace hetsched::plan
