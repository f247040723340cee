// SPDX-License-Identifier: MIT
// Random events against the class, with every invariant checked after each.
#pragma once

#include "unit/invariants.hpp"

#include <random>

namespace hetsched::sim {

class Storm {
  public:
    explicit Storm(u64 seed);
    Storm(const Storm &) = delete;
    Storm &operator=(const Storm &) = delete;

    void rage(unsigned events);

    /// Adds to every virtual runtime, which must change no decision.
    void shift(u64 offset);

    /// Lets every task behave, and checks that each waiter gets its turn and that nothing is left.
    void calm();

    /// A hash of who has held what, and when.
    [[nodiscard]] u64 trace() const { return trace_; }

  private:
    u64 below(u64 bound) { return random_() % bound; }
    bool one_in(u64 bound) { return below(bound) == 0; }
    Time up_to(unsigned bits) { return Time(below(u64{1} << below(bits + 1))); }

    void add_unit();
    void open_task();
    Who invent_who();
    void act(Task &task);
    void disturb(Task &task);
    void administer(Task &task);

    std::mt19937_64 random_;
    Sim sim_;
    Auditor auditor_{sim_};
    std::vector<u32> units_;
    u64 trace_ = 0;
};

} // namespace hetsched::sim
