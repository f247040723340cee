// SPDX-License-Identifier: MIT
// The estimate behind `run --on auto`, on lists that are made by hand.
#include "base/abi.hpp"
#include "hetsched-ctl/run/estimate.hpp"

#include <gtest/gtest.h>

namespace hetsched::ctl {
namespace {

class Estimate : public testing::Test {
  protected:
    static constexpr std::uint32_t me = 1000;
    static constexpr std::uint32_t other = 1001;

    Estimate() {
        for (std::uint32_t id : {1, 2}) {
            hetsched_unit &unit = cards.emplace_back().unit;
            unit.id = id;
            unit.slots = 1;
            unit.memory = 1000;
            detail::set_text(unit.name, "gpu" + std::to_string(id - 1));
        }
    }

    /// Adds a user with one old task, which has lately had `part` of the card.
    hetsched_task &job(std::size_t card, std::uint32_t uid, double part,
                       hetsched_state state = HETSCHED_STATE_RUNNING) {
        hetsched_group &group = load.groups.emplace_back();
        group.id = load.groups.size();
        group.unit = cards[card].unit.id;
        group.uid = uid;
        group.weight = HETSCHED_DEFAULT_WEIGHT;
        group.recent_ns = static_cast<std::uint64_t>(part * 1.6e9);
        hetsched_task &task = load.tasks.emplace_back();
        task.unit = group.unit;
        task.uid = uid;
        task.state = state;
        task.switches = 100;
        return task;
    }

    hetsched_rule &rule(hetsched_setting setting, std::uint32_t id, std::uint64_t value,
                        const char *unit = "") {
        hetsched_rule &rule = load.rules.emplace_back();
        rule.setting = setting;
        rule.id = id;
        rule.value = value;
        detail::set_text(rule.unit, unit);
        return rule;
    }

    [[nodiscard]] double share(std::size_t card) const {
        return expected_share(cards[card], load, caller);
    }
    [[nodiscard]] std::size_t best() const { return best_candidate(cards, load, caller); }

    std::vector<Candidate> cards;
    HostLoad load;
    Caller caller{me, {50}, "/jobs/mine"};
};

TEST_F(Estimate, ThreeLightJobsLeaveMoreThanOneThatSaturates) {
    job(0, other, 1);
    for (std::uint32_t uid : {me, other, other + 1}) {
        job(1, uid, 0.1);
    }
    EXPECT_NEAR(share(0), 0.5, 1e-6);
    EXPECT_NEAR(share(1), 0.7, 1e-6);
    EXPECT_EQ(best(), 1U);
}

TEST_F(Estimate, AWaiterOrANewHolderMayWantAllButALimitedOneGetsNoMore) {
    hetsched_task &task = job(0, other, 0.2, HETSCHED_STATE_WAITING);
    EXPECT_NEAR(share(0), 0.5, 1e-6);
    task.flags = HETSCHED_TASK_LIMITED;
    EXPECT_NEAR(share(0), 0.8, 1e-6);
    job(1, other, 0).switches = 1;
    EXPECT_NEAR(share(1), 0.5, 1e-6);
}

TEST_F(Estimate, AUserWhoHasLeftCountsForNothing) {
    job(0, other, 1);
    load.tasks.clear();
    EXPECT_EQ(share(0), 1);
}

TEST_F(Estimate, OwnProgramsDivideAShareAndAnothersDoNot) {
    cards[0].starting = {me, me, me};
    cards[1].starting = {other, other, other};
    EXPECT_NEAR(share(0), 0.25, 1e-6);
    EXPECT_NEAR(share(1), 0.5, 1e-6);
}

TEST_F(Estimate, WeightsCountWithThoseOfTheGroupsAbove) {
    job(0, other, 1);
    job(1, other, 1);
    load.groups[0].parent = 9;
    hetsched_group &above = load.groups.emplace_back();
    above.id = 9;
    above.type = HETSCHED_GROUP_CGROUP;
    above.weight = 300;
    EXPECT_NEAR(share(0), 0.25, 1e-6);
    rule(HETSCHED_SETTING_WEIGHT, me, 900, "gpu0");
    rule(HETSCHED_SETTING_WEIGHT, me, 25);
    EXPECT_NEAR(share(0), 0.75, 1e-6);
    EXPECT_NEAR(share(1), 0.2, 1e-6);
}

TEST_F(Estimate, LimitsOfTheUserAGroupOrACgroupCapTheShare) {
    const auto cgroup_limit = [&](const char *path, std::uint64_t parts) {
        hetsched_rule &added = rule(HETSCHED_SETTING_TIME_LIMIT, 0, parts, "gpu0");
        added.type = HETSCHED_GROUP_CGROUP;
        detail::set_text(added.path, path);
    };
    rule(HETSCHED_SETTING_TIME_LIMIT, other, 1);
    cgroup_limit("/job", 1);
    EXPECT_EQ(best(), 0U);
    rule(HETSCHED_SETTING_TIME_LIMIT, me, 400'000, "gpu0");
    EXPECT_NEAR(share(0), 0.4, 1e-6);
    rule(HETSCHED_SETTING_TIME_LIMIT, 50, 300'000, "gpu0").type = HETSCHED_GROUP_GID;
    EXPECT_NEAR(share(0), 0.3, 1e-6);
    cgroup_limit("/jobs", 200'000);
    EXPECT_NEAR(share(0), 0.2, 1e-6);
    cgroup_limit("/j*", 1); // which the rule for /jobs overrides
    cgroup_limit("/*/*", 1);
    cgroup_limit("/*/m*", 100'000);
    EXPECT_NEAR(share(0), 0.1, 1e-6);
    job(1, other, 1);
    EXPECT_EQ(best(), 1U);
}

TEST_F(Estimate, PriorityComesFirst) {
    job(0, other, 1);
    job(1, other, 1);
    rule(HETSCHED_SETTING_PRIORITY, other, 600'000, "gpu0");
    rule(HETSCHED_SETTING_PRIORITY, me, 700'000, "gpu1");
    EXPECT_NEAR(share(0), 0.2, 1e-6);
    EXPECT_NEAR(share(1), 0.7, 1e-6);
}

TEST_F(Estimate, AFreeSlotIsAWholeShare) {
    cards[0].unit.slots = 2;
    job(0, other, 1);
    EXPECT_NEAR(share(0), 1, 1e-6);
}

TEST_F(Estimate, HalfOfACardThatIsThriceAsFastBeatsAnIdleOne) {
    job(1, other, 1);
    cards[1].speed = 3;
    EXPECT_EQ(best(), 1U);
    cards[1].speed = 1.5;
    EXPECT_EQ(best(), 0U);
}

TEST_F(Estimate, OutsidersCompeteEachAndStartingProgramsByUser) {
    cards[0].outsiders = 2;
    cards[1].starting = {other, other};
    EXPECT_NEAR(share(0), 1.0 / 3, 1e-6);
    EXPECT_NEAR(share(1), 0.5, 1e-6);
}

TEST_F(Estimate, IdleTasksBreakATie) {
    job(0, other, 0, HETSCHED_STATE_IDLE);
    EXPECT_EQ(best(), 1U);
}

TEST_F(Estimate, RoomNowGoesBeforeParkingAndThatBeforeWaiting) {
    job(1, other, 1);
    for (std::uint32_t id : {1, 2}) {
        cards[id - 1].unit.park_after_ns = 30;
        hetsched_footprint &footprint = load.footprints.emplace_back();
        hetsched_usage &usage = load.usage.emplace_back();
        footprint.unit = usage.unit = id;
        footprint.bytes = usage.memory = id == 1 ? 700 : 400;
    }
    EXPECT_EQ(best(), 0U);
    caller.memory = 500;
    load.footprints[0].idle_ns = 30;
    EXPECT_EQ(best(), 1U) << "it fits only there";
    rule(HETSCHED_SETTING_MEMORY_LIMIT, me, 499, "gpu1");
    EXPECT_EQ(best(), 0U);
    load.rules.clear();

    caller.memory = 800;
    load.footprints[1].idle_ns = 30;
    EXPECT_EQ(best(), 0U);
    load.footprints[0].obstacle = HETSCHED_OBSTACLE_NCCL;
    EXPECT_EQ(best(), 1U) << "only there can room be made";
}

TEST_F(Estimate, AFullUnitIsALastResortAndADrainingOneTheVeryLast) {
    job(1, other, 1);
    hetsched_usage &usage = load.usage.emplace_back();
    usage.unit = 1;
    usage.memory = 500;
    EXPECT_EQ(best(), 0U);
    cards[0].outsiders_memory = 450;
    EXPECT_EQ(best(), 1U);
    cards[1].unit.flags = HETSCHED_UNIT_DRAINING;
    EXPECT_EQ(best(), 0U);
}

} // namespace
} // namespace hetsched::ctl
