// SPDX-License-Identifier: MIT
// Counting and limiting a process's memory, and what it is told is free.
#include "fake_device.hpp"
#include "footprint_fixture.hpp"

#include "intercept/environment.hpp"
#include "intercept/memory/free_budget.hpp"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

namespace hetsched::test {
namespace {

using namespace program;
using Counting = FootprintTest;
using Limits = FootprintTest;
using FreeMemory = FootprintTest;

support::Options with_job_limit(std::uint64_t bytes) {
    return {.env = {{intercept::memory_variable, std::to_string(bytes) + ":7"}}};
}

TEST_F(Counting, FollowsAllocationsAndFreesOfSeveralThreads) {
    MemoryUser user(driver, {.env = {{intercept::name_variable, "trainer"}}});
    const auto churn = [] {
        for (int i = 0; i < 2000; ++i) {
            if (!allocate(mib(3)) || !free(mib(3), 0)) {
                return false;
            }
        }
        return allocate(mib(100) + 1);
    };
    const auto &other = user.start(churn);
    EXPECT_TRUE(user.run(churn) && other.result());
    EXPECT_TRUE(counts(user, mib(200) + 2));
    EXPECT_STREQ(listed(user).name, "trainer");
    EXPECT_FALSE(user.run([] { return allocate(~0ULL); }));
    user.run([] { return free(mib(200) + 2, 0); });
    EXPECT_TRUE(counts(user, 0));
    EXPECT_EQ(user.process().err(), "");
}

TEST_F(Counting, ACardHasOneFootprintWhicheverApiNamesIt) {
    static Driver *cards;
    cards = &driver;
    MemoryUser user(driver);
    EXPECT_TRUE(user.run([] {
        struct Blind final : intercept::MemorySource {
            std::optional<intercept::DeviceMemory> query() override { return std::nullopt; }
        };
        static Blind opencl;
        intercept::Device device = cards->device(0);
        device.kind = HETSCHED_KIND_OPENCL;
        return &footprint() == &footprint_for(device, opencl) && allocate(mib(1));
    }));
    EXPECT_TRUE(eventually([&] { return listed(user).obstacle == HETSCHED_OBSTACLE_DRIVER; }));
    EXPECT_EQ(footprints(user).size(), 1U);
}

TEST_F(Counting, IncludesTheContextWhileItLasts) {
    MemoryUser user(driver);
    user.state.can_measure = true;
    user.state.context = mib(50);
    user.run([] { return allocate(mib(100)); });
    EXPECT_TRUE(counts(user, mib(150)));
    user.state.context = 0;
    user.run([] { return free(mib(100), 0); });
    EXPECT_TRUE(counts(user, 0));
}

TEST_F(Counting, ALongKernelIsNotIdleness) {
    static Driver *cards;
    cards = &driver;
    set("--park-after", "50ms");
    MemoryUser holder(driver);
    MemoryUser newcomer(driver);
    holder.run([] {
        const bool allocated = allocate(mib(600));
        launch(gate_for(cards->device(0)), [] { return cards->outsider != 0; });
        return allocated;
    });
    give_it_time();
    EXPECT_FALSE(newcomer.run([] { return allocate(mib(600)); }));
    EXPECT_EQ(holder.state.parks, 0U);
    driver.outsider = 1;
    EXPECT_TRUE(eventually([&] { return listed(holder).idle_ns > 100'000'000; }));
}

TEST_F(Counting, AForkedChildBeginsWithNothing) {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "a child can inherit AddressSanitizer's allocator locked";
#endif
    MemoryUser user(driver, with_job_limit(mib(500)));
    EXPECT_TRUE(user.run([] {
        intercept::Footprint &inherited = footprint();
        const bool allocated = allocate(mib(300));
#ifndef __SANITIZE_THREAD__ // it allows no thread in such a child
        if (fork() == 0) {
            intercept::release(inherited, mib(300));
            const bool too_much = intercept::Allocation(inherited, mib(300)).admit();
            _exit(!too_much && intercept::Allocation(inherited, mib(150)).admit() ? 0 : 1);
        }
        int status = -1;
        return wait(&status) > 0 && status == 0 && allocated;
#else
        return allocated && &inherited == &footprint();
#endif
    }));
    EXPECT_TRUE(counts(user, mib(300)));
}

TEST_F(Counting, GoesOnAfterTheProgramClosesEveryDescriptor) {
#ifdef __SANITIZE_THREAD__
    GTEST_SKIP() << "closing another thread's descriptors is a race";
#endif
    limit("300M");
    MemoryUser user(driver);
    EXPECT_TRUE(user.run([] {
        const bool first = allocate(mib(100));
        closefrom(3);
        const int file = memfd_create("program", 0);
        for (int number = 4; number < 16; ++number) {
            dup2(file, number);
        }
        const bool limited = allocate(mib(100)) && !allocate(mib(200));
        struct stat status {};
        return first && limited && fstat(file, &status) == 0 && status.st_size == 0;
    }));
    EXPECT_TRUE(counts(user, mib(200)));
}

TEST_F(Counting, OutlivesTheHostAndTheUnit) {
    if (host.is_kernel()) {
        host.must({"unit", "remove", "card0"});
        host.must({"unit", "remove", "card1"});
    } else {
        host.kill_serve();
    }
    MemoryUser user(driver);
    for (const std::uint64_t expected : {mib(100), mib(200)}) {
        EXPECT_TRUE(user.run([] { return allocate(mib(100)) && !allocate_or_retry(mib(1000)); }));
        if (!host.is_kernel()) {
            host.restart_serve();
        }
        add_units();
        EXPECT_TRUE(counts(user, expected));
        host.must({"unit", "remove", "card0"});
        host.must({"unit", "remove", "card1"});
    }
    EXPECT_EQ(user.process().err(), "");
}

TEST_F(Counting, WarnsIfTheUnitIsFullOfFootprintsAndJoinsLater) {
    std::vector<hetsched_unit> units;
    detail::connect_shared().connection->list(HETSCHED_LIST_UNITS, units);
    const auto card = std::ranges::find_if(
        units, [](const hetsched_unit &unit) { return detail::text(unit.name) == "card0"; });
    ASSERT_NE(card, units.end());
    MemoryUser user(driver);
    std::vector<std::unique_ptr<detail::Connection>> others;
    for (int error = 0; error == 0;) {
        auto setup = detail::sized<hetsched_setup>();
        setup.flags = HETSCHED_SETUP_FOOTPRINT;
        setup.units[0] = card->id;
        setup.affinity[HETSCHED_KIND_CUDA] = 1;
        ASSERT_TRUE(others.emplace_back(detail::connect_shared().connection));
        error = others.back()->call(HETSCHED_SETUP, &setup);
    }
    EXPECT_TRUE(user.run([] { return allocate(mib(100)); }));
    EXPECT_TRUE(user.says("neither counted nor parked"));
    others.clear();
    EXPECT_TRUE(counts(user, mib(100)));
    EXPECT_EQ(lines(user), 1U);
}

TEST_F(Limits, HoldOverAllOfAUsersProcessesAndAreNamedOnce) {
    limit("500M");
    MemoryUser first(driver);
    MemoryUser second(driver);
    EXPECT_TRUE(first.run([] { return allocate(mib(300)); }));
    EXPECT_FALSE(second.run([] { return allocate_or_retry(mib(200) + 1); }));
    EXPECT_EQ(second.state.driver_calls, 0U);
    EXPECT_TRUE(
        second.says("`hetsched-ctl limit --memory` limits its user, group or cgroup to 500 MiB"));
    EXPECT_EQ(lines(second), 1U);
    EXPECT_TRUE(second.run([] { return allocate(mib(200)); }));
    first.run([] { return free(mib(300), 0); });
    EXPECT_TRUE(second.run([] { return allocate(mib(300)); }));
}

TEST_F(Limits, AreNeverPassedByProcessesThatRace) {
    limit("256M");
    std::array<MemoryUser, 3> users{MemoryUser(driver), MemoryUser(driver), MemoryUser(driver)};
    std::vector<const MemoryUser::Call *> calls;
    for (MemoryUser &user : users) {
        for (int thread = 0; thread < 2; ++thread) {
            calls.push_back(&user.start([] {
                std::uint64_t bytes = 0;
                while (allocate(mib(1))) {
                    bytes += mib(1);
                }
                return bytes;
            }));
        }
    }
    std::uint64_t sum = 0;
    for (const auto *call : calls) {
        sum += call->result();
    }
    EXPECT_LE(sum, mib(256));
    EXPECT_GE(sum, mib(250));
}

TEST_F(Limits, RefuseNeitherAGuessNorWhatAPoolHasGivenBack) {
    MemoryUser user(driver, with_job_limit(mib(100)));
    EXPECT_TRUE(user.run([] {
        using namespace intercept;
        return allocate(mib(100)) &&
               Allocation(footprint(), mib(500), Patience::at_once, false).admit();
    }));
    user.state.pool = mib(50);
    EXPECT_TRUE(user.run([] { return allocate(mib(50)); }));
    EXPECT_EQ(user.process().err(), "");
}

TEST_F(Limits, OnlyTheJobsOwnHoldsWhileSchedulingIsOff) {
    limit("100M");
    MemoryUser user(driver, with_job_limit(mib(300)));
    EXPECT_FALSE(user.run([] { return allocate(mib(200)); }));
    host.must({"off"});
    EXPECT_TRUE(eventually([&] {
        std::this_thread::sleep_for(20ms);
        return user.run([] { return memory().total; }) == mib(300);
    }));
    EXPECT_TRUE(user.run([] { return allocate(mib(200)) && !allocate(mib(101)); }));
    EXPECT_TRUE(user.says("`hetsched-ctl run --memory` limits its job to 300 MiB"));
    host.must({"on"});
    EXPECT_FALSE(user.run(
        [] { return eventually([] { return memory().total == mib(100); }) && allocate(1); }));
    EXPECT_TRUE(counts(user, mib(200)));
}

TEST_F(Limits, AStalledHostRefusesNothing) {
    if (host.is_kernel()) {
        GTEST_SKIP() << "the module cannot stall";
    }
    limit("100M");
    MemoryUser user(driver);
    EXPECT_TRUE(user.run([] { return allocate(mib(50)); }));
    host.serve().signal(SIGSTOP);
    EXPECT_TRUE(user.run([] { return allocate(mib(200)); }));
    host.serve().signal(SIGCONT);
    EXPECT_TRUE(counts(user, mib(250)));
    EXPECT_EQ(user.process().err(), "");
}

TEST_F(FreeMemory, FollowsTheProcessButNotANeighbourThatLeaves) {
    MemoryUser user(driver);
    const auto free_now = [&] { return user.run([] { return memory().free; }); };
    {
        MemoryUser neighbour(driver);
        neighbour.run([] { return allocate(mib(200)); });
        EXPECT_EQ(free_now(), mib(824));
        neighbour.run([] { return allocate(mib(100)); });
        EXPECT_EQ(free_now(), mib(724));
    }
    EXPECT_EQ(free_now(), mib(724));
    user.run([] { return allocate(mib(24)); });
    EXPECT_EQ(free_now(), mib(700));
    user.run([] { return free(mib(4), 0); });
    EXPECT_EQ(free_now(), mib(704));

    limit("900M");
    EXPECT_TRUE(eventually([&] {
        std::this_thread::sleep_for(50ms);
        return user.run([] { return reported_total(footprint(), card_size); }) == mib(900);
    }));
    EXPECT_EQ(free_now(), mib(880));
}

TEST_F(FreeMemory, IncludesWhatIdleNeighboursWouldGiveUp) {
    set("--park-after", "1ms");
    MemoryUser idle(driver);
    MemoryUser user(driver);
    idle.run([] { return allocate(mib(900)); });
    ASSERT_TRUE(eventually([&] { return listed(idle).idle_ns > 10'000'000; }));
    EXPECT_EQ(user.run([] { return memory().free; }), mib(1024));
    EXPECT_EQ(user.run([] { return allocate(mib(768)) ? memory().free : 0; }), mib(256));
}

TEST(FreeBudget, IsTakenAfreshAfterAQuietMinute) {
    intercept::FreeBudget budget;
    EXPECT_EQ(budget.free({.available = 10}), 10U);
    EXPECT_EQ(budget.free({.available = 50, .unchanged_for = 59s}), 10U);
    EXPECT_EQ(budget.free({.available = 50, .unchanged_for = 60s}), 50U);
}

TEST(FreeBudget, CountsTheContextOnceAndIsNotLoweredByARace) {
    intercept::FreeBudget budget;
    EXPECT_EQ(budget.free({.allocated = 10, .available = 80}), 80U);
    EXPECT_EQ(budget.free({.allocated = 10, .overhead = 10, .available = 80}), 80U);
    EXPECT_EQ(budget.free({.overhead = 10, .available = 80, .raced = true}), 80U);
    EXPECT_EQ(budget.free({.overhead = 10, .available = 90}), 90U);
    EXPECT_EQ(budget.free({.available = 100}), 100U);
}

} // namespace
} // namespace hetsched::test
