// SPDX-License-Identifier: MIT
// The batch planners on the CPU.
#include "plan/batch/parallel_for.hpp"
#include "plan/batch/planner.hpp"
#include "support/matrices.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <sstream>

namespace hetsched::test {
namespace {

using namespace plan::batch;

void expect_direct_schedule(const Times &times) {
    for (const Rule rule : rules) {
        EXPECT_TRUE(schedule(rule, times.matrix()) == schedule_directly(rule, times.matrix()))
            << "rule " << static_cast<int>(rule) << ", " << times.tasks << "x" << times.machines;
    }
}

TEST(Batch, EachRuleOnAWorkedExample) {
    const Times times{3, 2, {2, 4, 3, 9, 5, 6}};
    EXPECT_EQ(schedule(Rule::minmin, times.matrix()),
              (Schedule{{0, 0, 0, 2}, {1, 0, 2, 5}, {2, 1, 0, 6}}));
    EXPECT_EQ(schedule(Rule::maxmin, times.matrix()),
              (Schedule{{2, 0, 0, 5}, {1, 0, 5, 8}, {0, 1, 0, 4}}));
    EXPECT_EQ(schedule(Rule::sufferage, times.matrix()),
              (Schedule{{1, 0, 0, 3}, {2, 1, 0, 6}, {0, 0, 3, 5}}));
}

TEST(Batch, TiesGoToTheLowestTaskAndThenTheLowestMachine) {
    const Times times{3, 2, {1, 1, 1, 1, 1, 1}};
    EXPECT_EQ(schedule(Rule::minmin, times.matrix()),
              (Schedule{{0, 0, 0, 1}, {1, 1, 0, 1}, {2, 0, 1, 2}}));
    expect_direct_schedule(times);
}

TEST(Batch, ALongerTaskWinsATieThatRoundingMakes) {
    const Times times{3, 1, {1 + 0x1p-52, 1, 1}};
    EXPECT_EQ(schedule(Rule::minmin, times.matrix()),
              (Schedule{{1, 0, 0, 1}, {0, 0, 1, 2}, {2, 0, 2, 3}}));
}

TEST(Batch, ATaskWithOneMachineSuffersMost) {
    const Times times{2, 2, {1, 1000, 5, cannot_run}};
    EXPECT_EQ(schedule(Rule::sufferage, times.matrix()), (Schedule{{1, 0, 0, 5}, {0, 0, 5, 6}}));
}

TEST(Batch, AgreesWithTheDirectMethodOnAwkwardMatrices) {
    for (unsigned seed = 0; seed < 20 * awkward_styles && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        expect_direct_schedule(awkward(1 + seed * 7 % 150, 1 + seed % 37, seed));
    }
}

TEST(Batch, AgreesWithTheDirectMethodWhereThreadsShareTheWork) {
    expect_direct_schedule(awkward(140, 950, 0));
    expect_direct_schedule(awkward(400, 70, 4));
}

TEST(Batch, AgreesWithTheDirectMethodOnLongRows) {
    for (unsigned seed = 0; seed < 3 * awkward_styles && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        expect_direct_schedule(awkward(seed % 7 == 0 ? 300 : 30, 256 + seed, seed));
    }
}

TEST(Batch, CarriesOnFromAnyStep) {
    for (unsigned seed = 0; seed < 3 * awkward_styles; ++seed) {
        const Times times = awkward(70, 9, seed);
        for (const Rule rule : rules) {
            const Schedule whole = schedule_directly(rule, times.matrix());
            Schedule resumed(whole.begin(), whole.begin() + 1 + std::ptrdiff_t{2} * seed);
            const auto planner = make_planner(rule, times.matrix(), resumed);
            while (resumed.size() < times.tasks) {
                resumed.push_back(planner->next());
            }
            EXPECT_TRUE(resumed == whole) << "seed " << seed;
        }
    }
}

TEST(Batch, GivesThePublishedMakespans) {
    const std::string folder = "../shared/data/batch/";
    std::ifstream expected(folder + "expected.csv");
    std::string line;
    if (!std::getline(expected, line)) {
        GTEST_SKIP() << folder << " is absent";
    }
    int files = 0;
    for (; std::getline(expected, line); ++files) {
        std::ranges::replace(line, ',', ' ');
        std::istringstream fields(line);
        std::string name;
        fields >> name;
        std::ifstream file(folder + name);
        std::vector<double> values(std::istream_iterator<double>(file), {});
        Times times{512, 16, values};
        if (values.size() != times.tasks * times.machines) {
            times = {static_cast<std::size_t>(values.at(0)),
                     static_cast<std::size_t>(values.at(1))};
            std::copy(values.end() - std::ssize(times.values), values.end(), times.values.begin());
        }
        for (const Rule rule : rules) {
            double makespan = 0;
            fields >> makespan;
            const Schedule steps = schedule(rule, times.matrix());
            EXPECT_NEAR(std::ranges::max(steps, {}, &Assignment::finish).finish, makespan, 0.0051)
                << name;
        }
    }
    EXPECT_GT(files, 0);
}

TEST(Batch, RefusesWhatCannotBePlanned) {
    for (const std::size_t at : {0, 6, 8}) {
        for (const double bad : {-1.0, std::nan(""), -cannot_run}) {
            Times times{1, 9};
            times.values[at] = bad;
            EXPECT_THROW(schedule(Rule::minmin, times.matrix()), std::invalid_argument);
        }
    }
    EXPECT_THROW(validate(Times{1, 2, {cannot_run, cannot_run}}.matrix()), std::invalid_argument);
    EXPECT_THROW(validate(Times{1, 0}.matrix()), std::invalid_argument);
    EXPECT_THROW(validate(Times{2, 2, {1, 2, 3}}.matrix()), std::invalid_argument);
    EXPECT_THROW(validate(Times{2, 1, {1e308, 1e308}}.matrix()), std::invalid_argument);
    EXPECT_TRUE(schedule(Rule::sufferage, Times{0, 4}.matrix()).empty());
}

TEST(Batch, ReportsProgressAndCanBeCancelled) {
    const Times times = range_based(150, 4, false);
    std::vector<std::size_t> seen;
    schedule(Rule::maxmin, times.matrix(), [&](std::size_t done, std::size_t total) {
        EXPECT_EQ(total, 150U);
        seen.push_back(done);
    });
    EXPECT_EQ(seen, (std::vector<std::size_t>{64, 128, 150}));
    EXPECT_THROW(schedule(Rule::maxmin, times.matrix(),
                          [](std::size_t, std::size_t) { throw std::runtime_error("enough"); }),
                 std::runtime_error);
}

TEST(ParallelFor, DoesEachItemOnceAndPassesOnAnException) {
    ParallelFor parallel;
    std::vector<int> counts(40);
    for (std::size_t round = 0; round < 40 * counts.size(); ++round) {
        parallel.for_each(round % counts.size(), [&](std::size_t item) { ++counts[item]; });
    }
    for (std::size_t item = 0; item < counts.size(); ++item) {
        EXPECT_EQ(counts[item], 40 * (39 - item));
    }
    EXPECT_THROW(parallel.for_each(9, [](std::size_t) { throw std::bad_alloc(); }), std::bad_alloc);
    EXPECT_NO_THROW(parallel.for_each(9, [](std::size_t) {}));
}

} // namespace
} // namespace hetsched::test
