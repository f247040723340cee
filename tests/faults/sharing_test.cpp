// SPDX-License-Identifier: MIT
// Many jobs at once, namespaces, and jobs that could deadlock.
#include "faults/fixture.hpp"

#include <hetsched/hetsched.h>
#include <sched.h>
#include <sys/wait.h>

#include <deque>

namespace hetsched::faults {
namespace {

using Sharing = OnHost;

TEST_F(Sharing, OneProcessGetsAsMuchAsAnotherUsersEight) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "only root can play two users";
    }
    JobSpec spec{host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit), make_device()};
    std::deque<Job> jobs;
    for (int count = 0; count < 9; ++count) {
        spec.options.uid = count == 0 ? alice : bob;
        ASSERT_TRUE(host.schedules(jobs.emplace_back(spec).pid()));
    }
    const auto held = [&] {
        std::map<uid_t, double> seconds;
        for (const hetsched_task &task : host.tasks()) {
            seconds[task.uid] += static_cast<double>(task.runtime_ns) / 1e9;
        }
        return std::pair(seconds[alice], seconds[alice] + seconds[bob]);
    };
    const auto [alone_before, all_before] = held();
    std::this_thread::sleep_for(1500ms);
    const auto [alone, all] = held();
    EXPECT_NEAR((alone - alone_before) / (all - all_before), 0.5, 0.2);

    for (const Job &job : jobs) {
        job.ask_to_finish();
    }
    for (const Job &job : jobs) {
        EXPECT_EQ(job.finish(), correct_result);
    }
}

TEST_F(Sharing, ACrowdThatStartsTogetherIsServed) {
    // Forking is slow under emulation.
    const int crowd = !in_guest() || getenv("THOROUGH") != nullptr ? 300 : 30;
    struct Counts {
        std::atomic<int> inside, served;
    };
    const std::string unit = host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit);
    const auto counts = make_shared_with_children<Counts>();
    const auto take_a_turn = [&] {
        hetsched_grant *grant = nullptr;
        if (hetsched_acquire(unit.c_str(), &grant) == 0) {
            const bool alone = ++counts->inside == 1;
            std::this_thread::yield();
            --counts->inside;
            counts->served += alone ? 1 : 0;
        }
        hetsched_release(grant);
    };
    const Process starter = Process::fork([&] {
        int gate[2];
        if (pipe(gate) != 0) {
            return 1;
        }
        for (int count = 0; count < crowd; ++count) {
            if (char byte = 0; fork() == 0) {
                close(gate[1]);
                std::ignore = read(gate[0], &byte, 1);
                take_a_turn();
                _exit(0);
            }
        }
        close(gate[1]);
        while (wait(nullptr) > 0) {
        }
        return 0;
    });
    const support::Result ended = starter.finish(support::default_timeout + crowd * 2s);
    EXPECT_EQ(ended.status, 0);
    EXPECT_EQ(ended.err, "");
    EXPECT_EQ(counts->served, crowd);
    EXPECT_EQ(host.usage(unit).grants, crowd);
}

TEST_F(Sharing, EqualPidsInTwoNamespacesStayApart) {
    if (Process::fork([] { return unshare(CLONE_NEWPID); }).wait() != 0) {
        GTEST_SKIP() << "cannot make a pid namespace";
    }
    const JobSpec spec{.unit = host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit),
                       .device = make_device(),
                       .own_pids = true};
    const Job one(spec);
    ASSERT_TRUE(one.hang());
    const Job other(spec);
    ASSERT_TRUE(eventually([&] { return host.usage(spec.unit).waiting == 1; }));
    const auto tasks = host.tasks();
    ASSERT_EQ(tasks.size(), 2);
    EXPECT_NE(tasks[0].pid, tasks[1].pid);
    EXPECT_GT(std::min(tasks[0].pid, tasks[1].pid), 1);

    one.process().signal(SIGKILL);
    EXPECT_TRUE(other.advances());
    EXPECT_TRUE(eventually([&] { return host.tasks().size() == 1; }));
    EXPECT_EQ(other.finish(), correct_result);
}

/// Two jobs each hold one unit, and then want the other's as well.
class TwoUnits : public OnHost {
  protected:
    void acquire_crosswise(support::Duration hold_limit,
                           const std::function<bool(const char *)> &want) {
        const std::array units{host.add_unit(HETSCHED_OVERRUN_SHARE, hold_limit),
                               host.add_unit(HETSCHED_OVERRUN_SHARE, hold_limit)};
        const auto holding = make_shared_with_children<std::atomic<int>>();
        const auto start = [&](int first) {
            return Process::fork([&] {
                hetsched_grant *grant = nullptr;
                *holding += hetsched_acquire(units.at(first).c_str(), &grant) == 0 ? 1 : 0;
                const bool went_well =
                    eventually([&] { return *holding == 2; }) && want(units.at(1 - first).c_str());
                hetsched_release(grant);
                return went_well && takes(units.at(1 - first).c_str()) == 0 ? 0 : 1;
            });
        };
        for (const Process &job : {start(0), start(1)}) {
            EXPECT_EQ(job.wait(), 0) << job.err();
        }
    }

    static int takes(const char *unit) {
        hetsched_grant *grant = nullptr;
        const int error = hetsched_acquire(unit, &grant);
        hetsched_release(grant);
        return error;
    }
};

TEST_F(TwoUnits, OneThreadIsToldThatItWouldDeadlock) {
    acquire_crosswise(no_hold_limit, [](const char *unit) { return takes(unit) == -EDEADLK; });
}

TEST_F(TwoUnits, TwoThreadsAreFreedByTheHoldLimit) {
    acquire_crosswise(short_hold_limit, [](const char *unit) {
        int error = 0;
        std::thread([&] { error = takes(unit); }).join();
        return error == 0;
    });
}

TEST_F(Sharing, StatusInAnotherPidNamespaceShowsOnlyThatATaskIsThere) {
    if (support::run({"unshare", "--pid", "--fork", "true"}).status != 0) {
        GTEST_SKIP() << "cannot make a pid namespace";
    }
    const Job job({host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit)});
    ASSERT_TRUE(job.advances());
    const std::string shown =
        support::run({"unshare", "--pid", "--fork", support::program("hetsched-ctl")}).out;
    EXPECT_TRUE(contains(shown, "in another namespace")) << shown;
    EXPECT_FALSE(contains(shown, program_invocation_short_name)) << shown;
    EXPECT_EQ(job.finish(), correct_result);
}

TEST_F(Sharing, TaskNamesReachTerminalsAndJsonEscaped) {
    host.add_unit(HETSCHED_OVERRUN_SHARE, no_hold_limit);
    const auto connection = detail::connect_shared().connection;
    ASSERT_TRUE(connection);
    auto setup = detail::sized<hetsched_setup>();
    detail::set_text(setup.name, "\033[2J\r\"\x9b\xff");
    setup.affinity[HETSCHED_KIND_CUSTOM] = 1;
    auto wait = detail::sized<hetsched_wait>();
    ASSERT_EQ(connection->call(HETSCHED_SETUP, &setup), 0);
    ASSERT_EQ(connection->call(HETSCHED_ACQUIRE, &wait), 0);

    const std::string table = host.must({"status"});
    EXPECT_TRUE(contains(table, "[2J"));
    EXPECT_EQ(table.find_first_of("\033\r\x9b\xff"), std::string::npos);
    // This parses the JSON, which a raw control character or invalid UTF-8 would break.
    EXPECT_EQ(host.state(getpid()), "running");
}

} // namespace
} // namespace hetsched::faults
