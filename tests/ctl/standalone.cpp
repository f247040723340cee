// SPDX-License-Identifier: MIT
// Usage and serve, which are the same whichever host the run is for.
#include "fixture.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

namespace hetsched::ctl::test {
namespace {

TEST(Usage, WrongInputGives2BeforeAnyHostIsNeeded) {
    const std::vector<std::pair<Words, const char *>> cases{
        {{"frobnicate"}, "no command 'frobnicate'"},
        {{"status", "--jason"}, "hetsched-ctl status --help"},
        {{"status", "--waiters", "some"}, "--waiters"},
        {{"off", "on"}, "'on'"},
        {{"unit"}, "hetsched-ctl unit --help"},
        {{"unit", "add", "a"}, "--kind"},
        {{"unit", "add", "a", "--kind", "gpu"}, "no kind 'gpu'"},
        {{"unit", "add", "a", "--kind", "cpu,"}, "no kind ''"},
        {{"unit", "add", "a\033b", "--kind", "cpu"}, "'a\\x1bb'"},
        {{"unit", "add", std::string(32, 'a'), "--kind", "cpu"}, "1 to 31"},
        {{"unit", "add", "a", "--kind", "cpu", "--identity", "\n"}, "--identity"},
        {{"unit", "set", "a"}, "no setting"},
        {{"unit", "set", "a", "--slots", "0"}, "--slots"},
        {{"unit", "set", "a", "--slots", "4294967297"}, "--slots"},
        {{"unit", "set", "a", "--slots", "1", "--slots", "2"}, "--slots"},
        {{"unit", "set", "a", "--slice", "10"}, "10ms"},
        {{"unit", "set", "a", "--slice", "99us"}, "100us"},
        {{"unit", "set", "a", "--slice", "2s", "--max-slice", "1s"}, "shorter"},
        {{"unit", "set", "a", "--overrun", "ignore"}, "share, wait or kill"},
        {{"unit", "set", "a", "--group", "no-such-group"}, "no group"},
        {{"unit", "set", "a", "--group", "0", "--no-group"}, "contradict"},
        {{"weight", "5"}, "--user or --cgroup"},
        {{"weight", "--user", "0", "--cgroup", "/a", "5"}, "--user or --cgroup"},
        {{"weight", "--user", "0"}, "--forget"},
        {{"weight", "--user", "0", "0"}, "1 to 10000"},
        {{"weight", "--user", "0", "10001"}, "1 to 10000"},
        {{"weight", "--user", "0", "-5"}, "1 to 10000"},
        {{"weight", "--user", "no-such-user", "5"}, "no user"},
        {{"weight", "--user", "4294967295", "5"}, "--user"},
        {{"weight", "--group", "no-such-group", "5"}, "no group"},
        {{"weight", "--user", "0", "--unit", "", "5"}, "a unit cannot be named"},
        {{"priority", "--user", "0", "--group", "0", "5%"}, "one party"},
        {{"priority", "--user", "0", "5%", "--forget"}, "either set or forgotten"},
        {{"priority", "--user", "0", "30", "%"}, "space before '%'"},
        {{"limit", "--user", "0"}, "--time PERCENT"},
        {{"limit", "--user", "0", "--time", "25"}, "as in 25%"},
        {{"limit", "--user", "0", "--memory", "0"}, "no memory or no limit"},
        {{"limit", "--user", "0", "--memory", "0G"}, "no memory or no limit"},
        {{"limit", "--user", "0", "--memory", "8"}, "with its unit"},
        {{"limit", "--user", "0", "--memory", "-1G"}, "with its unit"},
        {{"limit", "--user", "0", "--memory", "17T"}, "from 1K to 16T"},
        {{"limit", "--user", "0", "--memory", "1G", "--forget"}, "either set or forgotten"},
        {{"run", "--memory", "8B", "--", "true"}, "from 1K to 16T"},
        {{"run", "--memory", "99999999999T", "--", "true"}, "from 1K to 16T"},
        {{"unit", "set", "a", "--park-after", "0"}, "or the word never"},
        {{"unit", "set", "a", "--memory-wait", "never"}, "from 0s to 720h"},
        {{"park"}, "PID"},
        {{"park", "0"}, "PID"},
        {{"unpark", "python"}, "PID"},
        {{"revoke"}, "--pid"},
        {{"serve", "--socket", std::string(200, 'x')}, "--socket"},
    };
    for (const auto &[arguments, cause] : cases) {
        EXPECT_TRUE(exits_with(without_host(arguments), 2, cause))
            << testing::PrintToString(arguments);
    }
}

TEST(Usage, AMissingHostGives1AndIsNamed) {
    for (const Words &arguments : std::vector<Words>{
             {}, {"status", "--json"}, {"unit", "scan"}, {"weight", "--user", "0", "5"}, {"off"}}) {
        EXPECT_TRUE(exits_with(without_host(arguments), 1, "/absent"));
    }
}

TEST(RunMemory, HasAFreshIdAndAnInnerRunCanOnlyLowerIt) {
    const auto limit = [](const char *outer, const Words &options) {
        Words words{program("hetsched-ctl"), "run"};
        words.insert(words.end(), options.begin(), options.end());
        words.insert(words.end(), {"--", "printenv", "HETSCHED_RUN_MEMORY"});
        return run(words, {.env = {{"HETSCHED_HOST", "embedded"}, {"HETSCHED_RUN_MEMORY", outer}}});
    };
    const std::string first = limit("", {"--memory", "2K"}).out;
    EXPECT_TRUE(first.starts_with("2048:")) << first;
    EXPECT_NE(first, limit("", {"--memory", "2K"}).out);
    EXPECT_TRUE(limit("1024:x", {"--memory", "2K"}).out.starts_with("2048:"));
    EXPECT_EQ(limit("4096:7", {}).out, "4096:7\n");
    EXPECT_EQ(limit("4096:7", {"--memory", "2K"}).out, "2048:7\n");
    const Result raised = limit("4096:7", {"--memory", "1G"});
    EXPECT_EQ(raised.out, "4096:7\n");
    EXPECT_TRUE(contains(raised.err, "stays at 4K"));
}

TEST(Usage, HelpNeedsNoHost) {
    const Result top = without_host({"--help"});
    EXPECT_EQ(top.status, 0);
    EXPECT_TRUE(contains(top.out, "revoke"));
    EXPECT_TRUE(fits_a_terminal(top.out));
    const Result nested = without_host({"unit", "add", "--help"});
    EXPECT_EQ(nested.status, 0);
    EXPECT_TRUE(contains(nested.out, "--hold-limit"));
    EXPECT_TRUE(fits_a_terminal(nested.out));
    for (const char *command : {"limit", "park", "unpark"}) {
        EXPECT_TRUE(fits_a_terminal(without_host({command, "--help"}).out));
    }
}

TEST(Usage, VersionIsTheProjects) {
    const Result result = without_host({"--version"});
    EXPECT_EQ(result.status, 0);
    const std::string name = "hetsched-ctl ";
    ASSERT_TRUE(result.out.starts_with(name) && result.out.ends_with('\n')) << result.out;
    const std::string version = result.out.substr(name.size(), result.out.size() - name.size() - 1);
    EXPECT_TRUE(contains(read_file("CMakeLists.txt"), "project(hetsched VERSION " + version + ' '));
}

TEST(Usage, RunPassesOnEveryWordAfterTheProgram) {
    const Words words{"printf", "<%s>",  "--stats", "--help", "--",
                      "status", "[a,b]", "",        "--name="};
    for (Words arguments :
         std::vector<Words>{{"run"}, {"run", "--"}, {"run", "--name", "--", "--nice=0"}}) {
        arguments.insert(arguments.end(), words.begin(), words.end());
        EXPECT_EQ(without_host(arguments).out, "<--stats><--help><--><status><[a,b]><><--name=>");
    }
    EXPECT_TRUE(exits_with(without_host({"run", "--name=", "echo", "echo"}), 2, "--name"));
}

TEST(Plugins, OneThatIsMissingOrBrokenGives1AndIsNamed) {
    const TempDir prefix;
    std::filesystem::create_directory(prefix.file("bin"));
    const std::string copy = prefix.file("bin/hetsched-ctl");
    std::filesystem::copy_file(program("hetsched-ctl"), copy);
    EXPECT_EQ(run({copy, "plan", "--help"}).status, 0);
    EXPECT_TRUE(exits_with(run({copy, "plan", "-"}), 1, "lib/hetsched/ctl-plan.so: No such file"));

    std::filesystem::create_directories(prefix.file("lib/hetsched"));
    write_file(prefix.file("lib/hetsched/ctl-plan.so"), "");
    EXPECT_TRUE(exits_with(run({copy, "plan", "-"}), 1, "cannot load ctl-plan.so"));
}

class Serve : public testing::Test {
  protected:
    Process start(const Words &arguments, Options options = {}) {
        Words argv{program("hetsched-ctl"), "serve"};
        argv.insert(argv.end(), arguments.begin(), arguments.end());
        options.env.emplace("HETSCHED_HOST", socket);
        Process process = Process::spawn(argv, options);
        EXPECT_TRUE(eventually([&] { return !process.running() || exists(); }));
        return process;
    }

    [[nodiscard]] bool exists() const { return access(socket.c_str(), F_OK) == 0; }

    Result ctl(Words argv, Options options = {}) {
        argv.insert(argv.begin(), program("hetsched-ctl"));
        options.env.emplace("HETSCHED_HOST", socket);
        return run(argv, options);
    }

    TempDir dir;
    std::string socket = dir.file("socket");
};

TEST_F(Serve, HasItsUnitsBeforeItsSocket) {
    const Process serve = start({});
    EXPECT_TRUE(contains(ctl({"unit", "list"}).out, "cpu (cpu)"));
    serve.signal(SIGTERM);
    const Result result = serve.finish();
    EXPECT_EQ(result.status, 0) << result.err;
}

// Without a scan, because an OpenCL driver brings libraries of its own choosing.
TEST_F(Serve, LoadsNoGraphvizXmlOrNcurses) {
    const Process serve = start({"--no-scan"});
    for (const std::string &libraries :
         {read_file("/proc/" + std::to_string(serve.pid()) + "/maps"),
          run({"ldd", program("hetsched-ctl")}).out}) {
        EXPECT_TRUE(contains(libraries, "/libc.so"));
        for (const char *name : {"/libcgraph", "/libcdt", "/libpugixml", "/libxml", "/libexpat",
                                 "/libncurses", "/libtinfo"}) {
            EXPECT_FALSE(contains(libraries, name)) << name;
        }
    }
}

TEST_F(Serve, TheOptionOverridesTheEnvironment) {
    const Process serve =
        start({"--no-scan", "--socket", socket}, {.env = {{"HETSCHED_HOST", dir.file("other")}}});
    EXPECT_TRUE(contains(ctl({}).out, "no units"));
}

TEST_F(Serve, StopsCleanlyOnASignal) {
    for (const int signal : {SIGINT, SIGTERM}) {
        const Process serve = start({"--no-scan"});
        serve.signal(signal);
        EXPECT_EQ(serve.finish().status, 0);
        EXPECT_FALSE(exists());
    }
}

TEST_F(Serve, LeavesALiveHostAlone) {
    const Process serve = start({"--no-scan"});
    EXPECT_TRUE(exits_with(ctl({"serve", "--no-scan"}), 1, socket));
    EXPECT_EQ(ctl({}).status, 0);
}

TEST_F(Serve, RaisesItsLimitOnFiles) {
    rlimit limit{};
    ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = 64;
    const Process serve =
        start({"--no-scan"}, {.prepare = [&] { setrlimit(RLIMIT_NOFILE, &limit); }});
    ASSERT_EQ(prlimit(serve.pid(), RLIMIT_NOFILE, nullptr, &limit), 0);
    EXPECT_EQ(limit.rlim_cur, limit.rlim_max);
}

TEST_F(Serve, ObeysThePlainUserWhoStartedIt) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "only root can become another user";
    }
    const Process serve = start({"--no-scan"}, {.uid = alice});
    EXPECT_EQ(ctl({"off"}, {.uid = alice}).status, 0);
    EXPECT_TRUE(exits_with(ctl({"on"}, {.uid = bob}), 1, "the user who started serve"));
}

} // namespace
} // namespace hetsched::ctl::test
