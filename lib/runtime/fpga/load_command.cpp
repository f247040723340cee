// SPDX-License-Identifier: MIT
#include "runtime/fpga/load_command.hpp"

#include "base/fd.hpp"
#include "base/spawn.hpp"

#include <hetsched/error.hpp>

#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

namespace hetsched::detail {
namespace {

using namespace std::chrono_literals;

constexpr off_t output_shown = 1000;

/// As waitpid(), but returns 0 after `timeout`.
pid_t reap(pid_t pid, int &status, std::chrono::nanoseconds timeout) {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    for (;; std::this_thread::sleep_for(500us)) {
        const bool last = std::chrono::steady_clock::now() >= deadline;
        if (const pid_t ended = waitpid(pid, &status, WNOHANG); ended != 0 || last) {
            return ended;
        }
    }
}

/// Returns what went wrong, or an empty string.
std::string wait_for_loader(pid_t pid, std::chrono::nanoseconds timeout) {
    int status = 0;
    const pid_t ended = reap(pid, status, timeout);
    if (ended == 0) {
        // A loader that has become root survives the signal; its lock then keeps the next loader
        // waiting.
        kill(-pid, SIGKILL);
        reap(pid, status, 1s);
        return "did not end within " + std::to_string(timeout / 1ms) + " ms";
    }
    if (ended < 0) {
        return "ended unseen, since this program ignores SIGCHLD or reaps every child";
    }
    if (WIFSIGNALED(status)) {
        return "was killed by signal " + std::to_string(WTERMSIG(status));
    }
    return status == 0 ? "" : "ended with status " + std::to_string(WEXITSTATUS(status));
}

std::string output_tail(int output) {
    std::string text(output_shown, '\0');
    const off_t start = std::max<off_t>(lseek(output, 0, SEEK_END) - output_shown, 0);
    text.resize(std::max<ssize_t>(pread(output, text.data(), text.size(), start), 0));
    std::ranges::replace_if(
        text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
    text.erase(text.find_last_not_of(' ') + 1);
    return text;
}

} // namespace

void run_load_command(const std::vector<std::string> &words, std::chrono::nanoseconds timeout,
                      int lock) {
    const Fd output(memfd_create("hetsched-loader", MFD_CLOEXEC));
    // The loader has a process group of its own, so Ctrl-C cannot leave half an image loaded.
    const SpawnOptions options{
        .output = output.get(), .errors = output.get(), .extra = lock, .isolated = true};
    const pid_t pid = output ? spawn(words, options) : -errno;
    const std::string problem = pid < 0 ? std::string("did not start: ") + std::strerror(-pid)
                                        : wait_for_loader(pid, timeout);
    if (problem.empty()) {
        return;
    }
    std::string command;
    for (const auto &word : words) {
        command += (command.empty() ? "" : " ") + word;
    }
    const std::string tail = output_tail(output.get());
    throw Error(Errc::device, "the FPGA's loader `" + command + "` " + problem +
                                  (tail.empty() ? "" : ", saying: " + tail) +
                                  "; try it by hand, and check fpga.conf");
}

} // namespace hetsched::detail
