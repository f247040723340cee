// SPDX-License-Identifier: MIT
// Each side first counts itself and then looks for the other, so one of them sees the other.
#include "intercept/cuda/undisturbed.hpp"

#include "intercept/clock.hpp"
#include "intercept/not_cancelled.hpp"

#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <thread>

namespace hetsched::intercept::cuda {
namespace {

/// The work may need the dynamic linker's lock, which a program holds in a library's constructor.
constexpr Time longest_undisturbed = std::chrono::seconds(5);

struct Disturbances {
    std::atomic<int> sections = 0;
    std::atomic<int> forks = 0;
    std::atomic<bool> exiting = false;
    std::atomic<bool> hung = false; ///< a fork has waited in vain, so later ones do not
};

constinit Disturbances disturbances;
constinit thread_local bool in_section = false;

bool wait_for_sections() {
    const NotCancelled not_cancelled;
    const Clock::time_point limit = Clock::now() + longest_undisturbed;
    // A library that is starting may fork or exit by itself.
    while (!in_section && disturbances.sections != 0) {
        if (Clock::now() >= limit) {
            return false;
        }
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
    return true;
}

void hold_fork() {
    ++disturbances.forks;
    if (!disturbances.hung && !wait_for_sections()) {
        disturbances.hung = true;
    }
}

void reset_disturbances() {
    disturbances.sections = in_section ? 1 : 0;
    disturbances.forks = 0;
    disturbances.hung = false;
}

[[maybe_unused]] const int undisturbed_fork_handler = pthread_atfork(
    hold_fork, [] { --disturbances.forks; }, reset_disturbances);

} // namespace

Undisturbed::Undisturbed() {
    in_section = true;
    ++disturbances.sections;
    entered_ = disturbances.forks == 0 && !disturbances.exiting;
}

Undisturbed::~Undisturbed() {
    in_section = false;
    if (--disturbances.sections == 0) {
        disturbances.hung = false;
    }
}

void Undisturbed::watch_exit() {
    std::atexit([] {
        if (!disturbances.exiting.exchange(true)) {
            wait_for_sections();
        }
    });
}

bool Undisturbed::exiting() {
    return disturbances.exiting;
}

} // namespace hetsched::intercept::cuda
