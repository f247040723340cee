// SPDX-License-Identifier: MIT
// Adding and dispatching empty tasks with two edges each, against oneTBB's flow graph; and how
// the cost of a task grows with its graph.
#include "bench/bench.hpp"

#include <hetsched/graph.hpp>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/task_arena.h>

#include <deque>

namespace hetsched::bench {
namespace {

/// A wavefront: each task waits for the one before it, and for the one a row above.
constexpr std::size_t row = 100;

double ours(std::size_t tasks) {
    std::vector<Graph::Node> nodes(tasks);
    const Time start = now();
    Graph graph;
    for (std::size_t i = 0; i < tasks; ++i) {
        nodes[i] = i < row ? graph.call([] {}) : graph.call([] {}, {nodes[i - 1], nodes[i - row]});
    }
    if (graph.run().finished != tasks) {
        throw std::runtime_error("the graph did not run every task");
    }
    return (now() - start) / one_ns / static_cast<double>(tasks);
}

/// Repeated, so that the process's start-up costs do not count against the small graph.
double ours_when_small() {
    std::vector<double> samples(9);
    std::ranges::generate(samples, [] { return ours(10'000); });
    return percentile(samples, 50);
}

double flow_graph(std::size_t tasks) {
    namespace flow = tbb::flow;
    const Time start = now();
    flow::graph graph;
    std::deque<flow::continue_node<flow::continue_msg>> nodes;
    for (std::size_t i = 0; i < tasks; ++i) {
        nodes.emplace_back(graph, [](flow::continue_msg) {});
        if (i >= row) {
            flow::make_edge(nodes[i - 1], nodes[i]);
            flow::make_edge(nodes[i - row], nodes[i]);
        }
    }
    for (std::size_t i = 0; i < row; ++i) {
        nodes[i].try_put({});
    }
    graph.wait_for_all();
    return (now() - start) / one_ns / static_cast<double>(tasks);
}

/// Each run has a process of its own, so that none inherits another's heap or threads.
double in_child(const std::function<double()> &measure) {
    const Shared<std::array<double, 1>> result;
    const support::Result ended = Process::fork([&] {
                                      result->front() = measure();
                                      return 0;
                                  }).finish();
    if (ended.status != 0) {
        throw std::runtime_error("a run failed: " + ended.err);
    }
    return result->front();
}

void dispatch(const Host & /*host*/, const Record &record) {
    constexpr std::size_t million = 1'000'000;
    const std::array<std::function<double()>, 4> runs{
        [] { return ours(million); }, ours_when_small, [] { return flow_graph(million); },
        [] { return tbb::task_arena(1).execute([] { return flow_graph(million); }); }};
    std::array<std::vector<double>, runs.size()> samples;
    for (int round = 0; round < 5; ++round) {
        for (std::size_t i = 0; i < runs.size(); ++i) {
            samples.at(i).push_back(in_child(runs.at(i)));
        }
    }
    const auto median = [&](std::size_t i) { return percentile(samples.at(i), 50); };
    record("million", {median(0),
                       std::min(median(2), median(3)),
                       "oneTBB's flow graph",
                       "ns",
                       {Target::ratio_at_most, 0.35}});
    record("growth", {median(0), median(1), "10,000 tasks", "ns", {Target::ratio_at_most, 2}});
}

struct Empty {
    void serialize(auto & /*archive*/) {}
};

/// The time for each of the first tasks of a chain in which every other task has an estimate.
double mixed_chain(std::size_t length) {
    constexpr std::size_t timed = 500;
    Graph graph;
    std::vector<Time> starts;
    Task<Empty> task("chain");
    task.on_cpu([&](Empty &) {
        starts.push_back(now());
        if (starts.size() > timed) {
            graph.cancel();
        }
        return Progress{1, 1};
    });
    Empty state;
    const std::array estimates{Estimate(), Estimate().on("cpu", 100us)};
    std::vector<Graph::Node> after;
    for (std::size_t i = 0; i < length; ++i) {
        after = {graph.add(task, state, {.after = after, .estimate = estimates.at(i % 2)})};
    }
    if (const auto summary = graph.run(); starts.size() <= timed) {
        throw std::runtime_error("the chain ended early: " + summary.reason);
    }
    std::vector<double> pairs;
    for (std::size_t i = 2; i <= timed; i += 2) {
        pairs.push_back((starts[i] - starts[i - 2]) / one_us);
    }
    return percentile(pairs, 50) / 2;
}

void chain(const Host &host, const Record &record) {
    host.must({"unit", "add", "cpu", "--kind", "cpu", "--slots", "2"});
    record("", {in_child([] { return mixed_chain(100'000); }),
                in_child([] { return mixed_chain(1'000); }),
                "1,000 tasks",
                "us",
                {Target::ratio_at_most, 2}});
}

std::vector<Benchmark> benchmarks() {
    return {{"graph-dispatch", on_machine, dispatch}, {"graph-mixed-chain", on_machine, chain}};
}

const Suite suite(benchmarks);

} // namespace
} // namespace hetsched::bench
