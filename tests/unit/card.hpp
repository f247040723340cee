// SPDX-License-Identifier: MIT
// A card's memory on the simulated clock, and programs that use it through their footprints.
#pragma once

#include "unit/invariants.hpp"

#include <deque>
#include <optional>

namespace hetsched::sim {

inline constexpr u64 GB = 1'000'000'000;

class Card;

/// A process that behaves as the gate does. It parks at 3 GB/s and restores at 7 GB/s, and makes
/// no call meanwhile. A restore that finds too little room throws.
class Program {
  public:
    Program(Card &card, Task &task);
    Program(const Program &) = delete;
    Program &operator=(const Program &) = delete;

    /// Begins an allocation, whose outcome appears in `result`.
    void allocate(u64 bytes, bool patient = false);
    /// Does nothing unless the program can run.
    void release(u64 bytes);
    /// A busy program uses the device whenever it is resident, and needs it whenever it is not.
    void set_busy(bool busy);
    void stop();
    void resume();
    /// The driver frees the memory `delay` after the host has seen the process end.
    void exit(Time delay = {});

    [[nodiscard]] Task &task() const { return *task_; }
    [[nodiscard]] u64 bytes() const { return bytes_; }
    [[nodiscard]] bool allocating() const { return pending_ != 0; }
    [[nodiscard]] bool resident() const { return place_ == Place::resident; }
    [[nodiscard]] bool parking() const { return place_ == Place::parking; }
    [[nodiscard]] bool parked() const { return place_ == Place::parked; }
    [[nodiscard]] bool restoring() const { return place_ == Place::restoring; }
    [[nodiscard]] bool working() const { return task_ != nullptr && busy_ && can_run(); }

    Time latency = 100us; ///< from reading what is free until the host gets the call
    u32 obstacle = HETSCHED_OBSTACLE_NONE;
    Time claimed_swap{};
    bool by_count = false;
    bool deaf = false; ///< runs, but makes no calls
    unsigned failing_parks = 0;

    std::optional<u32> result; ///< an enum hetsched_room, once the allocation has ended
    Time ended_at{};
    hetsched_memory reply{};
    unsigned calls = 0;
    unsigned parks = 0;
    unsigned attempts = 0; ///< to park
    Time worked{};         ///< its part of the device's time

  private:
    enum class Place { resident, parking, parked, restoring };

    [[nodiscard]] bool can_run() const { return resident() && !allocating() && !task_->paused; }
    [[nodiscard]] hetsched_memory state();
    void later(Time delay, std::function<void()> step);
    void call_in(Time delay);
    void call();
    void answer(const hetsched_memory &sent);
    void take(bool granted);
    void finish(u32 room);
    void park();
    void restore();

    Card &card_;
    Task *task_;
    Place place_ = Place::resident;
    u64 bytes_ = 0;
    u64 on_card_ = 0;
    u64 allowance_ = 0;
    u64 pending_ = 0;
    bool patient_ = false;
    bool with_figure_ = false;
    bool taking_ = false;
    bool busy_ = false;
    bool unparked_ = false;
    bool occupied_ = false; ///< the thread that makes the calls
    u32 failure_ = HETSCHED_OBSTACLE_NONE;
    Time used_at_;
    Time call_at_ = Time::max();
    std::vector<std::function<void()>> held_; ///< steps that came due while it was stopped
};

/// A host with one unit, whose card has 100 GB. It checks the footprints' invariants at each event.
class Card : public Sim {
  public:
    explicit Card(const Unit &config = {});

    Program &start(const Identity &identity = {}, u64 job_limit = 0);
    /// Starts a program that has allocated `bytes`.
    Program &start_with(u64 bytes, const Identity &identity = {}, bool busy = false);
    /// Runs until the program's allocation has ended, and returns how.
    u32 outcome(Program &program, Time limit = 1h);
    u32 allocate(Program &program, u64 bytes, bool patient = false);
    void run_until(const std::function<bool()> &done, Time limit = 1h);
    /// Runs, and divides the time among those that work. Returns the part in which any did.
    double measure(Time duration);
    int park(const Program &program, u32 flags = 0);

    /// A call for a footprint that the test plays by hand.
    hetsched_memory call(Task &task, hetsched_memory state);
    [[nodiscard]] hetsched_usage usage();
    [[nodiscard]] hetsched_footprint listed(const Task &task);
    [[nodiscard]] u64 free() const { return 100 * GB - used; }

    const u32 id;
    u64 used = 0; ///< a test may add to it, for an outsider
    std::deque<Program> programs;
};

} // namespace hetsched::sim
