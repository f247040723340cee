// SPDX-License-Identifier: MIT
// What `unit scan`, `doctor` and `status` make of NVIDIA's driver and NVML.
#include "ctl/late_machine.hpp"
#include "ctl/with_memory.hpp"

#include <sys/prctl.h>
#include <unistd.h>

namespace hetsched::ctl::test {
namespace {

using Devices = LateMachine;
using Outsiders = WithMemory;

std::string repeating(const std::string &byte) {
    std::string uuid = "uuid:";
    for (int i = 0; i < 16; ++i) {
        uuid += (i == 4 || i == 6 || i == 8 || i == 10 ? "-" : "") + byte;
    }
    return uuid;
}

TEST_F(Devices, DoctorNamesTheErrorOfCuInit) {
    set("cuda", "802");
    const std::string said = doctor();
    EXPECT_TRUE(contains(said, "CUDA_ERROR_SYSTEM_NOT_READY (802) To do: start NVIDIA's fabric"));
    EXPECT_EQ(said.find("(802)"), said.rfind("(802)"));
    EXPECT_FALSE(contains(said, "install NVIDIA's driver"));
    EXPECT_TRUE(contains(ctl({"unit", "scan"}).err, "CUDA_ERROR_SYSTEM_NOT_READY"));

    set("cuda", "46");
    EXPECT_TRUE(contains(doctor(), "CUDA_ERROR_DEVICE_UNAVAILABLE (46)"));
    set("cuda", "crash");
    EXPECT_TRUE(contains(doctor(), "drivers has failed"));
}

TEST_F(Devices, ACardsMemoryLeavesRoomForContexts) {
    ASSERT_EQ(ctl({"unit", "scan"}).status, 0);
    EXPECT_EQ(unit("gpu0")["memory_bytes"], 15ULL << 30);
}

TEST_F(Devices, EachMigInstanceIsAUnitAndTheirCardIsNot) {
    options.env["NVML_DOUBLE_MIG"] = "1-22";
    // CUDA shows one instance; an old driver gives it the card's UUID.
    for (const char *visible : {"bd", "40"}) {
        options.env["CUDA_DOUBLE_UUID"] = visible;
        EXPECT_EQ(ctl({"unit", "scan"}).err, "");
        json found;
        const json all = status();
        for (const json &one : all["units"]) {
            if (one["kinds"] == json{"cuda"}) {
                found.push_back({one["name"], one["identity"], one["memory_bytes"]});
            }
        }
        EXPECT_EQ(found, (json{{"gpu0", repeating("bf"), 9ULL << 30},
                               {"gpu1", repeating("bd"), 4ULL << 30},
                               {"gpu2", repeating("bc"), 4ULL << 30},
                               {"gpu3", repeating("41"), 75ULL << 30}}));
    }
    const std::string said = doctor();
    EXPECT_FALSE(contains(said, "sees no device"));
    EXPECT_TRUE(contains(said, "missing parking on gpu0, gpu1, gpu2: MIG instances have none"));
}

TEST_F(Devices, ACardInMigModeWithNoInstanceIsNamed) {
    options.env["NVML_DOUBLE_MIG"] = "-";
    EXPECT_TRUE(contains(ctl({"unit", "scan"}).err, repeating("40") + " is in MIG mode"));
    EXPECT_EQ(unit("gpu0")["identity"], repeating("41"));
}

TEST_F(Devices, InAContainerTheMachinesPidOfAScheduledProcessIsNoOutsider) {
    const Words container{"unshare", "--pid", "--fork", "--mount-proc"};
    const auto inside = [&](const Words &command) {
        Words words = container;
        words.insert(words.end(), command.begin(), command.end());
        return run(words, options);
    };
    if (inside({"true"}).status != 0) {
        GTEST_SKIP() << "a pid namespace cannot be made here";
    }
    const auto outsiders = [&] {
        const Result result = inside({program("hetsched-ctl"), "status", "--json"});
        return json::parse(result.out)["units"][0]["outsiders"];
    };
    add_dev({"--identity", repeating("40")});
    options.env["NVML_DOUBLE_PIDS"] = "1";
    EXPECT_EQ(outsiders(), json::parse(R"([{"pid": 1, "name": null, "memory_bytes": null,
        "charged": false, "uid": null, "user": null, "busy": null, "runtime_ns": null,
        "throttled": false, "mps": null}])"))
        << "with no task, it is an outsider, but not the container's process 1";

    const Process job = holder();
    options.env["NVML_DOUBLE_PIDS"] = std::to_string(job.pid());
    EXPECT_EQ(outsiders(), nullptr);
    EXPECT_EQ(unit("dev")["outsiders"], json::array());
}

TEST_F(Outsiders, DoNotIncludeAProcessWithAFootprintOrTheParkingProbe) {
    const Process counted = start({.bytes = 0});
    const auto named = [](const char *name) {
        return started([name] {
            prctl(PR_SET_NAME, name);
            std::puts("ready");
            return pause();
        });
    };
    const Process probe = named("hetsched-park");
    const Process stranger = named("stranger");
    host.must({"unit", "add", "card", "--kind", "cuda", "--identity", repeating("40")});
    std::string pids;
    for (const Process *process : {&counted, &probe, &stranger}) {
        pids += std::to_string(process->pid()) + ' ';
    }
    const Result result = host.ctl(
        {"status", "--json"}, {.env = {{"LD_LIBRARY_PATH", program("../tests/start-up-doubles")},
                                       {"NVML_DOUBLE_PIDS", pids}}});
    const json outsiders = json::parse(result.out)["units"][1]["outsiders"];
    ASSERT_EQ(outsiders.size(), 1U) << outsiders;
    EXPECT_EQ(outsiders[0]["name"], "stranger");
}

} // namespace
} // namespace hetsched::ctl::test
