// SPDX-License-Identifier: MIT
// Jobs as the nodes of a Graph, and what signals do to both.
#include "fixture.hpp"

#include "probes.cl.hpp"

#include <hetsched/graph.hpp>

#include <csignal>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;
using portable::Job;
using Cells = std::vector<unsigned>;

struct JobNodes : Portable {
    JobNodes() { std::signal(SIGTERM, SIG_DFL); }
    ~JobNodes() override { std::signal(SIGTERM, SIG_DFL); }

    /// Each round adds `in` to `out` and mixes it, in two pieces. `hook` follows each round.
    static Job churning(
        const Cells &in, Cells &out, std::uint64_t rounds,
        const std::function<void(std::uint64_t)> &hook = [](std::uint64_t) {}) {
        Job job("churning");
        job.repeat(rounds, [&] {
            job.launch(probes_cl::churn, portable::Range(128).in_groups(64), in,
                       portable::split(out), 1);
            job.every(1, hook);
        });
        job.piece_groups(1).workers(1);
        return job;
    }

    static Cells churned(const Cells &in, std::uint64_t rounds) {
        Cells out(128);
        churning(in, out, rounds).run(on("cpu"));
        return out;
    }

    static void signal_in_round_5(std::uint64_t rounds) {
        if (rounds == 5) {
            kill(getpid(), SIGTERM);
            EXPECT_TRUE(support::eventually(
                [] { return Options().state_file("any").save_on_signals().should_cancel(); }));
        }
    }

    [[nodiscard]] Options saving(const std::string &name) const {
        return Options().state_file(host.dir().file(name)).save_on_signals();
    }

    const Cells ones = Cells(128, 1);
    Cells first = Cells(128), second = Cells(128);
};

TEST_F(JobNodes, EachSeesWhatThoseBeforeItWroteAndMayOutliveItsObject) {
    Cells in(128);
    Graph graph;
    auto last = graph.call([&] { in = ones; });
    last = graph.add(churning(in, first, 3), {.after = {last}, .options = on("opencl")});
    {
        Job job = churning(first, second, 2);
        job.together("cpu,opencl");
        last = graph.add(job, {.after = {last}});
        last = graph.add(job, {.after = {last}});
    }
    graph.add(Job());
    EXPECT_EQ(graph.run().finished, 5);
    EXPECT_EQ(second, churned(churned(ones, 3), 4));
    EXPECT_EQ(graph.outcome(last).reports.at(0).units().at(0).work, 256);
}

TEST_F(JobNodes, APlanMovesAJob) {
    // One job would wait long for the card, unless it begins on the CPU and moves when that is
    // free.
    const auto estimate = Estimate(20).on("cpu", 30s).on("opencl", 10s);
    host.must({"unit", "set", "cpu", "--slots", "1"});
    std::array jobs{churning(ones, first, 40), churning(ones, second, 40)};
    Graph graph({.replan = false});
    for (Job &job : jobs) {
        graph.add(job, {.estimate = estimate,
                        .options = saving(std::to_string(&job - jobs.data())).on("cpu,opencl")});
    }
    const auto summary = graph.run();
    EXPECT_TRUE(summary.ok()) << summary.reason;
    EXPECT_GE(summary.migrations, 1);
    EXPECT_EQ(first, churned(ones, 40));
    EXPECT_EQ(second, first);
    EXPECT_EQ(jobs[0].outcome().rounds(), 40);
    EXPECT_EQ(jobs[1].outcome().rounds(), 40);
}

TEST_F(JobNodes, AStateFileBelongsToWhatTheJobStartedFrom) {
    const auto run = [&](std::uint64_t rounds) {
        first = second = Cells(128);
        Graph graph;
        const auto a = graph.add(churning(ones, first, rounds), {.options = saving("a").on("cpu")});
        const auto b =
            graph.add(churning(first, second, 2), {.after = {a}, .options = saving("b").on("cpu")});
        static_cast<void>(graph.run());
        return graph.outcome(b);
    };
    EXPECT_EQ(run(3).reports.size(), 1);
    EXPECT_EQ(run(3).reports.size(), 0);
    EXPECT_EQ(second, churned(churned(ones, 3), 2));
    EXPECT_NE(run(4).reason.find("another problem"), std::string::npos);
}

TEST_F(JobNodes, AFailureOrAStopCancelsWhatFollows) {
    Job stopping = churning(ones, first, 9);
    Graph graph;
    const auto stops = graph.add(
        stopping, {.options = on("opencl").stop_when([](Progress at) { return at.done > 300; })});
    const auto throws = graph.add(
        churning(ones, second, 9, [](std::uint64_t) { throw std::logic_error("from the hook"); }),
        {.name = "thrower", .options = on("cpu")});
    const auto follows = graph.add(stopping, {.after = {throws, stops}});
    EXPECT_EQ(graph.run().failed, std::vector{throws});
    EXPECT_NE(graph.outcome(throws).reason.find("from the hook"), std::string::npos);
    EXPECT_EQ(graph.outcome(stops).status, Graph::Status::cancelled);
    EXPECT_EQ(graph.outcome(follows).status, Graph::Status::cancelled);
    EXPECT_EQ(stopping.outcome().rounds(), 2);
    EXPECT_EQ(stopping.run(on("cpu")).rounds(), 9);
    EXPECT_EQ(first, churned(ones, 9));
}

TEST_F(JobNodes, ARunningJobCannotBeRunOrExtended) {
    Job job;
    job = churning(ones, first, 1, [&](std::uint64_t) {
        EXPECT_TRUE(fails([&] { job.run(); }, "already running"));
        EXPECT_TRUE(fails([&] { job.repeat(1, [] {}); }, "while it ran"));
    });
    Graph graph;
    graph.add(job, {.options = on("cpu")});
    EXPECT_TRUE(graph.run().ok());
}

TEST_F(JobNodes, SigtermSavesAJobAndEndsTheProcess) {
    const auto child = [&] {
        churning(ones, first, 1 << 30, signal_in_round_5).run(saving("a").on("cpu").unscheduled());
        return 0;
    };
    EXPECT_EQ(support::Process::fork(child).finish().status, 128 + SIGTERM);
    std::uint64_t resumed = 0;
    const auto outcome = churning(ones, first, 1 << 30)
                             .run(saving("a")
                                      .on_resume([&](Progress at) { resumed = at.done; })
                                      .stop_when([](Progress at) { return at.done % 128 == 0; })
                                      .on("cpu"));
    EXPECT_GE(resumed, 5 * 128);
    EXPECT_EQ(first, churned(ones, outcome.rounds()));
}

TEST_F(JobNodes, SigtermStopsAJobOnAnyUnits) {
    std::signal(SIGTERM, [](int) {});
    for (const std::string units : {"opencl", "cpu,opencl"}) {
        first = second = Cells(128);
        Job job = churning(ones, first, 1 << 30, signal_in_round_5);
        const auto stopped = job.together(units).run(saving(units));
        EXPECT_FALSE(stopped.finished());
        const std::uint64_t rounds = stopped.rounds() + 2;
        const auto outcome = churning(ones, second, rounds).run(saving(units).on("opencl"));
        EXPECT_EQ(second, churned(ones, rounds));
        EXPECT_LE(outcome.units().at(0).steps, 4);
    }
}

TEST_F(JobNodes, SigtermCancelsAGraphWhoseProgramSurvivesIt) {
    std::signal(SIGTERM, [](int) {});
    host.must({"unit", "set", "cpu", "--slots", "1"});
    Graph graph;
    const auto running = graph.add(churning(ones, first, 1 << 30, signal_in_round_5),
                                   {.priority = 1, .options = saving("a").on("cpu")});
    const auto waiting = graph.add(churning(ones, second, 9), {.options = saving("b").on("cpu")});
    EXPECT_NE(graph.run().reason.find("save_on_signals()"), std::string::npos);
    EXPECT_EQ(graph.outcome(running).status, Graph::Status::cancelled);
    EXPECT_EQ(graph.outcome(waiting).status, Graph::Status::cancelled);
    first = Cells(128);
    EXPECT_EQ(churning(ones, first, 6).run(saving("a").on("cpu")).units().at(0).steps, 2);
    EXPECT_EQ(first, churned(ones, 6));
}

} // namespace
} // namespace hetsched::test
