// SPDX-License-Identifier: MIT
// A user whom a unit's group excludes. Each run is in a child, as another user.
#include "support/sample_task.hpp"

#include <iostream>

namespace hetsched::test {
namespace {

const std::string refusal = "error 3: unit card is limited to group 54321, which this user is not "
                            "in; join the group, or use another unit\n";

struct Excluded : WithHost {
    void SetUp() override {
        if (geteuid() != 0) {
            GTEST_SKIP() << "needs root";
        }
        add_unit("cpu", "cpu");
        add_unit("card", "opencl");
        add_cpu_code(task, controls);
        add_opencl_code(task, controls);
        task.affinity(Kind::opencl, 1000);
        controls.step_time = std::chrono::milliseconds(1);
    }

    void exclude() const { host.must({"unit", "set", "card", "--group", "54321"}); }

    support::Process start(const std::function<void()> &body) {
        const auto child = [&] { return body(), 0; };
        return support::Process::fork(child, {.uid = 61001,
                                              .env = {{"POCL_DEVICES", "pthread"},
                                                      {"POCL_CACHE_DIR", host.dir().file("pocl")},
                                                      {"CUDA_VISIBLE_DEVICES", ""}}});
    }

    /// Prints each unit that the run comes to, and how it ends.
    void run(Options options, const std::function<bool(Progress)> &stop) {
        std::string last;
        options.trials(false).stop_when(stop).on_progress([&](Progress, std::string_view unit) {
            if (std::exchange(last, unit) != unit) {
                std::cout << unit << ' ' << std::flush;
            }
        });
        SampleState state;
        try {
            task.run(state, options);
            std::cout << (state.is_right() ? "right" : "wrong") << std::endl;
        } catch (const Error &error) {
            std::cout << "error " << static_cast<int>(error.code()) << ": " << error.what()
                      << std::endl;
        }
    }

    /// With a choice, and then with none.
    void run_both_ways(Options options = {}) {
        const auto soon = [](Progress at) { return at.done == 3; };
        run(options, soon);
        run(options.on("opencl"), soon);
    }

    [[nodiscard]] bool is_told() const { return access(host.dir().file("go").c_str(), F_OK) == 0; }
    void tell() const { support::write_file(host.dir().file("go"), ""); }

    static constexpr auto patience = 4 * support::default_timeout;
    Controls controls;
    Task<SampleState> task;
};

TEST_F(Excluded, TheTaskUsesItsOtherUnitsOrSaysWhyItHasNone) {
    exclude();
    EXPECT_EQ(start([&] { run_both_ways(); }).finish().out, "cpu right\n" + refusal);
    EXPECT_EQ(start([&] { run_both_ways(Options().unscheduled()); }).finish().out,
              "cpu right\n" + refusal);
}

TEST_F(Excluded, EvenWhileTheHostIsOff) {
    exclude();
    host.must({"off"});
    EXPECT_EQ(start([&] { run_both_ways(); }).finish().out, "cpu right\n" + refusal);
}

TEST_F(Excluded, EvenOnceTheHostHasGone) {
    if (host.is_kernel()) {
        GTEST_SKIP() << "needs serve";
    }
    exclude();
    const auto child = start([&] {
        run({}, [&](Progress) { return is_told(); });
        run_both_ways();
    });
    ASSERT_TRUE(child.prints("cpu"));
    host.kill_serve();
    tell();
    EXPECT_EQ(child.finish().out, "cpu right\ncpu right\n" + refusal);
}

TEST_F(Excluded, ATaskThatRunsUnscheduledLeavesTheUnit) {
    const auto child = start([&] { run({}, [&](Progress) { return is_told(); }); });
    ASSERT_TRUE(child.prints("card", patience));
    host.must({"off"});
    exclude();
    EXPECT_TRUE(child.prints("cpu"));
    tell();
    EXPECT_EQ(child.finish().out, "card cpu right\n");
}

TEST_F(Excluded, ATaskThatComesBackWithNoOtherUnitSavesAndFails) {
    const auto options = Options().state_file(host.dir().file("state"));
    const auto child = start([&] {
        run(Options(options).on("card"), [](Progress) { return false; });
        run(Options(options).on_resume([](Progress) { std::cout << "resumed "; }),
            [](Progress) { return true; });
    });
    ASSERT_TRUE(child.prints("card", patience));
    host.must({"off"});
    exclude();
    host.must({"on"});
    EXPECT_EQ(child.finish().out, "card " + refusal + "resumed cpu right\n");
}

} // namespace
} // namespace hetsched::test
