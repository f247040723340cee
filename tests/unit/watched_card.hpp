// SPDX-License-Identifier: MIT
// A card that scheduled programs share with outsiders, and a watcher that samples it late.
#pragma once

#include "unit/invariants.hpp"

#include <deque>
#include <list>

namespace hetsched::sim {

/// A program's cycle: so much work on the device, and then so long with none.
struct Cycle {
    Time work = 5ms;
    Time pause{};
};

/// How the watcher meets an excess.
enum class Response {
    report,
    stop,       ///< stops the process for as long as there is any
    duty_cycle, ///< lets it run for a part of each 100 ms, which falls as the excess grows
};

/// The driver gives each process with work an equal part of each millisecond. Gates report their
/// time in flight, divided among the tasks that the host tells them of. The watcher charges each
/// outsider four times a second. The invariants are checked after every event.
class WatchedCard : public Sim {
  public:
    enum class Kind { gate, library, outsider };
    struct User {
        Task *task = nullptr;
        Kind kind = Kind::gate;
        Cycle cycle;
        Time used{};         ///< its true device time, since measure()
        Time charged{};      ///< likewise
        Time longest_wait{}; ///< likewise, without using any
        Time most_excess{};  ///< likewise

        Time work_left{};
        Time resumes_at{};
        Time served_at{};
        Time in_flight{}; ///< since its last report
        Time reported_at{};
        double busy = 0;
        double others = 0;
        Time unsampled{};
        std::deque<Time> samples{};
        double run_fraction = 1;
    };

    /// Use is charged between `lag` and a quarter of a second more after it happens.
    explicit WatchedCard(Response response, Time lag = 750ms);

    /// Starts `count` programs, and returns the last.
    User &start(Kind kind, const Identity &identity, int count = 1, const Cycle &cycle = {});
    void end_outsiders();
    void measure(Time duration);
    /// The percentage of the measured time that the user's programs truly had, or were charged.
    [[nodiscard]] double used_by(u32 uid) const { return percent(uid, &User::used); }
    [[nodiscard]] double charged_to(u32 uid) const { return percent(uid, &User::charged); }

    const u32 id = add_unit();

  private:
    [[nodiscard]] double percent(u32 uid, Time User::*time) const;
    [[nodiscard]] bool has_work(const User &user) const;
    void step();
    void call_host(User &user);
    void sample(User &user);

    Response response_;
    Time lag_;
    Time length_{};
    u64 jobs_ = 0;
    std::list<User> users_;
    InvariantChecker checker_{*this};
};

} // namespace hetsched::sim
