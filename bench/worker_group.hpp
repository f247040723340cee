// SPDX-License-Identifier: MIT
#pragma once

#include "bench/fixture.hpp"

#include <array>
#include <atomic>

namespace hetsched::bench {

/// How a worker uses the unit.
struct WorkPattern {
    Time step = 1ms;
    /// Steps for each grant, with a checkpoint after each but the last; zero for no end.
    unsigned steps = 0;
    /// Each grant is taken by a new process.
    bool forks = false;
    /// After its first step, it holds nothing until the measurement begins.
    bool sleeps = false;
};

/// Processes that compete for one slot, and time their own steps.
class WorkerGroup {
  public:
    /// Starts a worker, and returns once it has done a step. Its work counts for `party`, which is
    /// below 4.
    const Process &add(unsigned party, const WorkPattern &pattern,
                       const support::Options &options = {});

    void measure(Time length);
    /// Ends every worker, and checks that all went well.
    void finish();

    /// The party's percentage of the measured work.
    [[nodiscard]] double share(unsigned party) const;
    /// The percentage of the measured time in which a step was running.
    [[nodiscard]] double busy() const;
    /// Since the start: all steps, and those that began while another was under way.
    [[nodiscard]] double steps() const { return counters_->steps; }
    [[nodiscard]] double overlaps() const { return counters_->overlaps; }

  private:
    struct SharedCounters {
        std::atomic<Time> begin, end;
        std::array<std::atomic<Time::rep>, 4> worked;
        std::atomic<unsigned> started, stepping, steps, overlaps;
        std::atomic<bool> over;
    };

    void step(unsigned party, Time length) const;
    void hold(unsigned party, const WorkPattern &pattern) const;
    void work(unsigned party, const WorkPattern &pattern) const;
    [[nodiscard]] double total() const;

    Shared<SharedCounters> counters_;
    std::vector<Process> workers_;
};

} // namespace hetsched::bench
