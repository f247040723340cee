// SPDX-License-Identifier: MIT
// Simulated programs, for tests of the policy.
#pragma once

#include "support/simulated_host.hpp"

#include <deque>

namespace hetsched::sim {

/// How a job uses its unit.
struct Workload {
    Time step = 1ms;
    /// Steps before it releases, with a checkpoint between each two; zero for never.
    unsigned steps = 0;
    /// From a release to the next acquire.
    Time pause{};
    /// Exits instead of releasing, and starts again as a new task.
    bool exits = false;
    /// Spent, and hinted, whenever another task has had the unit in between.
    Time switch_cost{};
    /// Its true speed on each kind, which it measures and hints; empty for no hints.
    std::map<unsigned, u64> speed{};
};

/// A simulated program that runs a Workload. It accepts every offer and eviction.
class Job {
  public:
    Job(Sim &sim, Identity identity, Workload workload, Requirements requirements,
        std::map<u32, const Job *> &last_on);
    Job(const Job &) = delete;
    Job &operator=(const Job &) = delete;

    [[nodiscard]] Task &task() const { return *task_; }
    /// Stops the process as Ctrl-Z does; the current step is lost.
    void stop() { task_->paused = true; }
    void quit();

    Identity identity;
    Workload workload;
    Time worked{};
    std::vector<Time> waits; ///< of each acquire
    unsigned saves = 0;

  private:
    void acquire();
    void call(unsigned command, u32 flags = 0);
    void resume();
    void end_step();

    Sim &sim_;
    Requirements requirements_;
    std::map<u32, const Job *> &last_on_;
    Task *task_ = nullptr;
    Time asked_at_{};
    unsigned done_ = 0;
    bool quit_ = false;
};

/// A Sim that runs jobs and measures their shares.
class JobSim : public Sim {
  public:
    Job &start(const Identity &identity, const Workload &workload = {},
               const Requirements &requirements = {}) {
        return jobs.emplace_back(*this, identity, workload, requirements, last_on_);
    }

    /// Runs, with every job's `worked` counted from now.
    void measure(Time duration);

    /// The percentage of the measured work that these jobs did.
    [[nodiscard]] double share(const std::function<bool(const Job &)> &counted) const;
    [[nodiscard]] double share(const Job &job) const;
    [[nodiscard]] double user_share(u32 uid) const;
    /// The measured work, as a percentage of what one slot could have done.
    [[nodiscard]] double busy() const;

    std::deque<Job> jobs;

  private:
    std::map<u32, const Job *> last_on_;
    Time measured_{};
};

} // namespace hetsched::sim
