// SPDX-License-Identifier: MIT
// A graph that finds the number below a million with the longest Collatz sequence. Eight searches
// follow a plan; a function joins their results, and adds one more node while the graph runs.
#include <hetsched/graph.hpp>

#include <algorithm>
#include <iostream>

using namespace std::chrono_literals;

constexpr unsigned block = 5'000; // numbers in a step
constexpr unsigned blocks = 25;   // steps in a search

struct Search {
    unsigned first = 0, done = 0, number = 0, length = 0;
    void serialize(auto &archive) { archive(first, done, number, length); }

    [[nodiscard]] unsigned next() const { return first + done * block; }

    hetsched::Progress take(const std::vector<unsigned> &lengths) {
        if (const auto best = std::ranges::max_element(lengths); *best > length) {
            number = next() + static_cast<unsigned>(best - lengths.begin());
            length = *best;
        }
        return {++done, blocks};
    }
};

hetsched::Task<Search> search_task() {
    hetsched::Task<Search> task;
    task.on_cpu([](Search &s) {
        std::vector<unsigned> lengths(block);
        for (unsigned i = 0; i < block; ++i) {
            for (std::uint64_t n = s.next() + i; n > 1; ++lengths[i]) {
                n = n % 2 != 0 ? 3 * n + 1 : n / 2;
            }
        }
        return s.take(lengths);
    });
    task.on_opencl(
        R"(kernel void measure(uint first, global uint *lengths) {
               uint length = 0;
               for (ulong n = first + get_global_id(0); n > 1; ++length)
                   n = n % 2 ? 3 * n + 1 : n / 2;
               lengths[get_global_id(0)] = length;
           })",
        [](auto &device, const Search &) { return device.template allocate<unsigned>(block); },
        [](auto &device, Search &s, auto &buffer) {
            std::vector<unsigned> lengths(block);
            device.launch("measure", block, s.next(), buffer);
            buffer.read(lengths);
            return s.take(lengths);
        },
        [](auto &, Search &, auto &) {});
    return task;
}

int main() {
    const auto task = search_task();
    const auto estimate = hetsched::Estimate(blocks).on("cpu", 80ms).on("opencl", 2ms, 40ms, 0ms);

    hetsched::Graph graph;
    std::vector<Search> searches(8);
    std::vector<hetsched::Graph::Node> nodes;
    for (unsigned i = 0; i < searches.size(); ++i) {
        searches[i].first = i * blocks * block;
        nodes.push_back(graph.add(task, searches[i],
                                  {.name = "search " + std::to_string(i), .estimate = estimate}));
    }
    graph.call(
        [&] {
            const Search best = std::ranges::max(searches, {}, &Search::length);
            graph.call([best] { std::cout << best.number << ": " << best.length << " steps\n"; });
        },
        nodes);

    const auto summary = graph.run();
    for (const auto node : nodes) {
        std::cerr << "search " << node.index() << ':';
        for (const auto &report : graph.outcome(node).reports) {
            for (const auto &unit : report.units()) {
                std::cerr << ' ' << unit.name << " (" << unit.steps << " steps)";
            }
        }
        std::cerr << '\n';
    }
    std::cerr << summary.plans << " plans, " << summary.migrations << " migrations\n";
    if (!summary.ok()) {
        std::cerr << summary.reason << '\n';
        return 1;
    }
}
