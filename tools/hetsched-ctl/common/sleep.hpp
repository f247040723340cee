// SPDX-License-Identifier: MIT
// A sleep that a request to stop cuts short.
#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

namespace hetsched::ctl {

/// False if a stop was requested.
inline bool sleep_unless_stopped(std::chrono::nanoseconds time, const std::stop_token &stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
    return !stop.stop_requested();
}

} // namespace hetsched::ctl
