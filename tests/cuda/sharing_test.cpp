// SPDX-License-Identifier: MIT
// Unmodified programs on simulated cards. Each bound lies far from both the driver's figure and the
// target, so that a loaded machine passes; `make bench ONLY=sharing` judges the targets.
#include "support/simulated_card.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <unistd.h>

#include <list>

namespace hetsched::support {
namespace {

using namespace std::chrono_literals;

class Sharing : public testing::Test {
  protected:
    void SetUp() override {
        if (geteuid() != 0) {
            GTEST_SKIP() << "running as several users needs root";
        }
    }

    /// Returns once it has done a few steps.
    const Tenant &start(const TenantPlan &plan) {
        const Tenant &tenant = tenants.emplace_back(programs, card, plan);
        tenant.wait_for_steps(3);
        return tenant;
    }

    /// The first tenant's part of the next three seconds of computing.
    [[nodiscard]] double first_part() const {
        const auto computed = [&] {
            card::Time sum{};
            for (const Tenant &tenant : tenants) {
                sum += tenant.usage().computing;
            }
            return sum;
        };
        const card::Time first = tenants.front().usage().computing;
        const card::Time all = computed();
        EXPECT_TRUE(eventually([&] { return computed() - all >= 3s; }));
        return std::chrono::duration<double>(tenants.front().usage().computing - first) /
               (computed() - all);
    }

    static constexpr uid_t alice = 61001;
    static constexpr uid_t bob = 61002;

    const Host host;
    const CardPrograms programs{host, 2};
    SimulatedCard card;
    std::list<Tenant> tenants;
};

TEST_F(Sharing, LightProgramsRunBesideEachOther) {
    for (const uid_t user : {alice, alice, bob, bob}) {
        start({"small", user});
    }
    EXPECT_TRUE(eventually([&] {
        const nlohmann::json unit = host.unit("gpu0");
        return std::ranges::count(unit.at("tasks"), true, [](const nlohmann::json &task) {
                   return task.at("beside").get<bool>();
               }) == 4;
    }));
    EXPECT_TRUE(
        eventually([&] { return host.must({"status"}).find("beside") != std::string::npos; }));
}

// Long kernels, so that one process fills the card however little CPU time it gets.
TEST_F(Sharing, MoreProcessesWinNoMore) {
    start({"matmul", alice});
    for (int i = 0; i < 4; ++i) {
        start({"matmul", bob});
    }
    EXPECT_NEAR(first_part(), 0.5, 0.15); // the driver gives 0.2
}

TEST_F(Sharing, ProcessesOfAJobThatWorkTogetherPayForThatTimeOnce) {
    Words command = programs.under_run({});
    command.insert(command.end(), {"sh", "-c", R"(for i in 1 2 3 4; do "$0" lockstep & done; wait)",
                                   programs.file("tests/cuda-tenant")});
    const Process job =
        Process::spawn(command, programs.options(alice, {{"CUDA_DOUBLE_CARD", card.path()}}));
    ASSERT_TRUE(eventually([&] { return card.usage(0).computing > 1500ms; })) << job.err();
    const double charged = host.unit("gpu0").at("busy_ns").get<double>() / 1e9;
    EXPECT_NEAR(charged / (card.usage(0).computing / 1.0s), 1.05, 0.35);
}

TEST_F(Sharing, WeightsHold) {
    host.must({"weight", "--user", std::to_string(alice), "900"});
    start({"matmul", alice});
    start({"train", bob});
    EXPECT_GT(first_part(), 0.7);
}

TEST_F(Sharing, ALimitHoldsOnAnIdleCard) {
    host.must({"limit", "--user", std::to_string(alice), "--time", "25%"});
    const Tenant &limited = start({"train", alice});
    const card::Time before = limited.usage().computing;
    const auto began = std::chrono::steady_clock::now();
    ASSERT_TRUE(eventually([&] { return limited.usage().computing - before >= 500ms; }));
    EXPECT_GT(std::chrono::steady_clock::now() - began, 1200ms);
}

TEST_F(Sharing, LaunchesGoByAKernelThatWaitsForTheHost) {
    start({"train", bob});
    const Tenant &tuner = start({"autotune", alice});
    tuner.wait_for_steps(50);
    EXPECT_LT(tuner.usage().timeouts, 10U); // held launches would make every step expire
}

TEST_F(Sharing, JobsWhoseRanksMeetBothProgress) {
    const Tenant &first = start({.work = "rank", .uid = alice, .ranks = {0, 1}});
    const Tenant &second = start({.work = "rank", .uid = bob, .ranks = {0, 1}});
    second.wait_for_steps(40);
    first.wait_for_steps(first.steps().size() + 20);
    for (const char *unit : {"gpu0", "gpu1"}) {
        EXPECT_EQ(host.unit(unit).at("revocations"), 0);
    }
}

} // namespace
} // namespace hetsched::support
