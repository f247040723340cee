// SPDX-License-Identifier: MIT
// Whose input a state file answers for, when the task names no problem.
#include "state/fixture.hpp"

#include <cereal/types/unordered_map.hpp>

namespace hetsched::test {
namespace {

using Identity = WithStateFile;

TEST_F(Identity, AnotherStartingStateIsRefused) {
    for (const std::uint64_t round : {10, 100}) {
        EXPECT_EQ(run_until(round), round == 10 ? 0 : 10);
        const std::string saved = support::read_file(path);
        SampleState other;
        other.cells.back() = 2;
        EXPECT_THAT([&] { task.run(other, until(100)); }, fails(Errc::state_file, "another input"));
        EXPECT_EQ(other.round, 0);
        EXPECT_EQ(support::read_file(path), saved);
    }
}

TEST_F(Identity, AStoppedStateCarriesOnAndTheFileStillKnowsItsStart) {
    SampleState state;
    task.run(state, until(10));
    SampleState copy = state;
    task.run(copy, until(20).state_file(folder.file("./walk.state")));
    task.run(state, until(30)); // the file is ahead of it
    EXPECT_EQ(run_until(40), 30);
    EXPECT_EQ(controls.steps, 40);
}

TEST_F(Identity, AResultThatIsTheNextInputHasAnIdentityOfItsOwn) {
    SampleState state;
    task.run(state, until(10));
    path = folder.file("next.state");
    task.run(state, until(20));
    EXPECT_THAT([&] { run_until(30); }, fails(Errc::state_file, "another input"));
}

/// Never regenerate the fixture: it is in the form of release 1.0, at round 40, with no problem.
TEST_F(Identity, AFileWithNoneOpensAndGainsOne) {
    support::write_file(path, support::read_file("tests/state/no-problem.state"));
    EXPECT_EQ(run_until(50), 40);
    SampleState other;
    other.round = 1;
    EXPECT_THAT([&] { task.run(other, until(100)); }, fails(Errc::state_file, "another input"));
}

TEST_F(Identity, AHashTableMayComeBackInAnotherOrder) {
    using Table = std::unordered_map<int, int>;
    Task<Table> filling;
    filling.on_cpu([](Table &table) {
        table.emplace(static_cast<int>(table.size()), 1);
        return Progress{table.size(), 50};
    });
    for (int start = 0; start < 2; ++start) {
        Table table;
        for (const std::uint64_t round : {10, 20, 50, 50}) {
            filling.run(table, until(round));
        }
        EXPECT_EQ(table.size(), 50);
    }
}

struct Counted {
    void serialize(auto &archive) {
        archive(cells);
        ++passes;
    }

    std::vector<char> cells = std::vector<char>(20 << 20);
    unsigned passes = 0;
};

TEST_F(Identity, ALargeStateIsSerializedTwiceToKnowItAndOnceToSaveIt) {
    Task<Counted> changing;
    changing.on_cpu([](Counted &state) {
        ++state.cells.front();
        return Progress{1, 1};
    });
    Counted state;
    changing.run(state, until(1));
    EXPECT_EQ(state.passes, 3);
    EXPECT_THAT(changing.run(state, until(1)).units(), testing::IsEmpty());
}

struct Stamped {
    void serialize(auto &archive) {
        static int saves = 0;
        int stamp = ++saves;
        archive(stamp);
    }
};

TEST_F(Identity, AStateWithNoConstantBytesNeedsAProblem) {
    Task<Stamped> stamping;
    stamping.on_cpu([](Stamped &) { return Progress{1, 1}; });
    Stamped state;
    EXPECT_THAT([&] { stamping.run(state, until(1)); }, fails(Errc::usage, "problem()"));
    stamping.problem("stamp").run(state, until(1));
    EXPECT_THAT(stamping.run(state, until(1)).units(), testing::IsEmpty());
}

} // namespace
} // namespace hetsched::test
