// SPDX-License-Identifier: MIT
// When a gate keeps a program off its device, and when it must not hold it up.
#include "fake_device.hpp"
#include "fixture.hpp"

#include "support/descriptors.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

namespace hetsched::test {
namespace {

using testing::IsSubstring;

class Refusal : public testing::Test {
  protected:
    Refusal() { host.must({"unit", "add", "a", "--kind", "cuda", "--identity", "uuid:a"}); }

    static int refusal() { return intercept::LaunchGuard(card("a")).refusal(); }

    static int launch_for_ever() {
        for (;;) {
            launch(card("a"), [] { return true; });
            std::puts("launched");
            std::this_thread::sleep_for(1ms);
        }
    }

    const Host host;
};

class Excluded : public Refusal {
  protected:
    void SetUp() override {
        if (geteuid() != 0) {
            GTEST_SKIP() << "changing users needs root";
        }
        host.must({"unit", "set", "a", "--group", "61050"});
        host.must({"unit", "add", "opencl0", "--kind", "opencl", "--group", "61050"});
        const std::string home = host.dir().file("home");
        std::filesystem::create_directory(home);
        std::filesystem::permissions(home, std::filesystem::perms::all);
        options.env = {{"OCL_ICD_VENDORS", "pocl.icd"},
                       {"XDG_CACHE_HOME", home},
                       {"POCL_CACHE_DIR", home},
                       {"STEPS", host.dir().path()}};
    }

    Options options{.uid = 61001};
};

TEST_F(Excluded, EveryLaunchIsRefusedUntilTheUnitAdmitsTheUser) {
    const Process program = Process::fork(
        [] {
            for (int i = 0; i < 20; ++i) {
                if (refusal() != -EACCES) {
                    return 1;
                }
            }
            std::puts("refused");
            return eventually([] { return refusal() == 0; }) ? 0 : 2;
        },
        options);
    ASSERT_TRUE(program.prints("refused")) << program.err();
    host.must({"unit", "set", "a", "--no-group"});
    const Result result = program.finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_PRED_FORMAT2(IsSubstring, "is refused its device: the unit is limited to", result.err);
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result.err;
}

TEST_F(Excluded, ARefusalOutlastsTheHost) {
    const std::string off = host.dir().file("off");
    const Process program = Process::fork(
        [&] {
            std::puts(refusal() == -EACCES ? "refused" : "admitted");
            return eventually([&] { return access(off.c_str(), F_OK) == 0; }) ? -refusal() : 1;
        },
        options);
    ASSERT_TRUE(program.prints("refused")) << program.err();
    host.must({"off"});
    support::write_file(off, "");
    EXPECT_EQ(program.finish().status, EACCES);
}

TEST_F(Excluded, AnOpenClLaunchFailsUnlessTheUserIsInTheGroup) {
    const Words command = under_run({built("tests/subject"), "deep_queue"}, {"--stats"});
    const Result refused = support::run(command, options);
    EXPECT_NE(refused.status, 0);
    EXPECT_PRED_FORMAT2(IsSubstring, "status -2\n", refused.err); // CL_DEVICE_NOT_AVAILABLE
    EXPECT_EQ(Stats(refused.err).launches, 0U);

    options.groups = {61050};
    const Result admitted = support::run(command, options);
    EXPECT_EQ(admitted.status, 0) << admitted.err;
    EXPECT_EQ(Stats(admitted.err).launches, 301U);
}

TEST_F(Excluded, AUserEventIsNoWayRound) {
    support::write_file(host.dir().file("enqueued"), "");
    const Result result =
        support::run(under_run({built("tests/subject"), "held"}, {"--stats"}), options);
    EXPECT_NE(result.status, 0);
    EXPECT_PRED_FORMAT2(IsSubstring, "is refused its device", result.err);
    EXPECT_EQ(Stats(result.err).launches, 0U);
}

TEST_F(Refusal, AProgramWithNoDescriptorLeftIsRefusedUntilItHasOne) {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "UBSan needs descriptors of its own";
#endif
    const auto program = [] {
        const int last = support::use_up_descriptors();
        const int first = refusal();
        close(last);
        return first == -EMFILE && eventually([] { return refusal() == 0; }) ? 0 : 1;
    };
    const Result result = Process::fork(program).finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_PRED_FORMAT2(IsSubstring, "ulimit -n", result.err);
    EXPECT_EQ(grants(host, "a"), 1U);
}

TEST_F(Refusal, WithNoHostAProgramNeedsNoDescriptor) {
#ifdef __SANITIZE_ADDRESS__
    GTEST_SKIP() << "UBSan needs descriptors of its own";
#endif
    const auto program = [] {
        support::use_up_descriptors();
        return -refusal();
    };
    const Result result =
        Process::fork(program, {.env = {{"HETSCHED_HOST", host.dir().file("absent")}}}).finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.err, "");
}

TEST_F(Refusal, AProgramThatClosesEveryDescriptorKeepsItsOwnFileAndStaysScheduled) {
#ifdef __SANITIZE_THREAD__
    GTEST_SKIP() << "ThreadSanitizer takes the reuse of a closed descriptor for a race";
#endif
    const std::string path = host.dir().file("results");
    const auto program = [&] {
        closefrom(STDERR_FILENO + 1);
        launch(card("a"), [] { return true; });
        closefrom(STDERR_FILENO + 1);
        const int file = open(path.c_str(), O_WRONLY | O_CREAT, 0600);
        const bool rejoined = eventually([&] {
            launch(card("a"), [] { return true; });
            return grants(host, "a") >= 2;
        });
        return rejoined && write(file, "kept", 4) == 4 ? 0 : 1;
    };
    const Result result = Process::fork(program).finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.err, "");
    EXPECT_EQ(support::read_file(path), "kept");
}

TEST_F(Refusal, AStoppedServeHoldsUpNoLaunch) {
    if (host.is_kernel()) {
        GTEST_SKIP() << "the module cannot be stopped";
    }
    host.must({"unit", "set", "a", "--hold-limit", "1h"});
    const Process rival = hog("a");
    const auto start_under_run = [](const char *job) {
        return Process::fork(launch_for_ever, {.env = {{"HETSCHED_RUN_JOB", job}}});
    };
    const Process waiter = start_under_run("1");
    ASSERT_TRUE(host.reaches(waiter.pid(), "waiting"));
    host.serve().signal(SIGSTOP);
    const Process newcomer = start_under_run("2");
    for (const Process *program : {&waiter, &newcomer}) {
        EXPECT_TRUE(eventually([&] { return std::ranges::count(program->out(), '\n') > 300; }));
        EXPECT_PRED_FORMAT2(IsSubstring, "stopped or stalled", program->err());
    }
    host.serve().signal(SIGCONT);
    EXPECT_TRUE(host.reaches(waiter.pid(), "waiting"));
    EXPECT_TRUE(host.reaches(newcomer.pid(), "waiting"));
}

} // namespace
} // namespace hetsched::test
