// SPDX-License-Identifier: MIT
// Nested repeat(), every() and Outcome::rounds().
#include "fixture.hpp"

#include "probes.cl.hpp"
#include "solver.cl.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <random>

namespace hetsched::test {
namespace {

using portable::Job;
using portable::Range;
using portable::Round;
using Cells = std::vector<unsigned>;

/// A random nest of loops, tests and hooks, which runs as a job or as plain C++.
class Nest {
  public:
    struct Result {
        Cells cells = Cells(128);
        std::vector<std::array<std::uint64_t, 3>> looks{}; ///< each hook, its rounds, and a cell
        std::vector<std::uint64_t> rounds{};

        bool operator==(const Result &) const = default;
    };

    explicit Nest(unsigned seed) : random_(seed) { top_ = {loop(1), loop(1)}; }

    [[nodiscard]] Result model() const {
        Result result{.rounds = std::vector<std::uint64_t>(loops_)};
        std::vector<unsigned> rounds;
        follow(top_, rounds, result);
        return result;
    }

    [[nodiscard]] Job job(Result &result) const {
        Job job("nest");
        record(top_, job, result);
        job.piece_groups(1);
        return job;
    }

    void note_rounds(const portable::Outcome &outcome, Result &result) const {
        for (std::size_t i = 0; i < loops_; ++i) {
            result.rounds.push_back(outcome.rounds(i));
        }
    }

  private:
    struct Step {
        enum { launch, test, hook, repeat } kind;
        unsigned number; ///< Round::outer, a modulus, or rounds
        std::size_t id = 0;
        std::vector<Step> body{};
    };

    unsigned pick(unsigned count) { return random_() % count; }

    Step loop(unsigned depth) {
        Step made{Step::repeat, 1 + pick(4), loops_++};
        if (pick(6) == 0) {
            made.body.push_back({Step::test, 3 + pick(5)});
        }
        // Every body launches before its first hook, and before any later test.
        made.body.push_back(depth < 3 && pick(4) == 0 ? Step{Step::repeat, 2, loops_++, {{}}}
                                                      : Step{Step::launch, pick(depth)});
        for (unsigned more = pick(5); more > 0; --more) {
            const unsigned kind = pick(depth < 3 ? 5 : 3);
            made.body.push_back(kind == 0   ? Step{Step::launch, pick(depth)}
                                : kind == 1 ? Step{Step::test, 3 + pick(5)}
                                : kind == 2 ? Step{Step::hook, 1 + pick(2), hooks_++}
                                            : loop(depth + 1));
        }
        return made;
    }

    static bool holds(const Step &test, const Result &result) {
        return (result.cells[127] >> 8) % test.number == 1;
    }

    static void look(const Step &hook, std::uint64_t rounds, Result &result) {
        result.looks.push_back({hook.id, rounds, result.cells[100]});
        result.cells[100] += hook.id;
    }

    static void record(const std::vector<Step> &body, Job &job, Result &result) {
        for (const Step &step : body) {
            if (step.kind == Step::launch) {
                job.launch(probes_cl::mix_in, Range(128).in_groups(64),
                           portable::split(result.cells), Round{step.number});
            } else if (step.kind == Step::test) {
                job.leave_if(result.cells, [&] { return holds(step, result); });
            } else if (step.kind == Step::hook) {
                job.every(step.number, [&](std::uint64_t rounds) { look(step, rounds, result); });
            } else {
                job.repeat(step.number, [&] { record(step.body, job, result); });
            }
        }
    }

    /// Returns the test that left the body, if one did.
    static const Step *follow(const std::vector<Step> &body, std::vector<unsigned> &rounds,
                              Result &result) {
        for (const Step &step : body) {
            if (step.kind == Step::launch) {
                for (unsigned i = 0; i < 128; ++i) {
                    result.cells[i] = result.cells[i] * 69069 + rounds.rbegin()[step.number] + i;
                }
            } else if (step.kind == Step::test && holds(step, result)) {
                return &step;
            } else if (step.kind == Step::hook && (rounds.back() + 1) % step.number == 0) {
                look(step, rounds.back() + 1, result);
            } else if (step.kind == Step::repeat) {
                const Step *left = nullptr;
                for (rounds.push_back(0); left == nullptr && rounds.back() < step.number;
                     ++rounds.back()) {
                    left = follow(step.body, rounds, result);
                    result.rounds[step.id] += left == step.body.data() ? 0 : 1;
                }
                rounds.pop_back();
            }
        }
        return nullptr;
    }

    std::mt19937 random_;
    std::size_t loops_ = 0;
    std::size_t hooks_ = 0;
    std::vector<Step> top_;
};

struct Loops : Portable {
    static void check(
        unsigned seeds, const Options &options,
        const std::function<void(Job &)> &tune = [](Job &) {}) {
        for (unsigned seed = 0; seed < seeds; ++seed) {
            const Nest nest(seed);
            Nest::Result result;
            Job job = nest.job(result);
            tune(job);
            Progress last{0, UINT64_MAX};
            const auto outcome = job.run(Options(options).stop_when([&](Progress now) {
                EXPECT_LE(now.total, last.total);
                last = now;
                return false;
            }));
            nest.note_rounds(outcome, result);
            EXPECT_TRUE(result == nest.model()) << "seed " << seed;
        }
    }

    std::string file = host.dir().file("state");
};

TEST_F(Loops, NestOnTheCpu) {
    check(60, on("cpu"));
    check(10, on("cpu"), [](Job &job) { job.piece_groups(0).debug(); });
}

TEST_F(Loops, NestOnDevices) {
    check(10, on("opencl"), [](Job &job) { job.piece_groups(0); });
    check(5, {}, [](Job &job) { job.together("cpu,opencl"); });
    NEEDS_CUDA();
    check(3, on("cuda"));
}

TEST_F(Loops, NestUnderForcedMigration) {
    check(5, on("cpu,opencl").force_migration(), [](Job &job) { job.workers(1); });
}

TEST_F(Loops, ResumeFromAFileAtAnyLevel) {
    for (unsigned seed = 0; seed < 6; ++seed) {
        std::remove(file.c_str());
        const Nest nest(seed);
        Nest::Result result;
        // The run after the one that finishes finds a finished file.
        for (int finished = 0, runs = 0; finished < 2; ++runs) {
            result = {.looks = result.looks};
            const auto outcome = nest.job(result).workers(1).run(
                on(runs % 3 == 2 ? "opencl" : "cpu")
                    .state_file(file)
                    .stop_when([steps = 0](Progress) mutable { return ++steps == 5; }));
            if (outcome.finished()) {
                ++finished;
                nest.note_rounds(outcome, result);
                EXPECT_TRUE(result == nest.model()) << "seed " << seed;
            }
        }
    }
}

TEST_F(Loops, AFileServesOnlyAJobThatWouldHaveComeTheSameWay) {
    struct Choice {
        std::uint64_t outer = 3, inner = 20;
        unsigned tolerance = 980;
        bool looks = false;
    };
    unsigned looks = 0;
    const auto solve = [&](const Choice &choice, const std::string &path) {
        Cells cells(64);
        Cells residual(1);
        Job job;
        job.repeat(choice.outer, [&] {
            job.repeat(choice.inner, [&] {
                job.launch(solver_cl::iterate, 64, cells, residual, Round{});
                job.leave_if(residual, [&] { return residual[0] <= choice.tolerance; });
            });
            if (choice.looks) {
                job.every(1, [&](std::uint64_t) { ++looks; });
            }
        });
        const auto outcome = job.run(on("cpu").state_file(path));
        return std::tuple(cells, outcome.rounds(0), outcome.rounds(1));
    };
    EXPECT_EQ(std::get<2>(solve({}, file)), 9);
    EXPECT_EQ(solve({.outer = 5, .looks = true}, file), solve({.outer = 5}, ""));
    EXPECT_EQ(looks, 2);
    for (const unsigned tolerance : {970, 990}) {
        EXPECT_TRUE(fails([&] { solve({.outer = 5, .tolerance = tolerance}, file); },
                          "inner repeat() would now end elsewhere", Errc::state_file));
    }
    EXPECT_TRUE(fails([&] { solve({.outer = 5, .inner = 21}, file); }, "another problem",
                      Errc::state_file));
}

TEST_F(Loops, AHookCanPassLargeBuffersToSystemCalls) {
    Cells cells(1 << 16);
    Cells flag(1);
    std::vector<std::uint64_t> calls;
    Job job;
    job.repeat(7, [&] {
        job.every(3, [&](std::uint64_t rounds) {
            const int fd = open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
            EXPECT_EQ(write(fd, cells.data(), 4 * cells.size()), 4 * cells.size());
            close(fd);
            EXPECT_EQ(cells, Cells(cells.size(), rounds));
            calls.push_back(rounds);
        });
        job.launch(probes_cl::count_up, 256, cells, cells.size(), flag);
        job.leave_if(flag, [] { return false; });
    });
    job.run(on("opencl"));
    EXPECT_EQ(calls, (std::vector<std::uint64_t>{3, 6}));
}

TEST_F(Loops, AStoppedJobCountsItsWholeRounds) {
    Cells cells(128);
    Job job;
    job.repeat(0, [&] { job.repeat(9, [&] { job.launch(probes_cl::mix_in, 128, cells, 0); }); });
    job.repeat(1 << 20, [&] {
        job.repeat(3, [&] { job.launch(probes_cl::mix_in, Range(128).in_groups(64), cells, 0); });
        job.repeat(1ULL << 35, [&] {
            job.leave_if(cells, [] { return true; });
            job.launch(probes_cl::mix_in, 128, cells, 0);
        });
    });
    job.piece_groups(1).workers(1);
    const auto outcome = job.run(on("cpu").stop_when([](Progress at) {
        EXPECT_GT(at.total, 1ULL << 61);
        return at.done == 15 * 64UL;
    }));
    EXPECT_EQ(Cells({0, 0, 2, 7, 0}),
              Cells({unsigned(outcome.rounds(0)), unsigned(outcome.rounds(1)),
                     unsigned(outcome.rounds(2)), unsigned(outcome.rounds(3)),
                     unsigned(outcome.rounds(4))}));
    EXPECT_TRUE(fails([&] { static_cast<void>(outcome.rounds(5)); }, "the job had 5"));
}

TEST_F(Loops, MistakesAddNothing) {
    Cells cells(64);
    Job job;
    const auto mix = [&](Round round) { job.launch(probes_cl::mix_in, 64, cells, round); };
    EXPECT_TRUE(fails([&] { job.every(1, [](std::uint64_t) {}); }, "outside repeat()"));
    job.repeat(1 << 30, [&] {
        EXPECT_TRUE(fails([&] { job.every(0, [](std::uint64_t) {}); }, "0 rounds"));
        EXPECT_TRUE(fails([&] { mix({1}); }, "needs 2 levels"));
        for (const std::uint64_t rounds : {1ULL << 28, 1ULL << 34}) {
            EXPECT_TRUE(fails([&] { job.repeat(rounds, [&] { mix({1}); }); }, "over 2^63"));
        }
        EXPECT_TRUE(fails([&] { job.repeat(2, [&] { mix({1}), mix({2}); }); }, "needs 3 levels"));
        job.repeat(2, [&] { mix({}); });
        job.leave_if(cells, [] { return true; });
    });
    const auto outcome = job.run(on("cpu"));
    EXPECT_EQ(outcome.units().at(0).work, 128);
    EXPECT_EQ(outcome.rounds(1), 2);
}

} // namespace
} // namespace hetsched::test
