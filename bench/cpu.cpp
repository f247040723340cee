// SPDX-License-Identifier: MIT
// What the fair-class patch gains for a holder, and what it costs everyone else.
#include "bench/fixture.hpp"

#include <sched.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <deque>

namespace hetsched::bench {
namespace {

bool patched() {
    return support::read_file("/proc/self/sched").find("accel.") != std::string::npos;
}

/// Two processes share a device, and need 50 us of CPU for each millisecond of its work.
void hogs(const Host &host, const Record &record) {
    add_unit(host);
    const std::array<Cgroup, 2> cgroups{Cgroup("first"), Cgroup("second")};
    const Shared<std::atomic<unsigned>> launches;
    const auto drive = [&] {
        for (const Grant grant;; grant.checkpoint()) {
            spin(50us);
            std::this_thread::sleep_for(1ms);
            launches->fetch_add(1);
        }
        return 0;
    };
    const auto rate = [&]() -> double {
        std::this_thread::sleep_for(1s);
        const Time start = now();
        const unsigned before = launches->load();
        std::this_thread::sleep_for(4s);
        return (launches->load() - before) / ((now() - start) / one_s);
    };

    std::deque<Process> children;
    for (const Cgroup &cgroup : cgroups) {
        children.push_back(Process::fork(drive, cgroup.inside()));
    }
    const double alone = rate();
    for (std::size_t i = 0; i < 8; ++i) {
        children.push_back(Process::fork(
            [] {
                spin(1h);
                return 0;
            },
            cgroups.at(i % 2).inside()));
    }
    record("", {100 * rate() / alone, 100, "work with no hogs", "%",
                patched() ? Target{Target::at_least, 75} : Target{}});
}

/// A switch between two processes on one CPU, against the same system calls with no switch. The
/// ratio, unlike the time, can be compared between two boots.
void context_switch(const Host & /*host*/, const Record &record) {
    constexpr unsigned trips = 1000;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(0, &one);
    std::array<int, 2> there{};
    std::array<int, 2> back{};
    if (sched_setaffinity(0, sizeof one, &one) != 0 || pipe(there.data()) != 0 ||
        pipe(back.data()) != 0) {
        throw std::system_error(errno, std::generic_category());
    }

    char byte = 0;
    const Process echo = Process::fork([&] {
        while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) {
        }
        return 0;
    });
    std::vector<double> costs;
    for (int round = 0; round < 21; ++round) {
        const Time start = now();
        for (unsigned i = 0; i < trips; ++i) {
            if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) {
                throw std::system_error(errno, std::generic_category(), "pipe");
            }
        }
        costs.push_back((now() - start) / one_ns / (2 * trips));
    }
    // bench/run hands over the figure from the unpatched guest.
    const double cost = percentile(costs, 50);
    const char *unpatched = std::getenv("UNPATCHED");
    record("", {cost,
                unpatched != nullptr ? std::stod(unpatched) : cost,
                "unpatched",
                "instr",
                {Target::ratio_at_most, 1.02}});
}

std::vector<Benchmark> cpu_benchmarks() {
    return {{"hogs", on_patched | on_plain, hogs}, {"context-switch", counted, context_switch}};
}

const Suite cpu_suite(cpu_benchmarks);

} // namespace
} // namespace hetsched::bench
