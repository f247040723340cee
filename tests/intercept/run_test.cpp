// SPDX-License-Identifier: MIT
// `hetsched-ctl run` with programs that use no device.
#include "fixture.hpp"

#include <gtest/gtest.h>

#include <csignal>

namespace hetsched::test {
namespace {

bool has(const std::string &text, const std::string &part) {
    return text.find(part) != std::string::npos;
}

/// With --stats the program is a child of `run`; without, it takes its place.
class Run : public testing::TestWithParam<bool> {
  protected:
    static Words command(const Words &words) {
        return under_run(words, GetParam() ? Words{"--stats"} : Words{});
    }
    static Words shell(const std::string &script) { return command({"sh", "-c", script}); }

    const Host host;
};

TEST_P(Run, KeepsArgumentsOutputAndExitStatus) {
    const Result result =
        support::run(command({"sh", "-c", R"(printf '[%s]' "$@"; echo oops >&2; exit 42)", "-",
                              "--", "--help", "", "a b"}));
    EXPECT_EQ(result.status, 42);
    EXPECT_EQ(result.out, "[--][--help][][a b]");
    EXPECT_EQ(GetParam() ? Stats(result.err).before : result.err, "oops\n");
}

TEST_P(Run, GivesTheProgramNoDescriptorChildOrSignalSettingOfItsOwn) {
    const Options ignoring{.prepare = [] { std::signal(SIGHUP, SIG_IGN); }};
    for (const Words &look :
         {Words{"ls", "/proc/self/fd"}, Words{"cat", "/proc/thread-self/children"},
          Words{"grep", "^Sig[BI]", "/proc/self/status"}}) {
        EXPECT_EQ(support::run(command(look), ignoring).out, support::run(look, ignoring).out);
    }
}

TEST_P(Run, DiesOfTheSignalThatKillsTheProgram) {
    // Python and others tell that from an exit with the same number, as does xargs.
    Words words{"sh", "-c", R"(echo | xargs "$@")", "-"};
    std::ranges::copy(shell("kill -USR1 $$"), std::back_inserter(words));
    EXPECT_TRUE(has(support::run(words).err, "terminated by signal " + std::to_string(SIGUSR1)));
}

TEST_P(Run, PassesSignalsOn) {
    const Process program = Process::spawn(
        shell("trap 'echo hup' HUP; trap 'exit 7' TERM; echo ready; while :; do sleep 0.02; done"));
    ASSERT_TRUE(program.prints("ready"));
    program.signal(SIGHUP);
    EXPECT_TRUE(program.prints("hup"));
    program.signal(SIGTERM);
    EXPECT_EQ(program.finish().status, 7);
}

TEST_P(Run, StopsContinuesAndIsKilledWithTheProgram) {
    const Process program = Process::spawn(shell("echo $$; exec sleep 600"));
    ASSERT_TRUE(program.prints("\n"));
    const auto state_is = [pid = std::to_string(std::stoi(program.out()))](const char *state) {
        return has(support::read_file("/proc/" + pid + "/stat"), state);
    };
    program.signal(SIGTSTP);
    EXPECT_TRUE(eventually([&] { return program.stopped() && state_is(") T"); }));
    program.signal(SIGCONT);
    EXPECT_TRUE(eventually([&] { return state_is(") S"); }));
    program.signal(SIGKILL);
    EXPECT_TRUE(eventually([&] { return !state_is(") ") || state_is(") Z"); }));
}

TEST_P(Run, FailsToStartAProgramAsAShellDoes) {
    const Result missing = support::run(command({host.dir().file("missing")}));
    EXPECT_EQ(missing.status, 127);
    EXPECT_TRUE(has(missing.err, "cannot run"));
    EXPECT_EQ(support::run(command({host.dir().path()})).status, 126);
}

TEST_P(Run, SaysHowToStartAHostAndRunsAnyway) {
    const Result result = support::run(command({"echo", "ran"}),
                                       {.env = {{"HETSCHED_HOST", host.dir().file("none")}}});
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.out, "ran\n");
    EXPECT_TRUE(has(result.err, "hetsched-ctl serve"));
}

INSTANTIATE_TEST_SUITE_P(, Run, testing::Bool(),
                         [](const auto &one) { return one.param ? "stats" : "plain"; });

TEST(RunOptions, OtherLayersAreKeptAndOursIsThereOnce) {
    const Host host;
    const std::string layers =
        support::run(under_run(under_run({"printenv", "OPENCL_LAYERS"})),
                     {.env = {{"OPENCL_LAYERS", "/a/first.so:/b/second.so"}}})
            .out;
    EXPECT_TRUE(layers.ends_with("/libhetsched-opencl.so:/a/first.so:/b/second.so\n")) << layers;
    EXPECT_EQ(std::ranges::count(layers, ':'), 2);
}

TEST(RunOptions, EachRunIsAJobAndANestedOneJoinsIt) {
    const Host host;
    const Words print{"printenv", "HETSCHED_RUN_JOB"};
    const std::string first = support::run(under_run(print)).out;
    EXPECT_NE(std::stoull(first), 0U);
    EXPECT_NE(support::run(under_run(print)).out, first);
    EXPECT_EQ(support::run(under_run(print), {.env = {{"HETSCHED_RUN_JOB", "77"}}}).out, "77\n");
}

TEST(RunOptions, TheyEndAtTheProgramEvenWithoutDashes) {
    const Host host;
    EXPECT_EQ(host.must({"run", "--name", "echo", "--nice=1", "echo", "--stats", "-x"}),
              "--stats -x\n");
}

TEST(RunOptions, WrongOnesAreRefusedBeforeAnythingRuns) {
    const Host host;
    for (const Words &flags : std::vector<Words>{{"--nice", "20"},
                                                 {"--nice", "-21"},
                                                 {"--nice", "1x"},
                                                 {"--name", std::string(32, 'n')},
                                                 {"--statistics"}}) {
        const Result result = support::run(under_run({"echo", "ran"}, flags));
        EXPECT_EQ(result.status, 2) << flags[0];
        EXPECT_EQ(result.out, "");
        EXPECT_TRUE(has(result.err, flags[0])) << result.err;
    }
    EXPECT_EQ(host.ctl({"run"}).status, 2);
    EXPECT_EQ(host.ctl({"run", "--stats", "--"}).status, 2);
}

} // namespace
} // namespace hetsched::test
