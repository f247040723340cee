// SPDX-License-Identifier: MIT
// Whatever fails, at whichever step of a park or a restore, no other job is lost.
#include "cuda/parking_fixture.hpp"

namespace hetsched::test {
namespace {

constexpr std::array every_step{Step::lock_asked, Step::locked,       Step::checkpoint_asked,
                                Step::half_out,   Step::checkpointed, Step::restore_asked,
                                Step::half_in,    Step::restored,     Step::unlock_asked,
                                Step::unlocked};

/// A job that is parked for its neighbour's allocation, and restored for a call of its own.
class Swap {
  public:
    explicit Swap(const ParkingMachine &machine)
        : job(machine.idle_holder(large)), neighbour(machine.programs), machine_(machine) {}

    /// Returns with the job's restore thread waiting at the step.
    void run_to(Step step) {
        restoring_ = step >= Step::restore_asked;
        machine_.memory.pause_at(job.pid(), step);
        neighbour.send(alloc(1, large));
        if (restoring_) {
            end_neighbours_allocation();
            job.send("check");
        }
        if (!machine_.memory.pauses(job.pid())) {
            throw std::runtime_error("the step never came: " + job.process().err());
        }
    }

    [[nodiscard]] bool restoring() const { return restoring_; }
    [[nodiscard]] pid_t helper() const { return machine_.memory.record(job.pid()).caller; }
    void resume() const { machine_.memory.resume(job.pid()); }

    /// With no host, nothing makes the neighbour's allocation wait.
    void end_neighbours_allocation(bool may_fail = false) {
        const int code = neighbour.answer().code;
        EXPECT_TRUE(code == 0 || (may_fail && code == MemoryJob::out_of_memory))
            << code << ' ' << neighbour.process().err();
        if (code == 0) {
            neighbour.must("check");
            neighbour.must("free 1");
        }
    }

    void expect_both_to_go_on(bool neighbour_may_fail = false) {
        if (restoring_) {
            EXPECT_EQ(job.answer().code, 0) << job.process().err();
        } else {
            end_neighbours_allocation(neighbour_may_fail);
        }
        job.must("add");
        job.must("check");
    }

    MemoryJob job;
    MemoryJob neighbour;

  private:
    const ParkingMachine &machine_;
    bool restoring_ = false;
};

enum class Jobs { reused, new_each_time };

/// `fault` acts on a swap that is paused at a step, and resumes it.
void at_every_step(ParkingMachine &machine, Jobs jobs, const std::function<void(Swap &)> &fault) {
    std::optional<Swap> swap;
    for (const Step step : every_step) {
        SCOPED_TRACE("at step " + std::to_string(static_cast<int>(step)));
        if (!swap || jobs == Jobs::new_each_time) {
            swap.emplace(machine);
        }
        ASSERT_TRUE(machine.becomes_idle(swap->job));
        swap->run_to(step);
        fault(*swap);
        if (testing::Test::HasFailure()) {
            return;
        }
    }
}

/// Stops the process, lets the step go on as far as it can, and continues the process.
void stop_for_a_while(pid_t pid, const Swap &swap) {
    kill(pid, SIGSTOP);
    swap.resume();
    std::this_thread::sleep_for(30ms);
    kill(pid, SIGCONT);
}

TEST(AtEveryStep, TheHelperIsKilled) {
    ParkingMachine machine;
    at_every_step(machine, Jobs::reused, [&](Swap &swap) {
        const pid_t helper = swap.helper();
        kill(helper, SIGKILL);
        EXPECT_TRUE(eventually([&] { return !machine.memory.is_alive(helper); }));
        swap.resume();
        swap.expect_both_to_go_on();
    });
}

TEST(AtEveryStep, TheHelperIsStopped) {
    ParkingMachine machine;
    at_every_step(machine, Jobs::reused, [](Swap &swap) {
        stop_for_a_while(swap.helper(), swap);
        swap.expect_both_to_go_on();
    });
}

TEST(AtEveryStep, TheProcessIsKilled) {
    ParkingMachine machine;
    at_every_step(machine, Jobs::new_each_time, [&](Swap &swap) {
        const pid_t helper = swap.helper();
        kill(swap.job.pid(), SIGKILL);
        if (swap.restoring()) {
            swap.neighbour.send(alloc(1, large));
        }
        swap.end_neighbours_allocation();
        EXPECT_TRUE(eventually([&] { return !machine.memory.is_alive(helper); }));
        EXPECT_TRUE(eventually(
            [&] { return machine.host.unit("gpu0").at("memory_used_bytes") == context_bytes; }));
    });
}

// The neighbour is not held up for ever, and does not take the room of a restore that has begun.
TEST(AtEveryStep, TheProcessIsStopped) {
    ParkingMachine machine;
    machine.set("--memory-wait", "200ms");
    at_every_step(machine, Jobs::new_each_time, [](Swap &swap) {
        kill(swap.job.pid(), SIGSTOP);
        swap.resume();
        if (swap.restoring()) {
            swap.neighbour.send(alloc(1, large));
        }
        const int code = swap.neighbour.answer().code;
        EXPECT_THAT(code, testing::AnyOf(0, MemoryJob::out_of_memory))
            << swap.neighbour.process().err();
        kill(swap.job.pid(), SIGCONT);
        if (swap.restoring()) {
            EXPECT_EQ(swap.job.answer().code, 0) << swap.job.process().err();
        }
        swap.job.must("check");
    });
}

TEST(AtEveryStep, SchedulingIsSwitchedOff) {
    ParkingMachine machine;
    at_every_step(machine, Jobs::reused, [&](Swap &swap) {
        machine.host.must({"off"});
        swap.resume();
        swap.expect_both_to_go_on(true);
        machine.host.must({"on"});
        EXPECT_TRUE(machine.shows(swap.job, "parked", false));
    });
}

TEST(AtEveryStep, TheUnitIsRemoved) {
    ParkingMachine machine;
    at_every_step(machine, Jobs::new_each_time, [&](Swap &swap) {
        machine.host.must({"unit", "remove", "gpu0"});
        swap.resume();
        swap.expect_both_to_go_on(true);
        machine.add_units();
    });
}

TEST(AtEveryStep, ServeIsKilled) {
    if (Host::default_kind() == Host::Kind::kernel) {
        GTEST_SKIP() << "the module cannot be killed";
    }
    ParkingMachine machine;
    at_every_step(machine, Jobs::new_each_time, [&](Swap &swap) {
        machine.host.kill_serve();
        swap.resume();
        swap.expect_both_to_go_on(true);
        machine.host.restart_serve();
        machine.add_units();
    });
}

TEST(AtEveryStep, ServeIsStopped) {
    if (Host::default_kind() == Host::Kind::kernel) {
        GTEST_SKIP() << "the module cannot be stopped";
    }
    ParkingMachine machine;
    at_every_step(machine, Jobs::reused, [&](Swap &swap) {
        stop_for_a_while(machine.host.serve().pid(), swap);
        swap.expect_both_to_go_on();
    });
}

TEST(Restore, WaitsWhileAnOutsiderFillsTheCard) {
    const ParkingMachine machine;
    for (const char *state : {"on", "off"}) {
        MemoryJob job = machine.holder(large);
        machine.park_quickly(job);
        machine.host.must({state});
        machine.memory.set_ballast(large);
        job.send("check");
        EXPECT_TRUE(says(job, "wait")) << state;
        EXPECT_EQ(machine.memory.passed(Step::restore_asked, job.pid()), 0);
        machine.memory.set_ballast(0);
        EXPECT_EQ(job.answer().code, 0);
    }
}

TEST(Restore, HoldsNeighboursAllocationsBack) {
    const ParkingMachine machine;
    for (const Step step : {Step::restore_asked, Step::half_in}) {
        Swap swap(machine);
        swap.run_to(step);
        swap.neighbour.send(alloc(1, large));
        EXPECT_EQ(swap.neighbour.answer(200ms).code, MemoryJob::no_answer);
        swap.resume();
        EXPECT_EQ(swap.job.answer().code, 0);
        swap.end_neighbours_allocation();
    }
}

TEST(Restore, WithNoHostTwoThatDoNotFitTogetherComeBackOneAtATime) {
    const ParkingMachine machine;
    MemoryJob first = machine.holder(large, as_user(0));
    machine.park_quickly(first);
    MemoryJob second = machine.holder(large, as_user(1));
    machine.park_quickly(second);
    machine.host.must({"off"});

    machine.memory.pause_at(first.pid(), Step::restore_asked);
    first.send("check");
    ASSERT_TRUE(machine.memory.pauses(first.pid()));
    second.send("check");
    EXPECT_EQ(second.answer(300ms).code, MemoryJob::no_answer);
    machine.memory.resume(first.pid());
    EXPECT_EQ(first.answer().code, 0);
    expect_to_finish(first);
    EXPECT_EQ(second.answer().code, 0);
}

// Nothing can hold an outsider back. The job must then get errors, and not hang.
TEST(Restore, ThatAnOutsiderOvertakesEndsInAnError) {
    ParkingMachine machine;
    machine.restores_meant_to_fail = 1;
    Swap swap(machine);
    swap.run_to(Step::half_in);
    machine.memory.set_ballast(machine.memory.free_bytes());
    swap.resume();
    ASSERT_TRUE(eventually([&] { return machine.memory.passed(Step::restore_failed) == 1; }));
    machine.memory.set_ballast(0);
    EXPECT_GT(swap.job.answer().code, 0);
    EXPECT_THAT(swap.job.process().err(), HasSubstr("hetsched"));
    swap.neighbour.must(alloc(1, large));
    swap.job.send("exit");
    EXPECT_EQ(swap.job.process().finish().status, 0);
}

} // namespace
} // namespace hetsched::test
