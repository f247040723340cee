// SPDX-License-Identifier: MIT
// The batch planners on the CPU, against the direct method.
#include "bench/bench.hpp"
#include "support/matrices.hpp"

#include <malloc.h>

namespace hetsched::bench {
namespace {

using namespace plan::batch;

struct Case {
    Rule rule;
    const char *name;
    Target target;
};

constexpr std::array cases{Case{Rule::minmin, "minmin", {Target::ratio_at_most, 1.0 / 50}},
                           Case{Rule::maxmin, "maxmin", {}},
                           Case{Rule::sufferage, "sufferage", {Target::ratio_at_most, 1.0 / 15}}};

std::string detail(const Case &each, bool consistent) {
    return each.name + std::string(consistent ? "-consistent" : "-inconsistent");
}

void medium(const Host & /*host*/, const Record &record) {
    for (const bool consistent : {true, false}) {
        const test::Times times = test::range_based(4096, 128, consistent);
        for (const Case &each : cases) {
            std::vector<double> ours;
            std::vector<double> direct;
            for (int round = 0; round < 3; ++round) {
                const Time start = now();
                const Schedule tuned = schedule(each.rule, times.matrix());
                const Time middle = now();
                if (schedule_directly(each.rule, times.matrix()) != tuned) {
                    throw std::runtime_error(detail(each, consistent) + ": the schedules differ");
                }
                ours.push_back((middle - start) / one_ms);
                direct.push_back((now() - middle) / one_ms);
            }
            record(detail(each, consistent), {percentile(ours, 50), percentile(direct, 50),
                                              "direct method", "ms", each.target});
        }
    }
}

/// Extrapolates from a few steps, since a whole run would take ten minutes. A step's time is in
/// proportion to the tasks that wait.
double direct_seconds(Rule rule, const Matrix &matrix) {
    struct Enough {};
    constexpr std::size_t steps = 6;
    Time first{};
    try {
        schedule_directly(rule, matrix, [&](std::size_t done, std::size_t) {
            first = done == 1 ? now() : first;
            if (done == 1 + steps) {
                throw Enough();
            }
        });
    } catch (const Enough &) {
    }
    return (now() - first) / one_s / steps * static_cast<double>(matrix.tasks) / 2;
}

double heap_mib() {
    const auto info = mallinfo2();
    return static_cast<double>(info.uordblks + info.hblkhd) / (1 << 20);
}

void large(const Host & /*host*/, const Record &record) {
    for (const bool consistent : {true, false}) {
        const test::Times times = test::range_based(32768, 1024, consistent);
        const double matrix_mib =
            static_cast<double>(times.matrix().times.size_bytes()) / (1 << 20);
        for (const Case &each : cases) {
            const double before = heap_mib();
            double most = before;
            const Time start = now();
            schedule(each.rule, times.matrix(),
                     [&](std::size_t, std::size_t) { most = std::max(most, heap_mib()); });
            const double seconds = (now() - start) / one_s;
            record(detail(each, consistent), {seconds, direct_seconds(each.rule, times.matrix()),
                                              "direct method, from 6 steps", "s"});
            record(detail(each, consistent) + "-memory",
                   {most - before, matrix_mib, "the matrix", "MiB"});
        }
    }
}

std::vector<Benchmark> benchmarks() {
    return {{"batch-4096x128", on_machine, medium}, {"batch-32768x1024", on_machine, large}};
}

const Suite suite(benchmarks);

} // namespace
} // namespace hetsched::bench
