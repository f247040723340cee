// SPDX-License-Identifier: MIT
// Simulated unmodified programs, whose tasks overlap, for tests of the policy.
#pragma once

#include "unit/invariants.hpp"
#include "unit/job.hpp"

namespace hetsched::sim {

/// How a process uses its unit. It always has more to do.
struct Load {
    /// The part of the device that it uses if it never waits. At 1 it saturates the device.
    double demand = 1;
    /// From being asked to yield until it does.
    Time yields_after{};
    /// Makes no progress, and says so after a while, unless all of its job's tasks run.
    bool coupled = false;
};

/// A process with one overlapping task, which reports and yields as the gate does.
struct Process {
    Task *task = nullptr;
    Load load;
    Time worked{};       ///< device time that made progress
    Time granted{};      ///< time with a grant
    Time in_slot{};      ///< of that, with a slot
    Time longest_wait{}; ///< without progress

    Time unreported{};
    Time asked_for{};
    Time waited{};
    Time stalled_for{};
    Time reported_at{};
    bool fresh = true; ///< its grant is owed one step

    [[nodiscard]] bool runs() const { return task->holds() && !task->blocked && !task->paused; }
    [[nodiscard]] bool sees(u32 flag) const { return (task->page_sharing & flag) != 0; }
};

/// A JobSim that also runs processes, and checks the invariants after every event. A device
/// divides its time equally among the processes that have work, as drivers do.
class ProcessSim : public JobSim {
  public:
    ProcessSim();

    Process &launch(u32 uid, u32 unit, const Load &load = {}, u64 job = 0);
    /// Runs, with every process's figures counted from now.
    void measure(Time duration);
    /// The percentage of one device that the user's processes and jobs had.
    [[nodiscard]] double used_by(u32 uid) const;
    [[nodiscard]] double percent(Time time) const { return 100.0 * time / length_; }

    std::deque<Process> processes;
    /// Called once for each millisecond.
    std::function<void()> each_step;

  private:
    void step();
    void run_device(u32 unit);
    void call_host(Process &process);
    [[nodiscard]] bool is_stalled(const Process &process) const;
    [[nodiscard]] std::vector<u32> unit_ids();

    InvariantChecker checker_{*this};
    Time length_{};
    u64 last_job_ = 1000;
};

} // namespace hetsched::sim
