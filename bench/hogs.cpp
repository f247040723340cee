// SPDX-License-Identifier: MIT
// How much of a device's work is kept beside CPU hogs: as hetsched comes, with a short slice alone,
// and with neither that nor the patch's boost.
#include "bench/fixture.hpp"
#include "intercept/gate.hpp"
#include "support/cpu_slice.hpp"

#include <linux/hetsched.h>

#include <atomic>
#include <deque>

namespace hetsched::bench {
namespace {

using LaunchCount = Shared<std::atomic<unsigned>>;

/// As spin(), but it reads the clock only once in `microseconds` or so of a counted guest's time.
/// QEMU is slow at reading the clock, and runs a row of no-ops in next to no time.
void burn(Time length, unsigned microseconds) {
    for (const Time end = now() + length; now() < end;) {
        for (unsigned i = 0; i < 4 * microseconds; ++i) {
            asm volatile(".rept 250\nnop\n.endr");
        }
    }
}

bool kernel_is_patched() {
    return support::read_file("/proc/self/sched").find("accel.") != std::string::npos;
}

/// Switches the boost off, if the module is the host and the kernel has one.
class WithoutBoost {
  public:
    explicit WithoutBoost(const Host &host)
        : boosts_(host.is_kernel() && support::kernel_boosts()) {
        set("NO_ACCEL_BOOST");
    }
    WithoutBoost(const WithoutBoost &) = delete;
    WithoutBoost &operator=(const WithoutBoost &) = delete;
    ~WithoutBoost() { set("ACCEL_BOOST"); }

  private:
    void set(const char *feature) const {
        if (boosts_) {
            support::write_file("/sys/kernel/debug/sched/features", feature);
        }
    }

    bool boosts_;
};

/// For the process with that index. With no cgroups, it stays where the benchmark is.
support::Options divided_among(const std::deque<Cgroup> &cgroups, std::size_t index) {
    return cgroups.empty() ? support::Options{} : cgroups.at(index % cgroups.size()).inside();
}

/// Eight, divided among the cgroups.
std::deque<Process> start_hogs(const std::deque<Cgroup> &cgroups) {
    std::deque<Process> hogs;
    for (std::size_t i = 0; i < 8; ++i) {
        hogs.push_back(Process::fork(
            [] {
                burn(1h, 1000);
                return 0;
            },
            divided_among(cgroups, i)));
    }
    return hogs;
}

/// Launches a second, of `processes` that run `feed`, divided among the cgroups.
double launch_rate(const std::deque<Cgroup> &cgroups, std::size_t processes,
                   const std::function<void(const LaunchCount &)> &feed,
                   const char *short_slice = "") {
    const LaunchCount launches;
    std::deque<Process> feeders;
    while (feeders.size() < processes) {
        support::Options options = divided_among(cgroups, feeders.size());
        options.env["HETSCHED_SHORT_SLICE"] = short_slice;
        feeders.push_back(Process::fork([&] { return feed(launches), 0; }, options));
    }
    std::this_thread::sleep_for(1s);
    const Time start = now();
    const unsigned before = launches->load();
    std::this_thread::sleep_for(4s);
    const double rate = (launches->load() - before) / ((now() - start) / one_s);
    for (const Process &feeder : feeders) {
        if (!feeder.running() || !feeder.err().empty()) {
            throw std::runtime_error("a process that feeds the device failed: " + feeder.err());
        }
    }
    return rate;
}

/// Needs 50 us of CPU for each millisecond of the device's work.
void feed_with_grant(const LaunchCount &launches) {
    for (const Grant grant;; grant.checkpoint()) {
        burn(50us, 1);
        std::this_thread::sleep_for(1ms);
        launches->fetch_add(1);
    }
}

/// The same, with the shortest slice that Linux allows.
void feed_with_short_slice(const LaunchCount &launches) {
    if (!support::CpuAttributes{.slice_ns = 100'000}.apply()) {
        throw std::system_error(errno, std::generic_category(), "sched_setattr");
    }
    feed_with_grant(launches);
}

std::deque<Cgroup> make_cgroups(unsigned count) {
    std::deque<Cgroup> cgroups;
    while (cgroups.size() < count) {
        cgroups.emplace_back("hogs" + std::to_string(cgroups.size()));
    }
    return cgroups;
}

/// Two processes share a device.
void beside_hogs(const Host &host, const Record &record, unsigned groups, Target target) {
    add_unit(host);
    const std::deque<Cgroup> cgroups = make_cgroups(groups);
    const double alone = launch_rate(cgroups, 2, feed_with_grant);
    const std::deque<Process> hogs = start_hogs(cgroups);
    const double ours = 100 * launch_rate(cgroups, 2, feed_with_grant) / alone;
    record("", {ours, 100, "work with no hogs", "%", target});

    const WithoutBoost without_boost(host);
    record("slice", {ours, 100 * launch_rate(cgroups, 2, feed_with_short_slice, "0") / alone,
                     "a 100 us slice alone", "%"});
    record("neither", {ours, 100 * launch_rate(cgroups, 2, feed_with_grant, "0") / alone,
                       "no boost or slice", "%"});
}

void hogs_in_two_cgroups(const Host &host, const Record &record) {
    beside_hogs(host, record, 2, {Target::at_least, kernel_is_patched() ? 92.0 : 65.0});
}

void hogs_in_one_cgroup(const Host &host, const Record &record) {
    beside_hogs(host, record, 1, {});
}

/// It needs no guest, so it shows the short slice on real CPUs.
void hogs_in_no_cgroup(const Host &host, const Record &record) {
    beside_hogs(host, record, 0, {});
}

/// A stream whose kernels take a millisecond.
class TimedLane final : public intercept::Lane {
  public:
    explicit TimedLane(intercept::Gate &gate) : Lane(gate, true) {}
    bool idle() override { return now() >= busy_until.load(); }

    std::atomic<Time> busy_until{};
};

/// Launches and waits, as a program does through an interceptor. The main thread only waits.
void feed_through_gate(const LaunchCount &launches) {
    std::thread([&] {
        intercept::Gate &gate = intercept::gate_for({HETSCHED_KIND_CUDA, {"uuid:hogs", "", ""}});
        for (const auto lane = std::make_shared<TimedLane>(gate);; launches->fetch_add(1)) {
            burn(50us, 1);
            {
                intercept::LaunchGuard guard(gate);
                lane->busy_until = now() + 1ms;
                guard.launched(*lane, {}, nullptr);
            }
            std::this_thread::sleep_for(1ms);
        }
    }).join();
}

/// One job has the device to itself.
void unmodified_beside_hogs(const Host &host, const Record &record) {
    host.must({"unit", "add", "card", "--kind", "cuda", "--identity", "uuid:hogs"});
    const std::deque<Cgroup> cgroups = make_cgroups(2);
    const double alone = launch_rate(cgroups, 1, feed_through_gate);
    const std::deque<Process> hogs = start_hogs(cgroups);
    const auto kept = [&](const char *short_slice) {
        return 100 * launch_rate(cgroups, 1, feed_through_gate, short_slice) / alone;
    };
    const double ours = kept("");
    const WithoutBoost without_boost(host);
    const double neither = kept("0");
    record("", {ours, neither, "no boost or slice", "%"});
}

std::vector<Benchmark> hog_benchmarks() {
    constexpr unsigned everywhere =
        on_patched | on_plain | on_other_kernels | counted | counted_7_3 | counted_stock;
    return {{"hogs", everywhere, hogs_in_two_cgroups},
            {"hogs/one-cgroup", everywhere, hogs_in_one_cgroup},
            {"hogs/no-cgroup", on_serve, hogs_in_no_cgroup},
            {"hogs/unmodified", everywhere, unmodified_beside_hogs}};
}

const Suite hog_suite(hog_benchmarks);

} // namespace
} // namespace hetsched::bench
