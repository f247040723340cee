// SPDX-License-Identifier: MIT
#include "hetsched-ctl/watch/supervisor.hpp"

#include "base/spawn.hpp"
#include "control/format.hpp"
#include "hetsched-ctl/watch/back_off.hpp"
#include "hetsched-ctl/watch/state_dir.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <future>
#include <tuple>
#include <utility>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;

/// Longer than any duty's time to stop.
constexpr auto watcher_time_to_stop = 10s;

/// What is left of that after a second signal. timeout(1) sends two at once, one of them to the
/// process group, and the last record must not be lost to that.
constexpr auto time_after_second_signal = 2s;

sigset_t supervised_signals() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGCHLD, SIGINT, SIGTERM, WatcherSupervisor::host_released}) {
        sigaddset(&signals, signal);
    }
    return signals;
}

/// Returns the signal, or a negative number once `limit` has passed.
int next_signal(BackOff::Clock::duration limit) {
    const sigset_t signals = supervised_signals();
    const timespec time{limit / 1s, limit % 1s / 1ns};
    return sigtimedwait(&signals, nullptr, &time);
}

class WatcherProcess {
  public:
    WatcherProcess(const std::string &socket, const std::optional<std::string> &state_dir) {
        // By its path, so that after an upgrade the program matches the plugin.
        std::error_code error;
        command_ = {std::filesystem::read_symlink("/proc/self/exe", error), "watch"};
        if (state_dir) {
            command_.insert(command_.end(), {state_dir_option.name, *state_dir});
        }
        // A socket may be called "kernel".
        environment_ = {fmt::format("HETSCHED_HOST={}{}",
                                    socket.find('/') == std::string::npos ? "./" : "", socket)};
        for (char **entry = environ; *entry != nullptr; ++entry) {
            const std::string_view variable = *entry;
            if (!variable.starts_with("HETSCHED_HOST=") &&
                !variable.starts_with("NOTIFY_SOCKET=")) {
                environment_.emplace_back(variable);
            }
        }
    }

    void run_until_signal(std::promise<void> first_started) {
        BackOff back_off;
        std::string last_end;
        for (bool first = true;; first = false) {
            const auto started = BackOff::Clock::now();
            start();
            if (first) {
                first_started.set_value();
            }
            if (wait_for([this] { return has_ended(); }, BackOff::Clock::time_point::max()) ==
                Wait::signalled) {
                return;
            }
            const auto now = BackOff::Clock::now();
            if (std::exchange(last_end, end_) != end_ || now - started > 1min) {
                print_message(fmt::format(
                    "the watcher {}; scheduling goes on, and it is started again", end_));
            }
            if (wait_for([] { return false; }, now + back_off.pause_after(now - started)) ==
                Wait::signalled) {
                return;
            }
        }
    }

    void stop(std::function<void()> stop_host) {
        on_release_ = std::move(stop_host);
        if (has_ended()) {
            start(); // for the last record
        }
        if (signal_and_wait(SIGTERM, watcher_time_to_stop) == Wait::signalled) {
            const auto deadline = BackOff::Clock::now() + time_after_second_signal;
            while (wait_for([this] { return has_ended(); }, deadline) == Wait::signalled) {
            }
        } else if (!has_ended()) {
            print_message("the watcher does not stop, and is killed; its last record may be lost");
        }
        // A process that is stuck in a driver outlives even this.
        signal_and_wait(SIGKILL, 1s);
        on_release_();
    }

  private:
    enum class Wait { done, timed_out, signalled };

    template <typename Done> Wait wait_for(Done done, BackOff::Clock::time_point deadline) {
        while (!done()) {
            const auto left = deadline - BackOff::Clock::now();
            if (left <= 0s) {
                return Wait::timed_out;
            }
            const int signal = next_signal(left);
            if (signal == SIGINT || signal == SIGTERM) {
                return Wait::signalled;
            }
            if (signal == WatcherSupervisor::host_released && on_release_) {
                on_release_();
            }
        }
        return Wait::done;
    }

    Wait signal_and_wait(int signal, BackOff::Clock::duration limit) {
        if (!has_ended()) {
            kill(pid_, signal);
            kill(pid_, SIGCONT);
        }
        return wait_for([this] { return has_ended(); }, BackOff::Clock::now() + limit);
    }

    /// The child keeps SIGTERM blocked, so one that comes early waits until the duties have begun.
    /// In a process group of its own, it outlives a signal to ours for long enough to continue what
    /// it has stopped.
    void start() {
        const std::vector<char *> words = detail::c_strings(command_);
        const std::vector<char *> variables = detail::c_strings(environment_);
        const pid_t parent = getpid();
        std::array<int, 2> ends{-1, -1};
        const bool piped = pipe2(ends.data(), O_CLOEXEC) == 0;
        pid_ = detail::fork_child([&] {
            closefrom(STDERR_FILENO + 1);
            const int null = open("/dev/null", O_RDWR | O_CLOEXEC);
            dup2(null, STDIN_FILENO);
            dup2(null, STDOUT_FILENO);
            setpgid(0, 0);
            if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent) {
                execve(words[0], words.data(), variables.data());
            }
            return 127;
        });
        if (char none = 0; piped) {
            // Ends when the child has closed its copies of our descriptors.
            close(ends[1]);
            std::ignore = TEMP_FAILURE_RETRY(read(ends[0], &none, 1));
            close(ends[0]);
        }
        if (pid_ < 0) {
            end_ = fmt::format("cannot be started: {}", std::strerror(-pid_));
        }
    }

    bool has_ended() {
        if (int status = 0; pid_ > 0 && waitpid(pid_, &status, WNOHANG) != 0) {
            pid_ = -1;
            end_ = WIFSIGNALED(status) ? fmt::format("was ended by signal {}", WTERMSIG(status))
                                       : fmt::format("exited with status {}", WEXITSTATUS(status));
        }
        return pid_ < 0;
    }

    std::vector<std::string> command_;
    std::vector<std::string> environment_;
    std::function<void()> on_release_; ///< set once it is to stop
    pid_t pid_ = -1;                   ///< negative unless it is running
    std::string end_;                  ///< how it last ended
};

} // namespace

void WatcherSupervisor::block_signals() {
    std::signal(SIGCHLD, SIG_DFL); // an ignored one is never sent
    const sigset_t signals = supervised_signals();
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

WatcherSupervisor::WatcherSupervisor(const std::string &socket,
                                     const std::optional<std::string> &state_dir,
                                     std::function<void()> stop_host) {
    std::promise<void> started;
    const std::future<void> has_started = started.get_future();
    thread_ =
        std::thread([this, watcher = WatcherProcess(socket, state_dir),
                     started = std::move(started), stop_host = std::move(stop_host)]() mutable {
            watcher.run_until_signal(std::move(started));
            stopping_ = true;
            watcher.stop(std::move(stop_host));
        });
    // Until then the child has our socket, which would seem alive to the next host if we died.
    has_started.wait();
}

WatcherSupervisor::~WatcherSupervisor() {
    // For a host that has failed. Otherwise it would count as a second signal.
    if (!stopping_) {
        kill(getpid(), SIGTERM);
    }
    thread_.join();
}

} // namespace hetsched::ctl
