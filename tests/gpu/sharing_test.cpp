// SPDX-License-Identifier: MIT
// The check in sharing/, on simulated cards. This tests the check, so it judges none of its
// figures.
#include "support/simulated_card.hpp"

#include <gtest/gtest.h>
#include <nlohmann/json.hpp>

#include <unistd.h>

#include <csignal>

namespace hetsched::support {
namespace {

using namespace std::chrono_literals;
using testing::IsNotSubstring;
using testing::IsSubstring;

class SharingCheck : public testing::Test {
  protected:
    Process start(int cards, const Words &arguments) {
        const CardPrograms programs(host, cards);
        options.env.insert(programs.options().env.begin(), programs.options().env.end());
        options.env["CUDA_DOUBLE_CARD"] = card.path();
        options.env["PATH"] = programs.file("bin") + ":/usr/bin:/bin";
        Words command{"/usr/bin/python3", "-B", program("../tests/gpu-sharing.d/main.py"),
                      "--simulated"};
        command.insert(command.end(), arguments.begin(), arguments.end());
        return Process::spawn(command, options);
    }

    void expect_nothing_left() const {
        EXPECT_TRUE(host.status().at("rules").empty());
        EXPECT_TRUE(eventually([&] { return host.unit("gpu0").at("tasks").empty(); }));
    }

    const Host host;
    const SimulatedCard card;
    Options options;
};

TEST_F(SharingCheck, EverySceneGivesItsRows) {
    const Result result = start(2, {"--scale", "0.1"}).finish(10min);
    std::fputs(result.out.c_str(), stdout);
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_PRED_FORMAT2(IsNotSubstring, "FAILED", result.out);
    EXPECT_PRED_FORMAT2(IsSubstring, "--on auto: the most programs on one card", result.out);
    if (geteuid() == 0) {
        EXPECT_PRED_FORMAT2(IsNotSubstring, "SKIP", result.out);
        EXPECT_EQ(std::ranges::count(result.out, '\n'), 29);
    }
    expect_nothing_left();
}

TEST_F(SharingCheck, ScenesThatNeedMoreAreSkippedWithTheReason) {
    options.uid = geteuid() == 0 ? std::optional<uid_t>(61000) : std::nullopt;
    if (options.uid &&
        run({"test", "-r", program("../tests/gpu-sharing.d")}, options).status != 0) {
        GTEST_SKIP() << "other users cannot read the build folder";
    }
    const Result result = start(1, {"weights", "ranks-two-cards"}).finish(5min);
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_PRED_FORMAT2(IsSubstring, "weights: SKIP it needs root", result.out);
    EXPECT_PRED_FORMAT2(IsSubstring, "ranks-two-cards: SKIP it needs two cards", result.out);
}

TEST_F(SharingCheck, ASceneThatFailsDoesNotStopTheNext) {
    options.env["CUDA_DOUBLE_FAULT"] = "cuDoubleSetFlag:1:1";
    const Result result = start(1, {"--scale", "0.1", "host-wait", "limit"}).finish(5min);
    EXPECT_EQ(result.status, 1);
    EXPECT_PRED_FORMAT2(IsSubstring, "cuDoubleSetFlag gave error 1", result.out);
    EXPECT_PRED_FORMAT2(IsSubstring, "limit of 25%", result.out);
    expect_nothing_left();
}

TEST_F(SharingCheck, ItGivesUpWhenItsTimeIsOver) {
    const Result result =
        start(1, {"--seconds", "5", "--scale", "1000", "limit", "alone"}).finish(5min);
    EXPECT_EQ(result.status, 1);
    EXPECT_PRED_FORMAT2(IsSubstring, " time\n", result.out);
    expect_nothing_left();
}

TEST_F(SharingCheck, ItCleansUpWhenItIsTerminated) {
    const Process check = start(1, {"--scale", "1000", "limit"});
    ASSERT_TRUE(eventually([&] { return !host.unit("gpu0").at("tasks").empty(); })) << check.out();
    check.signal(SIGTERM);
    EXPECT_EQ(check.finish().status, 128 + SIGTERM);
    expect_nothing_left();
}

} // namespace
} // namespace hetsched::support
