// SPDX-License-Identifier: MIT
#include "hetsched-ctl/watch/duty_threads.hpp"

#include "control/format.hpp"
#include "hetsched-ctl/common/sleep.hpp"
#include "hetsched-ctl/watch/back_off.hpp"

#include <fmt/core.h>

#include <thread>
#include <utility>

namespace hetsched::ctl {
namespace {

void run_duty(const Duty &duty, const std::stop_token &stop) {
    BackOff back_off;
    std::string last_error;
    for (;;) {
        const auto started = BackOff::Clock::now();
        try {
            duty.run(stop);
            return;
        } catch (const std::exception &error) {
            if (std::exchange(last_error, error.what()) != error.what()) {
                print_message(fmt::format("cannot {} for now: {}", duty.action, last_error));
            }
        }
        if (stop.stop_requested()) {
            return;
        }
        // A stop during the pause gives the duty a last call.
        sleep_unless_stopped(back_off.pause_after(BackOff::Clock::now() - started), stop);
    }
}

} // namespace

DutyThreads::DutyThreads(const std::vector<Duty> &duties) {
    for (const Duty &duty : duties) {
        std::packaged_task<void()> task([duty, stop = stop_.get_token()] { run_duty(duty, stop); });
        running_.emplace_back(duty, task.get_future());
        std::thread(std::move(task)).detach();
    }
}

bool DutyThreads::stop() {
    const auto start = std::chrono::steady_clock::now();
    stop_.request_stop();
    bool all_ended = true;
    for (const auto &[duty, end] : running_) {
        if (end.wait_until(start + duty.time_to_stop) != std::future_status::ready) {
            print_message(
                fmt::format("the thread to {} is stuck; exiting without it", duty.action));
            all_ended = false;
        }
    }
    return all_ended;
}

} // namespace hetsched::ctl
