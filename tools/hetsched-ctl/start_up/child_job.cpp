// SPDX-License-Identifier: MIT
#include "hetsched-ctl/start_up/child_job.hpp"

#include "base/spawn.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <thread>

namespace hetsched::ctl {
namespace {

using namespace std::chrono_literals;

/// Follows a whole answer. The exit status would not do: it is lost if SIGCHLD is ignored.
constexpr char answer_end = '.';

int run_job(const std::function<std::string()> &job, int output, pid_t parent) {
    constexpr int own_output = STDERR_FILENO + 1;
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent ||
        dup2(output, own_output) < 0) {
        return 1;
    }
    // A client would not see `serve` close a socket that we still held.
    closefrom(own_output + 1);
    const std::string answer = job() + answer_end;
    return write(own_output, answer.data(), answer.size()) < 0 ? 1 : 0;
}

pid_t start_job(const std::function<std::string()> &job, const Fd &output) {
    const pid_t parent = getpid();
    return output ? detail::fork_child([&] { return run_job(job, output.get(), parent); }) : -1;
}

} // namespace

ChildJob::ChildJob(const std::function<std::string()> &job)
    : output_(memfd_create("hetsched-answer", MFD_CLOEXEC)), pid_(start_job(job, output_)) {}

ChildJob::~ChildJob() {
    kill();
    wait(age() + 200ms);
}

bool ChildJob::has_ended() {
    if (pid_ > 0 && waitpid(pid_, nullptr, WNOHANG) != 0) {
        pid_ = -1;
    }
    return pid_ < 0;
}

bool ChildJob::wait(Clock::duration longest_age, const std::stop_token &stop) {
    while (!has_ended() && age() < longest_age && !stop.stop_requested()) {
        std::this_thread::sleep_for(2ms);
    }
    return has_ended();
}

void ChildJob::kill() {
    if (!has_ended()) {
        ::kill(pid_, SIGKILL);
    }
}

std::optional<std::string> ChildJob::answer() const {
    std::string text(std::max<off_t>(lseek(output_.get(), 0, SEEK_END), 0), '\0');
    if (pread(output_.get(), text.data(), text.size(), 0) <= 0 || text.back() != answer_end) {
        return std::nullopt;
    }
    text.pop_back();
    return text;
}

} // namespace hetsched::ctl
