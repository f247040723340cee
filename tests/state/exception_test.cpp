// SPDX-License-Identifier: MIT
// What a run that ends by an exception leaves in its state file.
#include "state/fixture.hpp"

namespace hetsched::test {
namespace {

struct Thrown : WithStateFile {
    void expect_throw(SampleState &state, const Options &options) {
        EXPECT_THROW(task.run(state, options), std::domain_error);
        EXPECT_EQ(host.state(getpid()), "");
    }

    /// In-place code that spoils the state and throws, once `fails_now` is true.
    void fail_in_place_when(const std::function<bool(const SampleState &)> &fails_now) {
        task.on_cpu([=, this](SampleState &state) {
            if (fails_now(state)) {
                state.cells.front() ^= 1;
                throw std::domain_error("mine");
            }
            for (std::uint32_t i = 0; i < state.cells.size(); ++i) {
                state.cells[i] = state.cells[i] * 69069 + i + state.round;
            }
            return Progress{++state.round, controls.rounds};
        });
    }
};

TEST_F(Thrown, BetweenStepsItKeepsEveryStep) {
    add_unit("card", "opencl");
    add_opencl_code(task, controls);
    SampleState state;
    std::uint64_t round = 0;
    for (const char *unit : {"cpu", "card", "cpu"}) {
        round += 7;
        expect_throw(state, until(0).on(unit).stop_when([&](Progress at) {
            return at.done == round ? throw std::domain_error("cancelled") : false;
        }));
        EXPECT_TRUE(state.is_right());
        add_in_place_code(task, controls);
    }
    EXPECT_EQ(run_until(100), 21);
}

TEST_F(Thrown, AHalfFinishedStepIsNeverSaved) {
    run_until(5);
    fail_in_place_when([](const SampleState &state) { return state.round == 9; });
    SampleState state;
    expect_throw(state, until(100));
    EXPECT_TRUE(state.is_right());
    add_in_place_code(task, controls);
    EXPECT_GE(run_until(100), 5);
}

TEST_F(Thrown, InPlaceASmallStateLosesOnlyItsLatestSteps) {
    fail_in_place_when([](const SampleState &state) {
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
        return state.round == 25;
    });
    SampleState state;
    expect_throw(state, until(100));
    add_in_place_code(task, controls);
    EXPECT_GT(run_until(100), 0);
}

TEST_F(Thrown, AFailedSaveHidesNeitherTheFirstExceptionNorTheLastCopy) {
    task.on_cpu([](const SampleState &) { return 0; },
                [](SampleState &state, int) {
                    return Progress{++state.round, 100};
                },
                [](SampleState &, int) { throw 7; });
    SampleState state;
    expect_throw(state,
                 until(0).stop_when([](Progress) -> bool { throw std::domain_error("mine"); }));
    EXPECT_EQ(state.round, 0);
}

TEST_F(Thrown, ALargeStateGoesBackToItsFile) {
    SampleState state;
    state.cells.resize(5 << 20);
    add_in_place_code(task, controls);
    task.run(state, until(1));
    SampleState expected = state;
    task.run(expected, until(3).state_file(""));

    fail_in_place_when([](const SampleState &now) { return now.round == 2; });
    expect_throw(state, until(3));
    add_in_place_code(task, controls);
    task.run(state, until(3));
    EXPECT_TRUE(state.cells == expected.cells);
}

TEST_F(Thrown, AFailedStepOnTheOnlyUnitKeepsTheWorkUpToTheLastCopy) {
    controls.rounds = UINT32_MAX;
    task.on_cpu([&](const SampleState &) { return ++controls.loads; },
                [&](SampleState &state, int load) {
                    if (load == 2) {
                        state.cells.clear();
                        throw std::domain_error("mine");
                    }
                    std::this_thread::sleep_for(std::chrono::milliseconds(5));
                    return Progress{++state.round, controls.rounds};
                },
                [](SampleState &, int) {});
    SampleState state;
    expect_throw(state, until(UINT32_MAX).save_every(std::chrono::hours(1)));
    ASSERT_GT(state.round, 0);

    SampleState resumed;
    task.run(resumed, until(0));
    EXPECT_EQ(resumed.round, state.round + 1);
    EXPECT_EQ(resumed.cells.size(), 64);
}

TEST_F(Thrown, AFailedLoadKeepsTheWorkOfTheUnitBefore) {
    add_unit("card", "opencl");
    task.on_opencl(
        "kernel void none() {}",
        [](opencl::Device &, const SampleState &) -> int { throw std::domain_error("mine"); },
        [](opencl::Device &, SampleState &, int) { return Progress{}; },
        [](opencl::Device &, SampleState &, int) {});
    SampleState state;
    expect_throw(state, until(100).steer([](Progress at, std::string_view) {
        return at.done < 12 ? "cpu" : "card";
    }));
    host.must({"unit", "remove", "card"});
    EXPECT_EQ(run_until(100), 12);
}

} // namespace
} // namespace hetsched::test
