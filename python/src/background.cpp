// SPDX-License-Identifier: MIT
#include "background.hpp"

#include "base/signals.hpp"
#include "interpreter.hpp"

#include <nanobind/nanobind.h>

#include <future>
#include <thread>

namespace nb = nanobind;

namespace hetsched::python {
namespace {

using namespace std::chrono_literals;

constexpr auto signal_interval = 50ms;

/// Time for cancelled work to give back a device, in case the program is about to exit.
constexpr auto grace = 200ms;

bool has_ended(const std::future<void> &result, std::chrono::milliseconds patience) {
    bool ended = false;
    Interpreter().without_gil(
        [&] { ended = result.wait_for(patience) == std::future_status::ready; });
    return ended;
}

} // namespace

void run_in_background(std::function<void(const std::atomic<bool> &cancelled)> work) {
    const auto cancelled = std::make_shared<std::atomic<bool>>(false);
    std::packaged_task<void()> task([work = std::move(work), cancelled] { work(*cancelled); });
    std::future<void> result = task.get_future();
    std::thread thread;
    {
        const detail::SignalsBlocked inherited;
        thread = std::thread(std::move(task));
    }
    while (!has_ended(result, signal_interval)) {
        if (PyErr_CheckSignals() != 0) {
            *cancelled = true;
            thread.detach();
            has_ended(result, grace);
            throw nb::python_error();
        }
    }
    thread.join();
    result.get();
}

} // namespace hetsched::python
