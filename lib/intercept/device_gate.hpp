// SPDX-License-Identifier: MIT
// The gate of one device. admission.cpp has the launching threads' side, gate_thread.cpp that of
// the gate's own thread, and polling.cpp what both use to find out which work has ended.
#pragma once

#include "base/fork.hpp"
#include "intercept/device_lease.hpp"
#include "intercept/in_flight_launches.hpp"
#include "intercept/siblings.hpp"
#include "intercept/unscheduled_peers.hpp"
#include "intercept/usage_meter.hpp"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace hetsched::intercept {

/// What the gates of a process have in common.
struct Shared {
    std::atomic<bool> exiting;
    std::atomic<unsigned> polling;   ///< threads that may be inside a Work or a Lane
    std::atomic<unsigned> callbacks; ///< InCallback objects
    std::atomic<unsigned> queued;    ///< gates that wait for the host
};

/// The gate of one device. A launch waits in the thread that makes it: holding it back inside the
/// driver, behind an event of ours, gives wrong results or hangs on some drivers. So a waiting
/// thread may be the very one that the work in flight needs, and no wait for that work is without a
/// limit. Only the gate's own thread calls the host.
///
/// The mutex guards every field that is not atomic, and is never held in a call to the driver or to
/// the host. Launching threads read the lease only in the state `metered`, in which the gate's
/// thread does not change it. docs/interception.md draws the states.
class Gate {
  public:
    Gate(const Device &device, Shared &shared, Gate *older);

    [[nodiscard]] const Device &device() const { return device_; }

    /// The process's gates form a list that only grows, so walking it takes no lock.
    [[nodiscard]] Gate *older() const { return older_; }

    /// True in a forked child, which must not use it.
    [[nodiscard]] bool inherited() const { return generation_ != detail::fork_generation(); }

    /// For LaunchGuard, which calls enter() if this fails. Either the gate's thread sees the guard
    /// after it has changed the state, or this sees the new state.
    bool try_enter_alone() {
        if (state_ != State::alone || own_grant_may_have_ended()) {
            return false;
        }
        ++guards_;
        if (state_ == State::alone) {
            return true;
        }
        --guards_;
        return false;
    }
    Admission enter(bool in_callback);
    Watch watch_for(const Launch &launch);
    void launched(Lane &lane, const Launch &launch, std::unique_ptr<Work> work, bool metered);
    void leave() { --guards_; }

    /// Once exit() has begun: whether the gate's thread has nothing left to report. If not, this
    /// tries to wake it. It waits for no lock.
    bool wind_up();

    /// Takes no lock.
    void account() { lease_.account(); }

    void wake();
    void collect();

    /// When a launch last waited or was in flight.
    Clock::time_point last_active();

  private:
    using Lock = std::unique_lock<std::mutex>;

    enum class State {
        idle,     ///< no grant, and none asked for
        queued,   ///< the gate's thread is in a call that gives the grant back, or waits for one
        alone,    ///< launches go by unseen
        metered,  ///< launches go by while there is room
        yielding, ///< the host wants the grant back, and launches wait
    };

    struct Poll {
        std::size_t most = SIZE_MAX; ///< of the oldest items
        bool lanes = false;          ///< asks the lanes too
        bool flush = false;
        std::size_t awaited = 0; ///< asks for a wake() from the last of so many
    };

    [[nodiscard]] bool sharing(std::uint32_t flag) const { return (sharing_ & flag) != 0; }
    [[nodiscard]] bool granted() const { return state_ != State::idle && state_ != State::queued; }
    [[nodiscard]] bool in_flight() const {
        return guards_ != 0 || launches_.size() != 0 || !lanes_.empty();
    }

    [[nodiscard]] bool own_grant_may_have_ended() const {
        const detail::LibraryState known = own_grant_.load(std::memory_order_relaxed);
        return known.is_loaded() && known != detail::LibraryState::now();
    }

    // admission.cpp
    [[nodiscard]] Time window() const;
    bool has_room(Clock::time_point now);
    void check_attention(Lock &lock, Clock::time_point now);
    int wait_to_launch(Lock &lock, bool in_callback);
    void wait_for_room(Lock &lock, Clock::time_point now);
    void list_lane(Lane &lane, Clock::time_point now);

    // polling.cpp
    bool poll(Lock &lock, const Poll &how);
    bool poll_items(const Poll &how);
    void retire_polled();
    bool stalled(Clock::time_point now);
    bool must_let_by(Clock::time_point now);
    void wait_for_work(Lock &lock, std::size_t count, Clock::time_point limit);

    // launching_threads.cpp
    void favour_launchers(Lock &lock);

    // gate_thread.cpp
    void start_thread();
    void run_thread();
    void count_peers(Clock::time_point now);
    [[nodiscard]] bool counts_siblings() const;
    void tick(Lock &lock);
    void report(Lock &lock, bool at_once);
    [[nodiscard]] Time tick_interval() const;
    [[nodiscard]] Time idle_limit() const;
    [[nodiscard]] bool may_yield();
    [[nodiscard]] bool wants_grant() const;
    void call_host(Lock &lock, bool wanted);
    void read_sharing();
    void follow_host();
    std::optional<Time> while_queued();
    bool look_for_host(Lock &lock);
    void wait_while_idle(Lock &lock);

    const Device device_;
    Gate *const older_;
    const unsigned generation_ = detail::fork_generation();
    Shared &shared_;
    RunStats &stats_ = RunStats::inherited();

    std::atomic<State> state_ = State::idle; ///< changed under the mutex
    std::atomic<unsigned> guards_ = 0;
    std::atomic<bool> covered_ = false;             ///< lease_.scheduled()
    std::atomic<detail::LibraryState> own_grant_{}; ///< lease_.own_grant()

    std::mutex mutex_;
    std::condition_variable changed_; ///< for threads that wait for a grant or for work to end
    std::condition_variable needed_;  ///< for the gate's thread, between ticks
    std::uint64_t wakes_ = 0;         ///< counts wake() and progress
    std::thread::id thread_;          ///< the gate's own, once it has started

    DeviceLease lease_;
    std::uint32_t sharing_ = 0; ///< lease_.sharing(), as last seen
    Time slice_;                ///< likewise
    bool reports_ = false;      ///< the last lease was a grant, so a host takes reports
    Crowd crowd_;
    LaunchingThreads launchers_;
    GateSlices slices_;
    UnscheduledPeers peers_{device_};
    Clock::time_point peers_until_; ///< when the host should know all about them
    Siblings siblings_{device_};
    bool has_siblings_ = false; ///< others have had work while its job was alone
    unsigned waiters_ = 0;
    std::uint64_t refusals_ = 0; ///< each ends the waits that are under way
    int refusal_ = 0;            ///< the latest one's error
    bool wanted_ = false;        ///< a launch has come that had no grant
    bool fresh_ = false;         ///< the grant has had no launch yet, and is owed one
    bool full_ = false;          ///< from a full window until half of it is free
    std::optional<Clock::time_point> asked_at_; ///< when the host's request to yield was first seen
    Clock::time_point contended_until_;

    InFlightLaunches launches_;
    std::vector<std::shared_ptr<Lane>> lanes_; ///< with launches that had no Work
    Time last_cost_{};
    Clock::time_point active_at_; ///< when work was last known to be in flight
    Time last_pause_{};           ///< before the latest grant

    UsageMeter meter_;
    Clock::time_point sampled_at_;
    Clock::time_point reported_at_;
    std::uint32_t reported_flags_ = 0;

    /// What the one thread that is polling has to itself.
    struct Polled {
        bool active = false;
        std::vector<InFlightLaunches::Item *> items;
        std::vector<Lane *> lanes; ///< those that are idle, once they have been asked
        std::vector<std::unique_ptr<Work>> finished;
        std::vector<std::shared_ptr<Lane>> dropped;
    } polled_;
};

/// The latest Gate::last_active() in the process.
Clock::time_point last_device_work();

} // namespace hetsched::intercept
