// SPDX-License-Identifier: MIT
// Many tasks, many units, and many processes starting at once.
#include "bench/fixture.hpp"
#include "support/simulated_host.hpp"
#include "unit/storm.hpp"

#include <unistd.h>

#include <array>
#include <atomic>
#include <ctime>
#include <deque>
#include <future>

namespace hetsched::bench {
namespace {

/// The policy alone, on a simulated clock: ten users' tasks take turns on the first unit.
class SimulatedQueue {
  public:
    SimulatedQueue(unsigned waiting, unsigned units) {
        for (unsigned i = 0; i < units; ++i) {
            const unsigned kind = i == 0 ? HETSCHED_KIND_CUSTOM : HETSCHED_KIND_CUDA;
            const u32 id = sim_.add_unit({.kind = kind});
            unit_ = i == 0 ? sim_.unit(id) : unit_;
        }
        for (unsigned i = 1; i < units; ++i) {
            sim_.wait(sim_.open({}, {{{HETSCHED_KIND_CUDA, 1}}}), HETSCHED_ACQUIRE);
        }
        for (unsigned i = 0; i <= waiting; ++i) {
            sim_.wait(sim_.open({.uid = i % 10}), HETSCHED_ACQUIRE);
        }
    }

    /// The time for each change of holder, including the ticks that lead to it.
    double nanoseconds() {
        constexpr u64 decisions = 20'000;
        const u64 last = unit_->usage.grants + decisions;
        const Time start = now();
        while (unit_->usage.grants < last) {
            sim_.run(10ms);
            hs_task *holder = container_of(unit_->holders.next, hs_task, state_node);
            sim_.wait(static_cast<sim::Task &>(*holder), HETSCHED_CHECKPOINT);
        }
        return (now() - start) / one_ns / decisions;
    }

  private:
    sim::Sim sim_;
    hs_unit *unit_ = nullptr;
};

void decision(const Host & /*host*/, const Record &record) {
    std::array<SimulatedQueue, 3> queues{SimulatedQueue(10, 1), SimulatedQueue(10'000, 1),
                                         SimulatedQueue(10, 64)};
    std::array<std::vector<double>, 3> samples;
    for (int round = 0; round < 15; ++round) {
        for (std::size_t i = 0; i < queues.size(); ++i) {
            samples.at(i).push_back(queues.at(i).nanoseconds());
        }
    }
    const double small = percentile(samples[0], 50);
    record("10000-tasks",
           {percentile(samples[1], 50), small, "10 tasks", "ns", {Target::ratio_at_most, 3}});
    record("64-units", {percentile(samples[2], 50), small, "1 unit", "ns"});
}

/// The thread's CPU time for each call or tick of a storm. That clock also runs during interrupts,
/// page faults and the hypervisor's own work, which among a million calls would hide the policy's
/// longest. So the storm, which is deterministic, is repeated, and each call keeps its least time.
class CallTimes : public sim::Meter {
  public:
    void start() override { started_ = cpu_time(); }
    void stop(unsigned /*event*/) override {
        const double length = (cpu_time() - started_) / one_us;
        if (next_ == microseconds.size()) {
            microseconds.push_back(length);
        }
        microseconds[next_] = std::min(microseconds[next_], length);
        ++next_;
    }
    void rewind() { next_ = 0; }

    std::vector<double> microseconds;

  private:
    static Time cpu_time() {
        timespec time{};
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
        return 1s * time.tv_sec + 1ns * time.tv_nsec;
    }

    Time started_{};
    std::size_t next_ = 0;
};

void longest(const Host & /*host*/, const Record &record) {
    std::vector<double> all;
    for (u64 seed = 1; seed <= 6; ++seed) {
        CallTimes times;
        for (int repeat = 0; repeat < 3; ++repeat) {
            sim::Storm storm(seed, 65'536);
            times.rewind();
            storm.sim().meter = &times;
            storm.blow();
        }
        all.insert(all.end(), times.microseconds.begin(), times.microseconds.end());
    }
    record("",
           {percentile(all, 100), percentile(all, 50), "the median", "us", {Target::at_most, 200}});
}

/// How much `serve` grows for each task that holds a grant. Most of it is the flag's page.
void task_memory(const Host &host, const Record &record) {
    constexpr unsigned count = 200;
    add_unit(host, {"--slots", std::to_string(count)});
    const auto resident = [&] {
        const std::string status =
            support::read_file("/proc/" + std::to_string(host.serve().pid()) + "/status");
        return 1024 * std::stod(status.substr(status.find("VmRSS:") + std::strlen("VmRSS:")));
    };

    // A thread may wait for only one grant, so each is acquired on a new thread.
    std::deque<Grant> grants;
    const auto add_task = [&] {
        std::async(std::launch::async, [&] { grants.emplace_back(); }).get();
    };
    add_task();
    const double before = resident();
    while (grants.size() < count) {
        add_task();
    }
    const double page = getpagesize();
    record("process", {(resident() - before) / (count - 1), page, "one page", "B"});
    record("class", {sizeof(hs_task), page, "one page", "B"});
}

/// The time from the start signal until the last of `count` processes has returned from
/// `first_call`.
double seconds_for_all(unsigned count, const std::function<void()> &first_call) {
    std::array<int, 2> start_pipe{};
    if (pipe(start_pipe.data()) != 0) {
        throw std::system_error(errno, std::generic_category(), "pipe");
    }
    struct SharedCounters {
        std::atomic<unsigned> ready, served;
        std::atomic<Time> last;
    };
    const Shared<SharedCounters> counters;
    std::deque<Process> children;
    for (unsigned i = 0; i < count; ++i) {
        children.push_back(Process::fork([&] {
            char nothing = 0;
            close(start_pipe[1]);
            ++counters->ready;
            const ssize_t got = read(start_pipe[0], &nothing, 1);
            first_call();
            if (++counters->served == count) {
                counters->last = now();
            }
            return static_cast<int>(got);
        }));
    }
    const bool ready = support::eventually([&] { return counters->ready == count; });
    const Time start = now();
    close(start_pipe[0]);
    close(start_pipe[1]);
    std::ranges::for_each(children, must_finish);
    if (!ready) {
        throw std::runtime_error("the processes did not start");
    }
    return (counters->last.load() - start) / one_s;
}

void starts(const Host &host, const Record &record) {
    add_unit(host);
    const double ours = seconds_for_all(300, [] { const Grant grant; });
    record("300", {ours, seconds_for_all(300, [] {}), "only waking", "s",
                   host.is_kernel() ? Target{} : Target{Target::at_most, 2}});
}

std::vector<Benchmark> scale_benchmarks() {
    return {{"scale/decision", on_serve, decision},
            {"scale/longest", on_machine, longest},
            {"scale/memory", on_serve, task_memory},
            {"scale/starts", on_both_hosts, starts}};
}

const Suite scale_suite(scale_benchmarks);

} // namespace
} // namespace hetsched::bench
