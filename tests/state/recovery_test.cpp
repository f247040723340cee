// SPDX-License-Identifier: MIT
// Units that fail under a task, and tasks that are steered, stopped or moved by hand.
#include "support/sample_task.hpp"

#include <nlohmann/json.hpp>

#include <unistd.h>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

enum class Phase { load, step, save };

struct TwoUnits : WithHost {
    TwoUnits() {
        add_unit("cpu", "cpu");
        add_unit("card", "opencl");
        add_in_place_code(job.task, job.controls);
        add_opencl_code(job.task, job.controls);
        job.task.affinity(Kind::opencl, 10000);
    }

    /// Replaces the card's code with some that spoils the state, and then fails.
    void break_card(Phase phase, const std::function<void()> &fail) {
        const auto at = [=](Phase now) { now == phase ? fail() : void(); };
        job.task.on_opencl(
            "kernel void none() {}",
            [=](opencl::Device &, const SampleState &) {
                at(Phase::load);
                return 0;
            },
            [=, this](opencl::Device &, SampleState &current, int) {
                if (++current.round % 5 == 0) {
                    at(Phase::step);
                }
                return Progress{current.round, job.controls.rounds};
            },
            [=](opencl::Device &, SampleState &current, int) {
                current.cells.clear();
                at(Phase::save);
            });
    }

    Job job;
    SampleState state;
};

void lose_device() {
    throw Error(Errc::device, "the device was lost");
}

using Recovery = TwoUnits;

TEST_F(Recovery, AFailedLoadStepOrSaveCarriesOnElsewhereFromTheLastGoodState) {
    job.controls.rounds = 20;
    const auto card_from_7 = [](Progress at, std::string_view) {
        return at.done < 7 ? "cpu" : "card";
    };
    for (const Phase phase : {Phase::load, Phase::step, Phase::save}) {
        for (const auto fail : {lose_device, +[] { throw std::bad_alloc(); }}) {
            break_card(phase, fail);
            state = {};
            job.controls.steps = 0;
            const auto report = job.task.run(state, Options().steer(card_from_7));
            EXPECT_EQ(report.recoveries(), 1);
            EXPECT_EQ(job.controls.steps, 20);
            EXPECT_EQ(state.round, 20);
            EXPECT_TRUE(state.is_right());
        }
    }
}

TEST_F(Recovery, WithNowhereElseTheErrorIsThrownAndTheUnitIsFree) {
    break_card(Phase::step, lose_device);
    EXPECT_THAT([&] { job.task.run(state, Options().on("card")); }, fails(Errc::device, "lost"));
    EXPECT_EQ(host.state(getpid()), "");
}

TEST_F(Recovery, TheProgramsOwnExceptionsAreNotRetried) {
    break_card(Phase::step, [] { throw std::domain_error("mine"); });
    EXPECT_THROW(job.task.run(state), std::domain_error);
    break_card(Phase::save, [] {});
    const auto options = Options().on_progress([](Progress, std::string_view) { lose_device(); });
    EXPECT_THROW(job.task.run(state, options), Error);
    EXPECT_EQ(job.controls.steps, 0);
}

using Steering = TwoUnits;

TEST_F(Steering, ATaskGoesWhereItIsSentAtTheStepThatItIsSent) {
    job.controls.rounds = 30;
    const auto report = job.task.run(state, Options().steer([](Progress at, std::string_view) {
        return at.done == 0 ? "cpu" : at.done == 12 ? "opencl" : "";
    }));
    ASSERT_THAT(unit_names(report), ElementsAre("cpu", "card"));
    EXPECT_EQ(report.units()[0].steps, 12);
    EXPECT_EQ(report.migrations(), 1);
    EXPECT_TRUE(state.is_right());
}

struct Cancelling : TwoUnits, testing::WithParamInterface<const char *> {};
INSTANTIATE_TEST_SUITE_P(Overrun, Cancelling, testing::Values("share", "wait"));

TEST_P(Cancelling, AWaitingTaskKeepsItsWork) {
    host.must({"unit", "set", "card", "--hold-limit", "1h", "--overrun", GetParam()});
    std::atomic<bool> cancel = false;
    job.start(Options().on("card").cancel_when([&] { return cancel.load(); }));
    ASSERT_TRUE(job.advances());

    hetsched_grant *grant = nullptr;
    ASSERT_EQ(hetsched_acquire("card", &grant), 0);
    cancel = true;
    ASSERT_TRUE(support::eventually([&] { return job.controls.saves >= 1; }));
    EXPECT_FALSE(job.finish().finished());

    auto never_started = std::async(std::launch::async, [&] {
        return job.task.run(state, Options().on("card").cancel_when([] { return true; }));
    });
    EXPECT_THAT(never_started.get().units(), testing::IsEmpty());
    EXPECT_THAT(
        [&] { job.task.run(state, Options().on("card").cancel_when([] { return false; })); },
        fails(Errc::host, ""));
    hetsched_release(grant);
}

TEST_F(Steering, ATrialFindsAFasterUnitThatNothingPushedItTo) {
    Controls slow;
    slow.step_time = 20ms;
    add_opencl_code(job.task, slow);
    job.task.affinity(Kind::opencl, 10);
    std::atomic<bool> stop = false;
    auto report = std::async(std::launch::async, [&] {
        return job.task.run(state, Options().stop_when([&](Progress) { return stop.load(); }));
    });
    EXPECT_TRUE(support::eventually([&] { return job.controls.steps > 1000; }));
    stop = true;
    EXPECT_THAT(unit_names(report.get()), ElementsAre("card", "cpu"));
    EXPECT_TRUE(state.is_right());
}

TEST_F(Steering, AShortTaskMakesNoTrial) {
    job.controls.rounds = 200;
    EXPECT_THAT(unit_names(job.task.run(state)), ElementsAre("card"));
}

struct ByHand : TwoUnits {
    const std::string pid = std::to_string(getpid());
};

TEST_F(ByHand, MigrateMovesATaskEvenToASlowerUnit) {
    job.start(Options().state_file(host.dir().file("state")).save_every(10ms));
    ASSERT_TRUE(job.reaches("card"));
    EXPECT_THAT(host.must({"migrate", pid, "cpu"}), HasSubstr("has moved to cpu"));
    EXPECT_TRUE(job.reaches("cpu"));
    const std::string saved = support::read_file(host.dir().file("state"));
    ASSERT_TRUE(
        support::eventually([&] { return support::read_file(host.dir().file("state")) != saved; }));
    host.must({"migrate", pid, "card"});
    EXPECT_TRUE(job.reaches("card"));
    EXPECT_EQ(job.finish().migrations(), 2);
}

TEST_F(ByHand, MigrateSaysWhyItCannot) {
    const auto refusal = [&](const support::Words &words, int status) {
        const auto result = host.ctl(words);
        EXPECT_EQ(result.status, status);
        return result.err;
    };
    EXPECT_THAT(refusal({"migrate", pid, "cpu"}, 1), HasSubstr("has no task"));
    job.start(Options().on("card"));
    ASSERT_TRUE(job.reaches("card"));
    EXPECT_THAT(refusal({"migrate", pid, "cpu"}, 1), HasSubstr("cannot move to cpu"));
    EXPECT_THAT(refusal({"migrate", pid, "gpu9"}, 2), HasSubstr("gpu9"));
    EXPECT_THAT(refusal({"migrate", "me", "cpu"}, 2), HasSubstr("PID"));
    EXPECT_THAT(refusal({"unit", "drain", "card", "--wait", "50ms"}, 1), HasSubstr("pid " + pid));
    EXPECT_EQ(job.finish().migrations(), 0);
}

TEST_F(WithHost, UsersMigrateTheirOwnTasksOnly) {
#ifdef __SANITIZE_THREAD__
    GTEST_SKIP() << "ThreadSanitizer allows no threads after such a fork";
#endif
    if (geteuid() != 0) {
        GTEST_SKIP() << "only root can become another user";
    }
    constexpr uid_t owner = 61001;
    add_unit("near", "cpu");
    add_unit("far", "cpu");
    host.must({"unit", "drain", "far"});
    const auto process = support::Process::fork(
        [] {
            Job job;
            add_in_place_code(job.task, job.controls);
            job.start();
            return pause();
        },
        {.uid = owner});
    ASSERT_TRUE(host.reaches(process.pid(), "running"));
    const auto migrate_as = [&](uid_t uid) {
        return host.ctl({"migrate", std::to_string(process.pid()), "far"}, {.uid = uid});
    };
    EXPECT_THAT(migrate_as(owner).err, HasSubstr("draining"));
    host.must({"unit", "undrain", "far"});
    EXPECT_THAT(migrate_as(owner + 1).err, HasSubstr("it is user 61001's"));
    EXPECT_THAT(migrate_as(owner).out, HasSubstr("has moved to far"));
}

TEST_F(ByHand, DrainEmptiesAUnitUntilItIsUndrained) {
    job.start();
    ASSERT_TRUE(job.reaches("card"));
    EXPECT_THAT(host.must({"unit", "drain", "card"}), HasSubstr("card is drained"));
    EXPECT_TRUE(host.unit("card")["tasks"].empty());
    EXPECT_EQ(host.unit("card")["draining"], true);
    EXPECT_TRUE(job.reaches("cpu"));
    host.must({"unit", "undrain", "card"});
    EXPECT_EQ(host.unit("card")["draining"], false);
    job.finish();
}

} // namespace
} // namespace hetsched::test
