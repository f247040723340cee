// SPDX-License-Identifier: MIT
// The totals of `hetsched-ctl run --stats`, which every process under it adds to.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <string>

namespace hetsched::intercept {

/// Counters in memory that all of those processes share.
struct RunStats {
    std::atomic<std::uint64_t> launches;
    std::atomic<std::uint64_t> unscheduled; ///< those of the launches that had no grant
    std::atomic<std::uint64_t> held_ns;
    std::atomic<std::uint64_t> waited_ns;
    std::atomic<std::uint64_t> grants;

    /// The totals that the environment names, or else private ones that nobody reads. They are
    /// never unmapped.
    static RunStats &inherited();

    /// Makes totals that last as long as this process, and names them in the environment. Children
    /// reach them through /proc, so no file is left behind, and a child may close every descriptor.
    /// Throws std::system_error.
    static RunStats &create();

    void add(const RunStats &other);
};

/// A stopwatch that adds its running time to a total. One thread at a time starts and stops it. Any
/// thread may call flush(), even in a signal handler.
class Stopwatch {
  public:
    explicit Stopwatch(std::atomic<std::uint64_t> &total_ns) : total_ns_(total_ns) {}

    void start();
    void stop();

    /// Brings the total up to date.
    void flush();

  private:
    using Clock = std::chrono::steady_clock;
    static constexpr Clock::time_point stopped{};

    std::atomic<std::uint64_t> &total_ns_;
    std::atomic<Clock::time_point> since_ = stopped;
};

} // namespace hetsched::intercept
