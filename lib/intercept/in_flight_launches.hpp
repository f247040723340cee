// SPDX-License-Identifier: MIT
// The launches in flight on one device, how long they should take, and whether they progress.
#pragma once

#include "intercept/kernel_times.hpp"

#include <deque>
#include <vector>

namespace hetsched::intercept {

/// How the device is shared at the moment, which decides how long work may take.
struct Crowd {
    double others = 0; ///< how many other processes have work on the device, on average

    /// How many times longer a long kernel takes than it would alone.
    [[nodiscard]] double slowdown() const { return 1 + others; }
    /// The longest wait for the driver to come back to this process.
    [[nodiscard]] Time round() const;
};

/// The launches that have not been seen to end, oldest first. A launch with a Work is an Item. One
/// without is counted in the next Item, or until then in the tail. It calls no Work, and has no
/// clock or lock.
class InFlightLaunches {
  public:
    struct Item {
        Launch launch;
        const void *lane; ///< null if its launches end in any order
        Time cost;        ///< with the launches before it that had no Work
        std::optional<Time> typical;
        std::optional<Clock::time_point> first_at; ///< when the call returned, for a new kernel
        std::unique_ptr<Work> work;
        // For whoever polls. References to items stay valid until retire().
        bool done = false;
        bool flushed = false;
        std::optional<bool> wakes{};
        std::optional<Time> duration{};
    };

    /// Launches share an item until it costs `step`, and a few are timed.
    Watch watch_for(const Launch &launch, Time step, Clock::time_point now);

    /// Returns the launch's predicted cost. If there is none, it counts as `unknown`.
    std::optional<Time> add(const Launch &launch, const void *lane, std::unique_ptr<Work> work,
                            Time unknown, Clock::time_point now);

    /// Learns from the items that are done among the first `count`, and moves their Work to `out`.
    void retire(std::size_t count, const Crowd &crowd, Clock::time_point now,
                std::vector<std::unique_ptr<Work>> &out);

    /// The oldest work begins now: nothing was in flight, or what was has ended.
    void restart(Clock::time_point now);
    /// Every lane is idle.
    void clear_tail(Clock::time_point now);
    /// A launch that has no item has ended.
    void backlog_moved(Clock::time_point now);

    /// Whether the oldest work is taking longer than its predicted cost can explain.
    [[nodiscard]] bool overdue(const Crowd &crowd, Clock::time_point now) const;

    /// When the oldest work should be taken to wait for something, perhaps for a later launch.
    [[nodiscard]] Clock::time_point stalls_at(const Crowd &crowd) const;

    /// Marks the oldest work as stalled, until it ends.
    void set_stalled(Clock::time_point now) { stalled_ = stalled_.value_or(now); }
    /// A launch goes by while the oldest work is stalled.
    void let_by(Clock::time_point now) { stalled_ = now; }
    [[nodiscard]] bool stalled() const { return stalled_.has_value(); }

    [[nodiscard]] Time cost() const { return load_ + tail_; }

    /// The device time that the launches still need.
    [[nodiscard]] Time remaining(Clock::time_point now) const;

    /// How many of the oldest items must end to leave at most `count` that take at most `load`.
    [[nodiscard]] std::size_t excess(Time load, std::size_t count) const;

    /// When the oldest `count` items should be done.
    [[nodiscard]] Clock::time_point due(std::size_t count) const;

    [[nodiscard]] Clock::time_point began() const { return began_; }
    [[nodiscard]] std::size_t size() const { return items_.size(); }
    Item &operator[](std::size_t index) { return items_[index]; }

  private:
    void learn(const Item &item, const Crowd &crowd, Clock::time_point now);

    std::deque<Item> items_;
    Time load_{}; ///< of the items
    Time tail_{};
    Clock::time_point began_; ///< when the oldest work became the oldest
    Clock::time_point backlog_moved_at_;
    Time backlog_step_{}; ///< between the last two calls of backlog_moved()
    Clock::time_point timed_at_;
    unsigned doubts_ = 0; ///< launches to time, because some prediction was far too low
    /// While the oldest work is stalled: since when, or since the last launch that was let by.
    std::optional<Clock::time_point> stalled_;
    KernelTimes times_;
};

} // namespace hetsched::intercept
