// SPDX-License-Identifier: MIT
#include "hetsched-ctl/run/process.hpp"

#include "base/fd.hpp"
#include "hetsched-ctl/common/command.hpp"
#include "hetsched-ctl/common/format.hpp"
#include "hetsched-ctl/run/bypass_detector.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>

namespace hetsched::ctl {
namespace {

[[noreturn]] void execute(std::vector<std::string> &command) {
    std::vector<char *> argv(command.size() + 1);
    std::ranges::transform(command, argv.begin(), [](std::string &word) { return word.data(); });
    execvp(argv[0], argv.data());
    const int error = errno;
    tell(fmt::format("cannot run {}: {}; check its name, PATH and permissions", quote(command[0]),
                     std::strerror(error)));
    _exit(error == ENOENT ? 127 : 126);
}

/// It keeps nothing of the program's but standard error, and is in no group that gets its signals.
[[noreturn]] void look_out(pid_t program, int pidfd) {
    setsid();
    prctl(PR_SET_NAME, "hetsched-watch");
    if (dup2(pidfd, STDIN_FILENO) < 0 || chdir("/") != 0) {
        _exit(1);
    }
    close(STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    Lookout lookout(program);
    for (pollfd end{STDIN_FILENO, POLLIN, 0};
         poll(&end, 1, static_cast<int>(lookout.pause().count())) == 0;) {
        lookout.look();
    }
    _exit(0);
}

/// A grandchild, so that the program has no child that it did not make.
void leave_lookout() {
    const pid_t program = getpid();
    int adopts_orphans = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &adopts_orphans);
    const Fd pidfd(static_cast<int>(syscall(SYS_pidfd_open, program, 0)));
    if (!pidfd || program == 1 || adopts_orphans != 0) {
        return;
    }
    const pid_t child = fork();
    if (child == 0) {
        if (fork() == 0) {
            look_out(program, pidfd.get());
        }
        _exit(0);
    }
    if (child > 0) {
        TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
    }
}

/// Has this process take the signal's default action.
void succumb(int signal) {
    std::signal(signal, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    sigprocmask(SIG_BLOCK, &only, nullptr);
}

/// The terminal signals the whole group, child included; but a hang-up goes to a session's leader.
bool is_for_child(const siginfo_t &signal, pid_t child) {
    if (signal.si_signo == SIGCHLD) {
        return false;
    }
    if (signal.si_code == SI_KERNEL) {
        return signal.si_signo == SIGALRM || (signal.si_signo == SIGHUP && getsid(0) == getpid());
    }
    return signal.si_pid != child && signal.si_pid != getpid();
}

} // namespace

void become(std::vector<std::string> command) {
    leave_lookout();
    execute(command);
}

int supervise(std::vector<std::string> command) {
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    const auto on_child = std::signal(SIGCHLD, SIG_DFL);
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child < 0) {
        fail("cannot start a process: {}; raise `ulimit -u`, or leave out --stats",
             std::strerror(errno));
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent) {
            raise(SIGKILL);
        }
        std::signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &mask, nullptr);
        execute(command);
    }
    // A pipe ends when the program closes it.
    close(STDIN_FILENO);
    close(STDOUT_FILENO);

    Lookout lookout(child);
    for (bool stop_passed = false;;) {
        const auto pause = lookout.pause().count();
        const timespec timeout{pause / 1000, pause % 1000 * 1'000'000};
        siginfo_t signal{};
        if (sigtimedwait(&all, &signal, &timeout) < 0) {
            lookout.look();
        } else if (is_for_child(signal, child)) {
            kill(child, signal.si_signo);
        }
        stop_passed = signal.si_signo == SIGTSTP || signal.si_signo == SIGTTIN ||
                      signal.si_signo == SIGTTOU || (stop_passed && signal.si_signo != SIGCONT);

        int status = 0;
        if (waitpid(child, &status, WNOHANG | (stop_passed ? WUNTRACED : 0)) != child) {
            continue;
        }
        if (!WIFSTOPPED(status)) {
            return status;
        }
        // Job control waits for this process to stop too, and will continue it.
        stop_passed = false;
        succumb(WSTOPSIG(status));
    }
}

void end_like(int status) {
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0); // the core to keep is the child's
        succumb(WTERMSIG(status));
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

} // namespace hetsched::ctl
