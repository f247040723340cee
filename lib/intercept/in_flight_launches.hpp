// SPDX-License-Identifier: MIT
// The launches in flight on one device, and how long they should take.
#pragma once

#include "intercept/gate.hpp"

#include <array>
#include <chrono>
#include <deque>
#include <optional>
#include <vector>

namespace hetsched::intercept {

using Clock = std::chrono::steady_clock;
using Time = std::chrono::nanoseconds;

/// Recent times of launches, in a table of fixed size.
class Costs {
  public:
    /// From launches of the same code and size; else from the same code's last, scaled up.
    [[nodiscard]] std::optional<Time> predict(const Launch &launch) const;
    void learn(const Launch &launch, Time taken);

  private:
    struct Entry {
        std::uint64_t code = 0;
        std::uint64_t size = 0; ///< zero in an unused entry
        Time cost{};
    };
    static constexpr unsigned bits = 10;
    static std::size_t slot(std::uint64_t code, std::uint64_t size);

    std::array<Entry, 1U << bits> by_size_{};
    std::array<Entry, 1U << bits> by_code_{};
};

/// The launches that have not been seen to end, oldest first. Their times are measured between the
/// moments at which they are seen to be done, since a driver's own figures can be dummies. It calls
/// no Work, and has no clock or lock.
class InFlightLaunches {
  public:
    struct Item {
        Launch launch;
        Time cost;
        Clock::time_point since;
        std::unique_ptr<Work> work;
        bool overdue = false;
        bool lasting = false;
        // For whoever polls. References to items stay valid until retire().
        bool done = false;
        bool flushed = false;
        std::optional<bool> wakes{};
    };

    /// `unknown` is the cost of code that has not been measured. Returns the cost assumed.
    Time add(Launch launch, std::unique_ptr<Work> work, Time unknown, Clock::time_point now);

    /// Learns from the items that are done among the first `count`, and moves their Work to `out`.
    void retire(std::size_t count, Clock::time_point now, std::vector<std::unique_ptr<Work>> &out);

    /// How many of the oldest must end to leave at most `count` that take at most `load`, or else
    /// at most `least`.
    [[nodiscard]] std::size_t excess(Time load, std::size_t count, std::size_t least) const;

    /// When the oldest `count` should be done.
    [[nodiscard]] Clock::time_point due(std::size_t count) const;

    /// When the oldest began, as far as is known; with none, when the last was seen to end.
    [[nodiscard]] Clock::time_point progress() const;

    /// Leaves the time until `now` out of what is learnt.
    void restart(Clock::time_point now) { progress_ = now; }

    /// Stops expecting what is in flight to end by itself. Any of it that a later launch then
    /// overtakes is lasting: it may run for as long as the program does.
    void give_up(Clock::time_point now);
    [[nodiscard]] std::size_t lasting() const { return lasting_; }

    [[nodiscard]] std::size_t size() const { return items_.size(); }
    [[nodiscard]] Time load() const { return load_; }
    Item &operator[](std::size_t index) { return items_[index]; }

  private:
    std::deque<Item> items_;
    Time load_{};
    std::size_t lasting_ = 0;
    Clock::time_point progress_;
    Costs costs_;
};

} // namespace hetsched::intercept
