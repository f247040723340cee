// SPDX-License-Identifier: MIT
#include "faults/job.hpp"

#include <hetsched/hetsched.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

namespace hetsched::faults {
namespace {

using namespace std::chrono_literals;
using support::eventually;

constexpr auto step_time = 2ms;

std::uint64_t next_seed() {
    static std::uint64_t seed = 0;
    return ++seed << 32;
}

/// A permutation, so that one wrong value spoils every later one.
std::uint64_t scramble(std::uint64_t value) {
    return (value ^ (value >> 29)) * 0x9e3779b97f4a7c15 + 1;
}

int report_error(const char *call, int error) {
    std::fprintf(stderr, "%s gave %d: %s\n", call, error, hetsched_last_error());
    return 1;
}

int in_new_pid_namespace(const std::function<int()> &body) {
    const pid_t init = unshare(CLONE_NEWPID) == 0 ? fork() : -1;
    if (init == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        _exit(body());
    }
    int status = 0;
    if (init < 0 || waitpid(init, &status, 0) != init) {
        throw std::system_error(errno, std::generic_category(), "pid namespace");
    }
    return status == 0 ? 0 : 1;
}

} // namespace

int Job::work(const JobSpec &spec, SharedState &state, std::uint64_t seed) {
    Device::element_type own_register;
    auto &device = spec.device ? *spec.device : own_register;
    hetsched_grant *grant = nullptr;
    std::uint64_t value = seed;
    do {
        if (grant == nullptr) {
            if (const int error = hetsched_acquire(spec.unit.c_str(), &grant)) {
                return report_error("hetsched_acquire", error);
            }
        } else if (const int error = hetsched_checkpoint(grant)) {
            return report_error("hetsched_checkpoint", error);
        }

        device = value;
        do {
            state.hanging = state.hang.load();
            std::this_thread::sleep_for(state.hanging ? 5 * step_time : step_time);
        } while (state.hanging);
        value = scramble(device);
        ++state.steps;

        if (spec.bursts) {
            hetsched_release(grant);
            grant = nullptr;
        }
    } while (!state.finish);
    hetsched_release(grant);
    state.result = value;
    return 0;
}

Job::Job(const JobSpec &spec)
    : seed_(next_seed()), state_(make_shared_with_children<SharedState>()),
      process_(support::Process::fork(
          [&] {
              const auto body = [&] { return work(spec, *state_, seed_); };
              return spec.own_pids ? in_new_pid_namespace(body) : body();
          },
          spec.options)) {}

bool Job::advances() const {
    const std::uint64_t goal = steps() + 2;
    return eventually([&] { return steps() >= goal || !process_.running(); }) && steps() >= goal;
}

bool Job::makes_no_progress() const {
    const std::uint64_t before = steps();
    std::this_thread::sleep_for(50 * step_time);
    return steps() == before;
}

bool Job::hang() const {
    // It may not have woken from its last hang yet.
    if (!eventually([this] { return state_->hang || !state_->hanging; })) {
        return false;
    }
    state_->hang = true;
    return eventually([this] { return state_->hanging.load(); });
}

long Job::warnings() const {
    const std::string text = process_.err();
    return std::count(text.begin(), text.end(), '\n');
}

void Job::ask_to_finish() const {
    state_->finish = true;
    unhang();
}

std::string Job::finish() const {
    ask_to_finish();
    const support::Result ended = process_.finish();
    if (ended.status == support::Result::timed_out) {
        return "never ended: " + ended.err;
    }
    if (ended.status != 0) {
        return "status " + std::to_string(ended.status) + ": " + ended.err;
    }
    if (!ended.out.empty()) {
        return "the library wrote to standard output: " + ended.out;
    }
    std::uint64_t expected = seed_;
    for (std::uint64_t step = 0; step < steps(); ++step) {
        expected = scramble(expected);
    }
    return state_->result == expected ? correct_result
                                      : "wrong result: its steps overlapped another job's";
}

} // namespace hetsched::faults
