// SPDX-License-Identifier: MIT
// Processes that compete for one slot, and time their own steps.
#pragma once

#include "rig.hpp"

#include <array>
#include <atomic>

namespace hetsched::bench {

struct Habit {
    Time step = 1ms;
    /// Steps for each grant, with a checkpoint after each but the last; zero for no end.
    unsigned steps = 0;
    /// Each grant is taken by a new process.
    bool forks = false;
    /// After its first step, it holds nothing until the measurement begins.
    bool sleeps = false;
};

class Crew {
  public:
    /// Returns once the member has done a step. Its work counts for `side`, which is below 4.
    const Process &add(unsigned side, const Habit &habit, const support::Options &options = {});

    void measure(Time length);
    /// Ends every member, and checks that all went well.
    void finish();

    /// Of the work measured, in percent.
    [[nodiscard]] double share(unsigned side) const;
    [[nodiscard]] double busy() const;
    /// Since the start: all steps, and those that began while another was under way.
    [[nodiscard]] double steps() const { return board_->steps; }
    [[nodiscard]] double overlaps() const { return board_->overlaps; }

  private:
    struct Board {
        std::atomic<Time> begin, end;
        std::array<std::atomic<Time::rep>, 4> worked;
        std::atomic<unsigned> started, stepping, steps, overlaps;
        std::atomic<bool> over;
    };

    void step(unsigned side, Time length) const;
    void hold(unsigned side, const Habit &habit) const;
    void work(unsigned side, const Habit &habit) const;
    [[nodiscard]] double total() const;

    Shared<Board> board_;
    std::vector<Process> members_;
};

} // namespace hetsched::bench
