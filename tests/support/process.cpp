// SPDX-License-Identifier: MIT
#include "support/process.hpp"

#include "base/spawn.hpp"

#include <fcntl.h>
#include <grp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <system_error>
#include <utility>

namespace hetsched::support {
namespace {

int checked(int result, const char *what) {
    if (result < 0) {
        throw std::system_error(errno, std::generic_category(), what);
    }
    return result;
}

// A file, unlike a pipe, never blocks a child whose parent is not reading.
int capture() {
    const int fd = checked(memfd_create("output", MFD_CLOEXEC), "memfd_create");
    fcntl(fd, F_SETFL, O_APPEND);
    return fd;
}

std::string contents(int fd) {
    std::string text;
    std::array<char, 16384> block;
    for (ssize_t size = 0;
         (size = pread(fd, block.data(), block.size(), static_cast<off_t>(text.size()))) > 0;) {
        text.append(block.data(), size);
    }
    return text;
}

void reset_signals() {
    for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE}) {
        std::signal(number, SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
}

// In a child, setenv() could wait for ever for a lock that another of the parent's threads held.
Words environment_for(const Options &options) {
    Words entries;
    for (char **entry = environ; *entry != nullptr; ++entry) {
        if (!options.env.contains(std::string(*entry, std::strcspn(*entry, "=")))) {
            entries.emplace_back(*entry);
        }
    }
    for (const auto &[name, value] : options.env) {
        if (value) {
            entries.push_back(name + '=' + *value);
        }
    }
    return entries;
}

void apply(const Options &options) {
    if (options.nice != 0) {
        checked(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + options.nice), "nice");
    }
    if (options.prepare) {
        options.prepare();
    }
    if (options.uid) {
        checked(setgroups(options.groups.size(), options.groups.data()), "setgroups");
        checked(setgid(*options.uid), "setgid");
        checked(setuid(*options.uid), "setuid");
        prctl(PR_SET_DUMPABLE, 1);
    }
}

siginfo_t peek(pid_t pid, int events) {
    siginfo_t info{};
    waitid(P_PID, pid, &info, events | WNOHANG | WNOWAIT);
    return info;
}

} // namespace

Process Process::fork(const std::function<int()> &body, const Options &options) {
    Process child;
    child.out_ = capture();
    child.err_ = capture();
    const Words entries = environment_for(options);
    std::vector<char *> environment = detail::c_strings(entries);
    const pid_t parent = getpid();
    std::fflush(nullptr);
    child.pid_ = detail::fork_child([&] {
        setpgid(0, 0);
        checked(dup2(child.out_, STDOUT_FILENO), "dup2");
        checked(dup2(child.err_, STDERR_FILENO), "dup2");
        checked(dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO), "/dev/null");
        setvbuf(stdout, nullptr, _IONBF, 0);
        reset_signals();
        environ = environment.data();
        apply(options);
        // A change of user clears this setting, so it comes last.
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        // In a new pid namespace, the parent's pid reads as zero.
        return getppid() == parent || getppid() == 0 ? body() : 126;
    });
    if (child.pid_ < 0) {
        throw std::system_error(-child.pid_, std::generic_category(), "fork");
    }
    setpgid(child.pid_, 0); // the child does so too, so that neither has to wait for the other
    return child;
}

// detail::spawn() would not do: the child must run our code first, to change its user or cgroup.
Process Process::spawn(const Words &argv, const Options &options) {
    const std::vector<char *> pointers = detail::c_strings(argv);

    // Another user may be unable to reach the build folder, so open the program first.
    int file = -1;
    Options opening = options;
    opening.prepare = [&] {
        if (options.prepare) {
            options.prepare();
        }
        file = open(pointers[0], O_PATH | O_CLOEXEC);
    };
    return fork(
        [&] {
            execvp(pointers[0], pointers.data());
            if (errno == EACCES && file >= 0) {
                fexecve(file, pointers.data(), environ);
            }
            std::fprintf(stderr, "cannot run %s: %s\n", pointers[0], std::strerror(errno));
            return 127;
        },
        opening);
}

Process::Process(Process &&other) noexcept
    : pid_(std::exchange(other.pid_, -1)), out_(std::exchange(other.out_, -1)),
      err_(std::exchange(other.err_, -1)) {}

Process &Process::operator=(Process &&other) noexcept {
    Process taken(std::move(other));
    std::swap(pid_, taken.pid_);
    std::swap(out_, taken.out_);
    std::swap(err_, taken.err_);
    return *this;
}

Process::~Process() {
    // In a forked copy of the owner, waitid() fails, and the child is left alone.
    siginfo_t info{};
    if (pid_ > 0 && waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) == 0) {
        kill(-pid_, SIGKILL);
        kill(pid_, SIGKILL);
        detail::wait_for_exit(pid_);
    }
    for (const int fd : {out_, err_}) {
        if (fd >= 0) {
            close(fd);
        }
    }
}

void Process::signal(int number) const {
    if (pid_ > 0) {
        kill(pid_, number);
    }
}

std::optional<int> Process::status() const {
    const siginfo_t info = peek(pid_, WEXITED);
    if (info.si_pid == 0) {
        return std::nullopt;
    }
    return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

bool Process::stopped() const {
    return peek(pid_, WSTOPPED).si_pid != 0;
}

std::optional<int> Process::wait(Duration timeout) const {
    return eventually([this] { return !running(); }, timeout) ? status() : std::nullopt;
}

Result Process::finish(Duration timeout) const {
    const std::optional<int> ended = wait(timeout);
    if (!ended) {
        signal(SIGKILL);
    }
    return {ended.value_or(Result::timed_out), out(), err()};
}

std::string Process::out() const {
    return contents(out_);
}

std::string Process::err() const {
    return contents(err_);
}

bool Process::prints(std::string_view text, Duration timeout) const {
    const auto printed = [&] { return out().find(text) != std::string::npos; };
    return eventually([&] { return !running() || printed(); }, timeout) && printed();
}

Result run(const Words &argv, const Options &options, Duration timeout) {
    return Process::spawn(argv, options).finish(timeout);
}

} // namespace hetsched::support
