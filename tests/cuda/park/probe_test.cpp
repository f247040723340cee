// SPDX-License-Identifier: MIT
// The throwaway process, and what is remembered of it.
#include "cuda/park/fixture.hpp"

namespace hetsched::test {
namespace {

/// A program's view, once its probe has ended. It must print nothing.
Process start_probing(const ParkMachine &machine, hetsched_obstacle expected) {
    return machine.start([&] {
        park::Probe probe(machine.helper_program, machine.driver);
        probe.start(first_card);
        if (expected == HETSCHED_OBSTACLE_UNPROVEN) {
            EXPECT_THAT(std::string(park::probe_afresh(machine.helper_program, machine.driver,
                                                       first_card.id.uuid)
                                        .why.view()),
                        testing::Not(""));
        }
        probe.wait();
        EXPECT_TRUE(eventually([&] { return probe.result() == expected; })) << probe.result();
    });
}

void expect_verdict(const ParkMachine &machine, hetsched_obstacle expected) {
    const Result result = start_probing(machine, expected).finish();
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.out + result.err, "");
}

void age_verdicts(const ParkMachine &machine) {
    for (const auto &file : fs::directory_iterator(machine.dir.file("cache/hetsched"))) {
        fs::last_write_time(file, fs::last_write_time(file) - 25h);
    }
}

TEST(ParkProbe, RunsOnceForEachDriverBetweenAllPrograms) {
    const ParkMachine machine;
    std::vector<Process> programs;
    programs.reserve(4);
    for (int i = 0; i < 4; ++i) {
        programs.push_back(start_probing(machine, HETSCHED_OBSTACLE_NONE));
    }
    std::ranges::for_each(programs, ParkMachine::expect_passes);
    EXPECT_EQ(machine.memory.free_bytes(), GiB);

    age_verdicts(machine);
    machine.in_process([&] {
        EXPECT_EQ(park::Probe("/no/helper", machine.driver).result(), HETSCHED_OBSTACLE_NONE);
    });
    EXPECT_EQ(machine.memory.passed(Step::restored), 1);

    fs::last_write_time(machine.driver, fs::last_write_time(machine.driver) - 1h);
    expect_verdict(machine, HETSCHED_OBSTACLE_NONE);
    EXPECT_EQ(machine.memory.passed(Step::restored), 2);
}

TEST(ParkProbe, RemembersChangedDataForADay) {
    card::MemoryParameters parameters = usual_card;
    parameters.corrupts = true;
    const ParkMachine machine(parameters);
    expect_verdict(machine, HETSCHED_OBSTACLE_PROBE_FAILED);
    expect_verdict(machine, HETSCHED_OBSTACLE_PROBE_FAILED);
    EXPECT_EQ(machine.memory.passed(Step::restored), 1);
    age_verdicts(machine);
    expect_verdict(machine, HETSCHED_OBSTACLE_PROBE_FAILED);
    EXPECT_EQ(machine.memory.passed(Step::restored), 2);
}

TEST(ParkProbe, LeavesAFullOrExclusiveCardAloneAndTriesLater) {
    for (const bool has_nvml : {true, false}) {
        card::MemoryParameters parameters = usual_card;
        parameters.has_nvml = has_nvml;
        ParkMachine machine(parameters);
        machine.options.env["CUDA_DOUBLE_EXCLUSIVE"] = "1";
        expect_verdict(machine, HETSCHED_OBSTACLE_UNPROVEN);
        machine.options.env.erase("CUDA_DOUBLE_EXCLUSIVE");
        machine.memory.set_ballast(GiB - 100 * MiB);
        expect_verdict(machine, HETSCHED_OBSTACLE_UNPROVEN);
        EXPECT_EQ(machine.memory.passed(Step::lock_asked), 0);
        machine.memory.set_ballast(0);
        expect_verdict(machine, HETSCHED_OBSTACLE_NONE);
    }
}

TEST(ParkProbe, IsNotStartedOnAnOldDriver) {
    ParkMachine machine;
    machine.helper_program = "/no/helper";
    expect_verdict(machine, HETSCHED_OBSTACLE_HELPER);
    machine.options.env.insert(old_driver.begin(), old_driver.end());
    machine.in_process([&] {
        const Subject subject(machine);
        park::Probe probe(machine.helper_program, machine.driver);
        probe.start(first_card);
        EXPECT_EQ(probe.result(), HETSCHED_OBSTACLE_DRIVER);
    });
}

TEST(ParkProbe, DoesNotClearADriverWhoseLockMayCrash) {
    const ParkMachine machine;
    fs::rename(machine.driver, machine.dir.file("libcuda.so.610.57.04"));
    fs::create_symlink("libcuda.so.610.57.04", machine.driver);
    machine.in_process([&] {
        EXPECT_EQ(park::Probe("/no/helper", machine.driver).result(), HETSCHED_OBSTACLE_DRIVER);
        const park::Verdict verdict =
            park::probe_afresh(machine.helper_program, machine.driver, first_card.id.uuid);
        EXPECT_EQ(verdict.obstacle, HETSCHED_OBSTACLE_DRIVER);
        EXPECT_THAT(std::string(verdict.why.view()), HasSubstr("610.57.04"));
    });
    EXPECT_EQ(machine.memory.passed(Step::lock_asked), 0);
}

TEST(ParkProbe, WorksWithNoCacheFolderThatIsSafe) {
    const ParkMachine machine;
    fs::create_directories(machine.dir.file("cache/hetsched"));
    fs::permissions(machine.dir.file("cache/hetsched"), fs::perms::all);
    expect_verdict(machine, HETSCHED_OBSTACLE_NONE);
    EXPECT_TRUE(fs::is_empty(machine.dir.file("cache/hetsched")));
}

TEST(ParkProbe, EndsWithItsProgramAndLeavesNoVerdict) {
    card::MemoryParameters slow = usual_card;
    slow.out_rate = 1;
    const ParkMachine machine(slow);
    const Process process = start_probing(machine, HETSCHED_OBSTACLE_NONE);
    ASSERT_TRUE(eventually([&] { return machine.memory.passed(Step::checkpoint_asked) == 1; }));
    kill(process.pid(), SIGKILL);
    EXPECT_TRUE(eventually([&] {
        return machine.helpers(park::probe_command).empty() && machine.helpers().empty() &&
               machine.memory.free_bytes() == GiB;
    }));
    machine.in_process([&] { EXPECT_FALSE(park::VerdictFile(machine.driver).read()); });
}

TEST(ParkProbe, FailsIfTheDriverCrashes) {
    ParkMachine machine;
    machine.options.env["CUDA_DOUBLE_SHARED_MEMORY"] = machine.dir.file("missing");
    expect_verdict(machine, HETSCHED_OBSTACLE_PROBE_FAILED);
}

} // namespace
} // namespace hetsched::test
