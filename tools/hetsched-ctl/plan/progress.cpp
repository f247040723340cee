// SPDX-License-Identifier: MIT
#include "hetsched-ctl/plan/progress.hpp"

#include "control/format.hpp"

#include <unistd.h>

#include <cstdio>
#include <system_error>

namespace hetsched::ctl {

using namespace std::chrono_literals;

ProgressLine::ProgressLine() {
    try {
        thread_ = std::thread([this] { run(); });
    } catch (const std::system_error &) {
        // At the limit on threads, the plan is made without a display of progress.
    }
}

ProgressLine::~ProgressLine() {
    {
        const std::scoped_lock lock(lock_);
        done_ = true;
        erase();
    }
    wake_.notify_one();
    if (thread_.joinable()) {
        thread_.join();
    }
}

void ProgressLine::set(std::string activity) {
    const std::scoped_lock lock(lock_);
    activity_ = std::move(activity);
}

void ProgressLine::note(const std::string &text) {
    const std::scoped_lock lock(lock_);
    erase();
    print_message("note: " + text);
}

void ProgressLine::erase() {
    std::fputs(shown_ ? "\r\033[K" : "", stderr);
    shown_ = false;
}

void ProgressLine::run() {
    const bool terminal = isatty(STDERR_FILENO) != 0;
    const auto began = std::chrono::steady_clock::now();
    std::unique_lock lock(lock_);
    for (auto pause = terminal ? 1000ms : 2000ms;
         !wake_.wait_for(lock, pause, [&] { return done_; }); pause = terminal ? 250ms : 5000ms) {
        const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - began;
        erase();
        std::fprintf(stderr, "hetsched-ctl: %.0fs, %s%s", spent.count(), activity_.c_str(),
                     terminal ? "" : "\n");
        shown_ = terminal;
    }
}

} // namespace hetsched::ctl
