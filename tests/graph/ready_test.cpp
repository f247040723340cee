// SPDX-License-Identifier: MIT
// The ready queue of a dependency graph.
#include "plan/ready.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace hetsched::plan {
namespace {

using Key = ReadyQueue::Key;
using State = ReadyQueue::State;
using Vertices = std::vector<ReadyQueue::Vertex>;

Vertices drain(ReadyQueue &ready) {
    Vertices order;
    while (const auto vertex = ready.next()) {
        order.push_back(*vertex);
        ready.finish(*vertex);
    }
    return order;
}

/// 0 alone; 1 before 3, 4 and 5; 2 before 6 before 7.
Vertices order_by(Key key) {
    ReadyQueue ready(key);
    const std::vector<Vertices> after{{}, {}, {}, {1}, {1}, {1}, {2}, {6}};
    const std::vector<unsigned> priority{1, 0, 2, 0, 900, 63, 0, 0};
    for (std::size_t i = 0; i < after.size(); ++i) {
        ready.add(after[i], priority[i]);
    }
    ready.measure_heights();
    return drain(ready);
}

TEST(Ready, EachKeyGivesItsOrder) {
    EXPECT_EQ(order_by(Key::arrival), (Vertices{0, 1, 2, 3, 4, 5, 6, 7}));
    EXPECT_EQ(order_by(Key::priority), (Vertices{2, 0, 1, 4, 5, 6, 3, 7}));
    EXPECT_EQ(order_by(Key::depth), (Vertices{0, 1, 3, 4, 5, 2, 6, 7}));
    EXPECT_EQ(order_by(Key::successors), (Vertices{1, 2, 6, 0, 3, 4, 5, 7}));
    EXPECT_EQ(order_by(Key::height), (Vertices{2, 1, 6, 0, 3, 4, 5, 7}));
}

TEST(Ready, HeightsAboveTheKeysStillDiffer) {
    ReadyQueue ready(Key::height);
    ReadyQueue::Vertex taller = 0;
    for (const int length : {200, 400}) {
        ReadyQueue::Vertex last = taller = ready.add();
        for (int i = 1; i < length; ++i) {
            last = ready.add(Vertices{last});
        }
    }
    ready.measure_heights();
    EXPECT_EQ(ready.next(), taller);
}

TEST(Ready, AFailureCancelsAChainOfAnyLengthAndWhatIsAddedToIt) {
    ReadyQueue ready;
    const auto first = ready.add();
    const auto other = ready.add();
    auto last = first;
    for (int i = 0; i < 200'000; ++i) {
        last = ready.add(Vertices{last, other});
    }
    EXPECT_EQ(ready.fail(first).size(), 200'000U);
    EXPECT_EQ(ready.state(ready.add(Vertices{other, last})), State::cancelled);
    EXPECT_EQ(drain(ready), Vertices{other});
    EXPECT_EQ(ready.open(), 0U);
}

TEST(Ready, RefusesAnEdgeFromAVertexThatDoesNotExist) {
    ReadyQueue ready;
    ready.add();
    EXPECT_THROW(ready.add(Vertices{0, 1}), std::out_of_range);
    EXPECT_THROW(ready.add({}, 0, ReadyQueue::most_lanes), std::out_of_range);
    EXPECT_EQ(drain(ready), Vertices{0});
}

TEST(Ready, AlwaysGivesAVertexWithMostSuccessorsWhileTheGraphGrows) {
    std::mt19937 random(1);
    ReadyQueue ready(Key::successors);
    std::vector<Vertices> after;
    std::vector<unsigned> successors;
    Vertices taken;
    const auto can_start = [&](ReadyQueue::Vertex vertex) {
        return std::ranges::all_of(after[vertex],
                                   [&](auto from) { return ready.state(from) == State::finished; });
    };
    while (after.size() < 400 || ready.open() != 0) {
        const unsigned lane = random() % 2;
        if (after.size() < 400 && random() % 2 == 0) {
            Vertices edges(after.empty() ? 0 : random() % 3);
            for (auto &from : edges) {
                ++successors[from = random() % after.size()];
            }
            ready.add(edges, 0, lane);
            after.push_back(edges);
            successors.push_back(0);
        } else if (!taken.empty() && random() % 2 == 0) {
            std::swap(taken[random() % taken.size()], taken.back());
            ready.finish(taken.back());
            taken.pop_back();
        } else {
            std::optional<unsigned> most;
            for (ReadyQueue::Vertex vertex = 0; vertex < after.size(); ++vertex) {
                if (ready.state(vertex) < State::taken && ready.lane(vertex) == lane &&
                    can_start(vertex)) {
                    most = std::max(most.value_or(0), successors[vertex]);
                }
            }
            const auto vertex = ready.next(lane);
            ASSERT_EQ(vertex.has_value(), most.has_value());
            if (vertex) {
                ASSERT_TRUE(can_start(*vertex) && ready.lane(*vertex) == lane);
                ASSERT_EQ(successors[*vertex], most);
                taken.push_back(*vertex);
            }
        }
    }
}

} // namespace
} // namespace hetsched::plan
