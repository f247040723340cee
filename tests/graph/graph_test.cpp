// SPDX-License-Identifier: MIT
// hetsched::Graph, with a real host and real tasks.
#include "support/sample_task.hpp"

#include <hetsched/graph.hpp>

#include <deque>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;
using support::eventually;
using testing::ElementsAre;
using testing::HasSubstr;
using Status = Graph::Status;

struct Count {
    unsigned steps = 0;
    void serialize(auto &archive) { archive(steps); }
};

Task<Count> cpu_task(const std::function<void()> &work, std::uint64_t steps = 1) {
    Task<Count> task;
    task.on_cpu([=](Count &count) {
        work();
        return Progress{++count.steps, steps};
    });
    return task;
}

/// The sample task and its state, with code for both kinds.
struct SampleJob {
    explicit SampleJob(std::uint32_t rounds) {
        on_cpu.rounds = on_card.rounds = rounds;
        add_cpu_code(task, on_cpu);
        add_opencl_code(task, on_card);
    }

    Controls on_cpu, on_card;
    Task<SampleState> task;
    SampleState state;
};

struct Graphs : WithHost {
    Graphs() {
        add_unit("cpu", "cpu", {"--slots", "2"});
        add_unit("card", "opencl");
    }

    Graph::Node add(Graph &graph, const std::function<void()> &work, const Graph::Job &job = {}) {
        const std::lock_guard guard(mutex);
        return graph.add(cpu_task(work), counts.emplace_back(), job);
    }

    auto note(char letter) {
        return [this, letter] {
            const std::lock_guard guard(mutex);
            notes += letter;
        };
    }

    static auto start(Graph &graph) {
        return std::async(std::launch::async, [&] { return graph.run(); });
    }

    const Estimate either = Estimate(20).on("cpu", 40s).on("opencl", 1s, 10s, 1s);
    std::mutex mutex;
    std::deque<Count> counts;
    std::string notes;
};

TEST_F(Graphs, TheHostsUnitsAreListed) {
    const auto all = units();
    ASSERT_EQ(all.size(), 2U);
    EXPECT_EQ(all[0].slots, 2U);
    EXPECT_EQ(all[1].name, "card");
    EXPECT_THAT(all[1].kinds, ElementsAre(Kind::opencl));
    EXPECT_TRUE(cpu_task([] {}).can_use(all[0]));
    EXPECT_FALSE(cpu_task([] {}).can_use(all[1]));
    EXPECT_FALSE(SampleJob(1).task.can_use(all[1], Options().on("cpu")));
}

TEST_F(Graphs, ADiamondRunsInOrderWithItsSidesTogether) {
    for (const Estimate &estimate : {Estimate(), Estimate().on("cpu", 1s)}) {
        Graph graph;
        std::atomic<int> sides = 0;
        const auto side = [&] {
            note('s')();
            ++sides;
            EXPECT_TRUE(eventually([&] { return sides == 2; }));
        };
        const auto top = add(graph, note('t'), {.estimate = estimate});
        const auto fork = graph.call(note('f'), {top});
        const auto left = add(graph, side, {.after = {fork}, .estimate = estimate});
        const auto right = add(graph, side, {.after = {fork}, .estimate = estimate});
        add(graph, note('b'), {.after = {left, right}});
        EXPECT_EQ(graph.outcome(top).status, Status::waiting);
        const auto summary = graph.run();
        EXPECT_TRUE(summary.ok());
        EXPECT_EQ(summary.finished, 5U);
        EXPECT_EQ(std::exchange(notes, ""), "tfssb");
        EXPECT_TRUE(graph.outcome(left).reports.at(0).scheduled());
    }
}

TEST_F(Graphs, PriorityDecidesAmongReadyTasks) {
    add_unit("single", "cpu", {"--slots", "1"});
    Graph graph;
    for (const unsigned priority : {3, 9, 0, 5}) {
        add(graph, note(static_cast<char>('0' + priority)),
            {.priority = priority, .options = Options().on("single")});
    }
    EXPECT_TRUE(graph.run().ok());
    EXPECT_EQ(notes, "9530");
}

TEST_F(Graphs, TasksWaitAtTheHostLikeAnyOtherAndHideNoTaskForAnotherUnit) {
    host.must({"unit", "set", "card", "--overrun", "wait"});
    // A child that is forked while the driver starts can inherit a held lock, so start it now.
    SampleJob warm_up(1);
    warm_up.task.run(warm_up.state, Options().on("card"));
    hetsched_grant *grant = nullptr;
    ASSERT_EQ(hetsched_acquire("card", &grant), 0);
    Graph graph;
    std::deque<SampleJob> jobs;
    for (int i = 0; i < 5; ++i) {
        SampleJob &job = jobs.emplace_back(3);
        graph.add(job.task, job.state, {.name = "queued", .options = Options().on("card")});
    }
    const auto last = add(graph, [] {});
    auto summary = start(graph);
    std::unique_ptr<hetsched_grant, void (*)(hetsched_grant *)> held(grant, hetsched_release);
    EXPECT_TRUE(eventually([&] { return graph.outcome(last).status == Status::finished; }));
    EXPECT_TRUE(
        eventually([&] { return host.must({"status"}).find("queued") < std::string::npos; }));
    EXPECT_EQ(jobs[0].on_card.steps, 0U);
    held.reset();
    EXPECT_EQ(summary.get().finished, 6U);
}

TEST_F(Graphs, TasksFunctionsAndOtherThreadsAddToARunningGraph) {
    Graph graph;
    std::atomic<bool> added = false;
    const auto first = add(graph, [&] {
        add(graph, [&] { graph.call([&] { add(graph, note('x'), {.estimate = either}); }); });
        EXPECT_TRUE(eventually([&] { return added.load(); }));
    });
    auto summary = start(graph);
    EXPECT_TRUE(eventually([&] {
        const std::lock_guard guard(mutex);
        return notes == "x";
    }));
    add(graph, note('y'), {.after = {first}, .estimate = either});
    added = true;
    EXPECT_EQ(summary.get().finished, 5U);

    graph.call(note('z'), {first});
    EXPECT_EQ(graph.run().finished, 6U);
    EXPECT_EQ(notes, "xyz");
}

TEST_F(Graphs, AFailureCancelsItsDependantsAndNothingElse) {
    for (const Estimate &estimate : {Estimate(), either}) {
        Graph graph;
        const auto bad = add(graph, [] { throw std::domain_error("no data"); },
                             {.name = "read", .estimate = estimate});
        const auto good = add(graph, note('g'), {.estimate = estimate});
        const auto next = add(graph, note('n'), {.after = {good, bad}, .estimate = estimate});
        graph.call(note('l'), {next});
        const auto summary = graph.run();
        EXPECT_FALSE(summary.ok());
        EXPECT_THAT(summary.failed, ElementsAre(bad));
        EXPECT_EQ(summary.cancelled, 2U);
        EXPECT_EQ(summary.reason, "task \"read\" failed: no data");
        EXPECT_EQ(graph.outcome(bad).status, Status::failed);

        const auto late = graph.outcome(add(graph, note('a'), {.after = {good, next}}));
        EXPECT_EQ(late.status, Status::cancelled);
        EXPECT_EQ(late.reason, "task 4 was cancelled because task \"read\" failed: no data");
        EXPECT_THROW(std::rethrow_exception(late.error), std::domain_error);
        EXPECT_EQ(std::exchange(notes, ""), "g");
    }
}

TEST_F(Graphs, ATaskThatNoUnitSuitsFailsWithTheLibrarysReason) {
    Graph graph;
    add(graph, [] {}, {.estimate = either, .options = Options().on("card")});
    graph.call([&] { (void)graph.run(); });
    const auto summary = graph.run();
    ASSERT_EQ(summary.failed.size(), 2U);
    const auto reasons =
        graph.outcome(summary.failed[0]).reason + graph.outcome(summary.failed[1]).reason;
    EXPECT_THAT(reasons, HasSubstr("no code for unit card"));
    EXPECT_THAT(reasons, HasSubstr("already running"));
}

TEST_F(Graphs, MistakesAreRefusedAndAddNothing) {
    Graph graph;
    Graph other;
    const auto own = graph.call([] {});
    const auto refuses = [&](const Graph::Job &job, const std::string &words) {
        EXPECT_THAT(
            [&] {
                add(
                    graph, [] {}, job);
            },
            fails(Errc::usage, words));
    };
    refuses({.after = {own, other.call([] {})}}, "not in this graph");
    refuses({.after = {Graph::Node()}}, "not in this graph");
    refuses({.estimate = Estimate().on("gpu9", 1s)}, "\"gpu9\", which is no kind or unit");
    refuses({.estimate = Estimate().on("cpu", -1s)}, "negative");
    refuses({.estimate = Estimate(0).on("cpu", 1s)}, "0 checkpoints");
    refuses({.priority = 64}, "0 to 63");
    EXPECT_THAT([&] { graph.call(nullptr); }, fails(Errc::usage, "empty function"));
    const auto summary = graph.run();
    EXPECT_TRUE(summary.ok());
    EXPECT_EQ(summary.finished, 1U);
}

TEST_F(Graphs, CancellingSavesRunningTasksAndStartsNoMore) {
    Graph graph;
    SampleJob endless(UINT32_MAX);
    const auto first = graph.add(endless.task, endless.state, {.estimate = either});
    const auto second = add(graph, note('n'), {.after = {first}});
    auto running = start(graph);
    EXPECT_TRUE(eventually([&] { return endless.on_card.steps > 2; }));
    graph.cancel();
    graph.call(note('n'));
    EXPECT_EQ(running.get().finished, 0U);
    EXPECT_EQ(graph.run().cancelled, 3U);
    EXPECT_EQ(graph.outcome(first).status, Status::cancelled);
    EXPECT_EQ(graph.outcome(second).reason, "the graph was cancelled");
    EXPECT_TRUE(endless.state.round > 2 && endless.state.is_right());
    EXPECT_EQ(notes, "");
}

TEST_F(Graphs, ATasksOwnStopWhenCancelsItAndItsDependants) {
    for (const Estimate &estimate : {Estimate(), Estimate(10).on("cpu", 1s)}) {
        Graph graph;
        Count count;
        const auto task = cpu_task([] {}, 10);
        const auto at_three = Options().stop_when([](Progress now) { return now.done == 3; });
        const auto stopped =
            graph.add(task, count, {.name = "solve", .estimate = estimate, .options = at_three});
        const auto next = add(graph, note('n'), {.after = {stopped}, .estimate = estimate});
        add(graph, note('o'), {.estimate = estimate, .options = at_three});
        const auto summary = graph.run();
        EXPECT_EQ(count.steps, 3U);
        EXPECT_EQ(std::exchange(notes, ""), "o");
        EXPECT_EQ(summary.cancelled, 2U);
        EXPECT_TRUE(summary.failed.empty());
        EXPECT_EQ(summary.reason, "task \"solve\" was stopped by its stop_when()");
        EXPECT_EQ(graph.outcome(stopped).status, Status::cancelled);
        EXPECT_FALSE(graph.outcome(stopped).reports.at(0).finished());
        EXPECT_EQ(graph.outcome(next).reason, "task 1 was cancelled because " + summary.reason);

        const auto again = graph.add(task, count, {.estimate = estimate});
        EXPECT_EQ(graph.run().cancelled, 2U);
        EXPECT_EQ(graph.outcome(again).reports.at(0).units().at(0).steps, 7U);
    }
}

TEST_F(Graphs, ATasksOwnCancelWhenEndsItsWait) {
    add_unit("single", "cpu", {"--slots", "1", "--overrun", "wait"});
    hetsched_grant *grant = nullptr;
    ASSERT_EQ(hetsched_acquire("single", &grant), 0);
    const std::unique_ptr<hetsched_grant, void (*)(hetsched_grant *)> held(grant, hetsched_release);
    for (const Estimate &estimate : {Estimate(), Estimate().on("single", 1s)}) {
        Graph graph;
        int asked = 0;
        const auto options = Options().on("single").cancel_when([&] { return ++asked > 3; });
        const auto waiter = add(graph, note('w'), {.estimate = estimate, .options = options});
        graph.call(note('n'), {waiter});
        EXPECT_EQ(graph.run().cancelled, 2U);
        EXPECT_EQ(graph.outcome(waiter).reason, "task 0 was stopped by its cancel_when()");
    }
    EXPECT_EQ(notes, "");
}

TEST_F(Graphs, APlannedMoveWaitsOffItsUnitUntilTheCardIsFree) {
    Graph graph({.replan = false});
    SampleJob first(UINT32_MAX);
    SampleJob second(20);
    first.on_card.step_time = 1ms;
    graph.add(first.task, first.state, {.estimate = either});
    const auto node = graph.add(second.task, second.state, {.estimate = either});
    auto summary = start(graph);
    EXPECT_TRUE(eventually([&] { return graph.outcome(node).reports.size() == 1; }));
    EXPECT_EQ(second.on_card.steps, 0U);
    first.on_card.rounds = 0;
    EXPECT_EQ(summary.get().migrations, 1U);
    EXPECT_EQ(second.on_cpu.steps, 6U);
    EXPECT_EQ(second.on_card.steps, 14U);
    EXPECT_TRUE(second.state.is_right());
}

TEST_F(Graphs, APlannedMoveGoesStraightToAFreeCard) {
    Graph graph({.replan = false});
    SampleJob first(20);
    SampleJob second(20);
    const auto ahead = graph.add(first.task, first.state, {.estimate = either});
    second.task.on_cpu([&](SampleState &state) {
        EXPECT_TRUE(eventually([&] { return graph.outcome(ahead).status == Status::finished; }));
        return Progress{++state.round, 20};
    });
    const auto node = graph.add(second.task, second.state, {.estimate = either});
    EXPECT_EQ(graph.run().migrations, 1U);
    const auto reports = graph.outcome(node).reports;
    ASSERT_EQ(reports.size(), 1U);
    EXPECT_THAT(unit_names(reports[0]), ElementsAre("cpu", "card"));
    EXPECT_EQ(second.on_card.steps, 14U);
}

TEST_F(Graphs, ATaskThatIsSlowerThanItsEstimateReallyMoves) {
    Graph graph;
    SampleJob job(400);
    job.on_cpu.step_time = 100ms;
    graph.add(job.task, job.state, {.estimate = Estimate(400).on("cpu", 100ms).on("card", 1s)});
    const auto summary = graph.run();
    EXPECT_GE(summary.plans, 2U);
    EXPECT_GE(summary.migrations, 1U);
    EXPECT_GT(job.on_card.steps, 300U);
    EXPECT_TRUE(job.state.round == 400 && job.state.is_right());
}

TEST_F(Graphs, ATaskWhosePlannedUnitHasGoneRunsElsewhere) {
    Graph graph;
    SampleJob first(5);
    SampleJob second(5);
    const auto node = graph.add(first.task, first.state, {.estimate = either});
    graph.add(second.task, second.state, {.after = {node}, .estimate = either});
    host.must({"unit", "remove", "card"});
    EXPECT_TRUE(graph.run().ok());
    EXPECT_EQ(first.on_cpu.steps + second.on_cpu.steps, 10U);
}

TEST_F(Graphs, TheExampleFindsTheKnownAnswer) {
    const auto result =
        support::run({support::program("hetsched-collatz")}, {}, 4 * support::default_timeout);
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(result.out, "837799: 524 steps\n");
}

} // namespace
} // namespace hetsched::test
