// SPDX-License-Identifier: MIT
// Processes that are awkward to park, or must not be.
#include "cuda/parking_fixture.hpp"

#include <sys/ptrace.h>
#include <sys/wait.h>

namespace hetsched::test {
namespace {

/// Neither a neighbour's need nor `park` moves the job, and both still work.
void expect_to_stay(const ParkingMachine &machine, MemoryJob &job, const char *cause,
                    const JobPlan &neighbours_plan = {}) {
    const Result result = machine.park(job);
    EXPECT_EQ(result.status, 1) << result.out;
    EXPECT_THAT(result.err, HasSubstr(cause));

    MemoryJob neighbour(machine.programs, neighbours_plan);
    neighbour.send(alloc(1, machine.memory.parameters().total / 10 * 6));
    EXPECT_TRUE(machine.waits_for_memory(neighbour)) << neighbour.process().err();
    EXPECT_EQ(machine.parks(job), 0);
    expect_to_finish(job);
    EXPECT_EQ(neighbour.answer().code, 0) << neighbour.process().err();
}

TEST(Obstacles, ManagedMemory) {
    const ParkingMachine machine;
    MemoryJob job = machine.idle_holder(large);
    job.must("managed 4096");
    expect_to_stay(machine, job, "managed memory");
}

TEST(Obstacles, SharedMemory) {
    const ParkingMachine machine;
    MemoryJob job = machine.idle_holder(large);
    job.must("share 1");
    expect_to_stay(machine, job, "shares device memory");
}

TEST(Obstacles, AnInjectedProfiler) {
    const ParkingMachine machine;
    MemoryJob job = machine.holder(large, {.env = {{"CUDA_INJECTION64_PATH", "libtool.so"}}});
    ASSERT_TRUE(machine.shows(job, "park_obstacle", "profiler"));
    expect_to_stay(machine, job, "profiled");
}

TEST(Obstacles, ADebuggerOnlyWhileItIsAttached) {
    const ParkingMachine machine;
    MemoryJob job = machine.idle_holder(large);
    if (ptrace(PTRACE_SEIZE, job.pid(), nullptr, nullptr) != 0) {
        GTEST_SKIP() << "ptrace is not allowed here";
    }
    EXPECT_THAT(machine.park(job).err, HasSubstr("debugged"));
    EXPECT_EQ(machine.parks(job), 0);

    ASSERT_EQ(ptrace(PTRACE_INTERRUPT, job.pid(), nullptr, nullptr), 0);
    ASSERT_EQ(waitpid(job.pid(), nullptr, __WALL), job.pid());
    ASSERT_EQ(ptrace(PTRACE_DETACH, job.pid(), nullptr, nullptr), 0);
    ASSERT_TRUE(machine.shows(job, "park_obstacle", nullptr));
    machine.park_quickly(job);
    expect_to_finish(job);
}

TEST(Obstacles, AnOldDriver) {
    const ParkingMachine machine;
    MemoryJob job = machine.holder(large, {.env = old_driver});
    expect_to_stay(machine, job, "570", {.env = old_driver});
}

TEST(Obstacles, ADriverThatCorruptsWhatItParks) {
    card::MemoryParameters parameters = usual_card;
    parameters.corrupts = true;
    const ParkingMachine machine(parameters);
    MemoryJob job = machine.holder(large);
    ASSERT_TRUE(machine.shows(job, "park_obstacle", "probe_failed"));
    expect_to_stay(machine, job, "did not survive");
}

TEST(Obstacles, NoVerdictFromAProbeThatLosesItsRoom) {
    card::MemoryParameters parameters = usual_card;
    parameters.out_rate = 20e6;
    const ParkingMachine machine(parameters);
    const MemoryJob job(machine.programs);
    ASSERT_TRUE(eventually([&] { return machine.memory.passed(Step::checkpoint_asked) != 0; }));
    machine.memory.set_ballast(GiB);
    ASSERT_TRUE(eventually([&] { return machine.memory.passed(Step::checkpointed) != 0; }));
    EXPECT_TRUE(eventually([&] { return machine.memory.checkpointed_processes() == 0; }, 10s));
    EXPECT_TRUE(machine.shows(job, "park_obstacle", "unproven"));
}

TEST(Obstacles, TooLittleHostMemory) {
    const std::uint64_t host_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    card::MemoryParameters parameters = usual_card;
    parameters.total = (host_bytes / GiB + 1) * 2 * GiB;
    const ParkingMachine machine(parameters);
    MemoryJob job = machine.idle_holder(parameters.total / 2);
    expect_to_stay(machine, job, "host memory");
}

TEST(Obstacles, ACaptureOnlyWhileItLasts) {
    const ParkingMachine machine;
    MemoryJob job = machine.idle_holder(large);
    job.must("capture");
    job.must("add");
    ASSERT_TRUE(machine.shows(job, "park_obstacle", "capture"));
    MemoryJob neighbour(machine.programs);
    neighbour.send(alloc(1, large));
    ASSERT_TRUE(machine.waits_for_memory(neighbour));
    EXPECT_EQ(machine.parks(job), 0);

    job.must("end_capture");
    EXPECT_EQ(neighbour.answer().code, 0);
    expect_to_finish(neighbour);
    job.must("replay");
    job.must("capture");
    EXPECT_THAT(machine.park(job).err, HasSubstr("capturing"));
    job.must("end_capture");
    expect_to_finish(job);
}

TEST(Obstacles, ALongKernel) {
    card::MemoryParameters parameters = usual_card;
    parameters.lock_timeout_scale = 0.01;
    const ParkingMachine machine(parameters);
    MemoryJob job = machine.idle_holder(large);
    job.must("launch 600000000");
    MemoryJob neighbour(machine.programs);
    EXPECT_EQ(neighbour.ask(alloc(1, large, 1)).code, MemoryJob::out_of_memory);
    EXPECT_THAT(machine.park(job).err, HasSubstr("did not end in time"));
    EXPECT_GT(machine.memory.passed(Step::lock_timed_out, job.pid()), 0);
    EXPECT_EQ(machine.parks(job), 0);
    job.must("touch");
}

TEST(Obstacles, AShortKernelIsWaitedFor) {
    const ParkingMachine machine;
    MemoryJob job = machine.idle_holder(large);
    job.must("launch 200000");
    job.must("add");
    machine.park_quickly(job);
    expect_to_finish(job);
}

TEST(Obstacles, NoneInOtherThreadsCalls) {
    const ParkingMachine machine;
    MemoryJob job = machine.idle_holder(large);
    job.must("threads 4 100");
    for (unsigned parks = 1; parks <= 5; ++parks) {
        ASSERT_TRUE(eventually([&] {
            machine.host.must({"park", "--wait", "0", std::to_string(job.pid())});
            return machine.parks(job) >= parks;
        }));
    }
    job.must("join");
    EXPECT_TRUE(machine.shows(job, "memory_bytes", large + context_bytes));
    expect_to_finish(job);
}

TEST(Obstacles, NoneInAForkAtAnyTime) {
    const ParkingMachine machine;
    MemoryJob job = machine.idle_holder(large);
    const auto fork_child = [&] { EXPECT_EQ(job.must("fork").at(1), 3) << "not initialised"; };
    fork_child();
    machine.memory.pause_at(job.pid(), Step::half_out);
    machine.host.must({"park", "--wait", "0", std::to_string(job.pid())});
    ASSERT_TRUE(machine.memory.pauses(job.pid()));
    fork_child();
    machine.memory.resume(job.pid());
    ASSERT_TRUE(machine.shows(job, "parked", true));
    fork_child();
    job.must("check");
    fork_child();

    // The children keep neither the count nor the helper alive.
    const pid_t helper = machine.memory.record(job.pid()).caller;
    kill(job.pid(), SIGKILL);
    EXPECT_TRUE(eventually([&] { return machine.host.unit("gpu0").at("memory_used_bytes") == 0; }));
    EXPECT_TRUE(eventually([&] { return !machine.memory.is_alive(helper); }));
}

TEST(Obstacles, NoneInExitingWhileParked) {
    const ParkingMachine machine;
    const MemoryJob job = machine.idle_holder(large);
    machine.park_quickly(job);
    machine.memory.set_ballast(GiB);
    job.send("exit");
    EXPECT_EQ(job.process().finish().status, 0);
}

TEST(Obstacles, NoneInTheLackOfNvml) {
    card::MemoryParameters parameters = usual_card;
    parameters.has_nvml = false;
    parameters.context = 0; // which only NVML would show
    const ParkingMachine machine(parameters);
    MemoryJob notebook = machine.idle_holder(large);
    MemoryJob newcomer = machine.holder(large);
    expect_to_finish(notebook);
    expect_to_finish(newcomer);
}

} // namespace
} // namespace hetsched::test
