// SPDX-License-Identifier: MIT
// Following and remaking plans, with a made-up clock.
#include "graph/follower.hpp"

#include <gtest/gtest.h>

#include <random>

namespace hetsched::detail {
namespace {

using plan::Cost;
using State = plan::Ready::State;
using Costs = std::vector<Cost>;

/// Stands in for GraphRunner and the library.
class World {
  public:
    struct Task {
        Costs real;
        unsigned steps = 20;
        bool fails = false;
        unsigned done = 0;
        std::vector<unsigned> units{}; ///< of each step
        double start = -1;
        double finish = -1;
    };

    explicit World(std::vector<unsigned> slots, bool replan = true)
        : follower(ready, slots, replan), free_(std::move(slots)) {}

    /// With no estimate, it is a function, or a task outside the plan, that takes `real[0]`.
    Vertex add(const Task &task, const Costs &estimate, const std::vector<Vertex> &after = {},
               std::uint32_t checkpoints = 20, unsigned lane = function_lane) {
        const Vertex vertex = ready.add(after, 0, estimate.empty() ? lane : 1);
        tasks.push_back(task);
        if (!estimate.empty() && ready.state(vertex) != State::cancelled) {
            follower.add(vertex, estimate, checkpoints);
        }
        return vertex;
    }

    /// Returns false when nothing is left to happen.
    bool advance() {
        if (follower.wants_review(now)) {
            follower.review(now);
        }
        while (const auto launch = follower.next(now)) {
            if (ready.state(launch->task) == State::ready) {
                ready.take(launch->task);
                tasks[launch->task].start = now;
            }
            arrive(launch->task, launch->unit, 0);
        }
        for (const unsigned lane : {function_lane, 2U}) {
            while (const auto vertex = ready.next(lane)) {
                tasks[*vertex].start = now;
                events_.emplace(now + tasks[*vertex].real[0].compute, [=, this] { end(*vertex); });
            }
        }
        if (events_.empty()) {
            return false;
        }
        const auto event = events_.extract(events_.begin());
        now = event.key();
        event.mapped()();
        return true;
    }

    double run() {
        while (advance()) {
        }
        EXPECT_EQ(ready.open(), 0U);
        return now;
    }

    plan::Ready ready;
    Follower follower;
    std::deque<Task> tasks;
    double now = 0;

  private:
    void arrive(Vertex vertex, unsigned unit, double delay) {
        EXPECT_GT(free_[unit]--, 0U);
        step(vertex, unit, delay + tasks[vertex].real[unit].init);
    }

    void step(Vertex vertex, unsigned unit, double delay) {
        Task &task = tasks[vertex];
        const Cost cost = task.real[unit];
        const double save = task.done + 1 == task.steps ? cost.fini : 0;
        events_.emplace(now + delay + cost.compute / task.steps + save, [=, this, &task] {
            task.units.push_back(unit);
            if (++task.done == task.steps) {
                ++free_[unit];
                return end(vertex);
            }
            const auto next = follower.stepped(vertex, {task.done, task.steps}, now);
            if (next == unit) {
                return step(vertex, unit, 0);
            }
            ++free_[unit];
            if (next) {
                return arrive(vertex, *next, cost.fini);
            }
            events_.emplace(now + cost.fini, [=, this] { follower.paused(vertex); });
        });
    }

    void end(Vertex vertex) {
        tasks[vertex].finish = now;
        if (tasks[vertex].fails) {
            for (const Vertex cancelled : ready.fail(vertex)) {
                follower.forget(cancelled, now);
            }
        } else {
            ready.finish(vertex);
        }
        follower.forget(vertex, now);
    }

    std::vector<unsigned> free_;
    std::multimap<double, std::function<void()>> events_;
};

const Costs either{{0, 40, 0}, {1, 10, 1}};

TEST(Follower, ATaskStartsOnTheCpuAndMovesWhenTheGpuIsFree) {
    World world({1, 1});
    world.add({either}, either);
    world.add({either}, either);
    EXPECT_EQ(world.run(), 12 + 1 + 14 * 0.5 + 1);
    std::vector<unsigned> units(20, 1);
    std::fill_n(units.begin(), 6, 0);
    EXPECT_EQ(world.tasks[1].units, units);
    EXPECT_EQ(world.follower.plans(), 1U);
}

TEST(Follower, ATaskThatIsSlowerThanItsEstimateIsMoved) {
    const Costs hopeful{{0, 5, 0}, {1, 10, 1}};
    World world({1, 1});
    world.add({either}, hopeful);
    EXPECT_LE(world.run(), 3 * 2 + 12);
    EXPECT_EQ(world.follower.plans(), 2U);

    World stubborn({1, 1}, false);
    stubborn.add({either}, hopeful);
    EXPECT_EQ(stubborn.run(), 40);
}

TEST(Follower, ATaskStaysIfMovingWouldCostMoreThanItSaves) {
    const Costs real{{0, 12, 0}, {9, 4, 1}};
    World world({1, 1});
    world.add({real}, {{0, 5, 0}, real[1]});
    EXPECT_NEAR(world.run(), 12, 1e-9);
    EXPECT_EQ(world.follower.plans(), 1U);
}

TEST(Follower, ATaskThatIsSilentForTooLongLosesTheQueueBehindIt) {
    const Costs estimate{{0, 1, 0}, {0, 10, 0}};
    World world({1, 1});
    world.add({{{0, 500, 0}, {}}, 1}, {{0, 8, 0}, {}}, {}, 1);
    world.add({estimate, 1}, estimate, {}, 1);
    world.follower.review(0);
    ASSERT_TRUE(world.follower.next(0));
    EXPECT_FALSE(world.follower.next(0));
    EXPECT_FALSE(world.follower.wants_review(8));
    EXPECT_TRUE(world.follower.wants_review(20));
    world.follower.review(20);
    EXPECT_EQ(world.follower.next(20).value_or(Follower::Launch{}).unit, 1U);
}

TEST(Follower, LearnsThatAUnitIsSlowForEveryTask) {
    World world({1, 1});
    Vertex last = 0;
    for (int i = 0; i < 8; ++i) {
        last = world.add({{{0, 10, 0}, {0, 2, 0}}, 1}, {{0, 1, 0}, {0, 2, 0}},
                         std::vector<Vertex>(i == 0 ? 0 : 1, last), 1);
    }
    EXPECT_EQ(world.run(), 2 * 10 + 6 * 2);
}

TEST(Follower, KeepsNoSeatForATaskThatWaitsForOneWithoutAnEstimate) {
    const Costs one{{0, 1, 0}};
    World world({1});
    const Vertex unknown = world.add({{{0, 100, 0}}}, {}, {}, 1, 2);
    world.add({{{0, 5, 0}}}, {{0, 5, 0}}, {unknown});
    const Vertex free = world.add({one}, one);
    EXPECT_NEAR(world.run(), 105, 1e-9);
    EXPECT_EQ(world.tasks[free].start, 0);
}

TEST(Follower, PlansALongChainInParts) {
    const Costs one{{0, 1, 0}};
    World world({1}, false);
    Vertex last = world.add({one, 1}, one, {}, 1);
    for (int i = 1; i < 2500; ++i) {
        last = world.add({one, 1}, one, {last}, 1);
    }
    EXPECT_EQ(world.run(), 2500);
    EXPECT_EQ(world.follower.plans(), 2U);
}

TEST(Follower, GrowingGraphsWithWrongEstimatesAndFailuresAlwaysEndInOrder) {
    std::size_t moved = 0;
    for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        const auto below = [&](std::size_t end) { return static_cast<unsigned>(random() % end); };
        World world({1 + below(3), 1, 1}, seed % 5 != 0);
        std::vector<std::vector<Vertex>> after;
        const auto add = [&] {
            World::Task task{{}, 1 + below(12), below(25) == 0};
            Costs estimate;
            for (int unit = 0; unit < 3; ++unit) {
                const bool runs = unit == 0 || below(4) != 0;
                const Cost cost{0.1 * below(4),
                                below(30) + std::array{plan::never, 0.0}[runs ? 1 : 0],
                                0.1 * below(4)};
                estimate.push_back(cost);
                task.real.push_back({cost.init, cost.compute * (0.2 + 0.2 * below(12)), cost.fini});
            }
            auto &edges = after.emplace_back(after.empty() ? 0 : below(3));
            std::ranges::generate(edges, [&] { return below(after.size() - 1); });
            world.add(task, below(5) == 0 ? Costs{} : estimate, edges, 1 + below(30), 2 * below(2));
        };
        while (after.size() < 25) {
            if (after.size() < 12 || !world.advance() || below(8) == 0) {
                add();
            }
        }
        world.run();
        for (Vertex vertex = 0; vertex < after.size(); ++vertex) {
            const World::Task &task = world.tasks[vertex];
            EXPECT_EQ(task.start < 0, world.ready.state(vertex) == State::cancelled);
            for (const Vertex from : after[vertex]) {
                EXPECT_TRUE(task.start < 0 || (world.ready.state(from) == State::finished &&
                                               world.tasks[from].finish <= task.start));
            }
            moved +=
                std::ranges::adjacent_find(task.units, std::not_equal_to()) != task.units.end();
        }
    }
    EXPECT_GT(moved, 50U);
}

} // namespace
} // namespace hetsched::detail
