// SPDX-License-Identifier: MIT
// A program's behaviour, played on the made-up clock.
#pragma once

#include "support/simulated_host.hpp"

#include <deque>

namespace hetsched::sim {

struct Habit {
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

/// Accepts every offer and eviction.
class Job {
  public:
    Job(Sim &sim, Who who, Habit habit, Needs needs, std::map<u32, const Job *> &last_on);
    Job(const Job &) = delete;
    Job &operator=(const Job &) = delete;

    [[nodiscard]] Task &task() const { return *task_; }
    /// As Ctrl-Z does; its step under way is lost.
    void stop() { task_->paused = true; }
    void quit();

    Who who;
    Habit habit;
    Time worked{};
    std::vector<Time> waits; ///< of each acquire
    unsigned saves = 0;

  private:
    void acquire();
    void call(unsigned command, u32 flags = 0);
    void resume();
    void end_step();

    Sim &sim_;
    Needs needs_;
    std::map<u32, const Job *> &last_on_;
    Task *task_ = nullptr;
    Time asked_at_{};
    unsigned done_ = 0;
    bool quit_ = false;
};

/// A Sim with jobs.
class Lab : public Sim {
  public:
    Job &start(const Who &who, const Habit &habit = {}, const Needs &needs = {}) {
        return jobs.emplace_back(*this, who, habit, needs, last_on_);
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
