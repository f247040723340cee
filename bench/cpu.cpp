// SPDX-License-Identifier: MIT
// What the fair-class patch costs those who do not use it.
#include "bench/fixture.hpp"

#include <sched.h>
#include <unistd.h>

#include <array>

namespace hetsched::bench {
namespace {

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
                {Target::ratio_at_most, 1.005}});
}

std::vector<Benchmark> cpu_benchmarks() {
    return {{"context-switch", counted | counted_7_3, context_switch}};
}

const Suite cpu_suite(cpu_benchmarks);

} // namespace
} // namespace hetsched::bench
