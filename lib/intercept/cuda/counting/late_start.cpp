// SPDX-License-Identifier: MIT
#include "intercept/cuda/counting/late_start.hpp"

#include "base/signals.hpp"
#include "intercept/cuda/undisturbed.hpp"
#include "intercept/not_cancelled.hpp"

#include <pthread.h>

#include <thread>

namespace hetsched::intercept::cuda {
namespace {

constexpr Time longest_start = std::chrono::seconds(5);
constexpr Time start_poll = std::chrono::microseconds(200);

} // namespace

bool LateStart::take() {
    State due = State::due;
    if (state_ == due) {
        began_ = Clock::now();
    }
    return state_.compare_exchange_strong(due, State::running);
}

void LateStart::start_now() {
    try {
        state_ = start_() ? State::done : State::due;
    } catch (const std::bad_alloc &) {
        state_ = State::due;
    }
}

void LateStart::run_in_background() {
    pthread_setname_np(pthread_self(), "hetsched-start");
    for (; !Undisturbed::exiting(); std::this_thread::sleep_for(start_poll)) {
        if (const Undisturbed section; section) {
            load_();
            Undisturbed::watch_exit(); // again, to come before the library's destructors
            if (!Undisturbed::exiting()) {
                start_now();
                return;
            }
        }
    }
    state_ = State::done;
}

void LateStart::begin() {
    if (!take()) {
        return;
    }
    Undisturbed::watch_exit();
    const detail::SignalsBlocked blocked;
    try {
        std::thread([this] { run_in_background(); }).detach();
    } catch (const std::exception &) {
        state_ = State::done; // the process does without the library
    }
}

void LateStart::finish() {
    begin();
    const NotCancelled not_cancelled;
    while (state_ == State::running && Clock::now() < began_.load() + longest_start) {
        std::this_thread::sleep_for(start_poll);
    }
}

void LateStart::run_here() {
    if (take()) {
        start_now();
    } else {
        finish();
    }
}

} // namespace hetsched::intercept::cuda
