// SPDX-License-Identifier: MIT
// How jobs run: sequences, state, workers, and several units at once.
#include "fixture.hpp"

#include "probes.cl.hpp"

#include <nlohmann/json.hpp>

#include <sys/mman.h>

#include <future>
#include <numeric>
#include <thread>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;
using portable::Job;
using portable::Range;
using portable::Round;
using portable::split;
using Cells = std::vector<unsigned>;

Cells mixed(std::size_t count, unsigned rounds) {
    Cells cells(count);
    for (unsigned round = 0; round < rounds; ++round) {
        for (unsigned i = 0; i < count; ++i) {
            cells[i] = cells[i] * 69069 + round + i;
        }
    }
    return cells;
}

Job mixing(Cells &cells, std::uint64_t rounds) {
    Job job("mixing");
    job.repeat(rounds, [&] {
        job.launch(probes_cl::mix_in, Range(cells.size()).in_groups(64), cells, Round{});
    });
    return job;
}

std::uint64_t helped_on(const portable::Outcome &outcome, Kind kind) {
    std::uint64_t work = 0;
    for (const UnitReport &helper : outcome.helpers()) {
        work += helper.kind == kind ? helper.work : 0;
    }
    return work;
}

TEST_F(Portable, ASequenceIsOneTaskAndShortLaunchesShareSteps) {
    for (const char *unit : {"cpu", "opencl"}) {
        Cells cells(256);
        const auto outcome = mixing(cells, 2000).piece_time(1s).run(on(unit));
        EXPECT_EQ(cells, mixed(256, 2000));
        EXPECT_EQ(outcome.units().at(0).work, 256 * 2000);
        EXPECT_LT(outcome.units().at(0).steps, 100);
    }
}

TEST_F(Portable, ALongLaunchIsCutByTime) {
    for (const char *unit : {"cpu", "opencl"}) {
        Cells in(1 << 14, 1);
        Cells out(in.size());
        Job job;
        job.launch(probes_cl::churn, Range(in.size()).in_groups(64), in, out, 5000).workers(1);
        EXPECT_GT(job.piece_time(100us).run(on(unit)).units().at(0).steps, 20) << unit;
        EXPECT_LT(job.piece_time(1h).run(on(unit)).units().at(0).steps, 6) << unit;
    }
}

TEST_F(Portable, ATestLeavesItsRepeatAndTheJobGoesOn) {
    for (const Options &options : {on("cpu"), on("opencl"), on("cpu,opencl").force_migration()}) {
        const Cells ones(128, 1);
        Cells sum(1);
        Cells after(1);
        Job job;
        job.repeat(1000, [&] {
            job.launch(probes_cl::tally, Range(128).in_groups(64), ones, sum);
            job.leave_if(sum, [&] { return sum[0] >= 700; });
        });
        job.launch(probes_cl::tally, Range(128).in_groups(64), ones, after);
        job.leave_if(after, [&] { return after[0] == 128; });
        job.launch(probes_cl::tally, Range(128).in_groups(64), ones, after);
        EXPECT_TRUE(job.run(options).finished());
        EXPECT_EQ(sum[0], 768);
        EXPECT_EQ(after[0], 128);
    }
}

TEST_F(Portable, AJobWithNothingToDoEnds) {
    Cells cells(64);
    Cells none;
    EXPECT_TRUE(Job().run().finished());
    EXPECT_TRUE(mixing(cells, 0).run(on("cpu")).finished());
    EXPECT_TRUE(mixing(none, 5).run(on("opencl")).finished());
    EXPECT_EQ(cells, Cells(64));
}

TEST_F(Portable, AnInputIsNeverWrittenBack) {
    void *page = mmap(nullptr, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const std::span in(static_cast<const unsigned *>(page), 1024);
    Cells out(1024);
    Job job;
    job.launch(probes_cl::churn, Range(1024).in_groups(64), in, out, 1).piece_groups(4).workers(1);
    EXPECT_EQ(job.run(on("cpu,opencl").force_migration()).migrations(), 3);
    EXPECT_EQ(out, Cells(1024, 1));
    munmap(page, 4096);
}

TEST_F(Portable, AStoppedJobCarriesOnAndAFinishedOneStartsAgain) {
    Cells cells(640);
    Job job = mixing(cells, 3);
    job.piece_groups(3).workers(1);
    EXPECT_FALSE(
        job.run(on("opencl").stop_when([](Progress p) { return p.done > 700; })).finished());
    EXPECT_TRUE(job.run(on("cpu")).finished());
    EXPECT_EQ(cells, mixed(640, 3));
    std::ranges::fill(cells, 0);
    job.run(on("cpu"));
    EXPECT_EQ(cells, mixed(640, 3));
}

TEST_F(Portable, AStateFileResumesTheSameJobOnly) {
    const std::string file = host.dir().file("state");
    Cells first(6400);
    const auto stop = [](Progress p) { return p.done > 10000; };
    ASSERT_FALSE(mixing(first, 2000)
                     .piece_groups(7)
                     .workers(3)
                     .run(on("cpu").state_file(file).stop_when(stop))
                     .finished());

    Cells other(6400, 1);
    EXPECT_THROW(mixing(other, 2000).run(on("cpu").state_file(file)), Error);

    Cells second(6400);
    std::uint64_t resumed = 0;
    mixing(second, 2000).run(on("opencl").state_file(file).on_resume([&](Progress p) {
        resumed = p.done;
    }));
    EXPECT_GT(resumed, 10000);
    EXPECT_EQ(second, mixed(6400, 2000));
}

TEST_F(Portable, JobsThatDoNotFitTogetherEvictEachOther) {
    host.must({"unit", "set", "opencl0", "--memory", "40K", "--slice", "1ms"});
    std::array<Cells, 2> cells{Cells(6400), Cells(6400)};
    std::atomic<int> evicted = 0;
    const auto run = [&](Cells &mine) {
        // Each job runs until both have been evicted once.
        Job job = mixing(mine, 1 << 30);
        for (bool counted = false; evicted < 2;) {
            const auto end = std::chrono::steady_clock::now() + 100ms;
            const auto outcome = job.piece_time(1ms).run(on("opencl").stop_when(
                [&](Progress) { return std::chrono::steady_clock::now() > end; }));
            evicted += outcome.evictions() != 0 && !std::exchange(counted, true) ? 1 : 0;
        }
        std::uint64_t done = 0;
        job.piece_groups(100).run(on("opencl").stop_when([&](Progress p) {
            done = p.done;
            return done % mine.size() == 0;
        }));
        EXPECT_EQ(mine, mixed(mine.size(), done / mine.size()));
    };
    std::jthread other(run, std::ref(cells[0]));
    run(cells[1]);
}

TEST_F(Portable, AFailedCardLosesNothing) {
    NEEDS_CUDA();
    Cells cells(640);
    Job job = mixing(cells, 20);
    cuda::inject("cuLaunchKernel:9:701");
    const auto outcome = job.piece_groups(3).run(on("cpu,cuda"));
    cuda::inject("");
    EXPECT_EQ(outcome.recoveries(), 1);
    EXPECT_EQ(cells, mixed(640, 20));
}

/// Runs until `enough` says so, then checks the rounds that were done.
portable::Outcome mix_until(const Options &options, const std::function<void(Job &)> &tune,
                            const std::function<bool()> &enough) {
    Cells cells(1 << 16);
    unsigned rounds = 0;
    Job job("mixing");
    job.repeat(1 << 30, [&] {
        job.launch(probes_cl::mix_in, Range(cells.size()).in_groups(64), split(cells), Round{});
        job.leave_if(cells, [&] { return ++rounds > 20 && enough(); });
    });
    tune(job);
    portable::Outcome outcome = job.run(options);
    EXPECT_EQ(cells, mixed(cells.size(), rounds));
    return outcome;
}

TEST_F(Portable, ThereIsAWorkerForEachGrantedSlot) {
    for (const int slots : {3, 1}) {
        host.must({"unit", "set", "cpu", "--slots", std::to_string(slots)});
        const auto count = [](const std::string &text, const std::string &word) {
            int found = 0;
            for (auto at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
                ++found;
            }
            return found;
        };
        const auto deadline = std::chrono::steady_clock::now() + support::default_timeout;
        bool seen = false;
        mix_until(
            on("cpu"), [](Job &job) { job.workers(3); },
            [&] {
                const std::string status = host.must({"status", "--json"});
                EXPECT_LE(count(status, "\"running\""), slots);
                seen = count(status, "\"running\"") == slots &&
                       count(status, "\"waiting\"") == 3 - slots;
                return seen || std::chrono::steady_clock::now() > deadline;
            });
        EXPECT_TRUE(seen);
    }
}

// Each stop comes while the helpers are somewhere in a launch.
TEST_F(Portable, AStopAmongShortLaunchesLosesAndRepeatsNoGroup) {
    constexpr unsigned rounds = 1500;
    std::vector<unsigned> cells(1 << 18);
    Job job;
    job.workers(3).repeat(
        rounds, [&] { job.launch(probes_cl::mirror, Range(cells.size()).in_groups(64), cells); });
    const std::string file = host.dir().file("state");
    for (bool finished = false; !finished;) {
        std::ranges::fill(cells, 0);
        int steps = 0;
        const auto soon = [&](Progress) { return ++steps > 8; };
        finished = job.run(on("cpu").state_file(file).stop_when(soon)).finished();
    }
    EXPECT_EQ(std::ranges::count(cells, rounds), cells.size());
}

TEST_F(Portable, UnitsShareASplitLaunch) {
    std::vector<std::pair<std::string, Kind>> unit_lists{{"opencl,cpu", Kind::opencl}};
    if (cuda::missing().empty()) {
        unit_lists.emplace_back("opencl0,gpu0", Kind::cuda);
    }
    for (const auto &[units, helper] : unit_lists) {
        const auto tune = [&units = units](Job &job) { job.together(units).piece_groups(100); };
        EXPECT_TRUE(support::eventually([&, helper = helper] {
            const auto end = std::chrono::steady_clock::now() + 50ms;
            const auto enough = [&] { return std::chrono::steady_clock::now() > end; };
            return helped_on(mix_until({}, tune, enough), helper) != 0;
        })) << units;
    }
}

TEST_F(Portable, SharedLaunchesSeeEachOthersResults) {
    const auto solve = [&](const std::function<void(Job &)> &tune) {
        // Each row of groups has 4 rows of 64.
        std::array<Cells, 2> grids{Cells(64 * 96UL), Cells(64 * 96UL)};
        std::iota(grids[0].begin(), grids[0].end(), 0);
        Cells sum(1);
        Job job;
        const Range range = Range(64, 96).in_groups(16, 4);
        job.repeat(30, [&] {
            job.launch(probes_cl::churn, range, grids[0], split(grids[1]), 300);
            job.launch(probes_cl::tally, grids[1].size(), grids[1], sum);
            job.launch(probes_cl::churn, range, grids[1], split(grids[0], 256), 300);
        });
        tune(job);
        const auto outcome = job.run(on("cpu"));
        return std::pair(std::pair(grids, sum), helped_on(outcome, Kind::opencl));
    };
    const auto expected = solve([](Job &job) { job.workers(1); }).first;
    for (const std::uint64_t piece : {0, 5}) {
        EXPECT_TRUE(support::eventually([&] {
            const auto [result, helped] =
                solve([&](Job &job) { job.together("cpu,opencl").piece_groups(piece); });
            EXPECT_EQ(result, expected);
            return helped != 0;
        }));
    }
}

TEST_F(Portable, AJobThatStopsWithinASharedLaunchKeepsItsHelpersResults) {
    EXPECT_TRUE(support::eventually([&] {
        Cells cells(1 << 16);
        Job job;
        job.repeat(5, [&] {
            job.launch(probes_cl::mix_in, Range(cells.size()).in_groups(64), split(cells), Round{});
        });
        job.together("cpu,opencl").workers(1).piece_groups(7);
        const auto stop = [steps = 0](Progress) mutable {
            std::this_thread::sleep_for(200us); // lets the helper start
            return ++steps == 50;
        };
        bool helped = false;
        for (bool finished = false; !finished;) {
            const auto outcome = job.run(Options().stop_when(stop));
            finished = outcome.finished();
            helped = helped || (!finished && helped_on(outcome, Kind::opencl) != 0);
        }
        EXPECT_EQ(cells, mixed(cells.size(), 5));
        return helped;
    }));
}

TEST_F(Portable, MigrateMovesAJobWhoseHelpersCannotMove) {
    const std::string pid = std::to_string(getpid());
    Cells cells(6400);
    std::atomic<bool> stop = false;
    Job job = mixing(cells, 1 << 30);
    job.workers(3).affinity(Kind::cpu, 100);
    auto outcome = std::async(std::launch::async, [&] {
        return job.run(on("cpu,opencl").stop_when([&](Progress) { return stop.load(); }));
    });
    const auto tasks_on = [&](const char *unit, std::size_t count) {
        return support::eventually([&] { return host.unit(unit)["tasks"].size() == count; });
    };
    for (const std::string wait : {"10s", "0"}) {
        EXPECT_TRUE(tasks_on("cpu", 3));
        const auto moved = host.ctl({"migrate", pid, "opencl0", "--wait", wait});
        EXPECT_EQ(moved.status, 0) << moved.err;
        EXPECT_TRUE(tasks_on("opencl0", 1) && tasks_on("cpu", 0));
        EXPECT_EQ(host.ctl({"migrate", pid, "cpu"}).status, 0);
    }
    stop = true;
    EXPECT_GE(outcome.get().migrations(), 2);
}

TEST_F(Portable, ATeamIsChecked) {
    Cells cells(64);
    EXPECT_TRUE(fails([&] { mixing(cells, 1).together("opencl,cuda").run(); }, "is not split"));
    EXPECT_TRUE(fails([&] { mixing(cells, 1).together("cpu,nowhere").run(); }, "\"nowhere\""));
    EXPECT_TRUE(fails([&] { mixing(cells, 1).together("cpu,"); }, "empty item"));
}

TEST_F(Portable, WhatATestThrowsEndsTheRun) {
    Cells cells(6400);
    Job job = mixing(cells, 200);
    job.leave_if(cells, []() -> bool { throw std::logic_error("from the test"); }).workers(3);
    EXPECT_THROW(job.run(on("cpu")), std::logic_error);
    EXPECT_THROW(job.run(on("opencl")), std::logic_error);
}

} // namespace
} // namespace hetsched::test
