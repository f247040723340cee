// SPDX-License-Identifier: MIT
#include "hetsched-ctl/run/process.hpp"

#include "base/spawn.hpp"
#include "control/errors.hpp"
#include "control/format.hpp"
#include "hetsched-ctl/run/bypass_detector.hpp"
#include "intercept/cuda/shim_setup.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

namespace hetsched::ctl {
namespace {

[[noreturn]] void execute_or_exit(const std::vector<std::string> &command) {
    const int error = -detail::execute(command);
    print_message(fmt::format("cannot run {}: {}; check its name, PATH and permissions",
                              quote(command[0]), std::strerror(error)));
    _exit(error == ENOENT ? 127 : 126);
}

/// What goes on beside the program.
class Watcher {
  public:
    Watcher(pid_t program, std::string shim_folder)
        : detector_(program), shim_folder_(std::move(shim_folder)) {}

    [[nodiscard]] std::chrono::milliseconds interval() const { return detector_.interval(); }

    void check() {
        detector_.check();
        const auto now = std::chrono::steady_clock::now();
        if (shim_folder_.empty() || now < driver_due_) {
            return;
        }
        driver_due_ = now + std::chrono::seconds(1);
        try {
            intercept::cuda::follow_driver(shim_folder_);
        } catch (const std::runtime_error &) {
            // No process could be started. The next check tries again.
        }
    }

  private:
    BypassDetector detector_;
    std::string shim_folder_;
    std::chrono::steady_clock::time_point driver_due_;
};

int watch_program(pid_t program, const std::string &shim_folder) {
    if (chdir("/") != 0) {
        return 1;
    }
    Watcher watcher(program, shim_folder);
    while (!program_ends_within(watcher.interval())) {
        watcher.check();
    }
    return 0;
}

/// Leaves a companion only the pidfd as its input, `output`, and standard error. It gets a session
/// of its own, so that it does not get the program's signals.
bool detach(int pidfd, int output) {
    setsid();
    // Either may have a standard descriptor's number, if `run` was started without that one.
    pidfd = fcntl(pidfd, F_DUPFD, STDERR_FILENO + 1);
    if (dup2(output, STDOUT_FILENO) < 0) {
        close(STDOUT_FILENO);
    }
    const bool moved = dup2(pidfd, STDIN_FILENO) >= 0;
    closefrom(STDERR_FILENO + 1);
    return moved;
}

/// Has this process take the signal's default action.
void raise_with_default_action(int signal) {
    std::signal(signal, SIG_DFL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &only, nullptr);
    sigprocmask(SIG_BLOCK, &only, nullptr);
}

/// Whether to forward a signal. The child gets the terminal's signals by itself, as they go to the
/// whole process group; but a hang-up goes only to the session's leader.
bool should_forward(const siginfo_t &signal, pid_t child) {
    if (signal.si_signo == SIGCHLD) {
        return false;
    }
    if (signal.si_code == SI_KERNEL) {
        return signal.si_signo == SIGALRM || (signal.si_signo == SIGHUP && getsid(0) == getpid());
    }
    return signal.si_pid != child && signal.si_pid != getpid();
}

} // namespace

// The companion is an orphaned grandchild, so that the program has no child that it did not make.
void start_companion(const char *name, Fd output, const std::function<int(pid_t)> &body) {
    const pid_t program = getpid();
    int adopts_orphans = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &adopts_orphans);
    const Fd pidfd(static_cast<int>(syscall(SYS_pidfd_open, program, 0)));
    if (!pidfd || program == 1 || adopts_orphans != 0) {
        return;
    }
    detail::wait_for_exit(detail::fork_child([&] {
        detail::fork_child([&] {
            prctl(PR_SET_NAME, name);
            return detach(pidfd.get(), output.get()) ? body(program) : 1;
        });
        return 0;
    }));
}

bool program_ends_within(std::chrono::milliseconds time) {
    pollfd end{STDIN_FILENO, POLLIN, 0};
    return poll(&end, 1, static_cast<int>(time.count())) != 0;
}

void exec_program(const std::vector<std::string> &command, const std::string &shim_folder) {
    start_companion("hetsched-watch", Fd(),
                    [&](pid_t program) { return watch_program(program, shim_folder); });
    execute_or_exit(command);
}

int supervise(const std::vector<std::string> &command, const std::string &shim_folder) {
    sigset_t all;
    sigset_t mask;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &mask);
    const auto on_child = std::signal(SIGCHLD, SIG_DFL);
    const pid_t parent = getpid();
    const pid_t child = detail::fork_child([&]() -> int {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() != parent) {
            raise(SIGKILL);
        }
        std::signal(SIGCHLD, on_child);
        sigprocmask(SIG_SETMASK, &mask, nullptr);
        execute_or_exit(command);
    });
    if (child < 0) {
        fail("cannot start a process: {}; raise `ulimit -u`, or leave out --stats",
             std::strerror(-child));
    }
    // Close our copies, so that the other end of a pipe notices when the program closes its own.
    close(STDIN_FILENO);
    close(STDOUT_FILENO);

    Watcher watcher(child, shim_folder);
    for (bool stop_forwarded = false;;) {
        const auto interval = watcher.interval().count();
        const timespec timeout{interval / 1000, interval % 1000 * 1'000'000};
        siginfo_t signal{};
        if (sigtimedwait(&all, &signal, &timeout) < 0) {
            watcher.check();
        } else if (should_forward(signal, child)) {
            kill(child, signal.si_signo);
        }
        stop_forwarded = signal.si_signo == SIGTSTP || signal.si_signo == SIGTTIN ||
                         signal.si_signo == SIGTTOU ||
                         (stop_forwarded && signal.si_signo != SIGCONT);

        int status = 0;
        if (waitpid(child, &status, WNOHANG | (stop_forwarded ? WUNTRACED : 0)) != child) {
            continue;
        }
        if (!WIFSTOPPED(status)) {
            return status;
        }
        // Job control waits for this process to stop too, and will continue it.
        stop_forwarded = false;
        raise_with_default_action(WSTOPSIG(status));
    }
}

void exit_with_status(int status) {
    if (WIFSIGNALED(status)) {
        prctl(PR_SET_DUMPABLE, 0); // the core to keep is the child's
        raise_with_default_action(WTERMSIG(status));
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

} // namespace hetsched::ctl
