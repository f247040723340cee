// SPDX-License-Identifier: MIT
// Placement with right and wrong affinities. The tasks, their migrations and the host are real;
// the units' speeds are simulated, by steps that sleep.
#include "bench/bench.hpp"

#include <hetsched/hetsched.hpp>
#include <nlohmann/json.hpp>

#include <sys/prctl.h>

#include <atomic>
#include <future>

namespace hetsched::bench {
namespace {

constexpr auto fast_step = 500us;
constexpr unsigned job_steps = 3000;
constexpr int jobs_for_each_unit = 2;

struct PlacementLoad {
    unsigned ratio; ///< of a job's speeds on the two units
    bool swapped;   ///< each job declares them the wrong way round
    std::uint64_t steps = job_steps;
};

struct PlacementState {
    std::vector<std::uint32_t> cells = std::vector<std::uint32_t>(1 << 16);
    std::uint64_t done = 0;

    void serialize(auto &archive) { archive(cells, done); }
};

void run_job(const PlacementLoad &work, Kind suits, const Options &options) {
    const auto step = [&](PlacementState &state, Kind kind) {
        std::this_thread::sleep_for(fast_step * (kind == suits ? 1 : work.ratio));
        return Progress{++state.done, work.steps};
    };
    Task<PlacementState> task("placement");
    task.on_cpu([&](PlacementState &state) { return step(state, Kind::cpu); });
    task.on_opencl(
        "kernel void none() {}",
        [](auto &device, const PlacementState &s) { return device.upload(s.cells); },
        [&](auto &, PlacementState &state, auto &) { return step(state, Kind::opencl); },
        [](auto &, PlacementState &state, auto &cells) { cells.read(state.cells); });
    for (const Kind kind : {Kind::cpu, Kind::opencl}) {
        task.affinity(kind, (kind == suits) != work.swapped ? work.ratio : 1);
    }
    prctl(PR_SET_TIMERSLACK, 1);
    PlacementState state;
    task.run(state, options);
}

/// Half of the jobs suit each unit.
std::vector<std::future<void>> start_jobs(const PlacementLoad &work, const Options &options = {}) {
    std::vector<std::future<void>> jobs;
    for (int i = 0; i < jobs_for_each_unit; ++i) {
        for (const Kind suits : {Kind::cpu, Kind::opencl}) {
            jobs.push_back(std::async(std::launch::async, run_job, work, suits, options));
        }
    }
    return jobs;
}

double seconds_for_load(const PlacementLoad &work) {
    const Time before = now();
    for (auto &job : start_jobs(work)) {
        job.get();
    }
    return (now() - before) / one_s;
}

void prepare_placement(const Host &host) {
    host.must({"unit", "add", "cpu", "--kind", "cpu"});
    host.must({"unit", "add", "card", "--kind", "opencl"});
    seconds_for_load({1, false, 1}); // compiles
}

void wrong_affinities(const Host &host, const Record &record) {
    prepare_placement(host);
    for (const unsigned ratio : {3, 10}) {
        record(std::to_string(ratio) + "x", {seconds_for_load({ratio, true}),
                                             seconds_for_load({ratio, false}),
                                             "right affinities",
                                             "s",
                                             {Target::ratio_at_most, 1.1}});
    }
}

void steady(const Host &host, const Record &record) {
    prepare_placement(host);
    const auto moves = [&] {
        return host.unit("cpu")["migrations"].get<double>() +
               host.unit("card")["migrations"].get<double>();
    };
    std::atomic<bool> stop = false;
    const double at_first = moves();
    const auto jobs = start_jobs({3, true, UINT32_MAX},
                                 Options().stop_when([&](Progress) { return stop.load(); }));
    std::this_thread::sleep_for(2s);
    const double settled = moves();
    std::this_thread::sleep_for(6s);
    const double later = moves() - settled;
    stop = true;
    record("", {later, settled - at_first, "the first 2 s", "moves", {Target::at_most, 0}});
}

std::vector<Benchmark> placement_benchmarks() {
    return {{"placement/wrong", on_serve, wrong_affinities},
            {"placement/steady", on_serve, steady}};
}

const Suite placement_suite(placement_benchmarks);

} // namespace
} // namespace hetsched::bench
