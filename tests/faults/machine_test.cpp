// SPDX-License-Identifier: MIT
// Faults that change the whole machine. They run only in a guest, and there on both hosts.
#include "faults/fixture.hpp"

namespace hetsched::faults {
namespace {

class Machine : public testing::WithParamInterface<TestHost::Kind>, public OnHost {
  protected:
    Machine() : OnHost(in_guest() ? GetParam() : TestHost::Kind::serve) {}

    void SetUp() override {
        if (!in_guest()) {
            GTEST_SKIP() << "cgroups and CPUs are only changed in a guest";
        }
    }
};

TEST_P(Machine, TheNextStartsBesideAFrozenHolder) {
    const Cgroup cgroup("/frozen");
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, short_hold_limit)};
    const Job holder(spec);
    cgroup.adopt(holder.pid());
    ASSERT_TRUE(holder.advances());
    cgroup.freeze();
    const Job next(spec);
    EXPECT_TRUE(next.advances());
    EXPECT_EQ(host.task_of(holder.pid()).state, HETSCHED_STATE_LATE);
    EXPECT_TRUE(
        eventually([&] { return host.task_of(holder.pid()).flags & HETSCHED_TASK_STOPPED; }));

    cgroup.thaw();
    EXPECT_TRUE(holder.advances());
    EXPECT_EQ(holder.finish(), correct_result);
    EXPECT_EQ(next.finish(), correct_result);
}

TEST_P(Machine, AWaiterCanBeFrozenAndIsPassedOver) {
    const Cgroup cgroup("/frozen");
    const JobSpec spec{host.add_unit(HETSCHED_OVERRUN_WAIT, no_hold_limit), make_device()};
    const Job holder(spec);
    ASSERT_TRUE(holder.hang());
    const Job waiter(spec);
    cgroup.adopt(waiter.pid());
    ASSERT_TRUE(host.becomes(waiter.pid(), HETSCHED_STATE_WAITING));
    cgroup.freeze();
    holder.unhang();
    const std::uint64_t before = holder.steps();
    EXPECT_TRUE(eventually([&] { return holder.steps() > before + 30; }));

    cgroup.thaw();
    EXPECT_TRUE(waiter.advances());
    EXPECT_EQ(waiter.finish(), correct_result);
    EXPECT_EQ(holder.finish(), correct_result);
}

TEST_P(Machine, JobsKeepTakingTurnsWhileACpuGoesAndComes) {
    const std::string online = "/sys/devices/system/cpu/cpu1/online";
    if (access(online.c_str(), W_OK) != 0) {
        GTEST_SKIP() << "the guest has no second CPU to unplug";
    }
    JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit), make_device()};
    const Job one(spec);
    const Job other(spec);
    for (int round = 0; round < 2; ++round) {
        // This puts the jobs' timers, and their state as holders, on the CPU that goes offline.
        cpu_set_t second{};
        CPU_SET(1, &second);
        for (const Job *job : {&one, &other}) {
            ASSERT_EQ(sched_setaffinity(job->pid(), sizeof(second), &second), 0);
        }
        for (const char *state : {"0", "1"}) {
            EXPECT_TRUE(one.advances() && other.advances());
            support::write_file(online, state);
        }
    }
    EXPECT_EQ(one.finish(), correct_result);
    EXPECT_EQ(other.finish(), correct_result);
}

INSTANTIATE_TEST_SUITE_P(On, Machine,
                         testing::Values(TestHost::Kind::kernel, TestHost::Kind::serve),
                         [](const auto &host) {
                             return host.param == TestHost::Kind::kernel ? "kernel" : "serve";
                         });

} // namespace
} // namespace hetsched::faults
