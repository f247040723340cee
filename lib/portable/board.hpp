// SPDX-License-Identifier: MIT
// Hands out the pieces of the current launch to the members of a crew, each of which is a task that
// holds a slot. A member has a piece only within a step, so one that waits for its turn holds
// nobody up.
#pragma once

#include "portable/executor.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace hetsched::portable::detail {

/// Thread-safe.
class Board {
  public:
    /// One member, for as long as it is loaded.
    struct Hand {
        std::unique_ptr<Executor> executor;
        Pace &pace;             ///< under the board's lock
        std::uint64_t work = 0; ///< work-items
    };

    /// `cursor` is the board's until it is destroyed.
    Board(const Sequence &sequence, const Tuning &tuning, Cursor &cursor);

    /// Runs pieces for about a piece's time. Returns the job's progress, counting only finished
    /// launches and pieces. Throws what went wrong for any member.
    Progress step(Hand &hand);

    /// No more pieces are handed out. The first failure is kept.
    void close(const std::exception_ptr &failure = nullptr);
    void throw_any_failure();

    [[nodiscard]] bool is_closed() const { return closed_; }

    /// Waits this long, or until the board closes.
    void idle(Seconds time);

  private:
    using Lock = std::unique_lock<std::mutex>;

    Lock lock();
    [[nodiscard]] std::uint64_t share(const Hand &hand, const Operation &launch,
                                      Seconds budget) const;
    void run(Lock &held, Hand &hand, std::uint64_t count);
    void finish_launch();
    void make_tests();
    void announce();
    void wait(Lock &held, Clock::time_point deadline);

    const Sequence &sequence_;
    const Tuning &tuning_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::atomic<std::uint64_t> changes_ = 0; ///< written under the lock
    std::atomic<bool> closed_ = false;       ///< likewise

    // Under the lock.
    Cursor &cursor_;                      ///< the first group that nobody has taken
    std::uint64_t in_flight_ = 0;         ///< groups
    std::vector<const Hand *> stepping_;  ///< the members that are in step()
    std::vector<std::uint64_t> versions_; ///< changes only with nothing in flight
    std::exception_ptr failure_;
};

} // namespace hetsched::portable::detail
