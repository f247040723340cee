// SPDX-License-Identifier: MIT
// A state file, and a job whose tolerance or number of rounds has changed since it was saved.
#include "fixture.hpp"

#include "solver.cl.hpp"

namespace hetsched::test {
namespace {

struct Solver {
    std::uint64_t rounds = 90;
    unsigned tolerance = 0; ///< a residual of 1000 - 10 * N ends round N
    bool polishes = false;
    unsigned phases = 1;
    std::size_t size = 64;
    std::function<bool(const Solver &)> test{};

    std::vector<unsigned> cells = std::vector<unsigned>(size, 1);
    std::vector<unsigned> residual{0};
    std::uint64_t rounds_run = 0; ///< of the last phase

    /// Returns the work that it did, in launches.
    std::uint64_t run(const Options &options) {
        portable::Job job("solver");
        const auto range = portable::Range(size).in_groups(16);
        for (unsigned phase = 0; phase < phases; ++phase) {
            job.repeat(rounds, [&] {
                job.launch(solver_cl::iterate, range, cells, residual, portable::Round{});
                job.leave_if(residual,
                             [&] { return test ? test(*this) : residual[0] <= tolerance; });
            });
            if (polishes) {
                job.launch(solver_cl::polish, range, cells, residual);
            }
        }
        const auto outcome = job.piece_groups(size / 16).workers(1).run(options);
        rounds_run = outcome.rounds(phases - 1);
        return outcome.units().empty() ? 0 : outcome.units()[0].work / size;
    }
};

struct Resuming : Portable {
    /// Checks the result against a fresh run's. Returns the launches that it took.
    std::uint64_t solve(Solver solver, const char *unit = "cpu") {
        Solver fresh = solver;
        fresh.run(on("cpu"));
        const std::uint64_t launches = solver.run(on(unit).state_file(file));
        EXPECT_EQ(solver.cells, fresh.cells);
        EXPECT_EQ(solver.residual, fresh.residual);
        EXPECT_EQ(solver.rounds_run, knows_rounds ? fresh.rounds_run : solver.rounds);
        return launches;
    }

    void stop_after(std::uint64_t launches, Solver solver) {
        solver.run(on("cpu").state_file(file).stop_when(
            [&](Progress progress) { return progress.done >= launches * solver.size; }));
    }

    void expect_refusal(Solver solver, const std::string &words) {
        const std::string saved = support::read_file(file);
        EXPECT_TRUE(
            fails([&] { solver.run(on("cpu").state_file(file)); }, words, Errc::state_file));
        EXPECT_EQ(solver.cells, std::vector<unsigned>(solver.size, 1));
        EXPECT_EQ(support::read_file(file), saved);
    }

    std::string file = host.dir().file("state");
    bool knows_rounds = true;
};

TEST_F(Resuming, ATighterToleranceOrMoreRoundsCarryOn) {
    for (const char *unit : {"cpu", "opencl"}) {
        for (const std::size_t size : {64, 1 << 15}) {
            for (const bool polishes : {false, true}) {
                std::remove(file.c_str());
                const auto launches = [&](std::uint64_t rounds, unsigned tolerance) {
                    return solve({rounds, tolerance, polishes, 1, size}, unit);
                };
                const unsigned last = polishes ? 1 : 0;
                EXPECT_EQ(launches(90, 980), 3 + last);
                EXPECT_EQ(launches(90, 980), 0);
                EXPECT_EQ(launches(3, 980), 0);
                EXPECT_EQ(launches(90, 900), 3 + last);
                EXPECT_EQ(launches(8, 400), 2 + last);
                EXPECT_EQ(launches(8, 300), 0);
                EXPECT_EQ(launches(12, 400), 4 + last);
                EXPECT_EQ(launches(300, 400), 49 + last);
            }
        }
    }
}

TEST_F(Resuming, AnEarlierRepeatCarriesOnAndTheLaterOnesRunAgain) {
    EXPECT_EQ(solve({.tolerance = 980, .polishes = true, .phases = 2}), 8);
    EXPECT_EQ(solve({.tolerance = 960, .polishes = true, .phases = 2}), 3 + 6);
    EXPECT_EQ(solve({.tolerance = 960, .polishes = true, .phases = 2}), 0);
}

TEST_F(Resuming, AFileThatHasGoneTooFarIsRefused) {
    solve({.tolerance = 400});
    expect_refusal({.tolerance = 410}, "past round 59");
    expect_refusal({.tolerance = 500}, "past round 5,");
    expect_refusal({.rounds = 60, .tolerance = 400}, "61 rounds of a repeat() that now has 60");
    expect_refusal({.tolerance = 400, .polishes = true}, "another problem");
}

TEST_F(Resuming, AStoppedJobIsCheckedToo) {
    stop_after(10, {.polishes = true});
    expect_refusal({.rounds = 9, .polishes = true}, "now has 9");
    EXPECT_EQ(solve({.rounds = 10, .polishes = true}), 1);
    EXPECT_EQ(solve({.rounds = 20, .polishes = true}), 11);
}

TEST_F(Resuming, AStoppedJobCallsItsTestOnlyForNewRounds) {
    unsigned calls = 0;
    Solver solver{.test = [&](auto &) { return ++calls == 15; }};
    stop_after(10, solver);
    EXPECT_EQ(std::exchange(calls, 0), 10);
    EXPECT_EQ(Solver(solver).run(on("cpu").state_file(file)), 15);
    calls = 0;
    EXPECT_EQ(solver.run(on("cpu").state_file(file)), 0);
}

TEST_F(Resuming, AStoppedJobTakesALooserTolerance) {
    stop_after(10, {});
    EXPECT_EQ(Solver{.tolerance = 950}.run(on("cpu").state_file(file)), 1);
}

TEST_F(Resuming, ATestOfAHugeBufferIsCalledOnceForAFinishedJob) {
    const auto calls_for = [&](unsigned limit) {
        std::vector<unsigned> cells(2 << 20);
        std::vector<unsigned> residual(1);
        unsigned calls = 0;
        portable::Job job;
        job.repeat(9, [&] {
            job.launch(solver_cl::polish, 16, cells, residual);
            job.launch(solver_cl::iterate, 16, cells, residual, portable::Round{});
            job.leave_if(cells, [&] { return ++calls != 0 && residual[0] <= limit; });
        });
        job.run(on("cpu").state_file(file));
        EXPECT_EQ(residual[0], limit);
        return calls;
    };
    EXPECT_EQ(calls_for(980), 3);
    EXPECT_EQ(calls_for(980), 1);
    EXPECT_EQ(calls_for(960), 1 + 2);
    EXPECT_LT(support::read_file(file).size(), 17 << 20);
}

TEST_F(Resuming, ATestThatCountsItsCallsEndsWhereAFreshOneWould) {
    const auto after = [](unsigned limit) {
        return Solver{.test = [limit, calls = 0U](auto &) mutable { return ++calls == limit; }};
    };
    EXPECT_EQ(solve(after(10)), 10);
    EXPECT_EQ(solve(after(15)), 5);
    expect_refusal(after(12), "past round 11");
}

TEST_F(Resuming, ATestOfABufferThatWasNotLoggedGetsTheRightResult) {
    const auto past = [](unsigned limit) {
        return Solver{.size = 1024, .test = [=](auto &solver) { return solver.cells[0] > limit; }};
    };
    EXPECT_EQ(solve(past(1)), 1);
    EXPECT_EQ(solve(past(100000)), 1);
    EXPECT_EQ(solve(past(1)), 1);
}

TEST_F(Resuming, TheFilesOfRelease1Resume) {
    const auto use = [&](const std::string &name) {
        support::write_file(file, support::read_file("tests/portable/solver-1.0-" + name));
    };
    use("stopped.state"); // after 10 rounds
    expect_refusal({.tolerance = 400, .polishes = true}, "another problem");
    stop_after(20, {.tolerance = 400});
    EXPECT_EQ(solve({.tolerance = 400}, "opencl"), 41);
    EXPECT_EQ(solve({.tolerance = 300}), 10);

    use("finished.state"); // with a tolerance of 400; it does not say in which round
    knows_rounds = false;
    EXPECT_EQ(solve({.tolerance = 400}), 0);
    knows_rounds = true;
    EXPECT_EQ(solve({.tolerance = 300}), 71);
}

} // namespace
} // namespace hetsched::test
