// SPDX-License-Identifier: MIT
// Short CPU slices: when they are advised, what they leave alone, and how grants use them.
#include "client/c_api.hpp"
#include "client/short_slice.hpp"
#include "support/cpu_slice.hpp"
#include "support/eventually.hpp"
#include "support/host.hpp"

#include <gtest/gtest.h>

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <thread>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;
using detail::ShortSlice;
using detail::SliceAdvisor;
using detail::this_thread_id;
using support::CpuAttributes;
using support::Process;
using Time = std::chrono::nanoseconds;

/// A made-up thread.
class Advice : public testing::Test {
  protected:
    /// Repeats a step for `length`, and returns the number of samples. Zero `asleep` never sleeps.
    unsigned live(Time length, Time burst, Time asleep, Time delay) {
        unsigned samples = 0;
        for (const Time end = now + length; now < end; now += burst + asleep + delay) {
            if (advisor.due(now)) {
                advisor.sample(now, readable ? std::optional(times) : std::nullopt);
                ++samples;
            }
            times.ran += burst;
            times.delayed += delay;
            times.sleeps += asleep != 0ns ? 1 : 0;
        }
        return samples;
    }

    SliceAdvisor advisor;
    Time now = 1h;
    detail::ThreadTimes times;
    bool readable = true;
};

TEST_F(Advice, ADelayedSleeperGetsASliceThatCoversItsBursts) {
    live(300ms, 50us, 1ms, 2ms);
    EXPECT_EQ(advisor.slice(), 100us);
    live(300ms, 250us, 1ms, 2ms);
    EXPECT_EQ(advisor.slice(), 300us);
}

TEST_F(Advice, AnIdleMachineGetsNoneAndFewSamples) {
    EXPECT_EQ(live(45ms, 50us, 1ms, 10us), 0U);
    EXPECT_LE(live(60s, 50us, 1ms, 10us), 65U);
    EXPECT_EQ(advisor.slice(), 0ns);
    live(60s, 50us, 100ms, 1ms); // too little to matter
    EXPECT_EQ(advisor.slice(), 0ns);
}

TEST_F(Advice, ComputingEndsIt) {
    for (const Time asleep : {0ms, 1ms}) {
        live(3s, 50us, 1ms, 2ms);
        ASSERT_NE(advisor.slice(), 0ns);
        live(250ms, 5ms, asleep, 5ms);
        EXPECT_EQ(advisor.slice(), 0ns);
    }
}

TEST_F(Advice, ItOutlastsTheDelaysThatItEndsButNotForEver) {
    live(1s, 50us, 1ms, 2ms);
    live(9s, 50us, 1ms, 0us);
    EXPECT_NE(advisor.slice(), 0ns);
    live(2s, 50us, 1ms, 0us);
    EXPECT_EQ(advisor.slice(), 0ns);
}

TEST_F(Advice, WithoutProcThereIsNone) {
    live(1s, 50us, 1ms, 2ms);
    readable = false;
    EXPECT_LE(live(10s, 50us, 1ms, 2ms), 15U);
    EXPECT_EQ(advisor.slice(), 0ns);
}

/// Runs `body` in a child, which may change how it is scheduled, and fails if its checks do.
void in_child(const std::function<void()> &body, const support::Options &options = {}) {
    const support::Result result = Process::fork(
                                       [&] {
                                           body();
                                           std::fflush(stdout);
                                           return testing::Test::HasFailure() ? 1 : 0;
                                       },
                                       options)
                                       .finish(100s);
    EXPECT_EQ(result.status, 0) << result.out << result.err;
}

/// From now on, the caller's sched_getattr() and sched_setattr() end with `action`.
void filter_sched_calls(std::uint32_t action) {
    std::array<sock_filter, 5> code{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_sched_setattr, 2, 0),
                                     BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_sched_getattr, 1, 0),
                                     BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
                                     BPF_STMT(BPF_RET, action)}};
    const sock_fprog program{code.size(), code.data()};
    ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

TEST(OlderKernels, NothingChanges) {
    const CpuAttributes before = CpuAttributes::of();
    if (before.slice_ns != 0) {
        GTEST_SKIP() << "this kernel has custom slices";
    }
    ShortSlice slice;
    EXPECT_FALSE(slice.set(this_thread_id(), 100us));
    EXPECT_EQ(CpuAttributes::of(), before);
}

class Slices : public testing::Test {
  protected:
    void SetUp() override {
        if (CpuAttributes::of().slice_ns == 0) {
            GTEST_SKIP() << "custom slices need Linux 6.12";
        }
        if (!ShortSlice().set(this_thread_id(), 100us)) {
            GTEST_SKIP() << "the tests' own policy, limits or seccomp filter rule out short slices";
        }
        usual = CpuAttributes::of();
    }

    [[nodiscard]] bool is_short(pid_t thread = 0) const {
        return CpuAttributes::of(thread).slice_ns < usual.slice_ns;
    }

    static void expect_left_alone() {
        const CpuAttributes before = CpuAttributes::of();
        ShortSlice slice;
        EXPECT_FALSE(slice.set(this_thread_id(), 100us));
        EXPECT_EQ(CpuAttributes::of(), before);
    }

    CpuAttributes usual;
};

TEST_F(Slices, OnlyTheSliceChangesAndItIsRestored) {
    for (const bool as_user : {false, geteuid() == 0}) {
        const auto body = [&] {
            const CpuAttributes before = CpuAttributes::of();
            ShortSlice slice;
            ASSERT_TRUE(slice.set(this_thread_id(), 200us));
            CpuAttributes during = CpuAttributes::of();
            EXPECT_EQ(std::exchange(during.slice_ns, before.slice_ns) / 10'000, 20);
            EXPECT_EQ(during, before);

            slice.restore();
            EXPECT_EQ(CpuAttributes::of(), before);
            ASSERT_TRUE(slice.set(this_thread_id(), 100us));
            const sched_param none{};
            EXPECT_EQ(sched_setscheduler(0, SCHED_BATCH, &none), 0);
            slice.restore();
            EXPECT_FALSE(is_short());
        };
        in_child(body, {.uid = as_user ? std::optional<uid_t>(61000) : std::nullopt, .nice = 3});
    }
}

TEST_F(Slices, HeirsLoseItAtTheNextSampleOrTheRestore) {
    for (const bool by_restore : {false, true}) {
        in_child([&] {
            SliceAdvisor advisor;
            advisor.sample(1h, detail::ThreadTimes{});
            advisor.sample(1h + 100ms, detail::ThreadTimes{1ms, 50ms, 20});
            ShortSlice slice;
            slice.follow(advisor, 0, 1h + 100ms);
            ASSERT_TRUE(is_short());

            std::atomic<pid_t> thread = 0;
            const std::jthread heir([&](const std::stop_token &stop) {
                for (thread = this_thread_id(); !stop.stop_requested();) {
                    std::this_thread::sleep_for(1ms);
                }
            });
            // popen() runs no fork handlers, and `cat` outlives the shell that starts it.
            const support::TempDir dir;
            const std::string file = dir.file("pid");
            FILE *input = popen(("exec 3<&0; cat <&3 & echo $! >" + file).c_str(), "w");
            ASSERT_TRUE(support::eventually(
                [&] { return thread != 0 && support::read_file(file).ends_with('\n'); }));
            const pid_t orphan = std::stoi(support::read_file(file));
            ASSERT_TRUE(is_short(thread) && is_short(orphan));

            by_restore ? slice.restore() : slice.follow(advisor, 0, 2h);
            EXPECT_FALSE(is_short(thread));
            EXPECT_FALSE(is_short(orphan));
            pclose(input);
        });
    }
}

TEST_F(Slices, ASweepLeavesOtherShortSlicesAlone) {
    ShortSlice slice;
    ASSERT_TRUE(slice.set(this_thread_id(), 100us));
    std::thread([&] {
        CpuAttributes own = usual;
        own.slice_ns = 100'000;
        ASSERT_TRUE(own.apply());
        slice.restore();
        EXPECT_EQ(CpuAttributes::of(), own);
    }).join();
    EXPECT_FALSE(is_short());
}

TEST_F(Slices, AForkedChildDoesNotInheritIt) {
    ShortSlice slice;
    ASSERT_TRUE(slice.set(this_thread_id(), 100us));
    in_child([&] {
        EXPECT_FALSE(is_short());
        slice.restore();
    });
    EXPECT_TRUE(is_short()) << "the child restored its parent's";
}

TEST_F(Slices, TheProgramsOwnSliceIsKept) {
    for (const std::int64_t own : {100'000, 500'000, 50'000'000}) {
        in_child([&] {
            CpuAttributes attributes = usual;
            attributes.slice_ns = own;
            ASSERT_TRUE(attributes.apply());
            expect_left_alone();
        });
    }
}

/// The default is looked up once in a process, so this takes a new one.
TEST(FirstSlice, TheProgramsOwnIsNotTakenForTheDefault) {
    if (CpuAttributes::of().slice_ns == 0) {
        GTEST_SKIP() << "custom slices need Linux 6.12";
    }
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto keeps_own = [] {
        CpuAttributes own = CpuAttributes::of();
        own.slice_ns = 50'000'000;
        return own.apply() && !ShortSlice().set(this_thread_id(), 100us) &&
               CpuAttributes::of() == own;
    };
    EXPECT_EXIT(_exit(keeps_own() ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST_F(Slices, WhatTheProgramChangesMeanwhileIsKept) {
    in_child([&] {
        ShortSlice slice;
        ASSERT_TRUE(slice.set(this_thread_id(), 100us));
        ASSERT_EQ(setpriority(PRIO_PROCESS, 0, 19), 0);
        slice.restore();
        EXPECT_EQ(CpuAttributes::of().nice, 19);
        EXPECT_FALSE(is_short());

        ASSERT_TRUE(slice.set(this_thread_id(), 100us));
        CpuAttributes own = CpuAttributes::of();
        own.slice_ns = 300'000;
        ASSERT_TRUE(own.apply());
        slice.restore();
        EXPECT_EQ(CpuAttributes::of(), own);
    });
}

TEST_F(Slices, OtherPoliciesAreLeftAlone) {
    for (const std::uint32_t policy : {SCHED_BATCH, SCHED_IDLE}) {
        in_child([&] {
            CpuAttributes attributes = usual;
            attributes.policy = policy;
            attributes.slice_ns = 0;
            ASSERT_TRUE(attributes.apply());
            expect_left_alone();
        });
    }
}

TEST_F(Slices, AnotherProcessIsLeftAlone) {
    const Process other = Process::spawn({"sleep", "100"});
    EXPECT_FALSE(ShortSlice().set(other.pid(), 100us));
}

class FilteredSlices : public Slices {
  protected:
    void SetUp() override {
        if (prctl(PR_GET_SECCOMP) < 0) {
            GTEST_SKIP() << "the kernel lacks CONFIG_SECCOMP";
        }
        Slices::SetUp();
    }
};

TEST_F(FilteredSlices, AFilterThatKillsIsNeverMet) {
    in_child([&] {
        ShortSlice before;
        ASSERT_TRUE(before.set(this_thread_id(), 100us));
        filter_sched_calls(SECCOMP_RET_KILL_PROCESS);
        before.restore();
        EXPECT_FALSE(ShortSlice().set(this_thread_id(), 100us));
    });
}

TEST_F(FilteredSlices, UnderAFilterTheUserCanAsk) {
    for (const std::uint32_t action : {SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO | EPERM}) {
        in_child(
            [&] {
                filter_sched_calls(action);
                EXPECT_EQ(ShortSlice().set(this_thread_id(), 100us), action == SECCOMP_RET_ALLOW);
            },
            {.env = {{"HETSCHED_SHORT_SLICE", "1"}}});
    }
}

/// A holder on a crowded CPU.
class HoldersSlices : public Slices {
  protected:
    HoldersSlices() { host.must({"unit", "add", "dev", "--kind", "custom"}); }

    void SetUp() override {
        if (const auto why = support::why_no_slice_is_advised(host.is_kernel())) {
            GTEST_SKIP() << *why;
        }
        Slices::SetUp();
    }

    void acquire() {
        const auto connect = [](bool) { return detail::connect_shared(); };
        ASSERT_EQ(detail::acquire_grant(connect, "dev", &grant), 0);
    }

    /// Repeats a step and a checkpoint until is_short() is `wanted`.
    bool steps_until(bool wanted, void (*step)(), Time limit = support::default_timeout) {
        const auto end = std::chrono::steady_clock::now() + limit;
        while (is_short() != wanted && std::chrono::steady_clock::now() < end) {
            step();
            EXPECT_EQ(hetsched_checkpoint(grant), 0);
        }
        return is_short() == wanted;
    }

    static void spin(Time length) {
        for (const auto end = std::chrono::steady_clock::now() + length;
             std::chrono::steady_clock::now() < end;) {
        }
    }
    /// Linux 7.3 delays a sleeper in proportion to the CPU time that it uses.
    static void sleep_step() {
        spin(40us);
        std::this_thread::sleep_for(1ms);
    }
    static void spin_step() { spin(1ms); }

    const support::Host host;
    hetsched_grant *grant = nullptr;
};

TEST_F(HoldersSlices, ItLastsWhileTheThreadSleepsAndHolds) {
    in_child([&] {
        const auto hogs = support::crowd_one_cpu();
        acquire();
        ASSERT_TRUE(steps_until(true, sleep_step));
        ASSERT_TRUE(steps_until(false, spin_step));
        ASSERT_TRUE(steps_until(true, sleep_step));
        std::thread(hetsched_release, grant).join();
        EXPECT_FALSE(is_short());
    });
}

TEST_F(HoldersSlices, ShortGrantsGetItToo) {
    in_child([&] {
        const auto hogs = support::crowd_one_cpu();
        bool was_short = false;
        for (int i = 0; i < 10'000 && !was_short; ++i) {
            acquire();
            was_short = is_short();
            sleep_step();
            hetsched_release(grant);
            ASSERT_FALSE(is_short());
        }
        EXPECT_TRUE(was_short);
    });
}

TEST_F(HoldersSlices, AThreadThatSpinsNeverGetsIt) {
    in_child([&] {
        const auto hogs = support::crowd_one_cpu();
        acquire();
        EXPECT_FALSE(steps_until(true, spin_step, 1s));
    });
}

TEST_F(HoldersSlices, TheUserCanSwitchItOff) {
    in_child(
        [&] {
            const auto hogs = support::crowd_one_cpu();
            acquire();
            EXPECT_FALSE(steps_until(true, sleep_step, 1s));
        },
        {.env = {{"HETSCHED_SHORT_SLICE", "0"}}});
}

} // namespace
} // namespace hetsched::test
