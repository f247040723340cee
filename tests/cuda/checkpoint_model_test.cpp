// SPDX-License-Identifier: MIT
// The double's shared memory and checkpoint calls, with no hetsched in the programs. The tests of
// parking prove little unless these are as unforgiving as NVIDIA's.
#include "cuda/memory_fixture.hpp"

namespace hetsched::test {
namespace {

constexpr int invalid_value = 1;
constexpr int not_initialized = 3;
constexpr int operating_system = 304;
constexpr int illegal_state = 401;
constexpr int not_found = 500;
constexpr int not_ready = 600;
constexpr int not_permitted = 800;
constexpr int not_supported = 801;

/// A target with 600 MiB, and a process that makes the calls on it.
struct Pair : Machine {
    explicit Pair(const card::MemoryParameters &parameters = usual_card) : Machine(parameters) {
        target.must(alloc(1, 600 * MiB));
        target.must(alloc(2, 5000));
    }

    [[nodiscard]] std::string command(const std::string &call, int timeout_ms = 0) const {
        return "checkpoint " + call + ' ' + std::to_string(target.pid()) + ' ' +
               std::to_string(timeout_ms);
    }

    int call(const std::string &name, int timeout_ms = 0) {
        return caller.ask(command(name, timeout_ms)).code;
    }

    void must(const Words &calls) {
        for (const std::string &name : calls) {
            caller.must(command(name));
        }
    }

    ProcessState state() {
        return static_cast<ProcessState>(caller.must(command("GetState")).at(0));
    }

    MemoryJob target{programs, {.scheduled = false}};
    MemoryJob caller{programs, {.card = {}, .scheduled = false}};
};

TEST(CheckpointModel, ProcessesShareTheCardAndNvmlAgrees) {
    Pair pair;
    const std::uint64_t held = context_bytes + 600 * MiB + 5000;
    EXPECT_EQ(pair.target.must("meminfo"), (Values{GiB - held, GiB, GiB}));
    EXPECT_EQ(pair.target.must("nvml 0"), (Values{GiB - held, held}));
    EXPECT_EQ(pair.target.must("nvml 1"), (Values{GiB, 0}));

    pair.memory.set_ballast(GiB - held - context_bytes + 1);
    EXPECT_EQ(pair.caller.ask("use 0").code, MemoryJob::out_of_memory);
    pair.memory.set_ballast(0);
    pair.caller.must("use 0");
    EXPECT_EQ(pair.caller.ask(alloc(1, 600 * MiB)).code, MemoryJob::out_of_memory);
    pair.target.process().signal(SIGKILL);
    EXPECT_TRUE(eventually([&] { return pair.caller.ask(alloc(1, 600 * MiB)).code == 0; }));
}

TEST(CheckpointModel, FollowsTheStatesAndBlocksCallsWhileLocked) {
    Pair pair;
    for (const char *call : {"Checkpoint", "Restore", "Unlock"}) {
        EXPECT_EQ(pair.call(call), illegal_state) << call;
    }
    EXPECT_NE(pair.caller.must(pair.command("GetRestoreThreadId")).at(0), pair.target.pid());
    pair.must({"Lock"});
    EXPECT_EQ(pair.state(), ProcessState::locked);
    EXPECT_EQ(pair.call("Lock"), illegal_state);
    EXPECT_EQ(pair.call("Checkpoint", 1), invalid_value);
    pair.must({"Checkpoint"});
    EXPECT_EQ(pair.state(), ProcessState::checkpointed);
    EXPECT_EQ(pair.memory.free_bytes(), GiB);
    EXPECT_EQ(pair.call("Unlock"), illegal_state);
    pair.must({"Restore", "Unlock"});

    unsigned blocked = 0;
    for (const char *command : {"check", "nvml 0"}) {
        pair.must({"Lock"});
        pair.target.send(command);
        ++blocked;
        EXPECT_TRUE(eventually(
            [&] { return pair.memory.record(pair.target.pid()).blocked_calls == blocked; }));
        EXPECT_EQ(pair.target.answer(10ms).code, MemoryJob::no_answer);
        pair.must({"Unlock"});
        EXPECT_EQ(pair.target.answer().code, 0);
    }
}

TEST(CheckpointModel, PoisonsMemoryWhileItIsCheckpointed) {
    Pair pair;
    pair.target.must("read 1");
    pair.must({"Lock", "Checkpoint"});
    pair.target.send("read 1");
    EXPECT_NE(pair.target.process().finish().status, 0);
    EXPECT_EQ(pair.target.answer().code, MemoryJob::ended);
}

TEST(CheckpointModel, RefusesOtherUsersAndProcessesWithoutCuda) {
    Pair pair;
    EXPECT_EQ(pair.caller.ask("checkpoint Lock " + std::to_string(getpid())).code, not_initialized);
    if (geteuid() == 0) {
        MemoryJob other(pair.programs, {.card = {}, .uid = first_user, .scheduled = false});
        EXPECT_EQ(other.ask(pair.command("Lock")).code, not_permitted);
    }
    MemoryJob old(pair.programs, {.scheduled = false, .env = old_driver});
    EXPECT_EQ(old.ask(pair.command("Lock")).code, not_found);
}

TEST(CheckpointModel, ALockWaitsForWorkOrTimesOut) {
    Pair pair;
    pair.target.must("launch 50000");
    pair.must({"Lock", "Unlock"});
    pair.target.must("launch 100000000");
    EXPECT_EQ(pair.call("Lock", 20), not_ready);
    EXPECT_EQ(pair.state(), ProcessState::running);
    pair.target.must("touch");
}

TEST(CheckpointModel, AStepWaitsForAStoppedTargetAndOutlivesItsCaller) {
    Pair pair;
    pair.must({"Lock"});
    pair.target.process().signal(SIGSTOP);
    ASSERT_TRUE(eventually([&] { return pair.target.process().stopped(); }));
    pair.caller.send(pair.command("Checkpoint"));
    ASSERT_TRUE(
        eventually([&] { return pair.memory.record(pair.caller.pid()).call.pending != 0; }));
    EXPECT_EQ(pair.caller.answer(20ms).code, MemoryJob::no_answer);
    pair.caller.process().signal(SIGKILL);
    pair.target.process().signal(SIGCONT);
    EXPECT_TRUE(eventually([&] { return pair.memory.passed(Step::checkpointed) == 1; }));
}

TEST(CheckpointModel, ARestoreThatRunsOutOfMemoryIsFinal) {
    Pair pair;
    pair.must({"Lock", "Checkpoint"});
    pair.memory.pause_at(pair.target.pid(), Step::half_in);
    pair.caller.send(pair.command("Restore"));
    ASSERT_TRUE(pair.memory.pauses(pair.target.pid()));
    EXPECT_EQ(GiB - pair.memory.free_bytes(), (context_bytes + 600 * MiB + 5000) / 2);
    pair.memory.set_ballast(pair.memory.free_bytes());
    pair.memory.resume(pair.target.pid());
    EXPECT_EQ(pair.caller.answer().code, MemoryJob::out_of_memory);

    pair.memory.set_ballast(0);
    EXPECT_EQ(pair.call("Restore"), operating_system);
    EXPECT_EQ(pair.call("Unlock"), illegal_state);
    EXPECT_EQ(pair.state(), ProcessState::checkpointed);
}

TEST(CheckpointModel, BreaksAProcessThatItCannotSave) {
    for (const char *command : {"capture", "managed 4096", "share 2"}) {
        Pair pair;
        pair.target.must(command);
        pair.must({"Lock"});
        EXPECT_EQ(pair.call("Checkpoint"), not_supported) << command;
        EXPECT_EQ(pair.state(), ProcessState::failed) << command;
        EXPECT_NE(pair.target.ask("touch").code, 0) << command;
    }
}

TEST(CheckpointModel, TakesItsTimeAndCanCorruptData) {
    Pair pair({.corrupts = true});
    const auto began = std::chrono::steady_clock::now();
    pair.must({"Lock", "Checkpoint", "Restore", "Unlock"});
    EXPECT_GE(std::chrono::steady_clock::now() - began, 600.0 * MiB * (1s / 3e9 + 1s / 7e9));
    EXPECT_EQ(pair.target.ask("check").code, MemoryJob::wrong_data);
    EXPECT_EQ(pair.target.ask("check copy").code, MemoryJob::wrong_data);
}

TEST(CheckpointModel, WorksOnTheTimedCard) {
    const Machine machine;
    SimulatedCard timed;
    MemoryJob job(machine.programs,
                  {.scheduled = false, .env = {{"CUDA_DOUBLE_CARD", timed.path()}}});
    job.must(alloc(1, 600 * MiB));
    job.must("work 5 2000");
    job.must("launch 20000");
    for (const std::string call : {"Lock", "Checkpoint", "Restore", "Unlock"}) {
        job.must("checkpoint " + call + ' ' + std::to_string(job.pid()));
    }
    EXPECT_EQ(timed.usage(0).computing, 30ms);
    job.must("check copy");
}

} // namespace
} // namespace hetsched::test
