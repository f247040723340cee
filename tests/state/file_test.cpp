// SPDX-License-Identifier: MIT
// State files, through the library.
#include "support/sample_task.hpp"

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;
using support::read_file;
using support::write_file;

struct StateFile : WithHost {
    StateFile() {
        add_unit("cpu", "cpu");
        task.problem("64 cells");
        add_cpu_code(task, controls);
        controls.rounds = 100;
    }

    [[nodiscard]] Options until(std::uint64_t round) const {
        return Options().state_file(path).stop_when([=](Progress at) { return at.done >= round; });
    }

    /// The bytes of a file that was saved after `round` steps.
    std::string saved_at(std::uint64_t round) {
        SampleState state;
        EXPECT_FALSE(task.run(state, until(round)).finished());
        return read_file(path);
    }

    void expect_refusal(const std::string &bytes, const std::string &words) {
        write_file(path, bytes);
        SampleState state;
        EXPECT_THAT([&] { task.run(state, until(100)); },
                    testing::AllOf(fails(Errc::state_file, words), fails(Errc::state_file, path)));
        EXPECT_EQ(state.round, 0);
        EXPECT_EQ(read_file(path), bytes);
    }

    [[nodiscard]] auto files() const {
        return std::distance(std::filesystem::directory_iterator(folder.path()), {});
    }

    support::TempDir folder;
    std::string path = folder.file("walk.state");
    Controls controls;
    Task<SampleState> task{"walk"};
};

TEST_F(StateFile, AnotherKindCarriesOnFromIt) {
    add_unit("card", "opencl");
    saved_at(40);
    Task<SampleState> other("walk");
    add_opencl_code(other.problem("64 cells"), controls);

    SampleState state;
    std::uint64_t resumed_at = 0;
    const auto report =
        other.run(state, until(1000).on_resume([&](Progress at) { resumed_at = at.done; }));
    EXPECT_TRUE(report.finished());
    EXPECT_EQ(resumed_at, 40);
    EXPECT_EQ(report.units().at(0).work, 60);
    EXPECT_EQ(controls.steps, 100);
    EXPECT_TRUE(state.is_right());
    EXPECT_EQ(files(), 1);
}

TEST_F(StateFile, AFinishedOneGivesTheResultWithNoStep) {
    std::array<SampleState, 2> states;
    for (SampleState &state : states) {
        EXPECT_TRUE(task.run(state, until(1000)).finished());
        EXPECT_EQ(state.round, 100);
        EXPECT_TRUE(state.is_right());
    }
    EXPECT_EQ(controls.steps, 100);
}

/// Never regenerate the fixture: every release must open it.
TEST_F(StateFile, VersionOneOpens) {
    write_file(path, read_file("tests/state/version-1.state"));
    SampleState state;
    task.run(state, until(1000));
    EXPECT_EQ(controls.steps, 60);
    EXPECT_TRUE(state.is_right());
}

TEST_F(StateFile, EveryTruncationAndEveryChangedByteIsRefused) {
    const std::string good = saved_at(3);
    for (std::size_t i = 0; i < good.size(); ++i) {
        expect_refusal(good.substr(0, i), "truncated");
        std::string changed = good;
        changed[i] ^= 0x10;
        expect_refusal(changed, i < 16 ? "not a hetsched state file" : "corrupt");
    }
    expect_refusal(good + '\n', "corrupt");
}

TEST_F(StateFile, ANewerOrForeignOneIsRefused) {
    const std::string good = saved_at(3);
    std::string newer = good;
    newer[16] = 2;
    expect_refusal(newer, "newer release");

    task.problem("65 \033cells");
    expect_refusal(good, R"(another problem: "64 cells", not "65 ?cells")");
    task = Task<SampleState>("run");
    add_cpu_code(task, controls);
    expect_refusal(good, R"(another task: "walk")");

    Task<int> same_name("walk");
    same_name.problem("64 cells").on_cpu([](int &) { return Progress{1, 1}; });
    int state = 0;
    EXPECT_THAT([&] { same_name.run(state, until(1)); }, fails(Errc::state_file, "cannot read"));
}

TEST_F(StateFile, APathThatCannotHoldOneIsRefusedBeforeAnyStep) {
    ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
    for (const auto &bad : {path, folder.path(), folder.path() + '/', folder.file("no/such")}) {
        SampleState state;
        EXPECT_THAT([&] { task.run(state, Options().state_file(bad)); },
                    fails(Errc::state_file, bad));
    }
    EXPECT_EQ(controls.steps, 0);
}

TEST_F(StateFile, ItKeepsItsModeAndItsLinks) {
    ASSERT_EQ(symlink("real", path.c_str()), 0);
    const std::string first = saved_at(1);
    ASSERT_EQ(chmod(path.c_str(), 0600), 0);
    EXPECT_NE(saved_at(2), first);
    EXPECT_TRUE(std::filesystem::is_symlink(path));
    EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms(0600));
}

TEST_F(StateFile, ALargeStateComesBackWhole) {
    SampleState state;
    state.cells.resize(300'001, 7);
    task.run(state, until(1));
    SampleState resumed;
    task.run(resumed, until(2));
    task.run(state, until(2).state_file(""));
    EXPECT_TRUE(resumed.cells == state.cells);
}

TEST_F(StateFile, AFailedWriteLeavesTheLastGoodOneAndOnlyFailsAStop) {
    const std::string good = saved_at(3);
    const auto full_disk = [&] {
        std::signal(SIGXFSZ, SIG_IGN);
        const rlimit limit{good.size() - 1, good.size() - 1};
        setrlimit(RLIMIT_FSIZE, &limit);
        SampleState state;
        const bool stop_fails = testing::Value([&] { task.run(state, until(9)); },
                                               fails(Errc::state, "cannot save state file"));
        return stop_fails && task.run(state, until(1000).save_every(0s)).finished() ? 0 : 1;
    };
    const auto result = support::Process::fork(full_disk).finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.err, testing::HasSubstr("the last good one"));
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1);
    EXPECT_EQ(read_file(path), good);
    EXPECT_EQ(files(), 1);
}

TEST_F(StateFile, AKillAtAnyMomentLeavesAGoodOne) {
    controls.rounds = UINT32_MAX;
    std::uint64_t last = 0;
    for (int kill = 0; kill < 25; ++kill) {
        const std::string before = read_file(path);
        {
            const auto child = support::Process::fork([&] {
                SampleState state;
                return task.run(state, Options().state_file(path).save_every(0s)).finished();
            });
            ASSERT_TRUE(support::eventually([&] { return read_file(path) != before; }));
            std::this_thread::sleep_for(kill * 137us);
        }
        SampleState state;
        task.run(state, until(0));
        EXPECT_TRUE(state.is_right());
        EXPECT_GT(state.round, last + 1);
        last = state.round;
    }
}

} // namespace
} // namespace hetsched::test
