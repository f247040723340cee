// SPDX-License-Identifier: MIT
// What a checkpoint costs, and how long a waiter waits.
#include "bench/worker_group.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <random>

namespace hetsched::bench {
namespace {

template <typename Call> double nanoseconds_for(unsigned count, Call call) {
    const Time start = now();
    for (unsigned i = 0; i < count; ++i) {
        call();
    }
    return (now() - start) / one_ns / count;
}

void checkpoint(const Host &host, const Record &record) {
    add_unit(host);
    const Grant grant;
    std::vector<double> ours;
    std::vector<double> system_calls;
    for (int round = 0; round < 15; ++round) {
        ours.push_back(nanoseconds_for(500'000, [&] { grant.checkpoint(); }));
        system_calls.push_back(nanoseconds_for(20'000, [] { syscall(SYS_getppid); }));
    }
    record("", {percentile(ours, 50),
                percentile(system_calls, 50),
                "empty system call",
                "ns",
                {Target::ratio_at_most, 0.1}});
}

/// Times the hand-overs between two processes that take turns.
class HandoverTimer {
  public:
    static constexpr unsigned turns = 50;

    /// A turn has ten steps.
    explicit HandoverTimer(Time turn) : turn_(turn) {}

    /// Runs `take_turns(self)` in both processes, and adds each hand-over's microseconds to
    /// `samples`.
    void run(const std::function<void(unsigned)> &take_turns, std::vector<double> &samples) {
        const auto start = [&](unsigned self) {
            return Process::fork([&] {
                take_turns(self);
                return 0;
            });
        };
        for (const Process &runner : {start(1), start(2)}) {
            must_finish(runner);
        }
        samples.insert(samples.end(), shared_->times.begin() + 2, shared_->times.end());
    }

    [[nodiscard]] bool over() const { return shared_->count >= turns; }
    void leave() const { shared_->left_at = now(); }

    void arrive(unsigned self) const {
        const Time time = now();
        if (shared_->holder.exchange(self) != self && !over()) {
            shared_->times.at(shared_->count++) = (time - shared_->left_at.load()) / one_us;
        }
    }

    /// The baseline: the cheapest possible hand-over is one futex wake.
    void turns_by_futex(unsigned self) const {
        auto &token = shared_->token;
        for (bool last = false; !last;) {
            while (token != self) {
                syscall(SYS_futex, &token, FUTEX_WAIT, 3 - self, nullptr);
            }
            arrive(self);
            last = over();
            spin(turn_);
            leave();
            token = 3 - self;
            syscall(SYS_futex, &token, FUTEX_WAKE, 1);
        }
    }

    void turns_by_checkpoint(unsigned self) const {
        const Grant grant;
        for (arrive(self); !over(); arrive(self)) {
            spin(turn_ / 10);
            leave();
            grant.checkpoint();
        }
    }

    void turns_by_release(unsigned self) const {
        while (!over()) {
            const Grant grant;
            arrive(self);
            spin(turn_);
            leave();
        }
    }

  private:
    struct SharedTimes {
        std::atomic<unsigned> token = 1, holder, count;
        std::atomic<Time> left_at;
        std::array<double, turns> times;
    };
    Time turn_;
    Shared<SharedTimes> shared_;
};

template <int slice_ms> void hand_over(const Host &host, const Record &record) {
    add_unit(host, {"--slice", std::to_string(slice_ms) + "ms"});
    const std::array ways{&HandoverTimer::turns_by_futex, &HandoverTimer::turns_by_checkpoint,
                          &HandoverTimer::turns_by_release};
    std::array<std::vector<double>, ways.size()> samples;
    for (int round = 0; round < (slice_ms == 1 ? 25 : 8); ++round) {
        for (std::size_t way = 0; way < ways.size(); ++way) {
            HandoverTimer timer(slice_ms * 1ms);
            timer.run([&](unsigned self) { (timer.*ways.at(way))(self); }, samples.at(way));
        }
    }
    const Target target{Target::ratio_at_most, host.is_kernel() ? 1.3 : 3};
    const double wake = percentile(samples[0], 50);
    record("checkpoint", {percentile(samples[1], 50), wake, "futex wake", "us", target});
    record("release", {percentile(samples[2], 50), wake, "futex wake", "us", target});
}

void waker(const Host &host, const Record &record) {
    add_unit(host, {"--slice", "100ms"});
    WorkerGroup group;
    group.add(0, {});
    std::minstd_rand random(1);
    const auto waits = [&](unsigned count, Time work) {
        std::vector<double> samples;
        while (samples.size() < count) {
            std::this_thread::sleep_for(10ms + 1us * (random() % 10000));
            const Time start = now();
            const Grant grant;
            samples.push_back((now() - start) / one_ms);
            spin(work);
        }
        return percentile(samples, 90);
    };
    const double owed = waits(200, 1ms);
    record("p90", {owed,
                   waits(12, 60ms),
                   "a waker in debt",
                   "ms",
                   {Target::at_most, emulated() ? 10.0 : 2.0}});
    group.finish();
}

/// The time from SIGKILL until the next task has the unit. The baseline is the time until the
/// parent learns of the death.
void killed_holder(const Host &host, const Record &record) {
    add_unit(host, {"--hold-limit", "60s"});
    std::vector<double> granted;
    std::vector<double> reaped;
    for (int round = 0; round < 20; ++round) {
        const Process holder = Process::fork([] {
            const Grant grant;
            return pause();
        });
        const Shared<std::atomic<Time>> granted_at;
        const bool held = host.reaches(holder.pid(), "running");
        const Process waiter = Process::fork([&] {
            const Grant grant;
            granted_at->store(now());
            return 0;
        });
        if (!held || !host.reaches(waiter.pid(), "waiting")) {
            throw std::runtime_error("the tasks did not queue");
        }
        const Time start = now();
        holder.signal(SIGKILL);
        siginfo_t death{};
        waitid(P_PID, holder.pid(), &death, WEXITED | WNOWAIT);
        reaped.push_back((now() - start) / one_ms);
        must_finish(waiter);
        granted.push_back((granted_at->load() - start) / one_ms);
    }
    record("worst", {percentile(granted, 100),
                     percentile(reaped, 100),
                     "until waitid returns",
                     "ms",
                     {Target::at_most, 50}});
}

std::vector<Benchmark> latency_benchmarks() {
    return {{"checkpoint", on_both_hosts, checkpoint},
            {"handover/10ms", on_both_hosts, hand_over<10>},
            {"handover/1ms", on_both_hosts, hand_over<1>},
            {"waker", on_both_hosts, waker},
            {"killed", on_both_hosts, killed_holder}};
}

const Suite latency_suite(latency_benchmarks);

} // namespace
} // namespace hetsched::bench
