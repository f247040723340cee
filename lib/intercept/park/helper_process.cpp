// SPDX-License-Identifier: MIT
#include "intercept/park/helper_process.hpp"

#include "base/fd.hpp"
#include "base/signals.hpp"
#include "base/spawn.hpp"
#include "intercept/park/protocol.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <thread>

// glibc's other name for clone(), which sanitizers take for a fork.
extern "C" int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

namespace hetsched::intercept::park {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::milliseconds supervision_tick = 50ms;
/// A helper that SIGCONT does not wake for this long is held by a debugger.
constexpr Time longest_stop = 3s;
constexpr std::size_t start_stack_size = std::size_t{64} << 10;

/// Shared with two short-lived processes that run in our memory while the calling thread sleeps.
/// They make only system calls, and keep all signals blocked, so no handler runs in them.
struct HelperStart {
    char **argv;
    char **environment;
    int socket;
    char *stack;
    pid_t pid = 0;
    int error = 0;
};

[[gnu::no_sanitize("address", "thread", "undefined")]] int become_helper(void *argument) {
    auto &start = *static_cast<HelperStart *>(argument);
    syscall(SYS_setsid);
    syscall(SYS_dup3, start.socket, helper_socket, 0);
    syscall(SYS_fcntl, helper_socket, F_SETFD, 0);
    for (int stream = 0; stream < helper_socket; ++stream) {
        syscall(SYS_close, stream);
        syscall(SYS_openat, AT_FDCWD, "/dev/null", O_RDWR);
    }
    syscall(SYS_execve, start.argv[0], start.argv, start.environment);
    start.error = errno;
    return 127;
}

/// execve() makes any child an ordinary one, which wait() sees. So the helper is the child of this
/// process, which executes nothing, ends with no signal, and leaves it an orphan.
[[gnu::no_sanitize("address", "thread", "undefined")]] int orphan_helper(void *argument) {
    auto &start = *static_cast<HelperStart *>(argument);
    start.pid = __clone(become_helper, start.stack, CLONE_VM | CLONE_VFORK | SIGCHLD, argument);
    if (start.pid < 0) {
        start.error = errno;
    } else if (start.error != 0) {
        syscall(SYS_wait4, start.pid, nullptr, 0, nullptr);
    }
    return 0;
}

/// The pid, or a negative errno.
pid_t spawn_orphan(const std::vector<std::string> &command,
                   const std::vector<std::string> &environment, int socket) {
    std::vector<char *> argv = detail::c_strings(command);
    std::vector<char *> variables = detail::c_strings(environment);
    std::vector<char> stacks(2 * start_stack_size);
    HelperStart start{argv.data(), variables.data(), socket, stacks.data() + start_stack_size};

    const detail::SignalsBlocked blocked;
    const pid_t between =
        __clone(orphan_helper, stacks.data() + stacks.size(), CLONE_VM | CLONE_VFORK, &start);
    if (between < 0) {
        return -errno;
    }
    syscall(SYS_wait4, between, nullptr, __WCLONE, nullptr);
    return start.error != 0 ? -start.error : start.pid > 0 ? start.pid : -ECHILD;
}

} // namespace

Time time_since_boot() {
    timespec now{};
    clock_gettime(CLOCK_BOOTTIME, &now);
    return std::chrono::seconds(now.tv_sec) + Time(now.tv_nsec);
}

std::vector<std::string> helper_environment() {
    constexpr std::array<std::string_view, 4> dropped{
        "LD_PRELOAD=", "LD_AUDIT=", "CUDA_INJECTION64_PATH=", "HETSCHED_RUN_"};
    std::vector<std::string> kept;
    for (char **each = environ; each != nullptr && *each != nullptr; ++each) {
        const std::string_view variable = *each;
        if (std::ranges::none_of(dropped, [&](auto name) { return variable.starts_with(name); })) {
            kept.emplace_back(variable);
        }
    }
    return kept;
}

int HelperProcess::start(const std::vector<std::string> &command,
                         const std::vector<std::string> &environment) {
    end();
    // The helper would have the program's privileges, and trust an environment that is the user's.
    if (getauxval(AT_SECURE) != 0) {
        return -EPERM;
    }
    // Inside reset(), so that no child that the program forks has the helper's end.
    return socket_.reset([&] {
        std::array<int, 2> ends{};
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
            return -1;
        }
        const pid_t pid = spawn_orphan(command, environment, Fd(ends[1]).get());
        if (pid < 0) {
            close(ends[0]);
            errno = -pid;
            return -1;
        }
        process_ = ProcessId::of(pid);
        return ends[0];
    });
}

void HelperProcess::end() {
    // A forked child has no socket, and must leave its parent's helper alone.
    if (socket_.get() >= 0) {
        process_.signal(SIGKILL);
        for (int i = 0; i < 200 && process_.state() != ProcessId::State::gone; ++i) {
            std::this_thread::sleep_for(5ms);
        }
        if (process_.exists()) {
            waitpid(process_.pid, nullptr, WNOHANG); // in case this process has adopted it
        }
        socket_.reset([] { return -1; });
    }
    process_ = {};
}

bool HelperProcess::connected() const {
    pollfd hang_up{socket_.get(), 0, 0};
    return socket_.intact() && poll(&hang_up, 1, 0) <= 0;
}

bool HelperProcess::send_bytes(std::span<const std::byte> packet) {
    return socket_.intact() &&
           ::send(socket_.get(), packet.data(), packet.size(), MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}

HelperProcess::Received HelperProcess::receive_bytes(std::span<std::byte> packet) {
    if (!socket_.intact()) {
        return Received::ended;
    }
    const ssize_t size = recv(socket_.get(), packet.data(), packet.size(), MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) {
        return Received::nothing_yet;
    }
    return size == std::ssize(packet) ? Received::packet : Received::ended;
}

void HelperProcess::wait_for_packet(Time limit) {
    Time stopped{};
    for (Time waited{}; waited < limit && stopped < longest_stop; waited += supervision_tick) {
        // If the program has closed the socket, the helper still finishes its call, and then ends.
        pollfd readable{socket_.intact() ? socket_.get() : -1, POLLIN, 0};
        if (poll(&readable, 1, supervision_tick.count()) > 0 && socket_.intact()) {
            return;
        }
        const ProcessId::State state = process_.state();
        if (state == ProcessId::State::gone) {
            return;
        }
        stopped = state == ProcessId::State::stopped ? stopped + supervision_tick : Time();
        if (state == ProcessId::State::stopped) {
            process_.signal(SIGCONT);
        }
    }
}

} // namespace hetsched::intercept::park
