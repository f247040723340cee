// SPDX-License-Identifier: MIT
// The C++ API with one task at a time: results, choices of unit, and errors.
#include "support/sample_task.hpp"

#include <unistd.h>

namespace hetsched::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::UnorderedElementsAre;

struct OneTask : WithHost {
    OneTask() {
        controls.rounds = 30;
        add_in_place_code(task, controls);
        add_opencl_code(task, controls);
    }

    Report run(const Options &options = {}) {
        SampleState state;
        auto report = task.run(state, options);
        EXPECT_EQ(state.round, 30);
        EXPECT_TRUE(state.is_right());
        return report;
    }

    auto running(const Options &options = {}) {
        return [this, options] { run(options); };
    }

    void scan() const { host.must({"unit", "scan"}); }

    Controls controls;
    Task<SampleState> task{"walk"};
};

TEST_F(OneTask, RunsOnEachUnitThatIsNamed) {
    scan();
    for (const std::string unit : {"cpu", "opencl0", "opencl1"}) {
        const auto report = run(Options().on(unit));
        ASSERT_THAT(unit_names(report), ElementsAre(unit));
        EXPECT_EQ(report.units()[0].kind, unit == "cpu" ? Kind::cpu : Kind::opencl);
        EXPECT_EQ(report.units()[0].steps, 30);
        EXPECT_EQ(report.units()[0].work, 30);
        EXPECT_LE(report.units()[0].time + report.waited() + report.prepared(), report.elapsed());
        EXPECT_EQ(report.migrations(), 0);
        EXPECT_TRUE(report.scheduled());
    }
    EXPECT_EQ(controls.loads, 2);
    EXPECT_EQ(controls.saves, 2);
}

TEST_F(OneTask, StartsWhereItsAffinityIsBest) {
    scan();
    task.affinity(Kind::cpu, 10).affinity(Kind::opencl, 100);
    EXPECT_EQ(run().units().at(0).kind, Kind::opencl);
    task.affinity(Kind::opencl, 100, 5); // PoCL's devices are the CPU
    EXPECT_EQ(run().units().at(0).kind, Kind::cpu);
}

TEST_F(OneTask, ForcedMigrationTakesTheUnitsInTurn) {
    scan();
    const auto report = run(Options().force_migration());
    EXPECT_EQ(report.migrations(), 29);
    EXPECT_THAT(unit_names(report), ElementsAre("cpu", "opencl0", "opencl1"));
    for (const auto &unit : report.units()) {
        EXPECT_EQ(unit.visits, 10);
        EXPECT_EQ(unit.steps, 10);
    }
    EXPECT_TRUE(report.scheduled());
}

TEST_F(OneTask, ForcedMigrationKeepsToTheUnitsThatWillDo) {
    scan();
    add_unit("small", "cpu", {"--memory", "1K"});
    add_unit("other", "custom");
    const auto report = run(Options().force_migration().on("cpu,opencl1,custom").memory(4096));
    EXPECT_THAT(unit_names(report), UnorderedElementsAre("cpu", "opencl1"));
}

TEST_F(OneTask, ForcedMigrationPassesOverAUnitThatTheUserMayNotUse) {
    add_unit("a", "cpu");
    add_unit("closed", "cpu", {"--group", "54321"});
    add_unit("b", "cpu");
    const auto body = [&] {
        const auto report = run(Options().on("cpu").force_migration());
        return report.scheduled() && report.units().size() == 2 ? 0 : 1;
    };
    const auto user = geteuid() == 0 ? std::optional<uid_t>(65534) : std::nullopt;
    const auto result = support::Process::fork(body, {.uid = user}).finish();
    EXPECT_EQ(result.status, 0) << result.err;
}

TEST_F(OneTask, UnscheduledNeedsNoUnitFromTheHost) {
    const auto report = run(Options().unscheduled().on("opencl1"));
    EXPECT_THAT(unit_names(report), ElementsAre("opencl1"));
    EXPECT_FALSE(report.scheduled());
    EXPECT_EQ(run(Options().unscheduled().force_migration()).migrations(), 29);
}

TEST_F(OneTask, AUnitWithNoIdentityIsTheFirstDevice) {
    add_unit("card", "opencl");
    EXPECT_THAT(unit_names(run()), ElementsAre("card"));
}

TEST_F(OneTask, LeavesOutAUnitWhoseDeviceItCannotOpen) {
    add_unit("far", "opencl", {"--identity", "pci:0000:ff:1f.7"});
    task.affinity(Kind::opencl, 1000);
    EXPECT_THAT(running(), fails(Errc::no_unit, "pci:0000:ff:1f.7"));
    add_unit("cpu", "cpu");
    EXPECT_THAT(unit_names(run()), ElementsAre("cpu"));
}

TEST_F(OneTask, AForkedChildKeepsOffItsParentsDriver) {
    scan();
    task.affinity(Kind::opencl, 1000);
    run(Options().on("opencl"));
    const auto child =
        support::Process::fork([&] { return unit_names(run()).at(0) == "cpu" ? 0 : 1; });
    EXPECT_EQ(child.finish().status, 0);
}

TEST_F(OneTask, SaysWhyNoUnitWillDo) {
    EXPECT_THAT(running(), fails(Errc::no_unit, "unit"));
    add_unit("small", "cpu", {"--memory", "1K"});
    add_unit("board", "fpga");
    EXPECT_THAT(running(Options().memory(2048)), fails(Errc::no_unit, "2048 bytes"));
    EXPECT_THAT(running(Options().on("opencl")), fails(Errc::no_unit, "opencl"));
    EXPECT_THAT(running(Options().on("board")), fails(Errc::no_unit, "no code for unit board"));
    EXPECT_THAT(running(Options().on("cuda")), fails(Errc::usage, "run it on cpu or opencl"));
    EXPECT_THAT(running(Options().on("cpu,smal")), fails(Errc::usage, "(small, board)"));
}

TEST_F(OneTask, RefusesWrongUsage) {
    for (const char *list : {"", "cpu,", ",cpu", "cpu,,opencl"}) {
        EXPECT_THAT([&] { Options().on(list); }, fails(Errc::usage, "empty item"));
    }
    EXPECT_THAT([&] { task.affinity(Kind::cpu, 0); }, fails(Errc::usage, "1 to 10000"));
    EXPECT_THAT([&] { task.affinity(Kind::cpu, 1, 10001); }, fails(Errc::usage, "1 to 10000"));
    task = Task<SampleState>();
    EXPECT_THAT(running(), fails(Errc::usage, "no code"));
}

TEST_F(OneTask, ATaskWithinATaskIsAnErrorAndNoDeadlock) {
    add_unit("cpu", "cpu");
    EXPECT_THAT(running(Options().on_progress([&](Progress, std::string_view) { run(); })),
                fails(Errc::host, "hold"));
}

TEST_F(OneTask, ReportsProgressUpToTheEnd) {
    add_unit("only", "cpu");
    controls.step_time = std::chrono::milliseconds(10);
    std::vector<std::uint64_t> seen;
    run(Options().on_progress([&](Progress progress, std::string_view unit) {
        EXPECT_EQ(unit, "only");
        EXPECT_EQ(progress.total, 30);
        seen.push_back(progress.done);
    }));
    ASSERT_GE(seen.size(), 3);
    EXPECT_TRUE(std::ranges::is_sorted(seen));
    EXPECT_EQ(seen.back(), 30);
}

TEST_F(OneTask, ShowsItsNameInStatus) {
    add_unit("cpu", "cpu");
    std::string status;
    const auto look = Options().on_progress([&](Progress, std::string_view) {
        status += host.must({"status", "--json"});
    });
    run(look);
    EXPECT_THAT(status, HasSubstr("\"walk\""));
    EXPECT_THAT(status, Not(HasSubstr("\"stroll\"")));
    run(Options(look).name("stroll"));
    EXPECT_THAT(status, HasSubstr("\"stroll\""));
}

TEST_F(OneTask, AnExceptionFromAnyOfItsFunctionsFreesTheUnitAndTheWorkingState) {
    add_unit("cpu", "cpu", {"--slots", "1", "--overrun", "wait"});
    const auto token = std::make_shared<int>();
    for (const int thrower : {0, 1, 2}) {
        const auto at = [thrower](int place) {
            if (place == thrower) {
                throw std::out_of_range("mine");
            }
        };
        Task<SampleState> failing;
        failing.on_cpu([&](const SampleState &) { return at(0), token; },
                       [&](SampleState &, auto &) {
                           return at(1), Progress{1, 1};
                       },
                       [&](SampleState &, auto &) { at(2); });
        SampleState state;
        EXPECT_THROW(failing.run(state), std::out_of_range);
        EXPECT_EQ(token.use_count(), 1);
        EXPECT_TRUE(run().scheduled());
    }
}

struct PartlySerialized {
    unsigned kept = 0;
    unsigned forgotten = 0;
    void serialize(auto &archive) { archive(kept); }
};

TEST_F(OneTask, OnlyWhatIsSerializedSurvivesAMigration) {
    add_unit("a", "cpu");
    add_unit("b", "cpu");
    Task<PartlySerialized> counting;
    counting.on_cpu([](PartlySerialized &s) { return ++s.forgotten, Progress{++s.kept, 10}; });
    PartlySerialized stayed;
    counting.run(stayed, Options().on("a"));
    EXPECT_EQ(stayed.forgotten, 10);
    for (const char *units : {"a,b", "a"}) {
        PartlySerialized moved;
        counting.run(moved, Options().on(units).force_migration());
        EXPECT_EQ(moved.kept, 10);
        EXPECT_EQ(moved.forgotten, 1);
    }
}

template <typename Written, typename Read> struct Asymmetric {
    void save(auto &archive) const { archive(Written{}); }
    void load(auto &archive) {
        Read value{};
        archive(value);
    }
};

template <typename State> void migrate_once() {
    State state;
    unsigned steps = 0;
    Task<State>()
        .on_cpu([&](State &) {
            return Progress{++steps, 2};
        })
        .run(state, Options().force_migration());
}

TEST_F(OneTask, AStateThatDoesNotReadBackIsAnError) {
    add_unit("a", "cpu");
    add_unit("b", "cpu");
    EXPECT_THAT((migrate_once<Asymmetric<char, int>>), fails(Errc::state, "serialize"));
    EXPECT_THAT((migrate_once<Asymmetric<int, char>>), fails(Errc::state, "serialize"));
}

} // namespace
} // namespace hetsched::test
