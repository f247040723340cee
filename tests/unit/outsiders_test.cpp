// SPDX-License-Identifier: MIT
// Outsiders, in a closed loop with a driver and a watcher, and charged by hand.
#include "unit/watched_card.hpp"

#include <gtest/gtest.h>

namespace hetsched::sim {
namespace {

using enum WatchedCard::Kind;

constexpr Cycle a_fifth{.work = 2ms, .pause = 8ms};

u64 parts_of(int percent) {
    return u64{HETSCHED_WHOLE_UNIT} * percent / 100;
}

/// User 1 has outsiders. Shares must hold however the watcher throttles, and however late.
class Throttled : public testing::TestWithParam<std::tuple<Response, Time>> {
  protected:
    void expect_shares(std::initializer_list<double> shares, double within = 4) {
        card.run(15s);
        card.measure(60s);
        u32 uid = 0;
        for (const double share : shares) {
            ++uid;
            EXPECT_NEAR(card.used_by(uid), share, within) << "user " << uid;
            EXPECT_NEAR(card.charged_to(uid), card.used_by(uid), 3) << "user " << uid;
        }
    }

    WatchedCard card{std::get<0>(GetParam()), std::get<1>(GetParam())};
};

INSTANTIATE_TEST_SUITE_P(Outsiders, Throttled,
                         testing::Combine(testing::Values(Response::stop, Response::duty_cycle),
                                          testing::Values(0ms, 1000ms)));

TEST_P(Throttled, FourProcessesGetHalfFromTheStart) {
    card.start(outsider, {.uid = 1}, 4);
    const auto &job = card.start(gate, {.uid = 2});
    card.measure(30s);
    EXPECT_NEAR(card.used_by(1), 50, 6);
    expect_shares({50, 50});
    EXPECT_LE(job.longest_wait, 1ms);
}

TEST_P(Throttled, LibraryTasksAndGatesGetTheirShares) {
    card.start(outsider, {.uid = 1}, 4);
    card.start(library, {.uid = 2});
    card.start(gate, {.uid = 3}, 2);
    expect_shares({33.3, 33.3, 33.3});
}

TEST_P(Throttled, WeightsApply) {
    card.set_weight(2, 900);
    card.start(outsider, {.uid = 1}, 2);
    card.start(gate, {.uid = 2});
    expect_shares({10, 90});
    card.set_weight(1, 1800);
    card.start(outsider, {.uid = 1}, 4);
    expect_shares({66.7, 33.3});
}

TEST_P(Throttled, CgroupsNest) {
    card.set_weight("/a", 100);
    card.set_weight("/b", 100);
    card.start(outsider, {.uid = 1, .cgroup = "/a"}, 5);
    card.start(outsider, {.uid = 2, .cgroup = "/a"}, 2);
    card.start(gate, {.uid = 3, .cgroup = "/b"});
    expect_shares({25, 25, 50});
}

TEST_P(Throttled, TwoOutsidersShareByUser) {
    card.start(outsider, {.uid = 1}, 4);
    card.start(outsider, {.uid = 2});
    expect_shares({50, 50});
    card.set_weight(2, 300);
    expect_shares({25, 75});
}

TEST_P(Throttled, ATimeLimitHoldsOnAnIdleUnit) {
    card.set_rule({.id = 1}, HETSCHED_SETTING_TIME_LIMIT, parts_of(30));
    card.start(outsider, {.uid = 1}, 2);
    expect_shares({30});
    card.start(outsider, {.uid = 2});
    expect_shares({30, 70}, 6);
}

TEST_P(Throttled, AUsersJobAndOutsiderShareALimit) {
    card.set_rule({.id = 1}, HETSCHED_SETTING_TIME_LIMIT, parts_of(40));
    card.start(outsider, {.uid = 1});
    const auto &job = card.start(gate, {.uid = 1});
    card.run(15s);
    card.measure(60s);
    EXPECT_NEAR(card.charged_to(1), 40, 2);
    EXPECT_GT(job.used, 60s * 0.15);
}

TEST_P(Throttled, AJobWithPriorityGetsItsPercentage) {
    card.set_rule({.id = 2}, HETSCHED_SETTING_PRIORITY, parts_of(70));
    card.start(outsider, {.uid = 1}, 4);
    card.start(gate, {.uid = 2});
    expect_shares({30, 70});
    card.start(gate, {.uid = 3});
    expect_shares({15, 70, 15}, 5);
}

TEST_P(Throttled, AnOutsiderWithPriorityGetsItsPercentage) {
    card.set_rule({.id = 1}, HETSCHED_SETTING_PRIORITY, parts_of(70));
    card.start(outsider, {.uid = 1}, 8);
    card.start(gate, {.uid = 2});
    expect_shares({70, 30});
}

TEST_P(Throttled, AJobWithGapsGetsFarMoreThanTheDriverWouldGiveIt) {
    card.start(outsider, {.uid = 1}, 4);
    card.start(gate, {.uid = 2}, 1, {.work = 7ms, .pause = 3ms});
    card.run(15s);
    card.measure(60s);
    EXPECT_GT(card.used_by(2), 30); // instead of 18
    EXPECT_GT(card.used_by(1), 40);
}

TEST_P(Throttled, NoExcessAloneOrBesideLightUsersAndNoDebtLater) {
    const auto &process = card.start(outsider, {.uid = 1}, 4);
    card.measure(20s);
    EXPECT_EQ(process.most_excess, 0s);

    card.start(gate, {.uid = 2}, 1, a_fifth);
    card.start(library, {.uid = 3}, 1, {.work = 1ms, .pause = 40ms});
    card.start(outsider, {.uid = 4}, 1, {.work = 1ms, .pause = 20ms});
    card.measure(60s);
    EXPECT_EQ(process.most_excess, 0s);

    card.end_outsiders();
    card.start(gate, {.uid = 1});
    card.start(gate, {.uid = 5});
    card.measure(1s);
    EXPECT_NEAR(card.used_by(1), card.used_by(5), 8);
}

TEST_P(Throttled, ALightOutsiderThatLooksSaturatingCostsLittle) {
    card.start(outsider, {.uid = 1}, 4);
    card.start(outsider, {.uid = 2}, 1, {.work = 4ms, .pause = 6ms});
    card.run(10s);
    card.measure(120s);
    EXPECT_GT(card.used_by(1) + card.used_by(2), 90);
}

TEST(Outsiders, ScheduledJobsAreChargedWhatIsLeftAndStayFair) {
    WatchedCard card(Response::report);
    const auto &process = card.start(outsider, {.uid = 1}, 4);
    const auto &job = card.start(gate, {.uid = 2});
    card.run(5s);
    card.measure(20s);
    EXPECT_NEAR(card.charged_to(2), 20, 1);
    EXPECT_NE(job.task->page_sharing & HETSCHED_SHARING_ALONE, 0U);
    EXPECT_GT(process.most_excess, 5s);
    for (const auto &group : card.list<hetsched_group>(HETSCHED_LIST_GROUPS)) {
        EXPECT_NEAR(1.0 * group.recent_ns / card.unit(card.id)->root.recent,
                    group.uid == 1 ? 0.8 : 0.2, 0.05);
    }

    card.set_weight(3, 300);
    card.start(gate, {.uid = 3});
    card.run(5s);
    card.measure(20s);
    EXPECT_NEAR(card.used_by(2), 5, 1);
    EXPECT_NEAR(card.used_by(3), 15, 1);
}

TEST(Outsiders, TheirUsersJobPaysForThemButDoesNotStarve) {
    WatchedCard card(Response::report);
    card.start(outsider, {.uid = 1}, 4);
    const auto &own = card.start(gate, {.uid = 1});
    card.run(5s);
    card.measure(10s);
    EXPECT_LE(own.longest_wait, 1ms);

    card.start(gate, {.uid = 2});
    card.run(5s);
    card.measure(60s);
    EXPECT_GT(card.used_by(2), 18);
    EXPECT_LT(own.longest_wait, 2s);

    card.end_outsiders();
    card.run(1500ms);
    card.measure(2s);
    EXPECT_NEAR(card.used_by(1), 50, 5);
}

TEST(Outsiders, LeaveTheirUsersJobHalfOfALimit) {
    WatchedCard card(Response::report);
    card.set_rule({.id = 1}, HETSCHED_SETTING_TIME_LIMIT, parts_of(20));
    card.start(outsider, {.uid = 1});
    const auto &own = card.start(gate, {.uid = 1});
    card.run(5s);
    card.measure(60s);
    EXPECT_NEAR(own.charged / 60.0s, 0.1, 0.01);
    EXPECT_LT(own.longest_wait, 1s);
}

TEST(Outsiders, DoNotMakePriorityStarveOtherJobs) {
    WatchedCard card(Response::report);
    card.set_rule({.id = 2}, HETSCHED_SETTING_PRIORITY, parts_of(50));
    card.start(outsider, {.uid = 1}, 4);
    card.start(gate, {.uid = 2});
    const auto &ordinary = card.start(gate, {.uid = 3});
    card.run(5s);
    card.measure(20s);
    EXPECT_GT(card.used_by(3), 4);
    EXPECT_LT(ordinary.longest_wait, 1s);
}

TEST(Outsiders, AreRecordedAndForgottenWhenTheWatcherFallsSilent) {
    Sim sim;
    Task &process = sim.open_outsider({.uid = 1, .cgroup = "/a"}, sim.add_unit());
    Task &holder = sim.open({.uid = 2});
    hetsched_charge figures{};
    figures.device_ns = Time(2s).count();
    figures.bytes = 3 << 20;
    figures.busy = HETSCHED_LOAD_SCALE * 3 / 4;
    EXPECT_EQ(sim.charge(process, figures), 0s);
    sim.wait(holder, HETSCHED_ACQUIRE);
    sim.run(10s);

    const auto totals = sim.list<hetsched_total>(HETSCHED_LIST_TOTALS);
    EXPECT_STREQ(totals.at(0).path, "/a");
    EXPECT_EQ(Time(totals.at(0).busy_ns), 2s);
    EXPECT_EQ(Time(totals.at(0).outside_ns), 2s);
    EXPECT_EQ(totals.at(0).memory_mib_ms, 30'000U);
    EXPECT_NEAR(totals.at(1).busy_ns / 1e9, 3 * 0.25 + 7, 0.1);
    EXPECT_EQ(totals.at(1).outside_ns, 0U);
    const auto usage = sim.list<hetsched_usage>(HETSCHED_LIST_USAGE).at(0);
    EXPECT_EQ(usage.busy_ns, totals.at(0).busy_ns + totals.at(1).busy_ns);
    EXPECT_EQ(usage.memory, 0U);
}

TEST(Outsiders, KeepTheirUsersLimitInTooManyParties) {
    Sim sim;
    sim.set_rule({.id = 1}, HETSCHED_SETTING_TIME_LIMIT, parts_of(10));
    std::string path;
    std::string pattern;
    for (int i = 0; i < HS_MAX_BUDGETS; ++i) {
        path += "/a";
        pattern += "/*";
        sim.set_rule({HETSCHED_GROUP_CGROUP, 0, pattern}, HETSCHED_SETTING_MEMORY_LIMIT, 1 << 30);
    }
    Task &process = sim.open_outsider({.uid = 1, .cgroup = path}, sim.add_unit());
    hetsched_charge figures{};
    figures.device_ns = Time(2s).count();
    EXPECT_GT(sim.charge(process, figures), 1s);
}

TEST(Outsiders, GetAPatternsLimitOnceTheirUserHasRoomForItsBudget) {
    Sim sim;
    const u32 gpu = sim.add_unit();
    sim.set_rule({HETSCHED_GROUP_CGROUP, 0, "/*"}, HETSCHED_SETTING_TIME_LIMIT, parts_of(10));
    for (int made = 0, result = 0; result != -EDQUOT; ++made) {
        Task &task = sim.open({.uid = 1, .cgroup = "/" + std::to_string(made)});
        result = sim.wait(task, HETSCHED_ACQUIRE);
        sim.close(task);
    }
    Task &process = sim.open_outsider({.uid = 1, .cgroup = "/new"}, gpu);
    hetsched_charge figures{};
    figures.device_ns = Time(2s).count();
    EXPECT_EQ(sim.charge(process, figures), 0s);
    sim.run(1s);
    EXPECT_GT(sim.charge(process, figures), 1s);

    // The debt outlasts the process, and the cgroup's party does not outlast the debt.
    sim.close(process);
    sim.run(10s);
    EXPECT_EQ(sim.sched().nr_pattern_budgets, 1U);
    sim.run(15s);
    EXPECT_EQ(sim.sched().parties[HETSCHED_GROUP_CGROUP].rb_node, nullptr);
}

TEST(Outsiders, HaveAQuotaOfTheirOwn) {
    Sim sim;
    const u32 gpu = sim.add_unit();
    hs_limit_tasks(&sim.sched(), 1);
    Task &task = sim.open({.uid = 1});
    for (int i = 0; i < 256; ++i) {
        sim.open_outsider({.uid = 1}, gpu);
    }
    EXPECT_THROW(sim.open_outsider({.uid = 1}, gpu), std::runtime_error);
    sim.close(task);
    EXPECT_EQ(sim.wait(sim.open({.uid = 1}), HETSCHED_ACQUIRE), 0);

    // A task so deep would be refused.
    const Identity deep{.uid = 2, .levels{HS_MAX_DEPTH + 1, {1, 100}}};
    const hs_user &user = *sim.open_outsider(deep, gpu).user;
    EXPECT_EQ(user.nr_groups, 0U);
    EXPECT_EQ(user.nr_outsider_groups, HS_MAX_DEPTH + 1U);
}

} // namespace
} // namespace hetsched::sim
