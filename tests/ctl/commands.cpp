// SPDX-License-Identifier: MIT
// Usage, and the commands that manage units, weights and serve.
#include "fixture.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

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
        {{"revoke"}, "--pid"},
        {{"serve", "--socket", std::string(200, 'x')}, "--socket"},
    };
    for (const auto &[arguments, cause] : cases) {
        EXPECT_TRUE(ends_with(without_host(arguments), 2, cause))
            << testing::PrintToString(arguments);
    }
}

TEST(Usage, AMissingHostGives1AndIsNamed) {
    for (const Words &arguments : std::vector<Words>{
             {}, {"status", "--json"}, {"unit", "scan"}, {"weight", "--user", "0", "5"}, {"off"}}) {
        EXPECT_TRUE(ends_with(without_host(arguments), 1, "/absent"));
    }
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
}

using Units = WithHost;

TEST_F(Units, AddPassesOnEverySetting) {
    host.must({"unit",
               "add",
               "gpu0",
               "--kind",
               "opencl,cuda",
               "--slots",
               "3",
               "--slice",
               "500us",
               "--max-slice",
               "1.5s",
               "--hold-limit",
               "250ms",
               "--overrun",
               "kill",
               "--memory",
               "8G",
               "--identity",
               "pci:0000:01:00.0",
               "--group",
               "61003"});
    const json unit = host.unit("gpu0");
    const json expected = json::parse(R"({"kinds": ["cuda", "opencl"], "slots": 3,
        "slice_ns": 500000, "max_slice_ns": 1500000000, "hold_limit_ns": 250000000,
        "overrun": "kill", "memory_bytes": 8589934592, "identity": "pci:0000:01:00.0",
        "gid": 61003, "busy_ns": 0, "tasks": []})");
    for (const auto &item : expected.items()) {
        EXPECT_EQ(unit.at(item.key()), item.value()) << item.key();
    }
    EXPECT_EQ(host.must({"unit", "list"}),
              "gpu0 (cuda,opencl): 3 slots, 8G of memory, for group 61003\n"
              "  slice 500us, max slice 1.5s, hold limit 250ms, overrun kill\n"
              "  identity pci:0000:01:00.0\n");
}

TEST_F(Units, SetChangesOnlyWhatIsNamed) {
    add_dev({"--slots", "2", "--overrun", "wait", "--memory", "1M", "--group", "7"});
    json expected = host.unit("dev");
    host.must({"unit", "set", "dev", "--hold-limit", "3s"});
    expected["hold_limit_ns"] = 3'000'000'000;
    EXPECT_EQ(host.unit("dev"), expected);
    host.must({"unit", "set", "dev", "--no-group", "--memory", "0"});
    expected["gid"] = nullptr;
    expected["memory_bytes"] = 0;
    EXPECT_EQ(host.unit("dev"), expected);
}

TEST_F(Units, ALongSliceRaisesTheMaximumWithIt) {
    add_dev();
    host.must({"unit", "set", "dev", "--slice", "4s"});
    EXPECT_EQ(host.unit("dev").at("max_slice_ns"), 4'000'000'000);
    host.must({"unit", "set", "dev", "--slice", "1s"});
    EXPECT_EQ(host.unit("dev").at("max_slice_ns"), 4'000'000'000);
}

TEST_F(Units, InputThatOnlyTheHostCanJudgeGives2AndChangesNothing) {
    add_dev({"--identity", "uuid:1"});
    const json before = host.status();
    const std::vector<std::pair<Words, const char *>> cases{
        {{"unit", "add", "dev", "--kind", "cpu"}, "exists already"},
        {{"unit", "add", "b", "--kind", "cpu", "--identity", "uuid:1"}, "unit dev has"},
        {{"unit", "add", "b", "--kind", "cpu", "--slots", "4000000000"}, "this host allows"},
        {{"unit", "set", "dev", "--max-slice", "1ms"}, "shorter"},
        {{"unit", "set", "dev", "--kind", "cpu"}, "cannot change"},
        {{"unit", "set", "b", "--slots", "2"}, "no unit 'b'"},
        {{"unit", "remove", "b"}, "no unit 'b'"},
        {{"revoke", "--unit", "b"}, "no unit 'b'"},
    };
    for (const auto &[arguments, cause] : cases) {
        EXPECT_TRUE(ends_with(host.ctl(arguments), 2, cause)) << testing::PrintToString(arguments);
    }
    EXPECT_EQ(host.status(), before);
}

TEST_F(Units, RemoveTakesOnlyTheNamedUnit) {
    add_dev();
    host.must({"unit", "add", "dev2", "--kind", "fpga"});
    host.must({"unit", "remove", "dev"});
    EXPECT_TRUE(host.unit("dev").is_null());
    EXPECT_EQ(host.unit("dev2").at("overrun"), "wait");
}

TEST_F(Units, ScanAddsEachDeviceOnceAndKeepsItsSettings) {
    EXPECT_TRUE(contains(host.must({"unit", "scan"}), "added cpu (cpu)"));
    host.must({"unit", "set", "cpu", "--slots", "7"});
    const json before = host.status();
    const std::string again = host.must({"unit", "scan"});
    EXPECT_TRUE(contains(again, "cpu is there already"));
    EXPECT_FALSE(contains(again, "added"));
    EXPECT_EQ(host.status(), before);
}

TEST_F(Units, ScanFindsAnotherNameIfADifferentDeviceHasIt) {
    host.must({"unit", "add", "cpu", "--kind", "custom"});
    EXPECT_TRUE(contains(host.must({"unit", "scan"}), "added cpu0 (cpu)"));
    EXPECT_FALSE(contains(host.must({"unit", "scan"}), "added"));
}

using Weights = WithHost;

TEST_F(Weights, AreSetListedAndForgotten) {
    host.must({"weight", "--user", "root", "1"});
    host.must({"weight", "--user", "0", "10000"});
    host.must({"weight", "--cgroup", "/a//b/", "250"});
    EXPECT_EQ(host.status().at("weights"),
              json::parse(R"([{"type": "user", "uid": 0, "user": "root", "weight": 10000},
                              {"type": "cgroup", "path": "/a/b", "weight": 250}])"));
    host.must({"weight", "--user", "root", "--forget"});
    EXPECT_EQ(host.must({"weight"}), "WEIGHT  TYPE    NAME\n   250  cgroup  /a/b\n");
}

using Privilege = WithHost;

TEST_F(Privilege, APlainUserMayLookButNotChange) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "only root can become another user";
    }
    add_dev();
    const Process job = holder();
    for (const Words &arguments : std::vector<Words>{{"unit", "add", "b", "--kind", "cpu"},
                                                     {"unit", "set", "dev", "--slots", "2"},
                                                     {"unit", "remove", "dev"},
                                                     {"weight", "--user", "0", "5"},
                                                     {"revoke", "--unit", "dev"},
                                                     {"off"}}) {
        EXPECT_TRUE(ends_with(host.ctl(arguments, {.uid = alice}), 1, "run this as root"));
    }
    EXPECT_TRUE(contains(host.ctl({}, {.uid = alice}).out, "running"));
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
    EXPECT_EQ(bool(contains(result.err, "programs prefer it")), access("/dev/hetsched", F_OK) == 0);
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
    EXPECT_TRUE(ends_with(ctl({"serve", "--no-scan"}), 1, socket));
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
    EXPECT_TRUE(ends_with(ctl({"on"}, {.uid = bob}), 1, "the user who started serve"));
}

} // namespace
} // namespace hetsched::ctl::test
