// SPDX-License-Identifier: MIT
// How a gate gets its device's unit from the host, and gives it back.
#pragma once

#include "client/task_client.hpp"
#include "intercept/in_flight_launches.hpp"
#include "intercept/run_stats.hpp"

namespace hetsched::intercept {

/// A lease on one device. It is either a grant on the unit or, if no grant is available or needed,
/// permission to launch without one for a while. Nothing here fails. Not thread-safe.
class DeviceLease {
  public:
    explicit DeviceLease(Device device) : device_(std::move(device)) {}

    [[nodiscard]] bool held() const { return state_ != State::none; }

    /// Whether it must be given up only with nothing in flight.
    [[nodiscard]] bool needs_drain() const { return state_ == State::client; }

    /// Whether some grant covers the launches.
    [[nodiscard]] bool scheduled() const { return state_ == State::own_grant || granted(); }
    [[nodiscard]] bool granted() const { return needs_drain() && client_->grant().scheduled; }

    /// Whether take() is due again. It must be held. Makes no system call.
    [[nodiscard]] bool attention() const {
        return needs_drain() ? client_->attention() : Clock::now() >= retry_at_;
    }

    /// The unit's base slice.
    [[nodiscard]] Time slice() const { return slice_; }

    /// Waits for a turn, after yielding the one held if the host still wants that.
    void take();
    void release();

    /// Brings the time held up to date in the RunStats. Only this function is safe from any thread.
    void account() { held_.flush(); }

  private:
    enum class State {
        none,
        client,      ///< the task client has a grant, or has lost its host
        own_grant,   ///< the program holds the unit by itself
        unscheduled, ///< there is no host, or it has no unit to give
    };

    bool find_unit();
    bool program_holds_unit();
    void go_without_grant(State state, Time length);
    void warn_once(const std::string &problem);

    Device device_;
    State state_ = State::none;
    std::string unit_;
    std::optional<detail::TaskClient> client_;
    bool had_grant_ = false; ///< the client's last call gave a grant
    std::unique_ptr<detail::Connection> observer_;
    Clock::time_point retry_at_;
    Stopwatch held_{RunStats::inherited().held_ns};
    Time slice_ = std::chrono::milliseconds(10);
    std::string last_warning_;
};

} // namespace hetsched::intercept
