// SPDX-License-Identifier: MIT
// hetsched-park and its client, with each of the processes killed or stopped at each step.
#include "cuda/park/fixture.hpp"

#include <sys/resource.h>

namespace hetsched::test {
namespace {

constexpr std::array every_step{Step::lock_asked, Step::locked,       Step::checkpoint_asked,
                                Step::half_out,   Step::checkpointed, Step::restore_asked,
                                Step::half_in,    Step::restored,     Step::unlock_asked,
                                Step::unlocked};

/// Calls `disturb` with the subject's pid, while the driver is at each step of a round trip in
/// turn.
void at_every_step(const std::function<void(const ParkMachine &, pid_t)> &disturb) {
    for (const Step step : every_step) {
        SCOPED_TRACE("step " + std::to_string(static_cast<int>(step)));
        const ParkMachine machine;
        const Process process = machine.start([&] {
            Subject subject(machine);
            machine.memory.pause_at(getpid(), step);
            machine.announce("started");
            subject.expect_round_trip();
        });
        ASSERT_TRUE(machine.awaits("started") && machine.memory.pauses(process.pid()));
        disturb(machine, process.pid());
        machine.memory.resume(process.pid());
        ParkMachine::expect_passes(process);
        EXPECT_EQ(machine.memory.passed(Step::checkpointed), 1);
        EXPECT_EQ(machine.memory.passed(Step::restored), 1);
        EXPECT_TRUE(eventually([&] { return machine.helpers().empty(); }));
    }
}

TEST(ParkHelper, IsReplacedIfKilledAtAnyStep) {
    at_every_step([](const ParkMachine &machine, pid_t) { kill(machine.helper(), SIGKILL); });
}

TEST(ParkHelper, IsContinuedIfStoppedAtAnyStep) {
    at_every_step([](const ParkMachine &machine, pid_t) { kill(machine.helper(), SIGSTOP); });
}

TEST(ParkHelper, WaitsForAProcessThatIsStoppedAtAnyStep) {
    at_every_step([](const ParkMachine &machine, pid_t pid) {
        kill(pid, SIGSTOP);
        machine.memory.resume(pid);
        std::this_thread::sleep_for(20ms);
        kill(pid, SIGCONT);
    });
}

TEST(ParkHelper, OutlastsSigtermUntilTheProcessIsRunning) {
    const ParkMachine machine;
    machine.in_process([&] {
        Subject subject(machine);
        ASSERT_EQ(subject.park(), HETSCHED_OBSTACLE_NONE);
        const pid_t helper = machine.helper();
        for (const int signal : {SIGINT, SIGHUP, SIGTSTP, SIGUSR1, SIGTERM}) {
            kill(helper, signal);
        }
        subject.expect_restored();
        EXPECT_EQ(machine.memory.record(getpid()).caller, helper);
        EXPECT_TRUE(eventually([&] { return has_ended(helper); }));
        subject.expect_round_trip();
    });
}

TEST(ParkHelper, CountsAProcessAsParkedUntilSomeHelperCanSayOtherwise) {
    ParkMachine machine;
    const std::string real = std::exchange(machine.helper_program, machine.dir.file("helper"));
    fs::copy(real, machine.helper_program);
    const Process process = machine.start([&] {
        Subject subject(machine);
        machine.memory.pause_at(getpid(), Step::locked);
        machine.announce("started");
        EXPECT_EQ(subject.park(), HETSCHED_OBSTACLE_NONE);
        EXPECT_EQ(subject.restore(), Restored::not_yet);
        EXPECT_EQ(subject.client.free_bytes(first_card), std::nullopt);
        fs::copy(real, machine.helper_program);
        EXPECT_GE(subject.client.free_bytes(first_card), Subject::bytes);
        subject.expect_restored();
    });
    ASSERT_TRUE(machine.awaits("started") && machine.memory.pauses(process.pid()));
    fs::remove(machine.helper_program);
    kill(machine.helper(), SIGKILL);
    machine.memory.resume(process.pid());
    ParkMachine::expect_passes(process);
    EXPECT_EQ(machine.memory.passed(Step::checkpoint_asked), 0);
}

TEST(ParkHelper, LeavesTheProcessRunningIfTheLockTimesOut) {
    const ParkMachine machine;
    machine.in_process([&] {
        Subject subject(machine);
        static std::atomic<bool> may_end;
        void (*wait)(void *) = [](void *) { may_end.wait(false); };
        subject.must("cuLaunchHostFunc", nullptr, wait, nullptr);
        EXPECT_EQ(subject.client.park(Subject::bytes, 0ms), HETSCHED_OBSTACLE_BUSY);
        EXPECT_THAT(subject.client.why(), HasSubstr("cuCheckpointProcessLock"));
        EXPECT_EQ(machine.memory.record(getpid()).state, ProcessState::running);
        may_end = true;
        may_end.notify_all();
        subject.expect_round_trip();
    });
}

TEST(ParkHelper, DoesNotLockAProcessThatHostMemoryCannotHold) {
    const ParkMachine machine;
    machine.in_process([&] {
        Subject subject(machine);
        EXPECT_EQ(subject.client.park(GiB << 18, 1s), HETSCHED_OBSTACLE_HOST_MEMORY);
        EXPECT_THAT(subject.client.why(), HasSubstr("of host memory"));
        {
            const park::Claim other_park(machine.driver, ClaimKind::host_memory, "", GiB << 18);
            EXPECT_EQ(subject.client.park(Subject::bytes, 50ms), HETSCHED_OBSTACLE_HOST_MEMORY);
        }
        EXPECT_EQ(machine.memory.passed(Step::lock_asked), 0);
        subject.expect_round_trip();
    });
}

TEST(ParkHelper, UnlocksIfHostMemoryRunsShortDuringTheLock) {
    const ParkMachine machine;
    const Process process = machine.start([&] {
        Subject subject(machine);
        machine.memory.pause_at(getpid(), Step::locked);
        machine.announce("started");
        EXPECT_EQ(subject.client.park(600 * MiB, 1s), HETSCHED_OBSTACLE_HOST_MEMORY);
        EXPECT_TRUE(subject.has_its_data());
    });
    ASSERT_TRUE(machine.awaits("started") && machine.memory.pauses(process.pid()));
    const rlim_t mapped =
        std::stoull(read_file("/proc/" + std::to_string(process.pid()) + "/statm")) * page_size();
    const rlimit limit{mapped + 500 * MiB, mapped + 500 * MiB};
    ASSERT_EQ(prlimit(process.pid(), RLIMIT_AS, &limit, nullptr), 0);
    machine.memory.resume(process.pid());
    ParkMachine::expect_passes(process);
    EXPECT_EQ(machine.memory.passed(Step::checkpoint_asked), 0);
}

TEST(ParkHelper, NeverRestoresOntoAFullCard) {
    for (const bool has_nvml : {true, false}) {
        card::MemoryParameters parameters = usual_card;
        parameters.has_nvml = has_nvml;
        const ParkMachine machine(parameters);
        machine.in_process([&] {
            Subject subject(machine);
            ASSERT_EQ(subject.park(), HETSCHED_OBSTACLE_NONE);
            EXPECT_EQ(subject.client.free_bytes(first_card), GiB - (has_nvml ? 0 : context_bytes));
            for (const std::uint64_t free : {Subject::bytes - 1, std::uint64_t{0}}) {
                machine.memory.set_ballast(GiB - free);
                EXPECT_EQ(subject.restore(), Restored::not_yet);
                EXPECT_EQ(machine.memory.free_bytes(), free) << "the helper holds memory";
            }
            EXPECT_EQ(machine.memory.passed(Step::restore_asked), 0);
            machine.memory.set_ballast(0);
            subject.expect_restored();
        });
    }
}

TEST(ParkHelper, KeepsRestoresAndOtherHelpersContextsApart) {
    card::MemoryParameters parameters = usual_card;
    parameters.has_nvml = false;
    const ParkMachine machine(parameters);
    const Process process = machine.start([&] {
        Subject subject(machine);
        ASSERT_EQ(subject.park(), HETSCHED_OBSTACLE_NONE);
        {
            const park::Claim probe(machine.driver, ClaimKind::context, first_card.id.uuid,
                                    GiB / 2);
            EXPECT_EQ(subject.restore(), Restored::not_yet);
        }
        machine.memory.pause_at(getpid(), Step::restore_asked);
        machine.announce("started");
        subject.expect_restored();
    });
    ASSERT_TRUE(machine.awaits("started") && machine.memory.pauses(process.pid()));
    machine.in_process([&] {
        EXPECT_EQ(park::HelperClient(machine.helper_program, machine.driver).free_bytes(first_card),
                  std::nullopt);
        const park::Verdict verdict =
            park::probe_afresh(machine.helper_program, machine.driver, first_card.id.uuid);
        EXPECT_EQ(verdict.why.view(), "a program is being restored there");
    });
    machine.memory.resume(process.pid());
    ParkMachine::expect_passes(process);
}

TEST(ParkHelper, ChecksTheRoomOnEveryCard) {
    const ParkMachine machine;
    machine.in_process([&] {
        Subject subject(machine);
        setenv("CUDA_VISIBLE_DEVICES", "1,0", 1);
        intercept::Device second = first_card;
        std::ranges::replace(second.id.uuid, '0', '1');
        const std::array<intercept::Parker::Need, 2> needs{
            {{first_card, Subject::bytes}, {second, 2 * GiB}}};
        ASSERT_EQ(subject.park(), HETSCHED_OBSTACLE_NONE);
        EXPECT_EQ(subject.client.restore(needs), Restored::not_yet);
        EXPECT_THAT(subject.client.why(), HasSubstr("2048 MiB on " + second.id.uuid));
        subject.expect_restored();
    });
}

TEST(ParkHelper, FindsACardThatTheProgramHasHiddenFromItsChildren) {
    const ParkMachine machine;
    for (const char *visible : {"", "1"}) {
        machine.in_process([&] {
            Subject subject(machine);
            setenv("CUDA_VISIBLE_DEVICES", visible, 1);
            subject.expect_round_trip();
        });
    }
}

TEST(ParkHelper, LooksForRoomAfreshAfterAStop) {
    const ParkMachine machine;
    const Process process = machine.start([&] {
        const Subject subject(machine);
        machine.announce("started");
        EXPECT_TRUE(machine.awaits("restored") && subject.has_its_data());
    });
    ASSERT_TRUE(machine.awaits("started"));
    machine.in_process([&] {
        const park::ProcessId id = park::ProcessId::of(process.pid());
        park::HelperProcess helper;
        park::Reply reply;
        const auto outcome = [&] {
            EXPECT_EQ(helper.receive(reply, default_timeout),
                      park::HelperProcess::Received::packet);
            return reply.outcome;
        };
        helper.start({machine.helper_program, park::serve_command, machine.driver,
                      std::to_string(id.pid), std::to_string(id.start_time)},
                     park::helper_environment());
        ASSERT_EQ(outcome(), park::Outcome::running);
        helper.send(park::Request{.action = park::Action::park, .patience = default_timeout});
        ASSERT_EQ(outcome(), park::Outcome::parked);

        park::Request restore{.action = park::Action::restore, .card_count = 1};
        restore.cards[0] = {std::string_view(first_card.id.uuid), Subject::bytes};
        restore.sent = park::time_since_boot() - 1min;
        helper.send(restore);
        EXPECT_EQ(outcome(), park::Outcome::parked) << "the host's grant may have lapsed";

        id.signal(SIGSTOP);
        ASSERT_TRUE(eventually([&] { return id.state() == park::ProcessId::State::stopped; }));
        const int calls = machine.memory.record(id.pid).calls_received;
        restore.sent = park::time_since_boot();
        helper.send(restore);
        ASSERT_TRUE(
            eventually([&] { return machine.memory.record(id.pid).calls_received > calls; }));
        machine.memory.set_ballast(GiB / 2);
        id.signal(SIGCONT);
        EXPECT_EQ(outcome(), park::Outcome::parked);
        EXPECT_EQ(machine.memory.passed(Step::restore_asked), 0);

        machine.memory.set_ballast(0);
        EXPECT_TRUE(eventually([&] {
            restore.sent = park::time_since_boot();
            return helper.send(restore) && outcome() == park::Outcome::running;
        }));
    });
    machine.announce("restored");
    ParkMachine::expect_passes(process);
}

TEST(ParkHelper, SaysThatTheProcessIsLostAfterAFailedCheckpointOrRestore) {
    const ParkMachine machine;
    machine.in_process([&] {
        Subject subject(machine);
        void *stream = nullptr;
        subject.must("cuStreamCreate", &stream, 0U);
        subject.must("cuStreamBeginCapture_v2", stream, 0);
        EXPECT_EQ(subject.park(), HETSCHED_OBSTACLE_DRIVER);
        EXPECT_TRUE(subject.client.lost());
        EXPECT_EQ(subject.restore(), Restored::lost);
    });
    machine.in_process([&] {
        Subject subject(machine);
        ASSERT_EQ(subject.park(), HETSCHED_OBSTACLE_NONE);
        machine.memory.set_ballast(GiB / 2);
        EXPECT_EQ(subject.client.restore({}), Restored::lost);
        EXPECT_EQ(subject.client.error(), park::CallResult::out_of_memory);
    });
}

} // namespace
} // namespace hetsched::test
