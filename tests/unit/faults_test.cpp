// SPDX-License-Identifier: MIT
// Broken invariants, by injection: the policy warns once, lets everyone go, and stays off.
#include "unit/random_events.hpp"

#include <gmock/gmock.h>

namespace hetsched::sim {
namespace {

struct Damage {
    const char *name;
    /// Damages the state around a task that has a unit. Returns false if the task does not suit.
    bool (*inflict)(Task &task);
};

template <typename T> bool lower(T &count) {
    return count != 0 && (count = 0, true);
}

template <typename T> bool raise(T &count) {
    return ++count != 0;
}

bool unlink_all(list_head &list) {
    const bool any = list.next != &list;
    list = {&list, &list};
    return any;
}

const Damage damages[] = {
    {"UnitCountsTooManyWaiters", [](Task &t) { return raise(t.unit->root.se.nr_waiting); }},
    {"GroupCountsTooManyWaiters", [](Task &t) { return raise(t.se.parent->se.nr_waiting); }},
    {"GroupCountsNoWaiters", [](Task &t) { return lower(t.se.parent->se.nr_waiting); }},
    {"GroupCountsNoHolders", [](Task &t) { return lower(t.se.parent->se.nr_running); }},
    {"IdleTaskCountsAsWaiting",
     [](Task &t) { return t.state == HS_IDLE && raise(t.se.nr_waiting); }},
    {"IdleTaskCountsAsRunning",
     [](Task &t) { return t.state == HS_IDLE && raise(t.se.nr_running); }},
    {"WaiterCountsAsIdle", [](Task &t) { return lower(t.se.nr_waiting); }},
    {"HolderCountsAsIdle", [](Task &t) { return lower(t.se.nr_running); }},
    {"GroupLosesItsRunners", [](Task &t) { return unlink_all(t.se.parent->runners); }},
    {"GroupHasNoReferences", [](Task &t) { return lower(t.se.parent->refs); }},
    {"TotalHasNoReferences", [](Task &t) { return t.total != nullptr && lower(t.total->refs); }},
    {"BudgetHasNoReferences",
     [](Task &t) { return t.nr_budgets != 0 && lower(t.budgets[0].budget->refs); }},
    {"BudgetCountsTooManyWaiters",
     [](Task &t) { return t.nr_budgets != 0 && raise(t.budgets[0].budget->nr_queued); }},
    {"UserCountsTooManyIneligible", [](Task &t) { return raise(t.user->nr_ineligible); }},
    {"UnitCountsTooManyHolders", [](Task &t) { return (t.unit->nr_held += 100) != 0; }},
    {"UnitCountsNoMemory", [](Task &t) { return lower(t.unit->usage.memory); }},
    {"RoomIsKeptForNobody",
     [](Task &t) {
         return t.footprint != nullptr && t.unit->memory.claimant == nullptr &&
                (t.unit->memory.reserved = true);
     }},
};

/// Thrown out of the random events, whose programs know nothing of faults.
struct Failed {};

void expect_everyone_is_let_go(Sim &sim) {
    sim.run(1ms);
    for (const auto &task : sim.all()) {
        EXPECT_FALSE(task->blocked || task->favoured || hs_task_waits(task.get()));
        EXPECT_EQ(task->page_sharing, 0U);
        if (task->user != nullptr && task->outsider == nullptr) {
            EXPECT_EQ(sim.wait(*task, HETSCHED_CHECKPOINT), -ESHUTDOWN);
        }
    }
    for (u32 what = 0; what <= HETSCHED_LIST_TOTALS; ++what) {
        sim.list<u64>(what);
    }
    while (!sim.all().empty()) {
        sim.close(*sim.all().front());
    }
    EXPECT_EQ(sim.sched().next_tick, HS_NEVER);
    EXPECT_EQ(sim.warnings, 1);
}

class Damaged : public testing::TestWithParam<Damage> {};

TEST_P(Damaged, StateEndsSchedulingOrDoesNoHarm) {
    unsigned found = 0;
    for (u64 seed = 1; seed <= 300; ++seed) {
        SCOPED_TRACE(seed);
        RandomEvents events(seed);
        Sim &sim = events.sim();
        sim.sched().max_work = HS_EVENT_WORK;
        sim.expects_fault = true;
        sim.after_call = [&] {
            if (sim.warnings != 0) {
                throw Failed{};
            }
        };
        try {
            const auto suits = [](const auto &task) {
                return task->unit != nullptr && GetParam().inflict(*task);
            };
            for (int tries = 0; tries < 20; ++tries) {
                events.run(100);
                if (std::ranges::any_of(sim.all(), suits)) {
                    break;
                }
            }
            events.run(1000);
        } catch (const Failed &) {
            ++found;
            sim.after_call = nullptr;
            expect_everyone_is_let_go(sim);
        } catch (const std::runtime_error &) {
            // The fault came in a call that the simulated program cannot do without.
            ASSERT_EQ(sim.warnings, 1);
        }
    }
    EXPECT_GT(found, 0U);
}

INSTANTIATE_TEST_SUITE_P(Any, Damaged, testing::ValuesIn(damages),
                         [](const auto &test) { return test.param.name; });

TEST(Fault, ClosingATaskThatIsStillLinkedEndsScheduling) {
    for (const bool waits : {false, true}) {
        Sim sim;
        sim.expects_fault = true;
        sim.add_unit();
        Task &holder = sim.open(), &waiter = sim.open();
        ASSERT_EQ(sim.wait(holder, HETSCHED_ACQUIRE), 0);
        ASSERT_EQ(sim.wait(waiter, HETSCHED_ACQUIRE), HS_BLOCKED);
        ASSERT_TRUE(lower(waits ? waiter.se.nr_waiting : holder.se.nr_running));
        sim.close(waits ? waiter : holder);
        EXPECT_THAT(sim.sched().fault, testing::StartsWith("hs_group_detach"));
        expect_everyone_is_let_go(sim);
    }
}

TEST(Fault, InsideACommandLeavesNoBacklog) {
    Sim sim;
    sim.expects_fault = true;
    hs_unit *unit = sim.unit(sim.add_unit());
    ASSERT_EQ(sim.wait(sim.open(), HETSCHED_ACQUIRE), 0);
    hs_fail(&sim.sched(), "test", "a check at the command's start");
    hs_backlog_remove(unit);
    EXPECT_FALSE(hs_has_backlog(&sim.sched())) << "the host would wait for it for ever";
}

TEST(Fault, RevokesGrantsEndsWaitsAndKeepsTheRecords) {
    Sim sim;
    sim.expects_fault = true;
    EXPECT_EQ(hs_inject_fault(&sim.sched(), 0), -ENODEV);
    const u32 unit = sim.add_unit();
    Task &holder = sim.open({.uid = 1});
    Task &waiter = sim.open({.uid = 2});
    Task &memory = sim.open({.uid = 3}, footprint(unit));
    ASSERT_EQ(sim.wait(holder, HETSCHED_ACQUIRE), 0);
    ASSERT_EQ(sim.wait(waiter, HETSCHED_ACQUIRE), HS_BLOCKED);
    sim.run(5ms);
    const u64 busy = sim.list<hetsched_usage>(HETSCHED_LIST_USAGE).at(0).busy_ns;

    ASSERT_EQ(hs_inject_fault(&sim.sched(), sim.time().count()), 0);
    hetsched_info info{};
    ASSERT_EQ(sim.request(HETSCHED_INFO, info), 0);
    EXPECT_EQ(info.state, HETSCHED_HOST_OFF | HETSCHED_HOST_FAULT);
    EXPECT_STREQ(info.fault, "hs_fair_pick: !first");
    EXPECT_EQ(waiter.result, -ESHUTDOWN);
    EXPECT_TRUE(holder.attention && memory.attention && !holder.favoured);

    hetsched_memory state{};
    EXPECT_EQ(sim.request(HETSCHED_MEMORY, state, &memory), -ESHUTDOWN);
    EXPECT_FALSE(hs_task_is_ready(&memory)) << "its process would spin in poll()";
    hetsched_switch power{};
    EXPECT_EQ(sim.request(HETSCHED_SWITCH, power), -ENOTRECOVERABLE);

    sim.run(1s);
    const hetsched_usage usage = sim.list<hetsched_usage>(HETSCHED_LIST_USAGE).at(0);
    EXPECT_EQ(usage.busy_ns, busy);
    EXPECT_EQ(usage.running + usage.waiting, 0U);
    EXPECT_TRUE(sim.list<hetsched_task>(HETSCHED_LIST_TASKS).empty());
    for (const hetsched_total &total : sim.list<hetsched_total>(HETSCHED_LIST_TOTALS)) {
        EXPECT_EQ(total.busy_ns, total.uid == 1 ? busy : 0);
        EXPECT_LE(Time(total.wait_ns), 5ms);
    }
    expect_everyone_is_let_go(sim);
}

} // namespace
} // namespace hetsched::sim
