// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/clock.hpp"
#include "intercept/memory/bytes.hpp"

#include <atomic>
#include <thread>

namespace hetsched::intercept {

/// An allocation that has left the fast path, through all its attempts.
struct MemoryRequest {
    enum class State {
        queued,
        admitted, ///< it is in progress
        ended,    ///< refused, or back from the driver
    };

    [[nodiscard]] Bytes counted() const { return limited ? bytes : 0; }

    // The allocating thread sets these while the request is not queued.
    Bytes bytes = 0;
    bool limited = true;
    bool insists = false; ///< it has no other course, or repeats a refused request
    unsigned driver_refusals = 0;
    std::thread::id thread = std::this_thread::get_id();
    Clock::time_point began = Clock::now();

    State state = State::ended; ///< guarded by the footprint's mutex
    std::atomic<bool> told_to_wait = false;

    // The rest is the memory thread's.
    unsigned assessed = 0;    ///< of the driver's refusals
    unsigned unexplained = 0; ///< those that came although there was room
    Bytes unusable = 0;       ///< of what the driver says is free
    bool real_figures = false;
    bool recounted = false;
    bool explained = false;  ///< its wait, to the user
    bool retry_owed = false; ///< memory may have come free since the driver last refused
    bool out_of_patience = false;
    std::uint32_t room = HETSCHED_ROOM_GRANTED; ///< the host's last answer in this attempt
};

} // namespace hetsched::intercept
