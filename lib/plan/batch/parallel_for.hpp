// SPDX-License-Identifier: MIT
#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace hetsched::plan::batch {

/// A parallel loop that is cheap enough to start for every step of a planner.
///
/// The caller works too, and waits only for items that a helper has begun: on a busy machine it
/// does them all. Helpers start at the first loop. One thread at a time may call it.
///
/// It makes do with the threads that the process may start. oneTBB throws at that limit, in its own
/// threads too, where nothing can catch it.
class ParallelFor {
  public:
    ParallelFor() = default;
    ParallelFor(const ParallelFor &) = delete;
    ParallelFor &operator=(const ParallelFor &) = delete;
    ~ParallelFor();

    /// Calls body(0) to body(count - 1), and then rethrows an exception from one of them.
    void for_each(std::size_t count, const std::function<void(std::size_t)> &body);

  private:
    void start_helpers();
    void run_helper();
    void take_items();

    /// The loop's count in the high half, and the next item in the low half. Taking an item
    /// acquires body_, which stays put until finished_ has counted that item.
    alignas(64) std::atomic<std::uint64_t> ticket_{0};
    alignas(64) std::atomic<std::size_t> finished_{0};
    const std::function<void(std::size_t)> *body_ = nullptr;
    std::mutex failure_lock_;
    std::exception_ptr failure_;
    bool started_ = false;
    std::vector<std::thread> helpers_;
};

} // namespace hetsched::plan::batch
