// SPDX-License-Identifier: MIT
#include "runtime/fpga/load_command.hpp"

#include "base/fd.hpp"

#include <hetsched/error.hpp>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <thread>

namespace hetsched::detail {
namespace {

using namespace std::chrono_literals;

constexpr int lock_number = 3;
constexpr off_t output_shown = 1000;

/// A copy whose number the child's own do not need.
Fd out_of_the_way(int fd) {
    return Fd(fcntl(fd, F_DUPFD_CLOEXEC, lock_number + 1));
}

/// The pid, or a negative errno. In a group of its own, Ctrl-C cannot leave half an image.
pid_t spawn(const std::vector<std::string> &words, int output, int lock) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
    if (lock >= 0) {
        posix_spawn_file_actions_adddup2(&actions, lock, lock_number);
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, lock_number + (lock >= 0 ? 1 : 0));
    posix_spawn_file_actions_addchdir_np(&actions, "/");

    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);

    std::vector<char *> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(),
                           [](const auto &word) { return const_cast<char *>(word.c_str()); });
    char path[] = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
    char *const environment[] = {path, nullptr};

    pid_t pid = 0;
    const int error =
        posix_spawn(&pid, arguments[0], &actions, &attributes, arguments.data(), environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error == 0 ? pid : -error;
}

/// As waitpid() with WNOHANG, but for a while.
pid_t reap(pid_t pid, int &status, std::chrono::nanoseconds patience) {
    const auto deadline = std::chrono::steady_clock::now() + patience;
    for (;; std::this_thread::sleep_for(500us)) {
        const bool last = std::chrono::steady_clock::now() >= deadline;
        if (const pid_t ended = waitpid(pid, &status, WNOHANG); ended != 0 || last) {
            return ended;
        }
    }
}

/// What went wrong, or nothing.
std::string await(pid_t pid, std::chrono::nanoseconds timeout) {
    int status = 0;
    const pid_t ended = reap(pid, status, timeout);
    if (ended == 0) {
        // One that has become root survives this, and its lock keeps the next loader waiting.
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

std::string last_words(int output) {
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
    const auto output = out_of_the_way(Fd(memfd_create("hetsched-loader", MFD_CLOEXEC)).get());
    const pid_t pid = output ? spawn(words, output.get(), out_of_the_way(lock).get()) : -errno;
    const std::string problem =
        pid < 0 ? std::string("did not start: ") + std::strerror(-pid) : await(pid, timeout);
    if (problem.empty()) {
        return;
    }
    std::string command;
    for (const auto &word : words) {
        command += (command.empty() ? "" : " ") + word;
    }
    const std::string said = last_words(output.get());
    throw Error(Errc::device, "the FPGA's loader `" + command + "` " + problem +
                                  (said.empty() ? "" : ", saying: " + said) +
                                  "; try it by hand, and check fpga.conf");
}

} // namespace hetsched::detail
