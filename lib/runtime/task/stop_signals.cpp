// SPDX-License-Identifier: MIT
#include "runtime/task/stop_signals.hpp"

#include "base/fork.hpp"
#include "base/warn.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <ctime>
#include <mutex>
#include <utility>

namespace hetsched::detail {
namespace {

constexpr std::array stop_signals{SIGTERM, SIGINT};

/// A later SIGINT is from a user who will not wait. Sooner ones may be copies of the first:
/// timeout(1) signals both the process and its group.
constexpr std::int64_t patience_ms = 2000;

// What the handler uses. `holder` is the process whose runs hold the signals back, or zero.
std::array<struct sigaction, stop_signals.size()> program_actions;
std::atomic<pid_t> holder;
std::atomic<int> held_signal;
std::atomic<std::int64_t> held_since_ms;

thread_local int runs_in_thread;

struct SavingRuns {
    std::mutex mutex;
    std::condition_variable none_left;
    int running = 0;
    int delivering = 0;
};

struct sigaction &program_action(int signal) {
    return program_actions[signal == stop_signals[0] ? 0 : 1];
}

std::int64_t monotonic_ms() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1'000'000;
}

void hold_signal(int signal) {
    const int saved_errno = errno;
    const bool is_ours = holder == getpid();
    if (is_ours && held_signal == 0) {
        held_since_ms = monotonic_ms();
        held_signal = signal;
    } else if (is_ours && signal == SIGTERM) {
        held_signal = signal; // a program may survive SIGINT, and must then still get this
    } else if (!is_ours || monotonic_ms() - held_since_ms >= patience_ms) {
        int interrupt = SIGINT; // the program gets that one only once
        held_signal.compare_exchange_strong(interrupt, 0);
        sigaction(signal, &program_action(signal), nullptr);
        raise(signal);
    }
    errno = saved_errno;
}

void install_handlers() {
    struct sigaction ours {};
    ours.sa_handler = hold_signal;
    ours.sa_flags = SA_RESTART;
    for (const int signal : stop_signals) {
        struct sigaction now {};
        sigaction(signal, nullptr, &now);
        if (now.sa_handler != SIG_IGN && now.sa_handler != hold_signal) {
            program_action(signal) = now;
            sigaction(signal, &ours, nullptr);
        }
    }
}

/// An action that the program has set meanwhile stays.
void remove_handlers() {
    for (const int signal : stop_signals) {
        struct sigaction now {};
        if (sigaction(signal, nullptr, &now) == 0 && now.sa_handler == hold_signal) {
            sigaction(signal, &program_action(signal), nullptr);
        }
    }
    holder = 0;
}

void raise_in_this_thread(int signal) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    sigset_t only;
    sigset_t before;
    sigemptyset(&only);
    sigaddset(&only, signal);
    pthread_sigmask(SIG_UNBLOCK, &only, &before);
    raise(signal);
    if (action.sa_handler == SIG_DFL) {
        std::_Exit(128 + signal); // a container's first process cannot signal itself
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

/// One run's part in holding the signals back.
class Holding {
  public:
    Holding() {
        ++runs_in_thread;
        const std::lock_guard lock(runs_.mutex);
        ++runs_.running;
        if (holder != getpid()) {
            held_signal = 0; // a forked child may have its parent's
            holder = getpid();
            install_handlers();
        }
    }
    Holding(const Holding &) = delete;
    Holding &operator=(const Holding &) = delete;
    ~Holding() { leave(false); }

    /// A signal that it does not deliver is left to the other runs, if there are any.
    void leave(bool delivers) {
        if (std::exchange(left_, true)) {
            return;
        }
        --runs_in_thread;
        if (&runs_ != &per_process<SavingRuns>()) {
            return; // a step has forked, and this is the child
        }
        std::unique_lock lock(runs_.mutex);
        --runs_.running;
        runs_.none_left.notify_all();
        if (delivers && (runs_.running == 0 || held_signal != 0)) {
            deliver(lock);
        } else if (runs_.running == 0 && runs_.delivering == 0) {
            remove_handlers();
            held_signal = 0;
        }
    }

  private:
    void deliver(std::unique_lock<std::mutex> &lock) {
        ++runs_.delivering;
        runs_.none_left.wait(lock, [&] { return runs_.running == 0; });
        remove_handlers();
        // The lock keeps the other runs from returning half-done results to a process that ends.
        if (const int signal = held_signal.exchange(0)) {
            raise_in_this_thread(signal);
        }
        --runs_.delivering;
    }

    SavingRuns &runs_ = per_process<SavingRuns>();
    bool left_ = false;
};

} // namespace

ReportData with_signals_held(const std::function<ReportData()> &run) {
    const bool is_nested = runs_in_thread != 0;
    Holding holding;
    ReportData report;
    try {
        report = run();
    } catch (const std::exception &error) {
        const auto *ours = dynamic_cast<const Error *>(&error);
        if (!is_nested && signal_is_held() && (ours == nullptr || ours->code() != Errc::state)) {
            warn(error.what());
            holding.leave(true);
        }
        throw;
    }
    if (is_nested && !report.finished && signal_is_held()) {
        throw Error(Errc::host, "a signal has stopped a task within another's step");
    }
    holding.leave(!is_nested);
    return report;
}

bool signal_is_held() {
    return held_signal.load(std::memory_order_relaxed) != 0 && holder == getpid();
}

void renew_signal_handlers() {
    auto &runs = per_process<SavingRuns>();
    const std::lock_guard lock(runs.mutex);
    if (runs.running != 0) {
        install_handlers();
    }
}

} // namespace hetsched::detail
