// SPDX-License-Identifier: MIT
// Executing and updating plans, with a simulated clock.
#include "graph/plan_executor.hpp"

#include <gtest/gtest.h>

#include <random>

namespace hetsched::detail {
namespace {

using plan::Cost;
using State = plan::ReadyQueue::State;
using Costs = std::vector<Cost>;

/// Simulates GraphRunner and the runtime.
class Simulator {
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

    explicit Simulator(std::vector<unsigned> slots, bool replan = true)
        : executor(ready, slots, replan), free_(std::move(slots)) {}

    /// With no estimate, it is a function, or a task outside the plan, that takes `real[0]`.
    Vertex add(const Task &task, const Costs &estimate, const std::vector<Vertex> &after = {},
               std::uint32_t checkpoints = 20, unsigned lane = function_lane) {
        const Vertex vertex = ready.add(after, 0, estimate.empty() ? lane : 1);
        tasks.push_back(task);
        if (!estimate.empty() && ready.state(vertex) != State::cancelled) {
            executor.add(vertex, estimate, checkpoints);
        }
        return vertex;
    }

    /// Returns false when nothing is left to happen.
    bool advance() {
        if (executor.needs_plan_update(now)) {
            executor.update_plan(now);
        }
        while (const auto launch = executor.next(now)) {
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

    plan::ReadyQueue ready;
    PlanExecutor executor;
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
            const auto next = executor.stepped(vertex, {task.done, task.steps}, now);
            if (next == unit) {
                return step(vertex, unit, 0);
            }
            ++free_[unit];
            if (next) {
                return arrive(vertex, *next, cost.fini);
            }
            events_.emplace(now + cost.fini, [=, this] { executor.paused(vertex); });
        });
    }

    void end(Vertex vertex) {
        tasks[vertex].finish = now;
        if (tasks[vertex].fails) {
            for (const Vertex cancelled : ready.fail(vertex)) {
                executor.forget(cancelled, now);
            }
        } else {
            ready.finish(vertex);
        }
        executor.forget(vertex, now);
    }

    std::vector<unsigned> free_;
    std::multimap<double, std::function<void()>> events_;
};

const Costs either{{0, 40, 0}, {1, 10, 1}};

TEST(PlanExecutor, ATaskStartsOnTheCpuAndMovesWhenTheGpuIsFree) {
    Simulator simulator({1, 1});
    simulator.add({either}, either);
    simulator.add({either}, either);
    EXPECT_EQ(simulator.run(), 12 + 1 + 14 * 0.5 + 1);
    std::vector<unsigned> units(20, 1);
    std::fill_n(units.begin(), 6, 0);
    EXPECT_EQ(simulator.tasks[1].units, units);
    EXPECT_EQ(simulator.executor.plans(), 1U);
}

TEST(PlanExecutor, ATaskThatIsSlowerThanItsEstimateIsMoved) {
    const Costs too_low{{0, 5, 0}, {1, 10, 1}};
    Simulator simulator({1, 1});
    simulator.add({either}, too_low);
    EXPECT_LE(simulator.run(), 3 * 2 + 12);
    EXPECT_EQ(simulator.executor.plans(), 2U);

    Simulator without_replanning({1, 1}, false);
    without_replanning.add({either}, too_low);
    EXPECT_EQ(without_replanning.run(), 40);
}

TEST(PlanExecutor, ATaskStaysIfMovingWouldCostMoreThanItSaves) {
    const Costs real{{0, 12, 0}, {9, 4, 1}};
    Simulator simulator({1, 1});
    simulator.add({real}, {{0, 5, 0}, real[1]});
    EXPECT_NEAR(simulator.run(), 12, 1e-9);
    EXPECT_EQ(simulator.executor.plans(), 1U);
}

TEST(PlanExecutor, ATaskThatIsSilentForTooLongLosesTheQueueBehindIt) {
    const Costs estimate{{0, 1, 0}, {0, 10, 0}};
    Simulator simulator({1, 1});
    simulator.add({{{0, 500, 0}, {}}, 1}, {{0, 8, 0}, {}}, {}, 1);
    simulator.add({estimate, 1}, estimate, {}, 1);
    simulator.executor.update_plan(0);
    ASSERT_TRUE(simulator.executor.next(0));
    EXPECT_FALSE(simulator.executor.next(0));
    EXPECT_FALSE(simulator.executor.needs_plan_update(8));
    EXPECT_TRUE(simulator.executor.needs_plan_update(20));
    simulator.executor.update_plan(20);
    EXPECT_EQ(simulator.executor.next(20).value_or(PlanExecutor::Launch{}).unit, 1U);
}

TEST(PlanExecutor, LearnsThatAUnitIsSlowForEveryTask) {
    Simulator simulator({1, 1});
    Vertex last = 0;
    for (int i = 0; i < 8; ++i) {
        last = simulator.add({{{0, 10, 0}, {0, 2, 0}}, 1}, {{0, 1, 0}, {0, 2, 0}},
                             std::vector<Vertex>(i == 0 ? 0 : 1, last), 1);
    }
    EXPECT_EQ(simulator.run(), 2 * 10 + 6 * 2);
}

TEST(PlanExecutor, KeepsNoSlotForATaskThatWaitsForOneWithoutAnEstimate) {
    const Costs one{{0, 1, 0}};
    Simulator simulator({1});
    const Vertex unknown = simulator.add({{{0, 100, 0}}}, {}, {}, 1, 2);
    simulator.add({{{0, 5, 0}}}, {{0, 5, 0}}, {unknown});
    const Vertex free = simulator.add({one}, one);
    EXPECT_NEAR(simulator.run(), 105, 1e-9);
    EXPECT_EQ(simulator.tasks[free].start, 0);
}

TEST(PlanExecutor, PlansALongChainInParts) {
    const Costs one{{0, 1, 0}};
    Simulator simulator({1}, false);
    Vertex last = simulator.add({one, 1}, one, {}, 1);
    for (int i = 1; i < 2500; ++i) {
        last = simulator.add({one, 1}, one, {last}, 1);
    }
    EXPECT_EQ(simulator.run(), 2500);
    EXPECT_EQ(simulator.executor.plans(), 2U);
}

TEST(PlanExecutor, TheWorkForAMixedChainIsLinearInItsLength) {
    constexpr unsigned length = 3000;
    const Costs one{{0, 1, 0}};
    // Tasks with estimates take turns with tasks without, and then with functions too.
    for (const unsigned period : {2, 3}) {
        Simulator simulator({1});
        std::vector<Vertex> after;
        for (unsigned i = 0; i < length; ++i) {
            after = {simulator.add({one, 1}, i % period == period - 1 ? one : Costs{}, after, 1,
                                   i % period == 0 ? 2 : function_lane)};
        }
        EXPECT_EQ(simulator.run(), length);
        EXPECT_LT(simulator.executor.visited(), 5 * length);
    }
}

TEST(PlanExecutor, ATaskThatHasStartedStaysInAFullPlan) {
    const Costs one{{0, 1, 0}};
    Simulator simulator({2}, false);
    const Vertex unknown = simulator.add({one}, {}, {}, 1, 2);
    for (int i = 0; i < 2100; ++i) {
        simulator.add({one, 1}, one, {unknown}, 1);
    }
    const Costs longer{{0, 100, 0}};
    const Vertex last = simulator.add({longer}, longer);
    EXPECT_NEAR(simulator.run(), (2100 + 100 + 1) / 2.0, 1);
    EXPECT_EQ(simulator.tasks[last].finish, 100);
}

TEST(PlanExecutor, GrowingGraphsWithWrongEstimatesAndFailuresAlwaysEndInOrder) {
    std::size_t moved = 0;
    for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        const auto below = [&](std::size_t end) { return static_cast<unsigned>(random() % end); };
        Simulator simulator({1 + below(3), 1, 1}, seed % 5 != 0);
        std::vector<std::vector<Vertex>> after;
        const auto add = [&] {
            Simulator::Task task{{}, 1 + below(12), below(25) == 0};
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
            simulator.add(task, below(5) == 0 ? Costs{} : estimate, edges, 1 + below(30),
                          2 * below(2));
        };
        while (after.size() < 25) {
            if (after.size() < 12 || !simulator.advance() || below(8) == 0) {
                add();
            }
        }
        simulator.run();
        for (Vertex vertex = 0; vertex < after.size(); ++vertex) {
            const Simulator::Task &task = simulator.tasks[vertex];
            EXPECT_EQ(task.start < 0, simulator.ready.state(vertex) == State::cancelled);
            for (const Vertex from : after[vertex]) {
                EXPECT_TRUE(task.start < 0 || (simulator.ready.state(from) == State::finished &&
                                               simulator.tasks[from].finish <= task.start));
            }
            moved +=
                std::ranges::adjacent_find(task.units, std::not_equal_to()) != task.units.end();
        }
    }
    EXPECT_GT(moved, 50U);
}

} // namespace
} // namespace hetsched::detail
