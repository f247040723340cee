// SPDX-License-Identifier: MIT
// What --state adds to a run: the notice of resuming, and saving on SIGTERM and SIGINT.
#pragma once

#include <hetsched/options.hpp>

#include <atomic>
#include <charconv>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace examples::saving {

inline std::atomic<int> caught{0};
/// Whether a signal has stopped the run. When the progress watcher sees that, the state is saved.
inline std::atomic<bool> stopping{false};

inline void note_signal(int number) {
    caught = number;
}

inline bool must_stop() {
    if (caught.load(std::memory_order_relaxed) == 0) {
        return false;
    }
    stopping = true;
    return true;
}

/// "500us", "10ms", "1.5s", "2m" or "1h". Throws std::invalid_argument.
inline std::chrono::nanoseconds parse_interval(const std::string &text) {
    constexpr std::pair<std::string_view, double> units[] = {
        {"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}};
    const char *end = text.data() + text.size();
    double number = 0;
    const auto [unit, error] = std::from_chars(text.data(), end, number, std::chars_format::fixed);
    for (const auto &[name, length] : units) {
        if (error == std::errc() && name == std::string_view(unit, end) && number > 0 &&
            number * length < 1e18) {
            return std::chrono::nanoseconds(static_cast<std::int64_t>(number * length));
        }
    }
    throw std::invalid_argument("--save-every cannot be \"" + text +
                                "\"; give a time above zero, such as 500ms, 10s or 5m");
}

/// From now on, either signal makes a run with these options save and stop.
inline void save_on_signals(hetsched::Options &options) {
    struct sigaction action {};
    action.sa_handler = note_signal;
    action.sa_flags = SA_RESTART;
    sigaction(SIGTERM, &action, nullptr);
    sigaction(SIGINT, &action, nullptr);

    options.stop_when([](hetsched::Progress) { return must_stop(); });
    options.cancel_when(must_stop);
    options.on_resume([](hetsched::Progress progress) {
        std::fprintf(stderr, "resumed at %" PRIu64 "\n", progress.done);
    });
}

/// Says where the run stopped, and ends the process as the signal would have.
[[noreturn]] inline void die_of_signal(const char *name, hetsched::Progress progress) {
    std::fprintf(stderr, "%s: stopped at %" PRIu64 "; run the same command to carry on\n", name,
                 progress.done);
    std::fflush(stdout);
    std::signal(caught, SIG_DFL);
    std::raise(caught);
    std::_Exit(128 + caught); // a container's first process cannot signal itself
}

} // namespace examples::saving
