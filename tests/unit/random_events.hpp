// SPDX-License-Identifier: MIT
// Random events against the policy, with every invariant checked after each.
#pragma once

#include "unit/invariants.hpp"

#include <random>

namespace hetsched::sim {

/// The most that a sequence has of each thing.
struct Scale {
    std::size_t tasks = 14;
    u32 users = 4;
    u32 slots = 4;
    u64 memory = 100;        ///< of a unit; a task has up to 100
    unsigned time_bits = 31; ///< of a hold limit, or about that of a wait
};

/// A seeded sequence of program, process and administrator actions on a Sim.
class RandomEvents {
  public:
    explicit RandomEvents(u64 seed, const Scale &scale = {});
    RandomEvents(const RandomEvents &) = delete;
    RandomEvents &operator=(const RandomEvents &) = delete;

    void run(unsigned events);

    /// Adds a unit with the most slots, opens the most tasks, and has them all acquire.
    void crowd();

    /// Has the policy pause after so much work, and other calls come before it has finished.
    void hurry(u32 max_work);

    /// Adds to every virtual runtime, which must change no decision.
    void shift(u64 offset);

    /// Lets every task finish, and checks that no waiter starves and that nothing leaks.
    void drain();

    [[nodiscard]] Sim &sim() { return sim_; }

    /// A hash of who has held what, and when.
    [[nodiscard]] u64 trace() const { return trace_; }

  protected:
    u64 below(u64 bound) { return random_() % bound; }
    bool one_in(u64 bound) { return below(bound) == 0; }
    Time up_to(unsigned bits) { return Time(below(u64{1} << below(bits + 1))); }

    void add_unit();
    void set_slots(u32 unit, u32 slots);
    u32 random_overrun();
    Requirements random_requirements();
    void open_task();
    Identity random_identity();
    void report(Task &task);
    void charge(Task &task);
    void exchange(Task &task);
    void act(Task &task);
    void disturb(Task &task);
    void administer(Task &task);
    void change_rule();
    void forget_rules();
    void outwait_stopped_user();

    Scale scale_;
    std::mt19937_64 random_;
    u64 overlapping_ = below(4);           ///< so many tasks in three are overlapping ones
    u64 footprints_ = below(2) * below(6); ///< and so many in eight are footprints
    u64 outsiders_ = below(2) * below(4);  ///< or outsiders
    Sim sim_;
    InvariantChecker checker_{sim_};
    std::vector<u32> units_;
    u32 wide_ = 0; ///< the unit that crowd() added
    u64 trace_ = 0;
};

} // namespace hetsched::sim
