// SPDX-License-Identifier: MIT
// The commands that manage units and weights.
#include "fixture.hpp"

#include <unistd.h>

#include <csignal>

namespace hetsched::ctl::test {
namespace {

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
              "  park after 30s, memory wait 10m\n"
              "  outsiders report\n"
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
        EXPECT_TRUE(exits_with(host.ctl(arguments), 2, cause)) << testing::PrintToString(arguments);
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
    const TempDir no_drivers;
    const Options cpu_only{.env = {{"OCL_ICD_VENDORS", no_drivers.path()}}};
    host.must({"unit", "add", "cpu", "--kind", "custom"});
    EXPECT_TRUE(contains(host.ctl({"unit", "scan"}, cpu_only).out, "added cpu0 (cpu)"));
    EXPECT_TRUE(contains(host.ctl({"unit", "scan"}, cpu_only).out, "cpu0 is there already"));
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
                                                     {"priority", "--user", "61001", "5%"},
                                                     {"limit", "--user", "61001", "--forget"},
                                                     {"revoke", "--unit", "dev"},
                                                     {"off"}}) {
        EXPECT_TRUE(exits_with(host.ctl(arguments, {.uid = alice}), 1, "run this as root"));
    }
    EXPECT_TRUE(contains(host.ctl({}, {.uid = alice}).out, "running"));
}

TEST(TwoHosts, ServeSaysWhetherProgramsWouldPreferTheModule) {
    Host second(Host::Kind::serve);
    const Result result = second.kill_serve(SIGTERM);
    EXPECT_EQ(bool(contains(result.err, "programs prefer it")), access("/dev/hetsched", F_OK) == 0);
}

} // namespace
} // namespace hetsched::ctl::test
