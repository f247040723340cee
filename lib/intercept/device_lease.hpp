// SPDX-License-Identifier: MIT
// How a gate gets its device's unit from the host, and gives it back.
#pragma once

#include "client/task_client.hpp"
#include "intercept/clock.hpp"
#include "intercept/gate.hpp"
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
        return has_client() ? client_->attention() : Clock::now() >= retry_at_;
    }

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

    /// Returns whether a host took it.
    bool report(hetsched_report &report);

    /// Brings the time held up to date in the RunStats. Only this function is safe from any thread.
    void account() { held_.flush(); }

  private:
    enum class State {
        none,
        client,      ///< the task client has a grant, or has lost its host
        own_grant,   ///< the program holds the unit by itself
        unscheduled, ///< there is no host, or it has no unit to give
    };

    struct Failure {
        int error = 0;
        std::string problem;
    };

    [[nodiscard]] bool has_client() const { return state_ == State::client; }
    Failure find_unit();
    bool program_holds_unit();
    void go_without_grant(State state, Time length);
    int fail(const Failure &failure);

    Device device_;
    WhileWaiting while_waiting_;
    State state_ = State::none;
    std::string unit_;
    std::optional<detail::TaskClient> client_;
    bool had_grant_ = false; ///< the client's last call gave a grant
    bool excluded_ = false;  ///< from -EACCES until a grant, even if the host goes meanwhile
    std::unique_ptr<detail::Connection> observer_;
    Clock::time_point retry_at_;
    Stopwatch held_{RunStats::inherited().held_ns}; ///< for grants that need no reports
    Time slice_ = std::chrono::milliseconds(10);
    std::string last_warning_;
};

} // namespace hetsched::intercept
