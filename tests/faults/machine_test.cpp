// SPDX-License-Identifier: MIT
// Faults that change the whole machine. They run only in a guest, and there on both hosts.
#include "faults/fixture.hpp"

namespace hetsched::faults {
namespace {

class Machine : public testing::WithParamInterface<Rig::Kind>, public OnHost {
  protected:
    Machine() : OnHost(in_guest() ? GetParam() : Rig::Kind::serve) {}

    void SetUp() override {
        if (!in_guest()) {
            GTEST_SKIP() << "cgroups and CPUs are only changed in a guest";
        }
    }
};

TEST_P(Machine, TheNextStartsBesideAFrozenHolder) {
    const Cgroup cgroup("/frozen");
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_SHARE, soon)};
    const Job holder(plan);
    cgroup.adopt(holder.pid());
    ASSERT_TRUE(holder.advances());
    cgroup.freeze();
    const Job next(plan);
    EXPECT_TRUE(next.advances());
    EXPECT_EQ(rig.task_of(holder.pid()).state, HETSCHED_STATE_LATE);
    EXPECT_TRUE(
        eventually([&] { return rig.task_of(holder.pid()).flags & HETSCHED_TASK_STOPPED; }));

    cgroup.thaw();
    EXPECT_TRUE(holder.advances());
    EXPECT_EQ(holder.finish(), right);
    EXPECT_EQ(next.finish(), right);
}

TEST_P(Machine, AWaiterCanBeFrozenAndIsPassedOver) {
    const Cgroup cgroup("/frozen");
    const Plan plan{rig.add_unit(HETSCHED_OVERRUN_WAIT, never), make_device()};
    const Job holder(plan);
    ASSERT_TRUE(holder.hang());
    const Job waiter(plan);
    cgroup.adopt(waiter.pid());
    ASSERT_TRUE(rig.becomes(waiter.pid(), HETSCHED_STATE_WAITING));
    cgroup.freeze();
    holder.unhang();
    const std::uint64_t before = holder.steps();
    EXPECT_TRUE(eventually([&] { return holder.steps() > before + 30; }));

    cgroup.thaw();
    EXPECT_TRUE(waiter.advances());
    EXPECT_EQ(waiter.finish(), right);
    EXPECT_EQ(holder.finish(), right);
}

TEST_P(Machine, JobsKeepTakingTurnsWhileACpuGoesAndComes) {
    const std::string online = "/sys/devices/system/cpu/cpu1/online";
    if (access(online.c_str(), W_OK) != 0) {
        GTEST_SKIP() << "the guest has no second CPU to unplug";
    }
    Plan plan{rig.add_unit(HETSCHED_OVERRUN_SHARE, never), make_device()};
    const Job one(plan);
    const Job other(plan);
    for (int round = 0; round < 2; ++round) {
        // Their timers and their place as holders are then on the CPU that goes.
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
    EXPECT_EQ(one.finish(), right);
    EXPECT_EQ(other.finish(), right);
}

INSTANTIATE_TEST_SUITE_P(On, Machine, testing::Values(Rig::Kind::kernel, Rig::Kind::serve),
                         [](const auto &host) {
                             return host.param == Rig::Kind::kernel ? "kernel" : "serve";
                         });

} // namespace
} // namespace hetsched::faults
