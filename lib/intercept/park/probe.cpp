// SPDX-License-Identifier: MIT
// A process's side of the probe. helper/prober.cpp has the other.
#include "intercept/park/checkpoint_calls.hpp"
#include "intercept/park/helper_client.hpp"

#include <cstring>
#include <thread>

namespace hetsched::intercept::park {
namespace {

using namespace std::chrono_literals;

/// From the start of a probe. It starts the driver twice, and makes a context twice.
constexpr Time longest_probe_wait = 10s;
constexpr Time longest_probe_pause = 10min;
/// Longer than the prober waits for the lock and for the throwaway process together.
constexpr Time fresh_probe_limit = 4min;

/// False too if this process has not loaded the driver.
bool known_to_lack_calls(const std::string &path) {
    void *driver = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (driver == nullptr) {
        return false;
    }
    const bool lacks = !has_checkpoint_calls(driver);
    dlclose(driver);
    return lacks;
}

bool await_verdict(HelperProcess &helper, Verdict &verdict, const std::stop_token &stop) {
    constexpr Time step = 200ms;
    auto received = HelperProcess::Received::nothing_yet;
    for (Time waited{}; received == HelperProcess::Received::nothing_yet &&
                        waited < fresh_probe_limit && !stop.stop_requested();
         waited += step) {
        received = helper.receive(verdict, step);
    }
    return received == HelperProcess::Received::packet;
}

} // namespace

Probe::Probe(std::string program, std::string driver)
    : program_(std::move(program)), driver_(std::move(driver)),
      result_(known_to_lack_calls(driver_) || lock_may_crash(driver_)
                  ? HETSCHED_OBSTACLE_DRIVER
                  : HETSCHED_OBSTACLE_UNPROVEN) {}

void Probe::start(const Device &device) {
    if (const hetsched_obstacle known = result();
        running_ || (known != HETSCHED_OBSTACLE_UNPROVEN && known != HETSCHED_OBSTACLE_HELPER)) {
        return;
    }
    const std::lock_guard lock(mutex_);
    if (running_ || Clock::now() < next_try_) {
        return;
    }
    started_ = Clock::now();
    next_try_ = started_ + pause_;
    pause_ = std::min(2 * pause_, longest_probe_pause);
    running_ = helper_.start({program_, probe_command, driver_, device.id.identity(), "once"},
                             helper_environment()) == 0;
    result_ = running_ ? HETSCHED_OBSTACLE_UNPROVEN : HETSCHED_OBSTACLE_HELPER;
}

void Probe::wait() {
    while (running_) {
        {
            const std::lock_guard lock(mutex_);
            collect();
            if (!running_ || Clock::now() > started_ + longest_probe_wait) {
                return;
            }
        }
        std::this_thread::sleep_for(2ms);
    }
}

hetsched_obstacle Probe::result() {
    if (result_ == HETSCHED_OBSTACLE_UNPROVEN) {
        const std::lock_guard lock(mutex_);
        collect();
    }
    return result_;
}

/// Takes the verdict of our probe, or of another program's.
void Probe::collect() {
    if (running_) {
        Verdict verdict;
        const HelperProcess::Received received = helper_.try_receive(verdict);
        if (received != HelperProcess::Received::nothing_yet) {
            result_ = received == HelperProcess::Received::packet ? verdict.obstacle
                                                                  : HETSCHED_OBSTACLE_UNPROVEN;
            helper_.end();
            running_ = false;
        }
    } else if (result_ == HETSCHED_OBSTACLE_UNPROVEN && Clock::now() >= next_read_) {
        next_read_ = Clock::now() + 1s;
        result_ = VerdictFile(driver_).read().value_or(Verdict()).obstacle;
    }
}

Verdict probe_afresh(const std::string &program, const std::string &driver, const std::string &card,
                     const std::stop_token &stop) {
    HelperProcess helper;
    const int error =
        helper.start({program, probe_command, driver, card, "again"}, helper_environment());
    Verdict verdict;
    if (error != 0) {
        const std::string why = "cannot run " + program + ": " + std::strerror(-error);
        verdict = {HETSCHED_OBSTACLE_HELPER, std::string_view(why)};
    } else if (!await_verdict(helper, verdict, stop)) {
        verdict = {HETSCHED_OBSTACLE_HELPER, std::string_view(program + " gave no answer")};
    }
    helper.end();
    return verdict;
}

} // namespace hetsched::intercept::park
