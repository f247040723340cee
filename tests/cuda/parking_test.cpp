// SPDX-License-Identifier: MIT
// Limits, parking and waiting for memory, as a user sees them.
#include "cuda/parking_fixture.hpp"

namespace hetsched::test {
namespace {

constexpr int refused = MemoryJob::out_of_memory;

TEST(Parking, ByHandUntilTheNextCallOrUnpark) {
    const ParkingMachine machine;
    MemoryJob job = machine.holder(large, as_user(0));
    for (const char *command : {"capture", "add", "add", "end_capture", "replay", "sync"}) {
        job.must(command);
    }
    const Result parked = machine.park(job);
    ASSERT_EQ(parked.status, 0) << parked.err;
    EXPECT_EQ(machine.entry(job).at("parked"), true);
    EXPECT_EQ(machine.entry(job).at("memory_bytes"), large + context_bytes);
    EXPECT_TRUE(eventually([&] { return machine.memory.free_bytes() == GiB; }));

    job.must("replay");
    job.must("check copy");
    EXPECT_TRUE(machine.shows(job, "parked", false));

    machine.park_quickly(job);
    machine.host.must({"unpark", std::to_string(job.pid())});
    EXPECT_EQ(machine.memory.record(job.pid()).state, ProcessState::running);
    EXPECT_EQ(machine.parks(job), 2);
    expect_to_finish(job);
    EXPECT_EQ(job.process().err(), "");
}

TEST(Parking, AnIdleNeighbourMakesRoomAndComesBackAtItsNextCall) {
    const ParkingMachine machine;
    MemoryJob notebook = machine.idle_holder(large, as_user(0));
    MemoryJob newcomer(machine.programs, as_user(1));
    EXPECT_GT(newcomer.must("meminfo").at(0), large) << "JAX sizes itself from this";
    newcomer.must(alloc(1, large, 1));
    EXPECT_TRUE(machine.shows(notebook, "parked", true));

    notebook.must("touch");
    EXPECT_TRUE(machine.shows(newcomer, "parked", true));
    expect_to_finish(notebook);
    expect_to_finish(newcomer);
}

TEST(Parking, AContextMakesRoomToo) {
    const ParkingMachine machine;
    MemoryJob notebook = machine.idle_holder(large);
    notebook.must(alloc(2, machine.memory.free_bytes()));
    MemoryJob newcomer(machine.programs);
    EXPECT_EQ(machine.parks(notebook), 1);
    expect_to_finish(newcomer);
    expect_to_finish(notebook);
}

TEST(Parking, TakesTheLongestIdleAndNoMoreThanItNeeds) {
    const ParkingMachine machine;
    MemoryJob first = machine.idle_holder(300 * MiB);
    const MemoryJob second = machine.idle_holder(300 * MiB);
    first.must("add");
    ASSERT_TRUE(machine.becomes_idle(first));
    MemoryJob newcomer(machine.programs);
    newcomer.must(alloc(1, 500 * MiB, 1));
    EXPECT_EQ(machine.parks(first), 0);
    EXPECT_EQ(machine.parks(second), 1);
}

// A program that uses only the driver's private tables makes no call that the shim could see.
TEST(Parking, AProcessComesBackWithNoCallOnceThereIsRoom) {
    const ParkingMachine machine;
    MemoryJob notebook = machine.idle_holder(large);
    MemoryJob newcomer = machine.holder(large);
    ASSERT_TRUE(machine.shows(notebook, "parked", true));
    expect_to_finish(newcomer);
    EXPECT_TRUE(machine.shows(notebook, "parked", false));
    expect_to_finish(notebook);
}

TEST(Parking, MovesAProcessOffAllItsCardsAndNeedsRoomOnAll) {
    const ParkingMachine machine(usual_card, 2);
    MemoryJob both = machine.idle_holder(large);
    both.must("use 1");
    both.must(alloc(2, large));
    ASSERT_TRUE(machine.shows(both, "memory_bytes", large + context_bytes, "gpu1"));
    MemoryJob newcomer = machine.holder(large);
    EXPECT_TRUE(machine.shows(both, "parked", true, "gpu1"));
    EXPECT_EQ(machine.memory.free_bytes(1), GiB);

    machine.memory.set_ballast(large, 1);
    expect_to_finish(newcomer);
    both.send("check");
    EXPECT_EQ(both.answer(300ms).code, MemoryJob::no_answer);
    machine.memory.set_ballast(0, 1);
    EXPECT_EQ(both.answer().code, 0);
}

TEST(Waiting, TheFirstRefusalIsAtOnceAndARepeatWaits) {
    const ParkingMachine machine;
    machine.set("--park-after", "1h");
    MemoryJob busy = machine.holder(large);
    busy.must("managed 4096"); // so that it has no turn to lose
    ASSERT_TRUE(machine.shows(busy, "park_obstacle", "managed"));
    MemoryJob newcomer(machine.programs);
    EXPECT_EQ(newcomer.ask(alloc(1, large, 1)).code, refused);
    newcomer.send(alloc(1, large, 1));
    EXPECT_TRUE(machine.waits_for_memory(newcomer));
    EXPECT_TRUE(says(newcomer, "wait"));
    EXPECT_THAT(machine.host.must({"status"}), HasSubstr("managed memory"));
    busy.must("free 1");
    EXPECT_EQ(newcomer.answer().code, 0);

    machine.set("--memory-wait", "100ms");
    EXPECT_EQ(busy.ask(alloc(1, large)).code, refused);
}

// Each refusal would otherwise take the ten minutes of --memory-wait.
TEST(Waiting, WhatCouldNeverFitFailsAtOnce) {
    const ParkingMachine machine;
    const MemoryJob neighbour = machine.idle_holder(100 * MiB);
    MemoryJob search(machine.programs);
    EXPECT_EQ(search.ask(alloc(1, 2 * GiB, 3)).code, refused);
    search.must(alloc(1, large));
    EXPECT_EQ(search.ask(alloc(2, large, 3)).code, refused) << "only its own memory is in the way";
    search.must("free 1");
    machine.memory.set_ballast(large);
    EXPECT_EQ(search.ask(alloc(1, large, 3)).code, refused) << "only an outsider's is";
    EXPECT_EQ(machine.parks(neighbour), 0);
}

TEST(Waiting, TwoJobsThatBothGrowBothFinish) {
    const ParkingMachine machine;
    machine.set("--park-after", "1h");
    std::array jobs{machine.idle_holder(400 * MiB), machine.idle_holder(400 * MiB)};
    for (const MemoryJob &job : jobs) {
        for (const std::string &command : {alloc(2, 400 * MiB), {"work 5 1000"}, {"exit"}}) {
            job.send(command);
        }
    }
    for (MemoryJob &job : jobs) {
        EXPECT_EQ(job.answer().code, 0) << job.process().err();
        EXPECT_EQ(job.answer().code, 0) << job.process().err();
    }
}

TEST(Waiting, OfTwoThatGrowAndCannotBeParkedOneIsRefused) {
    const ParkingMachine machine;
    std::array jobs{machine.holder(400 * MiB, {.env = old_driver}),
                    machine.holder(400 * MiB, {.env = old_driver})};
    for (const MemoryJob &job : jobs) {
        job.send(alloc(2, 400 * MiB));
        job.send("exit");
    }
    EXPECT_THAT((std::array{jobs[0].answer().code, jobs[1].answer().code}),
                testing::UnorderedElementsAre(0, refused));
}

TEST(Waiting, BusyJobsThatDoNotFitTogetherTakeTurns) {
    card::MemoryParameters parameters = usual_card;
    parameters.total = 100 * MiB; // a first turn's length goes by the job's size
    parameters.context = MiB;
    const ParkingMachine machine(parameters);
    machine.set("--park-after", "1h");
    MemoryJob first = machine.idle_holder(60 * MiB, as_user(0));
    MemoryJob second(machine.programs, as_user(1));
    first.send("work 0 1000");
    second.must(alloc(1, 60 * MiB));
    second.send("work 0 1000");
    EXPECT_TRUE(
        eventually([&] { return machine.parks(first) != 0 && machine.parks(second) != 0; }));
    for (MemoryJob *job : {&first, &second}) {
        job->send("exit");
        const MemoryJob::Answer answer = job->answer();
        ASSERT_EQ(answer.code, 0) << job->process().err();
        EXPECT_GT(answer.values.at(0), 0);
    }
}

TEST(Limits, AUsersLimitCoversAllTheirProcessesParkedOrNot) {
    const ParkingMachine machine;
    machine.host.must({"limit", "--user", std::to_string(geteuid()), "--memory", "512M"});
    MemoryJob first = machine.holder(300 * MiB);
    MemoryJob second = machine.holder(100 * MiB);
    const std::uint64_t left = 112 * MiB - 2 * context_bytes;
    EXPECT_EQ(second.must("meminfo"), (Values{left, 512 * MiB, 512 * MiB}));
    EXPECT_EQ(second.ask(alloc(2, left + MiB, 3)).code, refused);
    machine.park_quickly(first);
    EXPECT_EQ(second.ask(alloc(2, left + MiB, 3)).code, refused);
    second.must(alloc(2, left));
    expect_to_finish(first);
    EXPECT_TRUE(eventually([&] { return second.ask(alloc(3, 300 * MiB)).code == 0; }));
}

TEST(Limits, RunMemoryHoldsEvenWhenSchedulingIsOff) {
    const ParkingMachine machine;
    MemoryJob job = machine.holder(200 * MiB, {.run_options = {"--memory", "256M"}});
    EXPECT_EQ(job.must("meminfo"), (Values{56 * MiB - context_bytes, 256 * MiB, 256 * MiB}));
    EXPECT_EQ(job.ask(alloc(2, 50 * MiB)).code, refused);
    machine.host.must({"off"});
    EXPECT_EQ(job.ask(alloc(2, 50 * MiB)).code, refused);
    job.must(alloc(2, 30 * MiB));
}

// vLLM aborts if it does.
TEST(Limits, WhatIsFreeDoesNotRiseBecauseANeighbourLeft) {
    const ParkingMachine machine;
    machine.set("--park-after", "1h");
    MemoryJob neighbour = machine.holder(large);
    MemoryJob server = machine.holder(100 * MiB);
    const std::uint64_t before = server.must("meminfo").at(0);
    expect_to_finish(neighbour);
    EXPECT_LE(server.must("meminfo").at(0), before);
}

} // namespace
} // namespace hetsched::test
