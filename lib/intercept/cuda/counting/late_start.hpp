// SPDX-License-Identifier: MIT
#pragma once

#include "intercept/clock.hpp"

#include <atomic>
#include <functional>

namespace hetsched::intercept::cuda {

/// Starts a library that is slow to start, once, and unless it is needed at once in a thread of its
/// own. Thread-safe. It must never be destroyed.
///
/// Every wait for that thread has a limit: it needs the dynamic linker's lock, which the program
/// holds if it is in a library's constructor.
class LateStart {
  public:
    /// `start` returns false if it should be called again later.
    LateStart(void (*load)(), std::function<bool()> start)
        : load_(load), start_(std::move(start)) {}

    [[nodiscard]] bool done() const { return state_ == State::done; }

    /// Does not wait.
    void begin();

    /// Begins, and waits.
    void finish();

    /// The same in the calling thread, unless it has begun.
    void run_here();

  private:
    enum class State { due, running, done };

    bool take();
    void start_now();
    void run_in_background();

    void (*const load_)();
    const std::function<bool()> start_;
    std::atomic<State> state_ = State::due;
    std::atomic<Clock::time_point> began_{};
};

} // namespace hetsched::intercept::cuda
