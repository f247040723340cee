// SPDX-License-Identifier: MIT
// park and unpark.
#include "ctl/with_memory.hpp"

#include <sys/prctl.h>

#include <csignal>

namespace hetsched::ctl::test {
namespace {

using Park = WithMemory;

testing::AssertionResult succeeds_with(const Result &result, std::string_view words) {
    return result.status == 0 ? contains(result.out, words)
                              : testing::AssertionFailure() << result.out << result.err;
}

TEST_F(Park, AndUnparkWaitForTheOutcomeAndMayBeRepeated) {
    const Process job = start();
    EXPECT_TRUE(succeeds_with(order("unpark", job.pid()), "is not parked"));
    EXPECT_TRUE(succeeds_with(order("park", job.pid()), "is parked, with 2M"));
    EXPECT_EQ(entry(job.pid()).at("parked"), true);
    EXPECT_TRUE(succeeds_with(order("park", job.pid()), "is parked already"));
    EXPECT_TRUE(succeeds_with(order("unpark", job.pid()), "is back, with 2M"));
    EXPECT_EQ(entry(job.pid()).at("parked"), false);
    EXPECT_TRUE(succeeds_with(order("unpark", job.pid()), "is not parked"));
    EXPECT_EQ(entry(job.pid()).at("parks"), 1);
}

TEST_F(Park, GivesTheCauseAndRemedyOfAnObstacle) {
    for (const auto &[obstacle, words] :
         {std::pair{HETSCHED_OBSTACLE_MANAGED, "it has managed memory; only ending it"},
          {HETSCHED_OBSTACLE_HOST_MEMORY, "too little host memory; free some"}}) {
        const Process job = start({.obstacle = obstacle});
        EXPECT_TRUE(exits_with(order("park", job.pid()), 1, words));
        EXPECT_TRUE(exits_with(order("park", job.pid()), 1, words));
    }
}

TEST_F(Park, SaysThatABusyProcessCameBack) {
    const Process job = start({.on_order = Program::comes_back});
    const Result result = order("park", job.pid());
    EXPECT_TRUE(succeeds_with(result, "came straight back") ||
                succeeds_with(result, "to come back"))
        << result.out << result.err;
    EXPECT_EQ(entry(job.pid()).at("parks"), 1);
}

TEST_F(Park, UnparkFailsIfTheRestoreDoes) {
    const Process job = start({.on_order = Program::is_lost});
    ASSERT_EQ(order("park", job.pid()).status, 0);
    EXPECT_TRUE(exits_with(order("unpark", job.pid()), 1, "has lost its device memory"));
}

TEST_F(Park, LeavesNoOrderWithAStoppedProcess) {
    const Process job = start();
    job.signal(SIGSTOP);
    ASSERT_TRUE(eventually([&] { return entry(job.pid()).at("stopped") == true; }));
    EXPECT_TRUE(exits_with(order("park", job.pid()), 1, "it is stopped; continue it"));
    job.signal(SIGCONT);
    ASSERT_TRUE(eventually([&] { return entry(job.pid()).at("stopped") == false; }));
    EXPECT_TRUE(succeeds_with(order("park", job.pid()), "is parked, with 2M"));
}

TEST_F(Park, NamesAProcessThatIsMissingOrUnscheduledOrEndsOrDoesNotAnswer) {
    EXPECT_TRUE(exits_with(order("park", 2'000'000'000), 1, "there is no process"));
    const Process plain = holder();
    EXPECT_TRUE(exits_with(order("unpark", plain.pid()), 1, "no device memory under the sched"));
    const Process ending = start({.on_order = Program::exits});
    EXPECT_TRUE(exits_with(order("park", ending.pid()), 1, "it has ended meanwhile"));
    const Process deaf = start({.on_order = Program::ignores});
    const std::string pid = std::to_string(deaf.pid());
    EXPECT_TRUE(exits_with(host.ctl({"park", pid, "--wait", "50ms"}), 1, "is not parked yet"));
    EXPECT_TRUE(succeeds_with(host.ctl({"park", pid, "--wait", "0"}), "will be parked"));
}

TEST_F(Park, IsForRootAndTheProcesssOwnUser) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "only root can become another user";
    }
    const Process job = start({.options = {.uid = alice}});
    EXPECT_TRUE(exits_with(order("park", job.pid(), {.uid = bob}), 1, "it is user 61001's"));
    EXPECT_TRUE(succeeds_with(order("park", job.pid(), {.uid = alice}), "is parked, with"));
    EXPECT_TRUE(succeeds_with(order("unpark", job.pid()), "is back"));
}

TEST_F(Park, UnparkSaysThatItWaitsForRoom) {
    const Process job = start();
    const Process neighbour = start({.bytes = 7 * mebibyte, .obstacle = HETSCHED_OBSTACLE_NCCL});
    ASSERT_EQ(order("park", job.pid()).status, 0);
    set_full(true);
    const Process unpark =
        Process::spawn({program("hetsched-ctl"), "unpark", std::to_string(job.pid())});
    EXPECT_TRUE(eventually([&] { return contains(unpark.err(), "waits for 2M of room"); }));
    EXPECT_EQ(entry(job.pid()).at("waits_for"), "memory");
    EXPECT_EQ(entry(job.pid()).at("parked"), true);
    neighbour.signal(SIGKILL);
    set_full(false);
    EXPECT_TRUE(succeeds_with(unpark.finish(), "is back"));
}

TEST_F(Park, AWrapperStandsForItsDescendantsAndOneFailureStopsNoOther) {
    const Process bystander = start();
    const Process wrapper = started([&] {
        for (const Program &rank : {Program{.name = "good"},
                                    Program{.name = "bad", .obstacle = HETSCHED_OBSTACLE_SHARED}}) {
            if (fork() == 0) {
                prctl(PR_SET_PDEATHSIG, SIGKILL);
                return play(rank);
            }
        }
        return play({.bytes = 0});
    });
    ASSERT_TRUE(eventually([&] { return std::ranges::count(wrapper.out(), '\n') == 3; }));
    const Result result = order("park", wrapper.pid());
    EXPECT_EQ(result.status, 1);
    EXPECT_TRUE(result.out.starts_with("'good'")) << result.out;
    EXPECT_TRUE(contains(result.err, "cannot park 'bad'"));
    EXPECT_EQ(host.unit("dev").at("memory_parked_bytes"), 2 * mebibyte);
    EXPECT_EQ(entry(bystander.pid()).at("parked"), false);
    EXPECT_TRUE(succeeds_with(order("unpark", wrapper.pid()), "is back"));
}

} // namespace
} // namespace hetsched::ctl::test
