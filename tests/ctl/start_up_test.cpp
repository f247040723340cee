// SPDX-License-Identifier: MIT
// A host that starts before its card, users and groups are there: as `serve --config`, and as
// `apply --start-up` to a host that runs already, which is how the service starts the module.
#include "ctl/late_machine.hpp"

#include <unistd.h>

#include <csignal>
#include <filesystem>

namespace hetsched::ctl::test {
namespace {

using namespace std::chrono_literals;

class Starting : public LateMachine {
  protected:
    void serve(const std::string &lines) {
        write_file(config, lines);
        options.env["HETSCHED_HOST"] = machine.file("socket");
        starter = Process::spawn({program("hetsched-ctl"), "serve", "--config", config}, options);
        ASSERT_TRUE(eventually([&] { return contains(starter->err(), "serving"); }))
            << starter->err();
    }

    void apply(const std::string &lines) {
        write_file(config, lines);
        starter = Process::spawn({program("hetsched-ctl"), "apply", "--start-up", config}, options);
        ASSERT_EQ(starter->wait(), 0) << starter->err();
    }

    [[nodiscard]] std::size_t pending() const {
        return std::ranges::count_if(status()["warnings"], [](const json &warning) {
            return warning.get<std::string>().starts_with("pending");
        });
    }

    /// Zero if there is none.
    [[nodiscard]] int weight(unsigned uid) const {
        const json all = status();
        for (const json &one : all["weights"]) {
            if (one.value("uid", 0U) == uid) {
                return one["weight"];
            }
        }
        return 0;
    }

    const std::string config = machine.file("conf");
    std::optional<Process> starter;
};

class StartingEitherWay : public Starting, public testing::WithParamInterface<bool> {
  protected:
    void start(const std::string &lines) { GetParam() ? serve(lines) : apply(lines); }
};

INSTANTIATE_TEST_SUITE_P(, StartingEitherWay, testing::Bool(),
                         [](const auto &way) { return way.param ? "Serve" : "Apply"; });

TEST_P(StartingEitherWay, StaleLinesAreSkippedLoudlyAndAppliedLater) {
    set("cuda", "802");
    set("ann", "61003");
    start("scan\nweight --user alice 300\nunit gpu0 --slice 20ms\nweight --user ann 7\n"
          "limit --group lab --time 25%\nweight --cgroup /not/yet 5\n");
    for (const char *cause : {"conf:2: there is no user 'alice'", "conf:3: there is no unit gpu0",
                              "conf:5: there is no group 'lab'", "SYSTEM_NOT_READY"}) {
        EXPECT_TRUE(contains(starter->err(), cause));
        EXPECT_TRUE(contains(doctor(), cause));
    }
    EXPECT_EQ(pending(), 4U);
    EXPECT_EQ(weight(61003), 7);
    EXPECT_EQ(status()["rules"].size(), 2U) << "a cgroup need not exist";
    EXPECT_NE(unit("cpu"), nullptr);
    EXPECT_TRUE(exits_with(ctl({"apply", config}), 2, "conf:2: there is no user"));

    set("alice", "61001");
    set("lab", "61005");
    set("cuda", "0");
    ASSERT_TRUE(eventually([&] { return pending() == 0; })) << starter->err();
    EXPECT_EQ(weight(alice), 300);
    EXPECT_EQ(unit("gpu0")["slice_ns"], 20'000'000);
    EXPECT_EQ(ctl({"apply", config}).out, "nothing to change\n");
    const std::string log = starter->err();
    EXPECT_EQ(log.find("no user"), log.rfind("no user")) << "it says so once";
}

TEST_P(StartingEitherWay, WhatAnAdministratorHasSetSinceStays) {
    set("cuda", "802");
    start("scan\nunit cpu --slots 3\nweight --user 61003 7\nweight --user alice 300\n"
          "weight --user bob 200\nunit rig --slots 2 --slice 20ms --max-slice 3s --hold-limit 5s "
          "--overrun kill --memory 1G --group 7\n");
    for (const Words &command : std::vector<Words>{
             {"unit", "set", "cpu", "--slots", "5"},
             {"unit", "remove", "fpga-sim"},
             {"weight", "--user", "61003", "--forget"},
             {"weight", "--user", "61001", "9"},
             {"unit", "add", "rig", "--kind", "fpga", "--slice", "30ms", "--group", "8"}}) {
        ASSERT_EQ(ctl(command).status, 0);
    }
    set("alice", "61001");
    set("bob", "61002");
    set("cuda", "0");
    ASSERT_TRUE(eventually([&] { return pending() == 0; })) << starter->err();

    EXPECT_NE(unit("gpu0"), nullptr);
    EXPECT_EQ(unit("cpu")["slots"], 5);
    EXPECT_EQ(unit("fpga-sim"), nullptr);
    EXPECT_EQ((std::array{weight(alice), weight(bob), weight(61003)}), (std::array{9, 200, 0}));
    json rig = unit("rig");
    const json wanted{{"slice_ns", 30'000'000},
                      {"gid", 8},
                      {"slots", 2},
                      {"max_slice_ns", 3'000'000'000},
                      {"hold_limit_ns", 5'000'000'000},
                      {"overrun", "kill"},
                      {"memory_bytes", 1 << 30}};
    rig.update(wanted);
    EXPECT_EQ(unit("rig"), rig);
}

TEST_P(StartingEitherWay, AUnitIsClosedUntilItsGroupIsKnown) {
    start("unit a --kind custom --slots 2 --group lab\nunit b --kind custom --group lab\n");
    EXPECT_EQ(unit("a")["gid"], 0);
    EXPECT_EQ(unit("a")["slots"], 2);
    ASSERT_EQ(ctl({"unit", "set", "a", "--slots", "1"}).status, 0);
    ASSERT_EQ(ctl({"unit", "set", "b", "--no-group"}).status, 0);
    set("lab", "61005");
    ASSERT_TRUE(eventually([&] { return pending() == 0; })) << starter->err();
    EXPECT_EQ(unit("a")["gid"], 61005);
    EXPECT_EQ(unit("a")["slots"], 1);
    EXPECT_EQ(unit("b")["gid"], nullptr);
}

TEST_F(Starting, ALineThatLeavesTheFileIsDropped) {
    serve("weight --user alice 300\nweight --user bob 200\n");
    set("conf", "weight --user bob 200\n");
    ASSERT_TRUE(eventually([&] { return pending() == 1; }));
    set("alice", "61001");
    set("bob", "61002");
    ASSERT_TRUE(eventually([&] { return pending() == 0; }));
    EXPECT_EQ((std::array{weight(alice), weight(bob)}), (std::array{0, 200}));
}

TEST_F(Starting, ALineWithBothLimitsIsPendingOnce) {
    serve("limit --user alice --time 5% --memory 1G\n");
    EXPECT_EQ(pending(), 1U);
    set("alice", "61001");
    EXPECT_TRUE(eventually([&] { return status()["rules"].size() == 2; }));
}

TEST_F(Starting, ANameServiceThatHangsDelaysNoOtherLine) {
    set("alice", "hang");
    set("bob", "61002");
    serve("weight --user alice 300\nweight --user bob 200\n");
    EXPECT_TRUE(contains(starter->err(), "conf:1: the name service does not answer about 'alice'"));
    EXPECT_TRUE(eventually([&] { return weight(bob) == 200; }));
    set("alice", "61001");
    EXPECT_TRUE(eventually([&] { return weight(alice) == 300; }));
}

TEST_F(Starting, ADriverThatCrashesOrHangsStopsNothing) {
    set("cuda", "crash");
    serve("scan\n");
    EXPECT_NE(unit("cpu"), nullptr);
    set("cuda", "hang");
    std::this_thread::sleep_for(1500ms); // for the next scan to begin
    EXPECT_EQ(pending(), 1U);
    starter->signal(SIGTERM);
    EXPECT_EQ(starter->wait(5s), 0);
    EXPECT_FALSE(std::filesystem::exists(machine.file("socket.pending")));
}

TEST_F(Starting, ServeScansAgainAndKeepsNoDriverOpen) {
    set("cuda", "802");
    options.env["HETSCHED_HOST"] = machine.file("socket");
    options.env["OCL_ICD_VENDORS"] = std::nullopt;
    const Process plain = Process::spawn({program("hetsched-ctl"), "serve"}, options);
    ASSERT_TRUE(eventually([&] { return contains(plain.err(), "serving"); }));
    set("cuda", "0");
    ASSERT_TRUE(eventually([&] { return unit("gpu0") != nullptr; })) << plain.err();
    const std::string maps = read_file("/proc/" + std::to_string(plain.pid()) + "/maps");
    ASSERT_TRUE(contains(maps, "libc.so"));
    for (const char *driver : {"libcuda", "libnvidia-ml", "libOpenCL", "libpocl"}) {
        EXPECT_FALSE(contains(maps, driver));
    }
}

TEST_F(Starting, ALateCardGetsItsUsualNameOrJoinsItsOpenClUnit) {
    // The other double has three GPUs: one on either side of ours, and one with this UUID.
    *options.env["LD_LIBRARY_PATH"] += ':' + program("../tests/doubles");
    for (const bool is_shared : {false, true}) {
        options.env["CUDA_DOUBLE_UUID"] = is_shared ? "65" : "40";
        options.env["NVML_DOUBLE_PIDS"] = is_shared ? std::nullopt : std::optional("");
        set("cuda", "802");
        starter.reset();
        serve("scan\n");
        const std::string name = is_shared ? "gpu2" : "gpu1";
        EXPECT_EQ(ctl({"unit", "set", name, "--slots", "2"}).status, is_shared ? 0 : 2);
        set("cuda", "0");
        ASSERT_TRUE(eventually([&] { return pending() == 0; })) << starter->err();
        EXPECT_EQ(unit(name)["kinds"], is_shared ? json::array({"cuda", "opencl"}) : json{"cuda"});
        EXPECT_EQ(unit(name)["slots"], is_shared ? 2 : 1);
    }
}

TEST_F(Starting, ApplyStillRefusesAMistakeAndAStranger) {
    write_file(config, "unit a --kind custom\nweight --user alice 0\n");
    EXPECT_TRUE(exits_with(ctl({"apply", "--start-up", config}), 2, "conf:2: the weight cannot"));
    write_file(config, "weight --user alice 1\nweight --user alice 2\n");
    EXPECT_TRUE(exits_with(ctl({"apply", "--start-up", config}), 2, "is about user alice too"));
    if (geteuid() == 0) {
        write_file(config, "unit a --kind custom\n");
        EXPECT_TRUE(exits_with(host.ctl({"apply", "--start-up", config}, {.uid = alice}), 1,
                               "permission denied"));
    }
    EXPECT_EQ(unit("a"), nullptr);
}

} // namespace
} // namespace hetsched::ctl::test
