// SPDX-License-Identifier: MIT
#include "base/spawn.hpp"

#include "base/fd.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <exception>

namespace hetsched::detail {
namespace {

constexpr int extra_fd = 3;
constexpr const char *standard_path =
    "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

void isolate(const SpawnOptions &options, posix_spawn_file_actions_t &actions,
             posix_spawnattr_t &attributes) {
    if (options.input < 0) {
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    }
    posix_spawn_file_actions_addclosefrom_np(&actions, extra_fd + (options.extra >= 0 ? 1 : 0));
    posix_spawn_file_actions_addchdir_np(&actions, "/");

    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
}

} // namespace

std::vector<char *> c_strings(const std::vector<std::string> &words) {
    std::vector<char *> pointers(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i) {
        pointers[i] = const_cast<char *>(words[i].c_str());
    }
    return pointers;
}

pid_t spawn(const std::vector<std::string> &command, const SpawnOptions &options) {
    const std::vector<char *> argv = c_strings(command);
    const std::array<char *, 2> only_path{const_cast<char *>(standard_path), nullptr};

    // Copies with higher numbers, so that one dup2() cannot overwrite the source of the next.
    const std::array given{options.input, options.output, options.errors, options.extra};
    std::array<Fd, extra_fd + 1> copies;
    for (int fd = 0; fd <= extra_fd; ++fd) {
        if (given[fd] >= 0) {
            copies[fd] = Fd(fcntl(given[fd], F_DUPFD_CLOEXEC, extra_fd + 1));
            if (!copies[fd]) {
                return -errno;
            }
        }
    }

    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    for (int fd = 0; fd <= extra_fd; ++fd) {
        if (copies[fd]) {
            posix_spawn_file_actions_adddup2(&actions, copies[fd].get(), fd);
        }
    }
    if (options.isolated) {
        isolate(options, actions, attributes);
    }
    pid_t child = 0;
    const int error = posix_spawnp(&child, argv[0], &actions, &attributes, argv.data(),
                                   options.isolated ? only_path.data() : environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error == 0 ? child : -error;
}

int execute(const std::vector<std::string> &command) {
    const std::vector<char *> argv = c_strings(command);
    execvp(argv[0], argv.data());
    return -errno;
}

pid_t fork_child(const std::function<int()> &body) {
    if (const pid_t child = fork(); child != 0) {
        return child > 0 ? child : -errno;
    }
    try {
        _exit(body());
    } catch (const std::exception &error) {
        std::fprintf(stderr, "%s\n", error.what());
    } catch (...) {
        std::fputs("unknown exception\n", stderr);
    }
    _exit(126);
}

int wait_for_exit(pid_t child) {
    int status = 0;
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child ? status : -1;
}

Captured capture(const std::function<pid_t(int pipe)> &start) {
    Captured result;
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        result.error = -errno;
        return result;
    }
    const Fd reader(ends[0]);
    // Our copy of the writing end closes with this statement, or the pipe would never end.
    const pid_t child = start(Fd(ends[1]).get());
    if (child < 0) {
        result.error = child;
        return result;
    }
    std::array<char, 4096> block;
    for (ssize_t size = 0;
         (size = TEMP_FAILURE_RETRY(read(reader.get(), block.data(), block.size()))) > 0;) {
        result.output.append(block.data(), size);
    }
    result.status = wait_for_exit(child);
    return result;
}

} // namespace hetsched::detail
