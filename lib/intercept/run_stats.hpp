// SPDX-License-Identifier: MIT
// The totals of `hetsched-ctl run --stats`, which every process under it adds to.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>

namespace hetsched::intercept {

struct RunStats {
    std::atomic<std::uint64_t> launches;
    std::atomic<std::uint64_t> unscheduled; ///< those of the launches that had no grant
    std::atomic<std::uint64_t> held_ns;
    std::atomic<std::uint64_t> waited_ns;
    std::atomic<std::uint64_t> grants;

    /// The one that the environment names, else one that nobody reads. It is never unmapped.
    static RunStats &inherited();

    /// Makes one that lasts as long as this process, and names it in the environment. Children
    /// reach it through /proc, so it leaves no file and survives their closing every descriptor.
    /// Throws std::system_error.
    static RunStats &create();

    void add(const RunStats &other);
};

/// Adds the time for which it runs to a total. One thread at a time starts and stops it; any may
/// settle it, in a signal handler too.
class Stopwatch {
  public:
    explicit Stopwatch(std::atomic<std::uint64_t> &total_ns) : total_ns_(total_ns) {}

    void start();
    void stop();

    /// Brings the total up to date.
    void settle();

  private:
    using Clock = std::chrono::steady_clock;
    static constexpr Clock::time_point stopped{};

    std::atomic<std::uint64_t> &total_ns_;
    std::atomic<Clock::time_point> since_ = stopped;
};

} // namespace hetsched::intercept
