// SPDX-License-Identifier: MIT
// The gate of one device. admission.cpp has the launching threads' side, and release_thread.cpp
// that of the gate's own thread.
#pragma once

#include "base/fork.hpp"
#include "intercept/device_lease.hpp"
#include "intercept/run_stats.hpp"

#include <condition_variable>
#include <mutex>

namespace hetsched::intercept {

/// What the gates of a process have in common.
struct Shared {
    std::atomic<bool> exiting;
    std::atomic<unsigned> polling;   ///< threads that may be inside a Work
    std::atomic<unsigned> callbacks; ///< InCallback objects
    std::atomic<unsigned> queued;    ///< gates that wait for the host
};

/// The gate of one device. A launch waits in the thread that makes it: holding it back inside the
/// driver, behind an event of ours, gives wrong results or hangs on some drivers. So a waiting
/// thread may be the very one that the work in flight needs, and no wait for that work is without a
/// limit.
///
/// The mutex guards every field, and is never held in a call to the driver or in a wait for the
/// host. Instead, `polling_` and `calling_` each let one thread in.
class Gate {
  public:
    Gate(const Device &device, Shared &shared, Gate *older);

    [[nodiscard]] const Device &device() const { return device_; }

    /// The process's gates form a list that only grows, so walking it takes no lock.
    [[nodiscard]] Gate *older() const { return older_; }

    /// True in a forked child, which must not use it.
    [[nodiscard]] bool inherited() const { return generation_ != detail::fork_generation(); }

    /// For LaunchGuard. enter() returns whether to track launches.
    bool enter(bool in_callback);
    void launched(const Launch &launch, std::unique_ptr<Work> work);
    void leave();

    /// Takes no lock.
    void account() { lease_.account(); }

    void wake();
    void collect(const std::function<bool(Work &)> &doomed);

  private:
    using Lock = std::unique_lock<std::mutex>;

    struct Poll {
        std::size_t most = SIZE_MAX; ///< of the oldest items
        bool flush = false;
        std::size_t awaited = 0; ///< asks for a wake() from the last of so many
        const std::function<bool(Work &)> *doomed = nullptr;
    };

    [[nodiscard]] bool asked() const { return !fresh_ && lease_.attention(); }
    [[nodiscard]] bool drained() const {
        return !lease_.needs_drain() || (guards_ == 0 && in_flight_.size() == 0);
    }
    [[nodiscard]] Time window() const;
    [[nodiscard]] std::size_t least_in_flight() const;
    [[nodiscard]] Clock::time_point stalls_at(bool in_a_hurry) const;
    void measure_room();
    void wait_for_turn(Lock &lock, bool in_callback);
    void wait_for_work(Lock &lock, std::size_t count, Clock::time_point limit);
    void get_turn(Lock &lock);
    void call_host(Lock &lock, void (DeviceLease::*call)());
    bool poll(Lock &lock, const Poll &how);

    void start_release_thread();
    void run_release_thread();
    void tend(Lock &lock);

    const Device device_;
    Gate *const older_;
    const unsigned generation_ = detail::fork_generation();
    Shared &shared_;
    RunStats &stats_ = RunStats::inherited();

    std::mutex mutex_;
    std::condition_variable changed_; ///< for launching threads
    std::condition_variable needed_;  ///< for the release thread
    DeviceLease lease_;
    InFlightLaunches in_flight_;

    bool has_release_thread_ = false;
    bool calling_ = false;   ///< a thread has lease_ to itself
    bool delegated_ = false; ///< the release thread is to take a turn
    bool polling_ = false;
    std::vector<InFlightLaunches::Item *> polled_; ///< the polling thread's
    std::vector<std::unique_ptr<Work>> finished_;  ///< likewise

    unsigned guards_ = 0;
    unsigned waiters_ = 0;
    std::uint64_t entries_ = 0;
    std::uint64_t wakes_ = 0;
    bool fresh_ = false;   ///< the turn has had no launch yet, and is owed one
    bool full_ = false;    ///< from a full window until half of it is free
    bool covered_ = false; ///< lease_.scheduled(), which can be read during a call
    Time slice_;           ///< likewise
    Time last_cost_;

    bool contended_ = false; ///< somebody else has wanted the unit lately
    Clock::time_point contended_at_;
    bool long_gaps_ = false; ///< the program did not come back soon after its last burst
    std::size_t stalls_ = 0; ///< since the last progress
    std::size_t slack_ = 0;  ///< launches to let by, because of a stall
};

/// How long a unit is kept with nothing in flight: the gap that the policy too counts as short.
inline constexpr Time short_gap = std::chrono::milliseconds(2);

} // namespace hetsched::intercept
