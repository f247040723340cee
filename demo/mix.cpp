// SPDX-License-Identifier: MIT
// Part 2: a mixed workload, whose jobs migrate between units.
#include "scenarios.hpp"

#include <fmt/core.h>

namespace hetsched::demo {
namespace {

using namespace std::chrono_literals;

struct Started {
    const Job *job;
    Clock::time_point time;
};

} // namespace

MixResult mix(DemoHost &host, Jobs &jobs, const Speeds &speeds) {
    MixResult result;
    result.jobs = host.emulated() ? 9 : 25;
    host.control().must({"unit", "set", "cpu", "--slots", "2"});
    host.begin_part(fmt::format(
        "2 of 3, a mixed workload: {} jobs, each free to move between units", result.jobs));

    // Sizes vary fivefold, so that the units run out of work at different times.
    const Seconds mean = (host.emulated() ? 30s : 18s) / static_cast<double>(result.jobs);
    const double md5_speed = std::max(speeds.md5_on_cpu, speeds.md5_on_device / 2);
    const auto begin = Clock::now();
    std::vector<Started> running;
    for (std::size_t i = 0; i < result.jobs; ++i) {
        const double place =
            static_cast<double>(i * 7 % result.jobs) / static_cast<double>(result.jobs - 1);
        const double seconds = mean.count() * (1 + 4 * place) / 3;
        const Job &job =
            i % 2 == 0 ? jobs.start(Program::md5, seconds * md5_speed, "cpu,opencl")
                       : jobs.start(Program::factor, seconds * speeds.factor_on_cpu, "cpu,opencl");
        running.push_back({&job, Clock::now()});
    }

    for (; !running.empty(); host.pause()) {
        std::erase_if(running, [&](const Started &started) {
            if (started.job->process.running()) {
                return false;
            }
            jobs.await(*started.job);
            const unsigned migrations = started.job->migrations();
            result.migrations += migrations;
            result.jobs_moved += migrations != 0 ? 1 : 0;
            result.mean_turnaround += (Clock::now() - started.time) / result.jobs;
            return true;
        });
        result.total = Clock::now() - begin;
        const ctl::Snapshot snapshot = host.snapshot();
        std::size_t queued = 0;
        for (const ctl::UnitView &view : snapshot.units) {
            queued += view.holders.size() + view.waiters.size();
        }
        host.show(snapshot, {fmt::format("  {:.0f} s: {} starting or ending, {} queued or "
                                         "running, {} done ({} after moving)",
                                         result.total.count(),
                                         running.size() - std::min(queued, running.size()), queued,
                                         result.jobs - running.size(), result.jobs_moved)});
    }
    return result;
}

} // namespace hetsched::demo
