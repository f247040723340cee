// SPDX-License-Identifier: MIT
// Reports that are false, or missing, must gain their task nothing at others' expense.
#include "unit/job.hpp"

#include <gtest/gtest.h>

namespace hetsched::sim {
namespace {

class Reports : public testing::Test {
  protected:
    Task &sharer(u32 uid) {
        Task &task = sim.open({.uid = uid}, overlapping(gpu, ++jobs));
        sim.wait(task, HETSCHED_ACQUIRE);
        return task;
    }

    void report(Task &task, u32 flags, Time claimed = {}) {
        hetsched_report figures{};
        figures.flags = flags;
        figures.device_ns = claimed.count();
        sim.report(task, figures);
    }

    Task &exclusive(u32 uid) {
        Task &task = sim.open({.uid = uid});
        sim.wait(task, HETSCHED_ACQUIRE);
        return task;
    }

    JobSim sim;
    u32 gpu = sim.add_unit();
    u64 jobs = 0;
};

TEST_F(Reports, WorkCannotBeLeftOverAgainWithoutAGrant) {
    std::array tasks{&sharer(1), &sharer(1)};
    const Task &waiter = exclusive(2);
    for (Task *task : tasks) {
        report(*task, HETSCHED_REPORT_IN_FLIGHT);
        sim.release(*task);
    }
    for (int i = 0; i < 30; ++i) {
        report(*tasks.at(i % 2), 0);
        report(*tasks.at(i % 2), HETSCHED_REPORT_IN_FLIGHT);
        sim.run(100ms);
    }
    EXPECT_TRUE(waiter.holds());
}

TEST_F(Reports, KeepingAnExclusiveTaskWaitingIsCharged) {
    Task &task = sharer(1);
    const Task &waiter = exclusive(2);
    for (int i = 0; i < 100; ++i) {
        sim.run(10ms);
        report(task, 0);
    }
    EXPECT_FALSE(waiter.holds());
    EXPECT_GT(task.accounted, 950ms);
}

TEST_F(Reports, AUsersTasksTogetherClaimNoMoreThanTheUnitsTime) {
    std::array tasks{&sharer(1), &sharer(1), &sharer(1)};
    sim.run(500ms);
    Time charged{};
    for (Task *task : tasks) {
        report(*task, 0, 1h);
        charged += task->accounted;
    }
    EXPECT_EQ(charged, 500ms);
}

TEST_F(Reports, ATaskWithNothingOnTheDeviceClaimsNothing) {
    Task &task = sharer(1);
    sim.release(task);
    sim.run(500ms);
    report(task, HETSCHED_REPORT_IN_FLIGHT, 500ms);
    EXPECT_EQ(task.accounted, 0s);
}

TEST_F(Reports, AnInterruptedWaiterDoesNotRestartTheHoldLimit) {
    const Task &hung = sharer(1);
    Task &waiter = exclusive(2);
    for (int i = 0; i < 5 && waiter.blocked; ++i) {
        sim.run(500ms);
        if (waiter.blocked) {
            sim.interrupt(waiter);
            sim.wait(waiter, HETSCHED_ACQUIRE);
        }
    }
    EXPECT_TRUE(waiter.holds());
    EXPECT_EQ(hung.state, HS_OVERLAPPED);
}

} // namespace
} // namespace hetsched::sim
