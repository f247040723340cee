// SPDX-License-Identifier: MIT
// What a program's calls do while it is parked by hand, or is about to be.
#include "memory_fixture.hpp"

#include <thread>

namespace hetsched::test {
namespace {

/// Runs entry_job.cpp.
struct EntryJob : Machine {
    static constexpr int job_status = 7;

    void start(const Words &steps) { start_program(program("../tests/cuda-entry-job"), steps); }

    void start_program(const std::string &path, const Words &arguments) {
        Words command = programs.under_run({});
        command.push_back(path);
        command.insert(command.end(), arguments.begin(), arguments.end());
        job = Process::spawn(command, programs.options(std::nullopt, {}));
        if (!job->prints("\n")) {
            throw std::runtime_error(job->err()); // with no pid, kill() would signal our own group
        }
        pid = std::stoi(job->out().substr(std::size("ready")));
    }

    [[nodiscard]] Result try_to_park() const { return host.ctl({"park", std::to_string(pid)}); }

    [[nodiscard]] Process start_parking() const {
        return Process::spawn({program("hetsched-ctl"), "park", std::to_string(pid)},
                              programs.options(std::nullopt, {{"HETSCHED_HOST", host.address()}}));
    }

    void park() const {
        Result result;
        ASSERT_TRUE(eventually([&] { return (result = try_to_park()).status == 0; })) << result.err;
        ASSERT_TRUE(is_parked());
    }

    [[nodiscard]] bool is_parked() const {
        return memory.record(pid).state == ProcessState::checkpointed;
    }

    void expect_step(const std::string &line) const {
        kill(pid, SIGUSR1);
        EXPECT_TRUE(job->prints('\n' + line + '\n')) << job->out() << job->err();
    }

    /// Has the job set up that way of exiting, parks it, and lets it exit. Gives what it printed.
    std::string exit_while_parked(const std::string &step) {
        start({step, "nothing"});
        expect_step(step + " 0");
        park();
        kill(pid, SIGUSR1);
        const Result result = job->finish();
        EXPECT_EQ(result.status, job_status) << result.err;
        return result.out;
    }

    [[nodiscard]] unsigned restores() const { return memory.passed(Step::restore_asked, pid); }

    std::optional<Process> job;
    pid_t pid = 0;
};

/// A park of a job whose call does not end. It takes ten seconds to give up.
struct StuckPark : EntryJob {
    StuckPark() {
        start({"callback", "read"});
        kill(pid, SIGUSR1);
        EXPECT_TRUE(job->prints("in callback"));
        parking = start_parking();
    }

    std::optional<Process> parking;
};

class ParkedCalls : public testing::Test, protected EntryJob {
  protected:
    /// The other tests run while that park waits.
    static void SetUpTestSuite() { stuck.emplace(); }
    static void TearDownTestSuite() { stuck.reset(); }

    static inline std::optional<StuckPark> stuck;
};

TEST_F(ParkedCalls, EveryRouteToTheDriverRestoresTheProcess) {
    const Words routes{"link",    "dlsym",  "lookup",      "per-thread", "future",
                       "context", "launch", "end-capture", "free",       "host-function"};
    Words steps = routes;
    steps.insert(steps.end(), {"read", "nothing"});
    start(steps);
    for (const std::string &route : routes) {
        SCOPED_TRACE(route);
        ASSERT_NO_FATAL_FAILURE(park());
        expect_step(route + " 0");
        ASSERT_FALSE(is_parked());
    }
    expect_step("read 12345");
    EXPECT_EQ(memory.record(pid).blocked_calls, 0);
}

TEST_F(ParkedCalls, HarmlessCallsAndForkedChildrenLeaveItParked) {
    start({"harmless", "fork", "read"});
    park();
    expect_step("harmless 0");
    expect_step("fork 3"); // CUDA_ERROR_NOT_INITIALIZED
    EXPECT_EQ(restores(), 0);
    expect_step("read 12345");
}

TEST_F(ParkedCalls, NoCallOfManyThreadsOrOfTheGateReachesALockedDriver) {
    host.must({"unit", "set", "gpu0", "--overrun", "wait"}); // the gate queries events
    MemoryJob busy(programs);
    busy.must("threads 4 100");
    for (int round = 0; round < 8; ++round) {
        (void)host.ctl({"park", std::to_string(busy.pid())});
    }
    EXPECT_GT(busy.must("join").at(0), 0);
    EXPECT_GT(memory.passed(Step::checkpointed, busy.pid()), 0);
    EXPECT_EQ(memory.record(busy.pid()).blocked_calls, 0);
}

TEST_F(ParkedCalls, ACaptureKeepsItFromBeingParkedUntilItEnds) {
    MemoryJob capturing(programs);
    pid = capturing.pid();
    capturing.must(alloc(1, MiB));
    capturing.must("capture");
    capturing.must("add");
    EXPECT_THAT(try_to_park().err, HasSubstr("captur"));
    EXPECT_EQ(memory.passed(Step::lock_asked, pid), 0);
    capturing.must("end_capture");
    park();
    capturing.must("replay");
    capturing.must("check");
}

TEST_F(ParkedCalls, ACallbackMayCallWhileAParkWaitsForIt) {
    start({"callback", "read"});
    kill(pid, SIGUSR1);
    ASSERT_TRUE(job->prints("in callback"));
    const Process parking = start_parking();
    EXPECT_FALSE(parking.wait(500ms));
    EXPECT_EQ(memory.passed(Step::lock_asked, pid), 0);
    kill(pid, SIGUSR2);
    EXPECT_EQ(parking.finish().status, 0) << parking.err();
    EXPECT_TRUE(job->prints("callback 801")); // the double's answer
    expect_step("read 12345");
}

TEST_F(ParkedCalls, WorkInFlightIsNotChargedForTheTimeParked) {
    host.must({"unit", "set", "gpu0", "--overrun", "wait"});
    MemoryJob timed(programs);
    pid = timed.pid();
    timed.must("launch 100000");
    park();
    ASSERT_TRUE(host.reaches(pid, ""));
    const long before = host.unit("gpu0").at("busy_ns");
    std::this_thread::sleep_for(300ms);
    timed.must("sync");
    EXPECT_EQ(host.unit("gpu0").at("busy_ns"), before);
    EXPECT_EQ(memory.record(pid).blocked_calls, 0);
}

TEST_F(ParkedCalls, CallsFailAfterAFailedRestoreAndTheExitDoesNotHang) {
    start({"block-at-exit", "link", "context", "harmless"});
    expect_step("block-at-exit 0");
    park();
    memory.pause_at(pid, Step::restore_asked);
    kill(pid, SIGUSR1);
    ASSERT_TRUE(memory.pauses(pid));
    memory.set_ballast(memory.free_bytes());
    memory.resume(pid);
    EXPECT_TRUE(job->prints("link 46\n")) << job->out(); // CUDA_ERROR_DEVICE_UNAVAILABLE
    expect_step("context 46");
    expect_step("harmless 0");
    EXPECT_EQ(job->finish().status, job_status);
    EXPECT_THAT(job->err(), HasSubstr("cuCheckpointProcessRestore"));
}

TEST_F(ParkedCalls, TearingDownAtExitNeedsNoRestore) {
    for (const char *step : {"tear-down-at-exit", "tear-down-with-thread"}) {
        SCOPED_TRACE(step);
        EXPECT_THAT(exit_while_parked(step), HasSubstr("torn down 1 0 0\n"));
        EXPECT_EQ(restores(), 0);
    }
}

TEST_F(ParkedCalls, AnExitHandlerStillReadsItsResultsAfterTheDeferredCalls) {
    EXPECT_THAT(exit_while_parked("read-at-exit"),
                HasSubstr("torn down 1 0 0\nread 12345, freed\n"));
}

TEST_F(ParkedCalls, AnExitHandlerThatBlocksInTheDriverGetsARestore) {
    EXPECT_THAT(exit_while_parked("block-at-exit"), HasSubstr("behind the shim 0\n"));
}

TEST_F(ParkedCalls, WhatFollowsADestructorThatBlocksInTheDriverStillRuns) {
    EXPECT_THAT(exit_while_parked("block-after-destructors"),
                testing::EndsWith("behind the shim 0\nlast words\n"));
}

TEST_F(ParkedCalls, HostMemoryIsUnregisteredBeforeTheProgramCanUnmapIt) {
    exit_while_parked("unregister-at-exit");
    EXPECT_EQ(restores(), 1);
}

TEST_F(ParkedCalls, AProcessThatAdoptsOrphansIsNotLeftWithTheHelper) {
    start({"adopt-orphans", "read", "wait-for-children"});
    expect_step("adopt-orphans 0");
    park();
    expect_step("read 12345");
    expect_step("wait-for-children 0");
}

TEST_F(ParkedCalls, NothingIsProbedWhereParkingIsOff) {
    host.must({"unit", "set", "gpu0", "--park-after", "never"});
    MemoryJob(programs).must("meminfo"); // which waits for a probe
    EXPECT_EQ(memory.passed(Step::lock_asked), 0);
    host.must({"unit", "set", "gpu0", "--park-after", "30s"});
    MemoryJob later(programs);
    EXPECT_EQ(later.must("meminfo").at(0), GiB - context_bytes);
    EXPECT_TRUE(eventually([&] { return memory.passed(Step::restored) == 1; }));
}

TEST_F(ParkedCalls, PythonTearsDownWithNoRestore) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "Python cannot load a shim that was built with a sanitizer";
#endif
    start_program("python3", {"-uc", R"(
import ctypes, os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
cuda.cuInit(0), cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0), cuda.cuCtxSetCurrent(context)
class Buffer(ctypes.c_void_p):
    def __del__(self, free=cuda.cuMemFree_v2, write=os.write):
        write(1, b"freed %d\n" % free(self))
buffer = Buffer()
cuda.cuMemAlloc_v2(ctypes.byref(buffer), ctypes.c_size_t(1 << 20))
os.write(1, b"ready %d\n" % os.getpid())
signal.sigwait([signal.SIGUSR1]))"});
    park();
    expect_step("freed 0");
    EXPECT_EQ(job->finish().status, 0);
    EXPECT_EQ(restores(), 0);
}

TEST_F(ParkedCalls, ACallThatDoesNotEndMakesTheParkGiveUp) {
    EXPECT_THAT(stuck->parking->finish().err, HasSubstr("in time"));
    EXPECT_EQ(stuck->memory.passed(Step::lock_asked, stuck->pid), 0);
    kill(stuck->pid, SIGUSR2);
    stuck->expect_step("read 12345");
}

} // namespace
} // namespace hetsched::test
