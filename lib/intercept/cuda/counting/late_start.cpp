// SPDX-License-Identifier: MIT
#include "intercept/cuda/counting/late_start.hpp"

#include "base/fork.hpp"
#include "base/signals.hpp"
#include "intercept/not_cancelled.hpp"

#include <pthread.h>

#include <thread>

namespace hetsched::intercept::cuda {
namespace {

constexpr Time longest_start = std::chrono::seconds(5);

struct Starts {
    std::atomic<unsigned> in_background = 0;
};

constinit thread_local bool is_starting_thread = false;

template <typename Condition> void wait_for_start(Clock::time_point since, Condition running) {
    const NotCancelled not_cancelled;
    while (running() && Clock::now() < since + longest_start) {
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
}

/// A library that is half started must be neither torn down, nor copied with its locks held. It may
/// fork by itself.
void wait_for_background() {
    if (!is_starting_thread) {
        const Starts &starts = detail::per_process<Starts>();
        wait_for_start(Clock::now(), [&] { return starts.in_background != 0; });
    }
}

} // namespace

bool LateStart::take() {
    State due = State::due;
    if (state_ == due) {
        began_ = Clock::now();
    }
    return state_.compare_exchange_strong(due, State::running);
}

void LateStart::run_in_background() {
    pthread_setname_np(pthread_self(), "hetsched-start");
    is_starting_thread = true;
    load_();
    // Handlers run latest first, so this one comes before the library's destructors.
    std::atexit(wait_for_background);
    if (static std::atomic_flag registered; !registered.test_and_set()) {
        pthread_atfork(wait_for_background, nullptr, nullptr);
    }
    Starts &starts = detail::per_process<Starts>();
    ++starts.in_background;
    try {
        state_ = start_() ? State::done : State::due;
    } catch (const std::bad_alloc &) {
        state_ = State::due;
    }
    --starts.in_background;
}

void LateStart::begin() {
    if (!take()) {
        return;
    }
    const detail::SignalsBlocked blocked;
    try {
        std::thread([this] { run_in_background(); }).detach();
    } catch (const std::system_error &) {
        state_ = State::done; // the process does without the library
    }
}

void LateStart::finish() {
    begin();
    wait_for_start(began_, [this] { return state_ == State::running; });
}

void LateStart::run_here() {
    if (take()) {
        state_ = start_() ? State::done : State::due;
    } else {
        finish();
    }
}

} // namespace hetsched::intercept::cuda
