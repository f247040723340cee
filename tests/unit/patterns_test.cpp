// SPDX-License-Identifier: MIT
// Rules for each cgroup that matches a pattern.
#include "unit/card.hpp"
#include "unit/process.hpp"

#include <fnmatch.h>
#include <gtest/gtest.h>
#include <sched/glob.h>

#include <random>

namespace hetsched::sim {
namespace {

class Patterns : public testing::Test {
  protected:
    static constexpr u32 weight = HETSCHED_SETTING_WEIGHT;
    static constexpr u32 priority = HETSCHED_SETTING_PRIORITY;
    static constexpr u32 time_limit = HETSCHED_SETTING_TIME_LIMIT;
    static constexpr u32 memory = HETSCHED_SETTING_MEMORY_LIMIT;
    static constexpr u64 percent = HETSCHED_WHOLE_UNIT / 100;

    static Party cgroup(const std::string &path, const std::string &unit = "") {
        return {HETSCHED_GROUP_CGROUP, 0, path, unit};
    }

    /// As a percentage of one slot.
    double used(const Job &job) { return sim.busy() * sim.share(job) / 100; }

    ProcessSim sim;
};

TEST(Glob, AgreesWithFnmatch) {
    std::minstd_rand random(1);
    const auto word = [&](std::string_view letters) {
        std::string text = "/";
        for (auto left = random() % 8; left > 0; --left) {
            text += letters[random() % letters.size()];
        }
        return text;
    };
    int matches = 0;
    for (int i = 0; i < 200'000; ++i) {
        const std::string glob = word("ab\\/**?");
        const std::string path = word("aab\\/*");
        const bool expected = fnmatch(glob.c_str(), path.c_str(), FNM_PATHNAME | FNM_NOESCAPE) == 0;
        ASSERT_EQ(hs_glob_matches(glob.c_str(), (path + "/a").c_str(), path.size()), expected)
            << glob << ' ' << path;
        matches += expected ? 1 : 0;
    }
    EXPECT_GT(matches, 5000);
    EXPECT_TRUE(hs_glob_matches("/[a]*", "/[a]b", 5));

    // A matcher that retried every "*" would never finish.
    std::string stars = "/";
    while (stars.size() < 200) {
        stars += "*a";
    }
    const std::string name = '/' + std::string(254, 'a');
    EXPECT_FALSE(hs_glob_matches((stars + 'b').c_str(), name.c_str(), name.size()));
}

TEST_F(Patterns, EachMatchIsALevelOfItsOwn) {
    sim.add_unit();
    sim.set_weight("/s/docker-*.scope", 200);
    const Job &alone = sim.start({.cgroup = "/s/docker-1.scope"});
    sim.start({.cgroup = "/s/docker-2.scope"});
    sim.start({.cgroup = "/s/docker-2.scope/init"});
    const Job &other = sim.start({.cgroup = "/s/docker-x/y.scope"});
    sim.measure(3s);
    EXPECT_NEAR(sim.share(alone), 40, 1);
    EXPECT_NEAR(sim.share(other), 20, 1);

    sim.set_weight("/s/docker-1.scope", 700);
    sim.run(200ms);
    sim.measure(3s);
    EXPECT_NEAR(sim.share(alone), 70, 1);

    sim.set_weight("/s/docker-1.scope", 0);
    sim.set_weight("/s/docker-*.scope", 0);
    sim.run(200ms);
    sim.measure(3s);
    EXPECT_NEAR(sim.share(alone), 25, 1);
}

TEST_F(Patterns, OverrideCpuWeightAndLeaveTheRootOut) {
    sim.add_unit();
    sim.set_weight("/*", 300);
    const Job &inside = sim.start({.levels = {{7, 5}}, .cgroup = "/a"});
    sim.start({.cgroup = "/"});
    sim.measure(3s);
    EXPECT_NEAR(sim.share(inside), 75, 1);
    EXPECT_EQ(inside.task().se.parent->depth, 2U);
}

TEST_F(Patterns, EachMatchHasItsOwnTimeAndFollowsChanges) {
    sim.add_unit();
    const Job &first = sim.start({.cgroup = "/c1"});
    const Job &second = sim.start({.cgroup = "/c*"});
    const auto expect = [&](double of_first, double of_second) {
        sim.run(300ms);
        sim.measure(5s);
        EXPECT_NEAR(used(first), of_first, 1.5);
        EXPECT_NEAR(used(second), of_second, 1.5);
    };
    sim.set_rule(cgroup("/c*"), time_limit, 10 * percent);
    expect(10, 10);
    sim.set_rule(cgroup("/c1"), weight, 5);
    sim.set_rule(cgroup("/c*"), time_limit, 20 * percent);
    expect(20, 20);
    sim.set_rule(cgroup("/c1"), time_limit, 40 * percent);
    expect(40, 20);
    sim.set_rule(cgroup("/c1"), time_limit, 0);
    sim.set_rule(cgroup("/c1"), weight, 0);
    expect(20, 20);
    sim.set_rule(cgroup("/c*"), time_limit, 0);
    expect(50, 50);
}

TEST_F(Patterns, EachMatchHasItsOwnPriority) {
    sim.add_unit();
    sim.set_rule(cgroup("/c?"), priority, 30 * percent);
    sim.set_weight(2, 10000);
    const Job &first = sim.start({.cgroup = "/c1"});
    const Job &second = sim.start({.cgroup = "/c2"});
    sim.start({.uid = 2});
    sim.measure(5s);
    EXPECT_NEAR(used(first), 30, 2);
    EXPECT_NEAR(used(second), 30, 2);
}

TEST_F(Patterns, ExitingClearsNoDebt) {
    sim.add_unit();
    sim.set_rule(cgroup("/c*"), time_limit, 25 * percent);
    Job &job = sim.start({.cgroup = "/c1"}, {.step = 1s, .steps = 1, .pause = 2s, .exits = true});
    sim.measure(40s);
    EXPECT_NEAR(sim.busy(), 25, 2);
    job.quit();
    sim.run(10s);
    EXPECT_EQ(sim.sched().nr_pattern_budgets, 0U);
    EXPECT_EQ(sim.sched().next_tick, HS_NEVER);
}

TEST_F(Patterns, EachMatchHasItsOwnMemory) {
    Card card;
    card.set_rule(cgroup(R"(/a\x2d*)"), memory, 30 * GB);
    Program &first = card.start_with(20 * GB, {.cgroup = R"(/a\x2d1)"});
    Program &beside = card.start({.uid = 2, .cgroup = R"(/a\x2d1/b)"});
    Program &second = card.start({.cgroup = R"(/a\x2d2)"});
    EXPECT_EQ(card.allocate(beside, 10 * GB + 1), HETSCHED_ROOM_LIMIT);
    EXPECT_EQ(card.allocate(second, 30 * GB), HETSCHED_ROOM_GRANTED);

    card.set_rule(cgroup(R"(/a\x2d1)"), memory, 35 * GB);
    EXPECT_EQ(card.allocate(beside, 15 * GB), HETSCHED_ROOM_GRANTED);
    EXPECT_EQ(card.allocate(first, 1), HETSCHED_ROOM_LIMIT);
    card.set_rule(cgroup(R"(/a\x2d*)"), memory, 0);
    EXPECT_EQ(card.allocate(second, GB), HETSCHED_ROOM_GRANTED);
    EXPECT_EQ(card.allocate(first, 1), HETSCHED_ROOM_LIMIT);
}

TEST_F(Patterns, ATaskThatDeclaresTooMuchIsRefusedBeforeItsCgroupHasABudget) {
    sim.add_unit();
    sim.set_rule(cgroup("/c*"), memory, GB);
    EXPECT_EQ(sim.wait(sim.open({.cgroup = "/c1"}, {.memory = GB + 1}), HETSCHED_ACQUIRE), -EFBIG);
}

TEST_F(Patterns, TheMostSpecificDecidesWhicheverWasSetFirst) {
    const std::vector<Party> ranked{
        cgroup("/s/abc"), cgroup("/s/a*c", "unit1"), cgroup("/s/a*c"),       cgroup("/s/ab*"),
        cgroup("/s/??c"), cgroup("/s/*c"),           cgroup("/*/*", "unit1")};
    for (const bool backwards : {false, true}) {
        Card card;
        for (std::size_t i = 0; i < ranked.size(); ++i) {
            const std::size_t at = backwards ? ranked.size() - 1 - i : i;
            card.set_rule(ranked[at], memory, (at + 1) * GB);
        }
        card.set_rule(cgroup("/s/abc*"), weight, 5);
        card.set_rule(cgroup("/s/abc*", "other"), memory, 1);
        Program &program = card.start({.cgroup = "/s/abc"});
        for (std::size_t at = 0; at < ranked.size(); ++at) {
            EXPECT_EQ(card.allocate(program, 50 * GB), HETSCHED_ROOM_LIMIT);
            EXPECT_EQ(program.reply.limit, (at + 1) * GB);
            card.set_rule(ranked[at], memory, 0);
        }
        EXPECT_EQ(card.allocate(program, 50 * GB), HETSCHED_ROOM_GRANTED);
    }
}

TEST_F(Patterns, AreLimitedInNumber) {
    for (int i = 0; i < 64; ++i) {
        sim.set_weight("/*" + std::to_string(i), 5);
    }
    EXPECT_THROW(sim.set_weight("/*", 5), std::runtime_error);
    sim.set_rule(cgroup("/*7"), time_limit, percent);
    sim.set_weight("/named", 5);
    sim.set_weight("/*9", 0);
    sim.set_weight("/*", 5);
}

TEST_F(Patterns, AUserWhoMakesManyCgroupsLeavesRoomAndAllIsFreed) {
    Sim host;
    host.add_unit();
    host.set_rule(cgroup("/c*"), time_limit, 10 * percent);
    u32 made = 0;
    const auto visit = [&](u32 uid) {
        Task &task = host.open({.uid = uid, .cgroup = "/c" + std::to_string(made++)});
        const int result = host.wait(task, HETSCHED_ACQUIRE);
        host.close(task);
        return result;
    };
    for (u32 i = 0; i < HS_MAX_PATTERN_BUDGETS / 2; ++i) {
        ASSERT_EQ(visit(1), 0);
    }
    EXPECT_EQ(visit(1), -EDQUOT);
    EXPECT_EQ(visit(2), 0);
    host.run(5s);
    EXPECT_EQ(host.sched().nr_pattern_budgets, 0U);
    EXPECT_EQ(host.sched().parties[HETSCHED_GROUP_CGROUP].rb_node, nullptr);
    EXPECT_EQ(visit(1), 0);
}

} // namespace
} // namespace hetsched::sim
