// SPDX-License-Identifier: MIT
// The simulated card's rules, on a clock that the test moves.
#include "cuda/double/card/model.hpp"

#include <gtest/gtest.h>

#include <memory>
#include <random>

namespace cuda_double::card {
namespace {

using namespace std::chrono_literals;
using Spin = Kernel::Spin;

/// Slices of 2 ms, switches of 100 us, and an idle wait of 300 us. Stream N is context N's.
struct CardModel : testing::Test {
    CardModel() { model->start({}, {}); }

    int add(int card = 0) const { return model->open_stream(model->open_context(card, 0, 0)); }

    Point launch(int stream, const Kernel &kernel, Time at = {}, Point after = {}) const {
        return model->submit(stream, {kernel, at, after});
    }

    /// In microseconds; -1 if it has not ended within ten seconds.
    [[nodiscard]] long end_of(Point point) const {
        return model->advance(10s, point) ? model->time_of(point) / 1us : -1;
    }

    [[nodiscard]] const Usage &usage(int context) const { return model->context(context).usage; }

    std::unique_ptr<Model> model = std::make_unique<Model>();
};

TEST_F(CardModel, AloneKernelsRunBackToBackAndNotBeforeTheirLaunch) {
    const int a = add();
    launch(a, {5ms});
    EXPECT_EQ(end_of(launch(a, {5ms})), 10'000);
    EXPECT_EQ(end_of(launch(a, {1ms}, 20ms)), 21'000);
    EXPECT_EQ(usage(a).computing, 11ms);
    EXPECT_EQ(usage(a).kernels, 3);
    EXPECT_EQ(usage(a).switches, 0);
}

TEST_F(CardModel, ContextsTakeSlicesInTurnInsideTheirKernels) {
    const std::array ends{launch(add(), {3ms}), launch(add(), {3ms}), launch(add(), {3ms})};
    EXPECT_EQ(end_of(ends[0]), 3 * 2100 + 1000);
    EXPECT_EQ(end_of(ends[1]), 7300 + 300 + 100 + 1000);
    EXPECT_EQ(end_of(ends[2]), 8700 + 300 + 100 + 1000);
    EXPECT_EQ(usage(0).computing, 3ms);
}

TEST_F(CardModel, AnIdleContextIsKeptButNeverBeyondItsSlice) {
    const int a = add();
    const int b = add();
    launch(a, {1ms});
    const Point kept = launch(a, {700us}, 1200us);
    const Point other = launch(b, {1ms});
    EXPECT_EQ(end_of(kept), 1900);
    EXPECT_EQ(end_of(other), 2000 + 100 + 1000);
}

TEST_F(CardModel, ANewcomerWaitsForTheRestOfTheSlice) {
    launch(add(), {1s});
    EXPECT_EQ(end_of(launch(add(), {10us}, 100500us)), 102'000 + 100 + 10);
}

TEST_F(CardModel, CardsRunSideBySideAndStreamsWaitForEachOther) {
    const Point first = launch(add(0), {5ms});
    const int b = add(1);
    EXPECT_EQ(end_of(launch(b, {1ms})), 1000);
    EXPECT_EQ(end_of(launch(b, {1ms}, {}, first)), 6000);
}

TEST_F(CardModel, AKernelThatWaitsForTheHostBlocksOnlyItsStream) {
    const int a = add();
    launch(a, {{}, Spin::for_host, 1, 0, 100ms});
    const Point behind = launch(a, {1ms});
    EXPECT_EQ(end_of(launch(model->open_stream(a), {1ms})), 1000);
    model->set_flag(a, 1, 30ms);
    EXPECT_EQ(end_of(behind), 31'000);
    EXPECT_EQ(usage(a).spinning, 29ms);
    EXPECT_EQ(usage(a).timeouts, 0);

    EXPECT_EQ(end_of(launch(a, {{}, Spin::for_host, 2, 0, 100ms})), 131'000);
    EXPECT_EQ(usage(a).timeouts, 1);
}

TEST_F(CardModel, ARankSpinsThroughItsSliceForAPeerOnTheSameCard) {
    const Kernel meet{10us, Spin::for_peers, 7, 2};
    const Point first = launch(add(), meet);
    EXPECT_EQ(end_of(launch(add(), meet)), 2110);
    EXPECT_EQ(end_of(first), 2110 + 300 + 100 + 10);
}

TEST_F(CardModel, RanksOnTwoCardsMeetOnceForEachStep) {
    const Kernel meet{10us, Spin::for_peers, 7, 2};
    const int a = add(0);
    const Point first = launch(a, meet);
    const Point second = launch(a, meet);
    launch(add(1), meet, 5ms);
    EXPECT_EQ(end_of(first), 5010);
    EXPECT_EQ(end_of(second), -1);
}

TEST_F(CardModel, AClosedContextLeavesTheCardAndItsRoom) {
    const int a = add();
    launch(a, {1h});
    const Point other = launch(add(), {1ms});
    model->advance(1ms);
    model->close_context(a);
    EXPECT_EQ(end_of(other), 2000);
    for (int i = 0; i < 2 * most_streams; ++i) {
        const int context = model->open_context(0, 0, 0);
        ASSERT_NE(end_of(launch(model->open_stream(context), {1us})), -1);
        model->close_context(context);
    }
}

TEST_F(CardModel, AWaiterGetsTheCardInAGapBeforeALaterLaunch) {
    const int a = add(), b = add();
    launch(a, {100us});
    launch(a, {1ms}, 900us);
    const Point waited = launch(b, {100us});
    ASSERT_FALSE(model->advance(50us, waited));
    EXPECT_EQ(model->earliest(waited), 600us);
    EXPECT_EQ(end_of(waited), 600);
}

TEST_F(CardModel, AWaiterIsNeverToldToSleepPastItsKernel) {
    std::minstd_rand chance(testing::UnitTest::GetInstance()->random_seed());
    const std::array streams{add(), add(), add()};
    Time now{};
    for (int round = 0; round < 2000; ++round) {
        Point last;
        for (int i = 0; i < 3; ++i) {
            last = launch(streams.at(chance() % 3), {chance() % 1500 * 1us},
                          now + chance() % 500 * 1us);
        }
        now += chance() % 1000 * 1us;
        if (!model->advance(now, last)) {
            const Time promised = model->earliest(last);
            ASSERT_TRUE(model->advance(1h, last));
            now = model->time_of(last);
            ASSERT_LE(promised, now) << "round " << round;
        }
    }
}

} // namespace
} // namespace cuda_double::card
