// SPDX-License-Identifier: MIT
#include "plan/planners.hpp"

#include "plan/bound.hpp"
#include "plan/check.hpp"
#include "plan/independent.hpp"
#include "plan/random.hpp"
#include "plan/read.hpp"
#include "plan/replan.hpp"
#include "plan/simulate.hpp"
#include "plan/timeline.hpp"
#include "support/plan_samples.hpp"

#include <gtest/gtest.h>

namespace hetsched::plan {
namespace {

using Faults = std::vector<std::string>;
using Pieces = std::vector<Piece>;

/// The makespan of a plan that must pass the checker.
double length(const Workload &workload, const Schedule &schedule) {
    EXPECT_EQ(check(workload, schedule), Faults{});
    return schedule.makespan();
}

/// "blur" has 20 checkpoints: 2 each on the CPU, or 0.5 on the GPU with an init and a fini of 1.
/// "train" keeps the GPU until 10.
Workload small() {
    return read_workload_file("tests/plan/data/small.json").workload;
}

Workload blur_alone() {
    Workload workload;
    workload.units = 2;
    workload.add_task(std::array{Cost{0, 40, 0}, Cost{1, 10, 1}}, 20);
    return workload;
}

TEST(Timeline, FindsWhatALinearSearchFinds) {
    Random random(1);
    Timeline timeline(0);
    std::vector<Timeline::Gap> busy;
    for (int i = 0; i < 3000; ++i) {
        const double ready = i < 1200 ? 12 * i + random.below(3) : random.below(15000);
        const double size = 1 + random.below(i % 50 == 0 ? 30 : 4);
        double start = ready;
        auto next = busy.begin();
        for (; next != busy.end() && next->open < start + size; ++next) {
            start = std::max(start, next->close);
        }
        const Timeline::Gap gap = timeline.find(ready, size);
        ASSERT_EQ(gap.open, start);
        ASSERT_EQ(gap.close, next != busy.end() ? next->open : never);
        timeline.reserve(start, start + size);
        busy.insert(next, {start, start + size});
    }
}

TEST(Checker, FindsEachKindOfFault) {
    const Workload workload = small();
    const Pieces good{
        {0, 0, 0, 5, 0, 10}, {1, 1, 0, 1, 0, 10}, {0, 1, 5, 15, 10, 19.5}, {2, 0, 0, 1, 10.5, 31}};
    EXPECT_EQ(check(workload, {good}), Faults{});
    const auto finds = [&](std::size_t index, Piece changed, const char *words) {
        Pieces pieces = good;
        pieces[index] = changed;
        const std::string said = testing::PrintToString(check(workload, {pieces}));
        EXPECT_NE(said.find(words), said.npos) << said;
    };
    finds(3, {2, 0, 0, 1, 10.25, 30.75}, "before it has the result of 'train'");
    finds(3, {2, 1, 0, 1, 20, 40.5}, "cannot run on 'gpu'");
    finds(3, {2, 0, 0, 1, 10.5, 30}, "that takes 20.5");
    finds(3, {2, 0, 0, 1, 10.5, 32}, "that takes 20.5");
    finds(3, {7, 0, 0, 1, 10.5, 31}, "does not exist");
    finds(2, {0, 1, 5, 14, 10, 19}, "passes 19 of its 20");
    finds(2, {0, 1, 4, 15, 10, 19.5}, "resumes at checkpoint 4");
    finds(1, {1, 1, 0, 1, 0.25, 10.25}, "before 'train' has left it");
    finds(0, {0, 0, 0, 5, 0.25, 10.25}, "before its previous one has ended");
    finds(0, {0, 0, 0, 5, -1, 9}, "from -1");
}

TEST(MigHeft, LeavesTheCpuJustInTimeForTheGpu) {
    const Progress gpu_busy{.tasks{}, .busy_until{0, 10}};
    EXPECT_EQ(heft(blur_alone(), gpu_busy).makespan(), 22);
    EXPECT_EQ(migheft(blur_alone(), gpu_busy).pieces,
              (Pieces{{0, 0, 0, 5, 0, 10}, {0, 1, 5, 15, 10, 19.5}}));
}

TEST(MigHeft, FillsAGapAndEndsElsewhere) {
    const Workload workload = read_workload(R"({"units": ["a", "b"], "tasks": [
        {"id": "first", "cost": {"b": 10}}, {"id": "second", "cost": {"a": 30}},
        {"id": "cut", "checkpoints": 10, "cost": {"a": 12, "b": 40}}],
        "edges": [{"from": "first", "to": "second"}]})",
                                            "")
                                  .workload;
    EXPECT_EQ(length(workload, heft(workload)), 50);
    const Schedule plan = migheft(workload);
    EXPECT_EQ(length(workload, plan), 40);
    EXPECT_EQ(migrations(workload, plan), 1);
}

TEST(Planners, PassTheCheckerAndTheBoundOnRandomGraphs) {
    int split = 0;
    int improved = 0;
    for (std::uint64_t seed = 0; seed < 400; ++seed) {
        SCOPED_TRACE(seed);
        const Workload workload = samples::awkward_graph(seed);
        validate(workload);
        const double plain = length(workload, heft(workload));
        const double moving = length(workload, migheft(workload));
        const double least = std::min(
            {plain, moving, length(workload, cpop(workload)), length(workload, peft(workload))});
        const double found =
            length(workload, best(workload, {.iterations = 1500, .seed = seed}).schedule);
        EXPECT_LE(moving, plain);
        EXPECT_LE(found, least);
        EXPECT_LE(lower_bound(workload, Dag(workload)), found * (1 + 1e-9));
        split += moving < plain ? 1 : 0;
        improved += found < least ? 1 : 0;
    }
    EXPECT_GT(split, 40);
    EXPECT_GT(improved, 150);
}

TEST(Planners, TakeAChainOfAMillionTasks) {
#if defined(__SANITIZE_ADDRESS__)
    constexpr TaskId tasks = 100'000;
#else
    constexpr TaskId tasks = 1'000'000;
#endif
    Workload workload;
    workload.tasks = tasks;
    workload.units = 2;
    workload.compute.assign(tasks * workload.units, 1);
    for (TaskId task = 1; task < tasks; ++task) {
        workload.edges.push_back({task, task - 1, 1});
    }
    EXPECT_EQ(length(workload, best(workload).schedule), tasks); // it runs all the others
    workload.edges.push_back({0, tasks - 1});
    EXPECT_THROW(heft(workload), CycleError);
}

TEST(Bound, WeighsUnitsByTheirSpeeds) {
    const std::string tasks = "digraph { node [Weight=1.5]; a; b; c; d; e; f; g; h }";
    const Workload workload = read_workload(tasks, "", {.speeds{1, 3}}).workload;
    EXPECT_DOUBLE_EQ(lower_bound(workload, Dag(workload)), 3);
}

TEST(Best, RepeatsATimedRunFromItsIterations) {
    for (const std::size_t window : {0, 10}) {
        Workload workload = samples::large_graph(40, 3, 10);
        workload.edges.resize(window == 0 ? 0 : workload.edges.size());
        const Found timed = best(workload, {.time = std::chrono::milliseconds(30), .seed = 7});
        EXPECT_EQ(best(workload, {.iterations = timed.iterations, .seed = 7}).schedule.pieces,
                  timed.schedule.pieces);
        EXPECT_NE(best(workload, {.iterations = 5000, .seed = 8}).schedule.pieces,
                  best(workload, {.iterations = 5000, .seed = 9}).schedule.pieces);
    }
}

TEST(Best, IsNoWorseThanAPlanThatItIsGiven) {
    const Workload workload = samples::large_graph(40, 3, 10);
    const Schedule good = best(workload, {.iterations = 20'000}).schedule;
    ASSERT_LT(good.makespan(), best(workload, {.iterations = 0}).schedule.makespan());
    EXPECT_EQ(best(workload, {.iterations = 0, .starts{good}}).schedule.pieces, good.pieces);
}

TEST(Replan, ARunningTaskThatStaysSkipsItsInit) {
    const Progress progress{.now = 6, .tasks{{TaskProgress::running, 1, 10, 6}}};
    EXPECT_EQ(migheft(blur_alone(), progress).pieces, (Pieces{{0, 1, 10, 10, 6, 12}}));
}

TEST(Replan, ARunningTaskThatMovesPaysItsFiniFirst) {
    Workload workload = blur_alone();
    const Schedule plan = migheft(workload);
    const Progress progress{.now = 50, .tasks{{TaskProgress::running, 1, 10, 50}}};
    workload.compute[1] = 98;
    const Replanned moved = replan(workload, progress, plan);
    EXPECT_TRUE(moved.changed);
    EXPECT_EQ(moved.schedule.pieces, (Pieces{{0, 1, 10, 0, 50, 51}, {0, 0, 10, 10, 51, 71}}));
    EXPECT_FALSE(replan(workload, progress, plan, {.migrate = false}).changed);

    workload.compute[1] = 40.2; // the CPU is faster, but not by enough
    const Replanned kept = replan(workload, progress, plan);
    EXPECT_FALSE(kept.changed);
    EXPECT_DOUBLE_EQ(kept.schedule.makespan(), 71.1);
}

TEST(Replan, RetimesAPlanWhoseTasksDidOtherwise) {
    Workload workload = small();
    const Schedule plan{{{0, 0, 0, 5, 0, 10},
                         {1, 1, 0, 1, 0, 10},
                         {0, 1, 5, 15, 10, 19.5},
                         {2, 0, 0, 1, 10.5, 31}}};
    EXPECT_EQ(retime(workload, {}, plan).pieces, plan.pieces);

    // "blur" has passed its cut, and a task has been added.
    workload.add_task(std::array{Cost{0, 1, 0}, Cost{0, 2, 0}});
    const Progress late{
        .now = 14,
        .tasks{{TaskProgress::running, 0, 7, 14}, {TaskProgress::finished, 1, 1, 14}, {}, {}}};
    EXPECT_EQ(retime(workload, late, plan).pieces, (Pieces{{0, 0, 7, 0, 14, 14},
                                                           {0, 1, 7, 13, 14, 22.5},
                                                           {2, 0, 0, 1, 14.5, 35},
                                                           {3, 1, 0, 1, 22.5, 24.5}}));
}

TEST(Replan, RefusesProgressThatCannotBe) {
    const TaskProgress on_gpu{TaskProgress::running, 1, 0, 0};
    EXPECT_THROW(migheft(small(), {.tasks{on_gpu}}), InputError);
    EXPECT_THROW(migheft(small(), {.tasks{on_gpu, on_gpu, {}}}), InputError);
    EXPECT_THROW(migheft(small(), {.tasks{{}, {}, on_gpu}}), InputError);
}

TEST(Simulation, WhatHappensPassesTheChecker) {
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
        SCOPED_TRACE(seed);
        const Workload estimates = samples::awkward_graph(seed);
        const Workload actual = with_errors(estimates, 0.6, seed);
        EXPECT_EQ(simulate(estimates, actual, Policy::heft_rescheduled).pieces.size(),
                  actual.tasks);
        for (const Policy policy : {Policy::heft, Policy::heft_rescheduled, Policy::migheft}) {
            length(actual, simulate(estimates, actual, policy));
        }
        EXPECT_LE(length(estimates, simulate(estimates, estimates, Policy::migheft)),
                  migheft(estimates).makespan() * (1 + 1e-9));
    }
}

TEST(Simulation, MovesATaskThatProvesSlow) {
    Workload actual = blur_alone();
    actual.compute[1] = 200;
    EXPECT_EQ(length(actual, simulate(blur_alone(), actual, Policy::heft_rescheduled)), 202);
    EXPECT_EQ(length(actual, simulate(blur_alone(), actual, Policy::migheft)), 1 + 10 + 1 + 38);
}

class PublicData : public testing::Test {
    void SetUp() override {
        if (!samples::have_public_data()) {
            GTEST_SKIP() << samples::no_public_data;
        }
    }
};

TEST_F(PublicData, ThePapersExamples) {
    const auto papers = samples::papers();
    for (const auto &[file, workload, answers] : papers) {
        EXPECT_EQ(length(workload, heft(workload)), answers[0]);
        EXPECT_EQ(length(workload, file == "heft_2002" ? cpop(workload) : peft(workload)),
                  answers[1]);
    }
}

TEST_F(PublicData, TheMatrices) {
    for (const auto &[file, workload, answers] : samples::listed("batch")) {
        const WholeTimes times(workload);
        for (std::size_t rule = 0; rule < 3; ++rule) {
            const Schedule plan =
                times.schedule(schedule(static_cast<batch::Rule>(rule), times.matrix()));
            EXPECT_NEAR(length(workload, plan), answers.at(rule), 0.006) << file;
        }
    }
}

TEST_F(PublicData, MigrationShortensPlans) {
    const auto graphs = samples::listed("migration");
    double by_migheft = 0;
    double by_best = 0;
    for (const auto &[file, workload, answers] : graphs) {
        EXPECT_NEAR(length(workload, heft(workload)), answers.at(0), 1e-4) << file;
        by_migheft += answers[0] / length(workload, migheft(workload));
        by_best += answers[0] / length(workload, best(workload, {.iterations = 50'000}).schedule);
    }
    EXPECT_GE(by_migheft / static_cast<double>(graphs.size()), 1.04);
    EXPECT_GE(by_best / static_cast<double>(graphs.size()), 1.11);
}

TEST_F(PublicData, BestComesCloseToTheListedLengths) {
    for (const auto &[folder, margin] : {std::pair("stg", 0.002), {"dot", 0.005}}) {
        const auto graphs = samples::listed(folder);
        double excess = 0;
        for (const auto &[file, workload, answers] : graphs) {
            EXPECT_LE(lower_bound(workload, Dag(workload)), answers.at(0)) << file;
            excess +=
                length(workload, best(workload, {.iterations = 30'000}).schedule) / answers[0] - 1;
        }
        EXPECT_LE(excess / static_cast<double>(graphs.size()), margin) << folder;
    }
}

TEST_F(PublicData, OneProcessorTakesTheSumOfAWorkflowsTimes) {
    for (const auto &[file, tasks, sum] :
         {std::tuple("1000genome-chameleon-2ch-100k-001.json", 52, 2771.295),
          {"CyberShake_30.xml", 30, 760.530},
          {"Epigenomics_24.xml", 24, 17720.150},
          {"Montage_25.xml", 25, 227.750},
          {"bacass-dirt02-001.json", 11, 3961.870},
          {"epigenomics-chameleon-hep-1seq-100k-001.json", 41, 539.307}}) {
        const std::string path = std::string(samples::public_data) + "workflows/" + file;
        const Workload workload =
            read_workload_file(path, {.processors = 1, .bandwidth = 1}).workload;
        EXPECT_EQ(workload.tasks, tasks);
        EXPECT_NEAR(length(workload, heft(workload)), sum, 1e-3) << file;
    }
}

} // namespace
} // namespace hetsched::plan
