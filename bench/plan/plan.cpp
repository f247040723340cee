// SPDX-License-Identifier: MIT
// How short the plans are, and how planning time grows.
#include "bench/bench.hpp"
#include "plan/bound.hpp"
#include "plan/check.hpp"
#include "plan/independent.hpp"
#include "plan/planners.hpp"
#include "plan/simulate.hpp"
#include "support/plan_samples.hpp"

#include <malloc.h>

#include <cmath>
#include <ctime>
#include <fstream>

namespace hetsched::bench {
namespace {

using namespace plan;

void need_public_data() {
    if (!samples::have_public_data()) {
        throw Skip(samples::no_public_data);
    }
}

double length(const Workload &workload, const Schedule &schedule) {
    if (const auto faults = check(workload, schedule); !faults.empty()) {
        throw std::runtime_error(faults.front());
    }
    return schedule.makespan();
}

template <typename Measure> double mean(const std::vector<samples::Listed> &rows, Measure measure) {
    double sum = 0;
    for (const samples::Listed &row : rows) {
        sum += measure(row.workload, row.answers.at(0));
    }
    return sum / static_cast<double>(rows.size());
}

void papers(const Host &, const Record &record) {
    need_public_data();
    for (const auto &[name, workload, answers] : samples::papers()) {
        const bool first = name == "heft_2002";
        record(
            name + "/heft",
            {length(workload, heft(workload)), answers[0], "the paper", "", {Target::within, 0}});
        record(name + (first ? "/cpop" : "/peft"),
               {length(workload, first ? cpop(workload) : peft(workload)),
                answers[1],
                "the paper",
                "",
                {Target::within, 0}});
    }
}

void matrices(const Host &, const Record &record) {
    need_public_data();
    const auto rows = samples::listed("batch");
    std::array<double, 3> matched{};
    double searched = 0;
    double batched = 0;
    for (const auto &[file, workload, answers] : rows) {
        const WholeTimes times(workload);
        Search search;
        for (std::size_t rule = 0; rule < matched.size(); ++rule) {
            search.starts.push_back(
                times.schedule(schedule(static_cast<batch::Rule>(rule), times.matrix())));
            matched[rule] +=
                std::abs(length(workload, search.starts.back()) - answers.at(rule)) < 0.006 ? 1 : 0;
        }
        const double bound = lower_bound(workload, Dag(workload));
        searched += length(workload, best(workload, search).schedule) / bound - 1;
        batched += std::ranges::min(answers) / bound - 1;
    }
    const auto count = static_cast<double>(rows.size());
    for (std::size_t rule = 0; const char *name : {"minmin", "maxmin", "sufferage"}) {
        record(std::string(name) + "-as-listed",
               {matched[rule++], count, "listed makespans", "files", {Target::within, 0}});
    }
    record("best-over-bound",
           {100 * searched / count, 100 * batched / count, "best of the three", "%"});
}

void migration(const Host &, const Record &record) {
    need_public_data();
    const auto graphs = samples::listed("migration");
    const auto speed_up = [&](Schedule (*planner)(const Workload &)) {
        return mean(graphs, [&](const Workload &workload, double listed) {
            return listed / length(workload, planner(workload));
        });
    };
    const double base = speed_up(heft);
    record("migheft", {speed_up(migheft), base, "HEFT", "x", {Target::at_least, 1.04}});
    record("best", {speed_up([](const Workload &workload) { return best(workload).schedule; }),
                    base,
                    "HEFT",
                    "x",
                    {Target::at_least, 1.11}});
}

void wrong_estimates(const Host &, const Record &record) {
    need_public_data();
    constexpr int draws = 50;
    const auto graphs = samples::listed("migration");
    const auto speed_up_over = [&](Policy other) {
        std::uint64_t seed = 0;
        return mean(graphs, [&](const Workload &estimates, double) {
            double sum = 0;
            for (int draw = 0; draw < draws; ++draw) {
                const Workload actual = with_errors(estimates, 0.3, ++seed);
                sum += length(actual, simulate(estimates, actual, other)) /
                       length(actual, simulate(estimates, actual, Policy::migheft));
            }
            return sum / draws;
        });
    };
    record("over-heft", {speed_up_over(Policy::heft), 1, "HEFT", "x"});
    record("over-rescheduled",
           {speed_up_over(Policy::heft_rescheduled), 1, "HEFT, rescheduled", "x"});
}

void above_listed(const char *folder, double target, const Record &record) {
    need_public_data();
    const auto graphs = samples::listed(folder);
    const auto excess = [&](Schedule (*planner)(const Workload &)) {
        return 100 * mean(graphs, [&](const Workload &workload, double listed) {
                   return length(workload, planner(workload)) / listed - 1;
               });
    };
    record("best-over-listed",
           {excess([](const Workload &workload) { return best(workload).schedule; }),
            excess(heft),
            "HEFT",
            "%",
            {Target::at_most, target}});
}

/// In MiB: "VmRSS:" is what is resident now, and "VmHWM:" its peak.
double memory(const std::string &field) {
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word && word != field;) {
    }
    double kib = 0;
    status >> kib;
    return kib / 1024;
}

struct Usage {
    double ms;
    double mib;
};

/// One plan in a fresh process, as a user would run it. The memory includes the workload's.
Usage plan_once(std::size_t tasks, std::size_t window) {
    const Shared<Usage> usage;
    const auto child = Process::fork([&] {
        heft(samples::large_graph(10, 16, window)); // so that the code is resident
        malloc_trim(0);
        const double before = memory("VmRSS:");
        const Workload workload = samples::large_graph(tasks, 16, window);
        const std::clock_t began = std::clock();
        const Schedule schedule = heft(workload);
        usage->ms = 1e3 * static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC;
        usage->mib = memory("VmHWM:") - before;
        length(workload, schedule);
        return 0;
    });
    if (const support::Result result = child.finish(); result.status != 0) {
        throw std::runtime_error("planning failed: " + result.err);
    }
    return {usage->ms, usage->mib};
}

void scale(const Host &, const Record &record) {
    // A deep graph leaves a gap at nearly every task; in a wide one, tasks are ready long before.
    for (const auto &[shape, window] :
         {std::pair<std::string, std::size_t>("deep", 40), {"wide", 100'000}}) {
        std::array<std::vector<double>, 2> ms, mib;
        for (int run = 0; run < 2 * 9; ++run) {
            const Usage usage = plan_once(run % 2 == 0 ? 100'000 : 10'000, window);
            ms[run % 2].push_back(usage.ms);
            mib[run % 2].push_back(usage.mib);
        }
        const Target target{Target::ratio_at_most, 15};
        record(shape + "/time",
               {percentile(ms[0], 50), percentile(ms[1], 50), "10,000 tasks", "ms", target});
        record(shape + "/memory",
               {percentile(mib[0], 50), percentile(mib[1], 50), "10,000 tasks", "MiB", target});
    }
}

std::vector<Benchmark> benchmarks() {
    return {{"plan/papers", on_machine, papers},
            {"plan/matrices", on_machine, matrices},
            {"plan/migration", on_machine, migration},
            {"plan/wrong-estimates", on_machine, wrong_estimates},
            {"plan/stg", on_machine,
             [](const Host &, const Record &record) { above_listed("stg", 0.2, record); }},
            {"plan/dot", on_machine,
             [](const Host &, const Record &record) { above_listed("dot", 0.5, record); }},
            {"plan/heft-100000", on_machine, scale}};
}

const Suite suite(benchmarks);

} // namespace
} // namespace hetsched::bench
