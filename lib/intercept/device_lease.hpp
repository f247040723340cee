// SPDX-License-Identifier: MIT
// How a gate gets its device's unit from the host, and gives it back.
#pragma once

#include "client/shared_symbol.hpp"
#include "client/task_client.hpp"
#include "intercept/clock.hpp"
#include "intercept/gate.hpp"
#include "intercept/launching_threads.hpp"
#include "intercept/run_stats.hpp"

namespace hetsched::intercept {

/// A lease on one device. It is either a grant on the unit or, if no grant is available or needed,
/// permission to launch without one for a while. Not thread-safe, except
/// that the const functions may be called during report().
class DeviceLease {
  public:
    /// See TaskRequest::while_waiting.
    using WhileWaiting = std::function<std::optional<Time>()>;

    DeviceLease(Device device, WhileWaiting while_waiting)
        : device_(std::move(device)), while_waiting_(std::move(while_waiting)) {}

    [[nodiscard]] bool held() const { return state_ != State::none; }

    /// Whether some grant covers the launches.
    [[nodiscard]] bool scheduled() const { return state_ == State::own_grant || granted(); }
    [[nodiscard]] bool granted() const { return has_client() && client_->grant().scheduled; }

    /// Whether take() is due again. It must be held. Makes no system call.
    [[nodiscard]] bool attention() const {
        if (state_ == State::unscheduled) {
            return host_found_;
        }
        if (!has_client()) {
            return library_has_changed() || Clock::now() >= retry_at_;
        }
        // With a second slot, the program can get the unit and the host ask nothing of the gate.
        return client_->attention() || (client_->grant().unit.slots > 1 && library_has_changed());
    }

    /// If the program holds the unit by itself, the state of its library for which that is known.
    /// Otherwise that of a library which is not loaded.
    [[nodiscard]] detail::LibraryState own_grant() const {
        return state_ == State::own_grant ? library_ : detail::LibraryState();
    }

    /// Whether there is neither a grant nor a turn to take, and look_for_host() is due.
    [[nodiscard]] bool should_look() const {
        return state_ == State::unscheduled && Clock::now() >= retry_at_;
    }

    /// Whether a host now has the unit, which raises attention().
    bool look_for_host();

    /// HETSCHED_SHARING_*. It must be held. Makes no system call.
    [[nodiscard]] std::uint32_t sharing() const {
        return has_client() ? client_->sharing()
                            : HETSCHED_SHARING_OVERLAP | HETSCHED_SHARING_ALONE;
    }

    /// Whether take() has ever given a grant.
    [[nodiscard]] bool has_run() const { return had_grant_; }

    /// The unit's base slice.
    [[nodiscard]] Time slice() const { return slice_; }

    /// Waits for a turn, after yielding the one held if the host still wants that. If the process
    /// must keep off the device, it says why on standard error, and returns a negative errno.
    [[nodiscard]] int take();
    void release();

    /// Returns whether a host took it. If the host has gone, the next one is told of the time.
    bool report(hetsched_report &report);

    /// Tells the host that these threads and the caller feed the device, unless it knows. The const
    /// functions may be called meanwhile.
    void name_threads(const LaunchingThreads::Ids &ids);

    /// Notes device time that no grant covered. It is reported with the next grant.
    void add_unscheduled(Time used) { unreported_ += used; }
    [[nodiscard]] bool has_unreported() const { return unreported_ != Time::zero(); }

    /// Brings the time held up to date in the RunStats. Only this function is safe from any thread.
    void account() { held_.flush(); }

  private:
    enum class State {
        none,
        client,      ///< the task client has a grant, or with no host the unit's lock
        own_grant,   ///< the program holds the unit by itself
        unscheduled, ///< there is no host, or it has no unit to give
    };

    static constexpr Time shortest_look_interval = std::chrono::milliseconds(50);

    struct Failure {
        int error = 0;
        std::string problem;
    };

    [[nodiscard]] bool has_client() const { return state_ == State::client; }
    Failure find_unit();
    [[nodiscard]] bool library_has_changed() const {
        return library_ != detail::LibraryState::now();
    }
    bool program_holds_unit(bool gate_may_hold);
    int wait_for_turn();
    void go_without_grant(State state, Time length);
    void say(const Failure &failure);
    int fail(const Failure &failure);
    void report_unscheduled();

    Device device_;
    WhileWaiting while_waiting_;
    State state_ = State::none;
    std::string unit_;
    std::optional<detail::TaskClient> client_;
    bool had_grant_ = false; ///< the client's last call gave a grant
    bool excluded_ = false;  ///< from -EACCES until a grant, even if the host goes meanwhile
    std::unique_ptr<detail::Connection> observer_;
    detail::LibraryState library_; ///< when program_holds_unit() last looked
    Clock::time_point retry_at_;
    Time look_interval_ = shortest_look_interval;
    bool host_found_ = false; ///< since the last take()
    Time unreported_{};
    Stopwatch held_{RunStats::inherited().held_ns}; ///< for grants that need no reports
    Time slice_ = std::chrono::milliseconds(10);
    std::string last_warning_;
    LaunchingThreads::Ids named_{};
};

} // namespace hetsched::intercept
