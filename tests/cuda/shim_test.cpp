// SPDX-License-Identifier: MIT
// `hetsched-ctl run` with CUDA programs, on two cards of the double's; and status with NVML's.
#include "shim_fixture.hpp"

#include <gtest/gtest.h>
#include <hetsched/hetsched.h>
#include <nlohmann/json.hpp>

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <sstream>

namespace hetsched::test {
namespace {

TEST_F(Shim, CatchesEveryEntryPointOnEveryStreamHoweverItIsFound) {
    for (const char *method : {"link", "dlsym", "lookup", "lookup2"}) {
        SCOPED_TRACE(method);
        expect_scheduled({"entries", method}, "36 launches");
    }
}

TEST_F(Shim, ChargesGraphsAndLeavesACaptureAlone) {
    expect_scheduled({"capture"}, "5 launches");
    EXPECT_GE(busy("gpu0"), 100'000'000); // 150 ms, sampled
}

TEST_F(Shim, QueriesNoStreamDuringACaptureHoweverItBegins) {
    for (const char *method : {"dlsym", "lookup"}) {
        SCOPED_TRACE(method);
        expect_scheduled({"captures", method}, "118 launches");
    }
}

// The double aborts if it is given a destroyed stream.
TEST_F(Shim, ChargesWorkToItsEndInStreamsThatItCannotQuery) {
    for (const char *reason :
         {"per-thread", "destroyed", "destroyed-by-lookup", "before-capture", "during-capture"}) {
        SCOPED_TRACE(reason);
        const long before = busy("gpu0");
        expect_scheduled({"unqueried", reason}, "1 launch");
        EXPECT_GE(busy("gpu0") - before, 100'000'000);
    }
}

TEST_F(Shim, UsesNoEventWhileAlone) {
    EXPECT_EQ(run(under_shim + launcher + Words{"events"}, options).out, "0 0 0\n");
    EXPECT_GT(busy("gpu0"), 0);
}

TEST_F(Shim, TimesLaunchesWithPooledEventsWhileMetered) {
    host.must({"unit", "set", "gpu0", "--overrun", "wait"});
    std::istringstream out(run(under_shim + launcher + Words{"events"}, options).out);
    long created = 0;
    long recorded = 0;
    long timed = 0;
    ASSERT_TRUE(out >> created >> recorded >> timed);
    EXPECT_GT(timed, 10);
    EXPECT_GE(recorded, 2 * timed);
    EXPECT_LT(created, recorded / 2);
}

TEST_F(Shim, GoesOnWithoutTheDriverFunctionsThatOnlyItCalls) {
    host.must({"unit", "set", "gpu0", "--overrun", "wait"});
    for (const std::string function : {"cuStreamQuery", "cuStreamGetCtx", "cuStreamIsCapturing",
                                       "cuEventCreate", "cuEventRecord", "cuEventElapsedTime"}) {
        SCOPED_TRACE(function);
        options.env["CUDA_DOUBLE_FAULT"] = function + ":1+:500"; // as if it were missing
        expect_scheduled({"contexts"}, "6 launches");
    }
}

TEST_F(Shim, TakesFirstCallsFromManyThreadsAndFromWithinTheDriver) {
    expect_scheduled({"threads"}, "400 launches");
}

TEST_F(Shim, LetsContextsGoWithWorkInFlight) {
    expect_scheduled({"contexts"}, "6 launches");
}

// As on drivers of CUDA 12, the double's cuStreamGetCtx refuses such a stream.
TEST_F(Shim, SchedulesChargesAndTimesTheStreamsOfAGreenContext) {
    if (run(launcher + Words{"green"}, options).out.starts_with("no green")) {
        GTEST_SKIP() << "the toolkit is older than CUDA 12.5";
    }
    expect_scheduled({"green"}, "50 launches");
    EXPECT_GE(busy("gpu0"), 100'000'000); // 150 ms, sampled

    host.must({"unit", "set", "gpu0", "--overrun", "wait"});
    const std::string out = run(under_shim + launcher + Words{"green", "timed"}, options).out;
    EXPECT_GT(std::stol(out.substr(out.find('\n'))), 0) << out;
}

TEST_F(Shim, PassesErrorsOn) {
    expect_scheduled({"errors"}, "1 launch");
}

TEST_F(Shim, DoesNotWaitForAHostFunctionThatWaitsForTheProgram) {
    expect_scheduled({"callbacks"}, "200 launches");
}

TEST_F(Shim, ForwardsWhatItDoesNotKnowAndLeavesOtherSymbolsAlone) {
    expect_scheduled({"symbols"}, "0 launches");
    EXPECT_HAS(run(under_shim + launcher + Words{"symbols"}, options).out, "cuDoubleCalls: CUDA");
    EXPECT_EQ(busy("gpu0"), 0);
}

TEST_F(Shim, RefusesALaunchUnlessTheUserIsInTheUnitsGroup) {
    if (geteuid() != 0) {
        GTEST_SKIP() << "changing users needs root";
    }
    const auto home = host.dir().file("home");
    ASSERT_EQ(mkdir(home.c_str(), 0755), 0);
    ASSERT_EQ(chown(home.c_str(), 61001, 61001), 0);
    host.must({"unit", "set", "gpu0", "--group", "61050"});
    options.uid = 61001;
    options.env["XDG_CACHE_HOME"] = home;
    const Words command = under_shim + launcher + Words{"once"};

    const auto refused = run(command, options);
    EXPECT_EQ(refused.out, "result 800, 0 kernels\n") << refused.err; // CUDA_ERROR_NOT_PERMITTED
    EXPECT_HAS(refused.err, "is refused its device");
    EXPECT_HAS(refused.err, ", 0 launches, ");

    options.groups = {61050};
    const auto admitted = run(command, options);
    EXPECT_EQ(admitted.out, "result 0, 1 kernels\n") << admitted.err;
    EXPECT_HAS(admitted.err, ", 1 launch, ");
}

TEST_F(Shim, RunsAProgramThatHasNoHost) {
    options.env["HETSCHED_HOST"] = host.dir().file("missing");
    const auto result = run(under_shim + launcher + Words{"entries", "link"}, options);
    EXPECT_EQ(result.out, "36 kernels\n36 launches\n");
    EXPECT_HAS(result.err, "(36 unscheduled)");
}

TEST_F(Shim, LeavesATaskOfTheLibrarysToItsOwnGrant) {
    const auto result =
        run(under_shim + Words{program("hetsched-factor"), "1000036000099", "--on=gpu0"}, options);
    EXPECT_EQ(result.out, "1000036000099: 1000003 1000033\n") << result.err;
    EXPECT_EQ(host.unit("gpu0").at("revocations"), 0);
}

TEST_F(Shim, WaitsForItsOwnCardWhateverItsNumber) {
    hetsched_grant *grant = nullptr;
    host.must({"unit", "set", "gpu1", "--hold-limit", "1h"});
    ASSERT_EQ(hetsched_acquire("gpu1", &grant), 0);
    options.env["CUDA_VISIBLE_DEVICES"] = "1,0";
    const auto job = looping(1ms, 1);
    EXPECT_TRUE(host.reaches(job.pid(), "waiting"));
    EXPECT_EQ(job.out(), "");
    hetsched_release(grant);
    EXPECT_TRUE(job.prints("ready"));
    EXPECT_EQ(busy("gpu0"), 0);
}

TEST_F(Shim, AnIdleProgramHoldsNothingOnceItsWorkHasEnded) {
    const auto job = looping(100ms, 1);
    ASSERT_TRUE(job.prints("ready"));
    EXPECT_TRUE(host.reaches(job.pid(), ""));
    EXPECT_TRUE(job.running());
    EXPECT_GE(busy("gpu0"), 60'000'000); // sampled
}

TEST_F(Shim, TwoProgramsThatEachNeedBothCardsFinish) {
    for (const char *unit : {"gpu0", "gpu1"}) {
        host.must({"unit", "set", unit, "--overrun", "wait"});
    }
    const auto one = Process::spawn(under_shim + launcher + Words{"two-cards", "0"}, options);
    const auto other = Process::spawn(under_shim + launcher + Words{"two-cards", "1"}, options);
    for (const auto &result : {one.finish(), other.finish()}) {
        EXPECT_EQ(result.out, "100 launches\n");
        EXPECT_HAS(result.err, ", 100 launches, ");
    }
    EXPECT_GE(std::min(busy("gpu0"), busy("gpu1")), 200'000'000);
}

// Each process has its own copy of the double's cards. Unscheduled, the two would get equal shares,
// which would add up to twice the elapsed time. The weights are 9 to 1.
// These cards do not time-slice, so their unit allows no overlap. sharing_test.cpp has the other
// mode.
TEST_F(Shim, WeightsHoldForShortAndLongKernelsAndForAnyDepth) {
    host.must({"unit", "set", "gpu0", "--overrun", "wait"});
    for (const auto &[depth, other_depth] : {std::pair{1, 50}, {50, 1}}) {
        const auto heavy = looping(4ms, depth);
        const auto light = looping(20ms, other_depth, 10);
        ASSERT_TRUE(heavy.prints("ready") && light.prints("ready"));
        const auto start = std::chrono::steady_clock::now();
        const long before = busy("gpu0");
        heavy.signal(SIGUSR1);
        light.signal(SIGUSR1);
        ASSERT_TRUE(eventually([&] { return busy("gpu0") > before + 1'200'000'000; }));
        heavy.signal(SIGUSR1);
        light.signal(SIGUSR1);
        const auto heavy_time = 4ms * std::stod(heavy.finish().out.substr(6));
        const auto light_time = 20ms * std::stod(light.finish().out.substr(6));
        EXPECT_GT(heavy_time / (heavy_time + light_time), 0.6);
        EXPECT_LT((heavy_time + light_time) / (std::chrono::steady_clock::now() - start), 1.05);
    }
}

TEST_F(Shim, StatusListsWhoIsOnACardWithoutATask) {
    const auto status = [&] {
        return nlohmann::json::parse(host.ctl({"status", "--json"}, options).out);
    };
    const auto outsiders = [&](const std::string &name) {
        const auto all = status();
        for (const auto &unit : all.at("units")) {
            if (unit.at("name") == name) {
                return unit.at("outsiders");
            }
        }
        return nlohmann::json("no such unit");
    };
    EXPECT_EQ(outsiders("gpu0"), nullptr);

    const auto idle = looping(1ms, 1);
    const auto stranger = Process::spawn(launcher + Words{"loop", "1", "1"}, options);
    ASSERT_TRUE(idle.prints("ready") && stranger.prints("ready") && host.reaches(idle.pid(), ""));
    const auto pid = std::to_string(stranger.pid());
    std::string pids = pid + " 1";
    for (int i = 0; i < 100; ++i) {
        pids += ' ' + std::to_string(idle.pid());
    }
    options.env["NVML_DOUBLE_PIDS"] = pids;
    host.must({"unit", "add", "by-address", "--kind", "cuda", "--identity", "pci:0000:40:00.0"});

    const auto found = outsiders("gpu0");
    ASSERT_EQ(found.size(), 2) << found;
    EXPECT_EQ(found[0].at("name"), "cuda-launcher");
    EXPECT_EQ(found[0].at("pid").dump(), pid);
    EXPECT_EQ(found[0].at("memory_bytes"), 67108864);
    EXPECT_EQ(found[0].at("charged"), false);
    EXPECT_EQ(found[1].at("memory_bytes"), nullptr);
    EXPECT_EQ(outsiders("by-address"), found);
    EXPECT_EQ(outsiders("gpu1"), nullptr);
    const auto text = host.ctl({"status"}, options).out;
    EXPECT_HAS(text, "outside the scheduler: 'cuda-launcher' (pid " + pid + "), with 64M");
}

} // namespace
} // namespace hetsched::test
