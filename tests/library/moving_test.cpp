// SPDX-License-Identifier: MIT
// Tasks that share units, and hosts that change under them.
#include "support/sample_task.hpp"

namespace hetsched::test {
namespace {

using testing::ElementsAre;
using Sharing = WithHost;

TEST_F(Sharing, StateStaysOnTheDeviceAcrossYields) {
    add_unit("card", "opencl", {"--slice", "1ms"});
    std::array<Job, 2> jobs;
    for (Job &job : jobs) {
        add_opencl_code(job.task, job.controls);
        job.start();
    }
    for (int turn = 0; turn < 4; ++turn) {
        ASSERT_TRUE(jobs[turn % 2].advances());
    }
    for (Job &job : jobs) {
        EXPECT_EQ(job.controls.saves, 0);
        EXPECT_GT(job.finish().waited(), std::chrono::milliseconds(5));
        EXPECT_EQ(job.controls.loads, 1);
        EXPECT_EQ(job.controls.saves, 1);
    }
}

TEST_F(Sharing, TasksThatDoNotFitTogetherEvictEachOther) {
    add_unit("card", "opencl", {"--memory", "3K"});
    std::array<Job, 2> jobs;
    for (Job &job : jobs) {
        add_opencl_code(job.task, job.controls);
        job.start(Options().memory(2048));
    }
    const auto both_saved = [&] {
        return jobs[0].controls.saves >= 3 && jobs[1].controls.saves >= 3;
    };
    ASSERT_TRUE(support::eventually(both_saved));
    for (Job &job : jobs) {
        const auto report = job.finish();
        EXPECT_GE(report.evictions(), 3);
        EXPECT_EQ(report.migrations(), 0);
        EXPECT_EQ(job.controls.loads, report.evictions() + 1);
    }
}

/// The task's affinity for the card is 1.5 times that for the CPU, so sharing the card is worse
/// than having the CPU.
TEST_F(Sharing, ATaskMovesToTheBetterUnitWhenThatFallsIdle) {
    add_unit("cpu", "cpu");
    add_unit("card", "opencl");
    Job blocker;
    add_opencl_code(blocker.task, blocker.controls);
    blocker.start();
    ASSERT_TRUE(blocker.reaches("card"));

    Job job;
    add_cpu_code(job.task, job.controls);
    add_opencl_code(job.task, job.controls);
    job.task.affinity(Kind::cpu, 10).affinity(Kind::opencl, 15);
    job.start();
    ASSERT_TRUE(job.reaches("cpu"));
    ASSERT_TRUE(job.advances());
    EXPECT_EQ(job.controls.saves, 0);

    blocker.finish();
    ASSERT_TRUE(job.reaches("card"));
    const auto report = job.finish();
    EXPECT_THAT(unit_names(report), ElementsAre("cpu", "card"));
    EXPECT_GE(report.migrations(), 1);
}

TEST_F(Sharing, MeasuredRatesOverruleAWrongAffinity) {
    using namespace std::chrono_literals;
    add_unit("cpu", "cpu");
    add_unit("card", "opencl");
    Controls slow;
    Job job;
    slow.step_time = 20ms;
    add_in_place_code(job.task, job.controls);
    add_opencl_code(job.task, slow);
    job.task.affinity(Kind::cpu, 10).affinity(Kind::opencl, 15);
    job.start();
    EXPECT_TRUE(job.reaches("card"));

    // Crowded off the card, it measures the CPU, and has no reason to go back.
    std::array<Job, 2> crowd;
    for (Job &other : crowd) {
        add_opencl_code(other.task, other.controls);
        other.start();
    }
    const bool moved = support::eventually([&] { return job.controls.steps >= 200; });
    for (Job &other : crowd) {
        other.finish();
    }
    const std::uint32_t slow_steps = slow.steps;
    const std::uint32_t goal = job.controls.steps + 1500;
    EXPECT_TRUE(moved && support::eventually([&] { return job.controls.steps >= goal; }));
    EXPECT_EQ(slow.steps, slow_steps);

    slow.rounds = 0;
    job.controls.steps += slow_steps;
    EXPECT_EQ(job.finish().migrations(), 1);
}

TEST_F(Sharing, ATaskLeavesAUnitThatIsRemoved) {
    add_unit("cpu", "cpu");
    add_unit("card", "opencl");
    Job job;
    add_cpu_code(job.task, job.controls);
    add_opencl_code(job.task, job.controls);
    job.task.affinity(Kind::opencl, 100);
    job.start(Options().on("cpu,card"));
    ASSERT_TRUE(job.reaches("card"));
    host.must({"unit", "remove", "card"});
    ASSERT_TRUE(job.reaches("cpu"));
    EXPECT_EQ(job.finish().migrations(), 1);
}

TEST_F(Sharing, ATaskOutlivesItsOnlyUnit) {
    add_unit("card", "opencl");
    Job job;
    add_opencl_code(job.task, job.controls);
    job.start(Options().on("card"));
    ASSERT_TRUE(job.reaches("card"));
    host.must({"unit", "remove", "card"});
    ASSERT_TRUE(job.advances());
    const auto report = job.finish();
    EXPECT_FALSE(report.scheduled());
    EXPECT_THAT(unit_names(report), ElementsAre("card"));
}

TEST_F(Sharing, ATaskOutlivesItsHostAndJoinsTheNext) {
    if (host.is_kernel()) {
        GTEST_SKIP() << "the module cannot be killed";
    }
    add_unit("card", "opencl");
    Job job;
    add_cpu_code(job.task, job.controls);
    add_opencl_code(job.task, job.controls);
    job.start();
    ASSERT_TRUE(job.reaches("card"));
    host.kill_serve();
    ASSERT_TRUE(job.advances());
    host.restart_serve();
    add_unit("new", "cpu");
    ASSERT_TRUE(job.reaches("new"));
    const auto report = job.finish();
    EXPECT_THAT(unit_names(report), ElementsAre("card", "new"));
    EXPECT_FALSE(report.scheduled());
}

TEST_F(Sharing, ManyThreadsRunOneTask) {
    host.must({"unit", "scan"});
    Controls controls;
    controls.rounds = 60;
    controls.step_time = std::chrono::microseconds(200);
    Task<SampleState> task;
    add_in_place_code(task, controls);
    add_opencl_code(task, controls);

    std::vector<SampleState> states(24);
    std::vector<std::future<Report>> reports;
    for (SampleState &state : states) {
        const bool forced = reports.size() % 3 == 0;
        reports.push_back(std::async(std::launch::async, [&, forced] {
            return task.run(state, Options().force_migration(forced));
        }));
    }
    for (std::size_t i = 0; i < states.size(); ++i) {
        EXPECT_TRUE(reports[i].get().scheduled());
        EXPECT_EQ(states[i].round, 60);
        EXPECT_TRUE(states[i].is_right());
    }
}

} // namespace
} // namespace hetsched::test
