// SPDX-License-Identifier: MIT
#include "hetsched-ctl/outsiders/pause.hpp"

#include "base/spawn.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>

namespace hetsched::ctl::outsiders {
namespace {

using namespace std::chrono_literals;

/// The kernel's rule for a file's signals, which no capability overrides.
bool may_signal_through_file(uid_t uid) {
    constexpr ino_t initial_namespace = 0xeffffffd; // PROC_USER_INIT_INO
    struct stat status {};
    return uid == geteuid() || (geteuid() == 0 && (stat("/proc/self/ns/user", &status) != 0 ||
                                                   status.st_ino == initial_namespace));
}

bool is_pending(const ProcessHandle::Status &status, int signal) {
    return (status.pending >> (signal - 1) & 1) != 0;
}

std::vector<pid_t> threads_of(const ProcessHandle &process) {
    namespace fs = std::filesystem;
    std::vector<pid_t> threads;
    std::error_code gone;
    for (fs::directory_iterator entry(process.folder() + "/task", gone);
         entry != fs::directory_iterator(); entry.increment(gone)) {
        threads.push_back(std::atoi(entry->path().filename().c_str()));
    }
    return threads;
}

/// Returns only if it has failed. The kernel detaches a tracer that ends, and since this one never
/// waits for its tracees, a signal that one was about to take is kept. The timer also ends an
/// attachment that waits for an exec(), which waits in turn for the threads that are attached.
int trace_until(const std::vector<pid_t> &threads, Clock::time_point until, pid_t parent) {
    closefrom(0);
    const Time left = std::max<Time>(until - Clock::now(), 1ms);
    const itimerval timer{{}, {left / 1s, left % 1s / 1us}};
    sigset_t others;
    sigfillset(&others);
    sigdelset(&others, SIGALRM);
    sigprocmask(SIG_SETMASK, &others, nullptr);
    std::signal(SIGALRM, SIG_DFL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent ||
        setitimer(ITIMER_REAL, &timer, nullptr) != 0) {
        return 1;
    }
    bool any = false;
    for (const pid_t thread : threads) {
        any |= ptrace(PTRACE_SEIZE, thread, nullptr, nullptr) == 0 &&
               ptrace(PTRACE_INTERRUPT, thread, nullptr, nullptr) == 0;
    }
    return any ? pause() : 1;
}

} // namespace

SignalPause::SignalPause(const ProcessHandle &process) : process_(process), error_(stop()) {}

// When one end of a pipe is closed, the kernel signals the owner of the other. Both are set up,
// since either may be closed first when we die.
int SignalPause::stop() {
    if (!may_signal_through_file(process_.status().uid)) {
        return EPERM;
    }
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        return errno;
    }
    pipe_ = {Fd(ends[0]), Fd(ends[1])};
    for (const int end : ends) {
        if (fcntl(end, F_SETSIG, SIGCONT) != 0 || fcntl(end, F_SETOWN, process_.pid()) != 0 ||
            fcntl(end, F_SETFL, O_ASYNC) != 0) {
            return errno;
        }
    }
    // This fails if the process has gone, so the pid above was still its own.
    return process_.signal(SIGSTOP);
}

bool SignalPause::was_undone() const {
    const ProcessHandle::Status status = process_.status();
    return status.state != 'T' && !is_pending(status, SIGSTOP);
}

// A stopped process takes no signal, so one that is pending came after ours. SIGCONT would discard
// it.
SignalPause::~SignalPause() {
    if (error_ == 0) {
        const ProcessHandle::Status status = process_.status();
        if (status.state != 'T' || !is_pending(status, SIGSTOP)) {
            process_.signal(SIGCONT);
            if (is_pending(status, SIGTSTP)) {
                process_.signal(SIGTSTP);
            }
        }
    }
    for (const Fd &end : pipe_) {
        fcntl(end.get(), F_SETOWN, 0);
    }
}

TracePause::TracePause(const ProcessHandle &process, Clock::time_point until)
    : tracer_(detail::fork_child([threads = threads_of(process), until, parent = getpid()] {
          return trace_until(threads, until, parent);
      })) {}

bool TracePause::end() {
    if (tracer_ > 0) {
        kill(tracer_, SIGKILL);
    }
    const int status = detail::wait_for_exit(std::exchange(tracer_, -1));
    return status != -1 && WIFSIGNALED(status);
}

} // namespace hetsched::ctl::outsiders
