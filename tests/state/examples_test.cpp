// SPDX-License-Identifier: MIT
// The example programs' --state.
#include "support/host.hpp"

#include <gmock/gmock.h>
#include <hetsched/hetsched.h>

#include <csignal>

namespace hetsched::test {
namespace {

using support::eventually;
using support::Host;
using support::Process;
using support::program;
using support::read_file;
using support::run;
using support::Words;
using testing::HasSubstr;

/// 1000000007 times 1000000009: long enough to be interrupted.
const std::string semiprime = "1000000016000000063";
const std::string semiprime_factors = semiprime + ": 1000000007 1000000009\n";

struct SavedExample : testing::Test {
    SavedExample() { host.must({"unit", "scan"}); }

    [[nodiscard]] Words factor(const std::string &kind, const Words &more = {}) const {
        Words words{program("hetsched-factor"), semiprime, "--on", kind, "--state", path};
        words.insert(words.end(), more.begin(), more.end());
        return words;
    }

    /// It would take years.
    [[nodiscard]] Words md5() const {
        return {program("hetsched-md5"),
                std::string(32, 'a'),
                "--length",
                "12",
                "--on",
                "cpu",
                "--state",
                path};
    }

    static std::string after(const std::string &text, const std::string &words) {
        const auto start = text.find(words);
        return start == std::string::npos
                   ? ""
                   : std::to_string(std::stoull(text.substr(start + words.size())));
    }

    Host host;
    const std::string path = host.dir().file("job.state");
};

TEST_F(SavedExample, AKilledRunIsFinishedOnAnotherKind) {
    {
        const auto first = Process::spawn(factor("cpu", {"--save-every", "1ms"}));
        ASSERT_TRUE(eventually([&] { return !read_file(path).empty(); })) << first.err();
    }
    const auto result = run(factor("opencl"), {}, std::chrono::minutes(3));
    EXPECT_EQ(result.out, semiprime_factors) << result.err;
    EXPECT_THAT(result.err, testing::ContainsRegex("resumed at [1-9]"));
}

TEST_F(SavedExample, EachSignalSavesAndTheNextRunResumesThere) {
    std::string stopped_at;
    for (const int signal : {SIGTERM, SIGINT}) {
        const auto job = Process::spawn(md5());
        ASSERT_TRUE(host.reaches(job.pid(), "running"));
        job.signal(signal);
        const auto result = job.finish();
        EXPECT_EQ(result.status, 128 + signal);
        EXPECT_EQ(result.out, "");
        EXPECT_EQ(after(result.err, "resumed at "), stopped_at);
        EXPECT_NE(after(result.err, "stopped at "), stopped_at);
        stopped_at = after(result.err, "stopped at ");
    }
}

TEST_F(SavedExample, ASignalEndsAWaitForAUnit) {
    host.must({"unit", "set", "cpu", "--slots", "1", "--hold-limit", "1h"});
    const auto job = Process::spawn(md5());
    ASSERT_TRUE(host.reaches(job.pid(), "running"));
    hetsched_grant *grant = nullptr;
    ASSERT_EQ(hetsched_acquire("cpu", &grant), 0);
    job.signal(SIGTERM);
    EXPECT_EQ(job.finish().status, 128 + SIGTERM);
    EXPECT_NE(read_file(path), "");
    hetsched_release(grant);
}

TEST_F(SavedExample, AFileOfAnotherProgramOrProblemGivesStatusTwo) {
    const auto small = [&](const std::string &operand) {
        return Words{program("hetsched-factor"), operand, "--on", "cpu", "--state", path};
    };
    ASSERT_EQ(run(small("1001")).out, "1001: 7 11 13\n");
    const std::string saved = read_file(path);
    for (const Words &words : {md5(), small("1003")}) {
        const auto result = run(words);
        EXPECT_EQ(result.status, 2);
        EXPECT_THAT(result.err, HasSubstr(path));
        EXPECT_EQ(read_file(path), saved);
    }
}

TEST_F(SavedExample, WithNoHostItStillLocksItsFpga) {
    host.kill_serve();
    Words words = md5();
    std::ranges::replace(words, std::string("cpu"), std::string("fpga"));
    const auto job = Process::spawn(words);
    const Words try_lock{"flock", "-n", "-E", "9", "/run/lock/hetsched-fpga-sim.lock", "true"};
    EXPECT_TRUE(eventually([&] { return run(try_lock).status == 9; })) << job.err();
}

TEST_F(SavedExample, ErrorsAndWarningsSpellOutControlCharacters) {
    const std::string name = "/nowhere/é\x1b[2J\n\xc2\x9b";
    const std::string example = program("hetsched-factor");
    for (const Words &words :
         {Words{example, "6", "--on", "cpu", "--state", name},
          Words{"env", "HETSCHED_HOST=" + name, example, "6", "--on", "cpu"}}) {
        EXPECT_THAT(run(words).err, HasSubstr(R"(/nowhere/é\x1b[2J\x0a\xc2\x9b)"));
    }
}

TEST_F(SavedExample, AWrongIntervalGivesStatusTwo) {
    for (const char *interval : {"5", "-1s", "0s", "soon", "nans", "1e99s"}) {
        const auto result = run(factor("cpu", {"--save-every", interval}));
        EXPECT_EQ(result.status, 2) << interval;
        EXPECT_THAT(result.err, HasSubstr("--save-every"));
    }
    EXPECT_THAT(run({program("hetsched-factor"), "6", "--save-every", "1s"}).err,
                HasSubstr("--state"));
}

} // namespace
} // namespace hetsched::test
