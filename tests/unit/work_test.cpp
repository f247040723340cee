// SPDX-License-Identifier: MIT
// No call or tick takes long. This counts the policy's basic blocks, so load cannot disturb it.
// `make bench ONLY=scale/longest` measures the time.
#include "unit/storm.hpp"

#include <gtest/gtest.h>

namespace {
unsigned long blocks;
} // namespace

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the compiler's hook
extern "C" void __sanitizer_cov_trace_pc() {
    ++blocks;
}

namespace hetsched::sim {
namespace {

/// About half as many again as in the longest event, which is one among 128 sharers.
constexpr unsigned long most_blocks = 120'000;

class BlockMeter : public Meter {
  public:
    void start() override { blocks = 0; }
    void stop(unsigned event) override {
        if (blocks > most) {
            most = blocks;
            where =
                "event " + std::to_string(event) + ", " + (storm != nullptr ? storm->phase() : "");
        }
    }

    const Storm *storm = nullptr;
    unsigned long most = 0;
    std::string where;
};

class Work : public testing::Test {
  protected:
    Work() { sim.meter = &meter; }

    void TearDown() override {
        EXPECT_GT(meter.most, 1000U) << "the policy is not instrumented";
        EXPECT_LE(meter.most, most_blocks) << meter.where;
        RecordProperty("blocks", std::to_string(meter.most));
    }

    /// Opens tasks that acquire, for as many users in turn.
    void queue(u32 count, u32 users, const Requirements &requirements = {}) {
        for (u32 i = 0; i < count; ++i) {
            sim.wait(sim.open({.uid = 1 + i % users, .cgroup = "/a"}, requirements),
                     HETSCHED_ACQUIRE);
        }
    }

    [[nodiscard]] long count(hs_state state) const {
        return std::ranges::count(sim.all(), state, [](const auto &task) { return task->state; });
    }

    BlockMeter meter;
    Sim sim;
};

TEST_F(Work, Storms) {
    for (u64 seed = 1; seed <= 6; ++seed) {
        Storm storm(seed, 2500);
        meter.storm = &storm;
        storm.sim().meter = &meter;
        storm.blow();
        meter.storm = nullptr;
    }
}

TEST_F(Work, EveryHolderStops) {
    const hs_unit &unit = *sim.unit(sim.add_unit({.slots = 1024}));
    queue(2048, 8);
    for (const auto &task : sim.all()) {
        task->paused = task->holds();
    }
    sim.run(60ms);
    EXPECT_EQ(unit.nr_overlapped, 1024U);
    EXPECT_EQ(count(HS_RUNNING), 1024);
}

TEST_F(Work, EveryWaiterIsParkedAndReleased) {
    // A limit from the start would keep most of them off the queue. Priority does not.
    const Party party{.type = HETSCHED_GROUP_CGROUP, .path = "/a"};
    sim.set_rule(party, HETSCHED_SETTING_PRIORITY, 1);
    sim.add_unit({.hold_limit = 1h});
    queue(65'536, 16);
    sim.set_rule(party, HETSCHED_SETTING_TIME_LIMIT, 1);
    sim.run(500ms);
    EXPECT_EQ(count(HS_THROTTLED), 65'535);
    sim.set_rule(party, HETSCHED_SETTING_TIME_LIMIT, 0);
    sim.run(500ms);
    EXPECT_EQ(count(HS_QUEUED), 65'535);
}

TEST_F(Work, EveryUsersLimitReopensAtOnce) {
    sim.add_unit({.slots = 1024, .hold_limit = 1h});
    for (u32 uid = 1; uid <= 1024; ++uid) {
        sim.set_rule({.id = uid}, HETSCHED_SETTING_TIME_LIMIT, 100);
    }
    queue(1024, 1024);
    sim.run(30ms);
    for (const auto &task : sim.all()) {
        sim.wait(*task, HETSCHED_CHECKPOINT);
    }
    EXPECT_EQ(count(HS_THROTTLED), 1024);
    sim.run(350ms);
    EXPECT_EQ(count(HS_RUNNING), 1024);
}

TEST_F(Work, APatternChangesForManyCgroups) {
    const u32 id = sim.add_unit({.hold_limit = 1h});
    const Party pattern{.type = HETSCHED_GROUP_CGROUP, .path = "/job-*"};
    sim.set_rule(pattern, HETSCHED_SETTING_MEMORY_LIMIT, 10);
    for (u32 i = 0; i < 8000; ++i) {
        sim.wait(sim.open({.uid = i % 8, .cgroup = "/job-" + std::to_string(i)}), HETSCHED_ACQUIRE);
    }
    sim.set_rule(pattern, HETSCHED_SETTING_MEMORY_LIMIT, 20);
    for (const auto &task : sim.all()) {
        ASSERT_EQ(hs_quota_limit(task.get()), 20U);
    }
    hetsched_target target{};
    target.unit = id;
    ASSERT_EQ(sim.request(HETSCHED_UNIT_REMOVE, target), 0);
    EXPECT_EQ(count(HS_IDLE), 8000);
    EXPECT_EQ(sim.sched().nr_pattern_budgets, 0U);
}

TEST_F(Work, EveryUnitIsBusy) {
    for (u32 i = 0; i < HS_MAX_UNITS; ++i) {
        const u32 id = sim.add_unit({.slots = 8, .hold_limit = 50ms});
        queue(16, 8, {.unit = id});
    }
    sim.set_rule({.id = 1}, HETSCHED_SETTING_PRIORITY, 1000);
    sim.run(250ms);
    EXPECT_EQ(count(HS_OVERLAPPED), 8 * HS_MAX_UNITS);
    sim.set_rule({.id = 1}, HETSCHED_SETTING_PRIORITY, 0);
    EXPECT_EQ(sim.list<hetsched_usage>(HETSCHED_LIST_USAGE, nullptr, HS_MAX_UNITS).size(),
              HS_MAX_UNITS);
}

TEST_F(Work, EverySharerIsBusy) {
    const u32 id = sim.add_unit();
    for (u32 i = 0; i < 128; ++i) {
        sim.wait(sim.open({.uid = i % 5}, overlapping(id, 1 + i)), HETSCHED_ACQUIRE);
    }
    for (int round = 0; round < 20; ++round) {
        for (const auto &task : sim.all()) {
            hetsched_report report{};
            report.busy = report.demand = HETSCHED_LOAD_SCALE / 2;
            report.device_ns = task->identity.uid * 100'000UL;
            sim.report(*task, report);
            if (task->attention) {
                sim.wait(*task, HETSCHED_CHECKPOINT);
            }
        }
        sim.run(10ms);
    }
    EXPECT_EQ(sim.unit(id)->nr_sharers, 128U);
}

TEST_F(Work, OneUserHasThousandsOfLateHolders) {
    sim.add_unit({.slots = 32, .slice = 100us, .hold_limit = 1ms});
    queue(4095, 1);
    sim.run(1s);
    EXPECT_EQ(count(HS_OVERLAPPED), 4095 - 32);
    queue(1, 1);
}

TEST_F(Work, ACheckFailsInACrowd) {
    sim.add_unit({.slots = 1024});
    queue(20'000, 8);
    sim.expects_fault = true;
    hs_inject_fault(&sim.sched(), sim.time().count());
    sim.run(100ms);
    EXPECT_EQ(std::ranges::count_if(sim.all(), [](const auto &task) { return task->blocked; }), 0);
}

} // namespace
} // namespace hetsched::sim
