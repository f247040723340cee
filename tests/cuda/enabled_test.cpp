// SPDX-License-Identifier: MIT
// Counting and parking for CUDA programs that were started without `run`.
#include "cuda/parking_fixture.hpp"
#include "intercept/cuda/counting/late_start.hpp"
#include "intercept/cuda/counting/own_process.hpp"
#include "intercept/park/verdict.hpp"
#include "support/enabled.hpp"

#include <filesystem>

namespace hetsched::test {
namespace {

JobPlan without_run(const Machine &machine, const Environment &more = {}) {
    JobPlan plan{.scheduled = false};
    plan.env = as_if_enabled(machine.programs.options(std::nullopt, more),
                             machine.programs.file("bin/hetsched-ctl"))
                   .env;
    return plan;
}

bool has_loaded_nvml(const MemoryJob &job) {
    return read_file("/proc/" + std::to_string(job.pid()) + "/maps").find("libnvidia-ml") !=
           std::string::npos;
}

/// Long enough for the memory thread to look twice at whether a probe is due.
constexpr auto two_ticks = 1900ms;

TEST(WithoutRun, AProgramWorksWhileNvmlStarts) {
    const ParkingMachine machine;
    MemoryJob job(machine.programs, without_run(machine, {{"NVML_DOUBLE_START_MS", "3600000"}}));
    ASSERT_TRUE(eventually([&] { return has_loaded_nvml(job); }));
    job.must(alloc(1, MiB));
    EXPECT_EQ(job.must("meminfo").at(0), GiB - context_bytes - MiB);
    EXPECT_TRUE(machine.shows(job, "memory_bytes", MiB));
}

TEST(WithoutRun, TheContextIsCountedOnceNvmlHasStarted) {
    const ParkingMachine machine;
    MemoryJob job = machine.holder(MiB, without_run(machine, {{"NVML_DOUBLE_START_MS", "200"}}));
    expect_to_finish(job);
}

TEST(WithoutRun, UnderALimitTheContextCountsAtOnce) {
    const ParkingMachine machine;
    machine.host.must({"limit", "--user", std::to_string(geteuid()), "--memory", "100M"});
    MemoryJob job(machine.programs, without_run(machine, {{"NVML_DOUBLE_START_MS", "200"}}));
    EXPECT_EQ(job.must("meminfo"), (Values{100 * MiB - context_bytes, 100 * MiB, 100 * MiB}));
}

TEST(WithoutRun, NothingIsProbedForAProgramThatIsInNobodysWay) {
    const ParkingMachine machine;
    machine.set("--park-after", "30s");
    const MemoryJob job = machine.holder(MiB, without_run(machine));
    std::this_thread::sleep_for(two_ticks);
    EXPECT_EQ(machine.memory.passed(Step::lock_asked), 0);
}

TEST(WithoutRun, WithNoCacheTheProbeWaitsUntilSomebodyNeedsTheRoom) {
    const ParkingMachine machine;
    const JobPlan plan = [&] {
        JobPlan homeless = without_run(machine);
        for (const char *variable : {"HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"}) {
            homeless.env[variable] = std::nullopt;
        }
        return homeless;
    }();
    MemoryJob idle = machine.holder(large, plan);
    std::this_thread::sleep_for(two_ticks);
    EXPECT_EQ(machine.memory.passed(Step::lock_asked), 0);

    MemoryJob next(machine.programs, plan);
    next.must(alloc(1, large));
    EXPECT_EQ(machine.parks(idle), 1);
    expect_to_finish(next);
    expect_to_finish(idle);
}

TEST(WithoutRun, TheHostsVerdictSpeaksForEveryUser) {
    const ParkingMachine machine;
    if (machine.host.is_kernel()) {
        GTEST_SKIP() << "the module's folder is the machine's own";
    }
    const intercept::park::VerdictFile verdict(
        machine.programs.file("tests/cuda-double/libcuda.so.1"));
    ASSERT_TRUE(verdict.pass_for_all());
    const MemoryJob job = machine.idle_holder(MiB, as_user(1));
    EXPECT_EQ(machine.memory.passed(Step::lock_asked), 0);
}

TEST(WithoutRun, AUsersOwnFailureOutweighsTheHostsVerdict) {
    const TempDir folder;
    const auto program = [] {
        const intercept::park::VerdictFile verdict("/bin/sh");
        verdict.write({HETSCHED_OBSTACLE_PROBE_FAILED, std::string_view("its data had changed")});
        return verdict.pass_for_all() ? verdict.read().value().obstacle : -1;
    };
    const Environment places{{"HETSCHED_HOST", folder.file("socket")},
                             {"XDG_CACHE_HOME", folder.path()}};
    EXPECT_EQ(Process::fork(program, {.env = places}).finish().status,
              HETSCHED_OBSTACLE_PROBE_FAILED);
}

TEST(OwnProcessFinder, KnowsTheProcessByHowItsFigureFollowsTheCount) {
    intercept::cuda::OwnProcessFinder finder;
    finder.observe({{1, 300 * MiB}, {2, 400 * MiB}, {3, 900 * MiB}, {4, 50 * MiB}}, 100 * MiB);
    EXPECT_EQ(finder.pid(), 0);
    EXPECT_EQ(finder.least_excess(), 200 * MiB);
    finder.observe({{1, 300 * MiB}, {2, 402 * MiB}, {3, 900 * MiB}, {5, 102 * MiB}}, 101 * MiB);
    EXPECT_EQ(finder.pid(), 0);
    finder.observe({{1, 300 * MiB}, {2, 466 * MiB}, {3, 900 * MiB}, {5, 166 * MiB}}, 165 * MiB);
    EXPECT_EQ(finder.pid(), 2);
}

TEST(OwnProcessFinder, CorrectsAMistake) {
    intercept::cuda::OwnProcessFinder finder;
    finder.observe({{1, 300 * MiB}, {2, 9000 * MiB}}, 2000 * MiB); // while it frees
    EXPECT_EQ(finder.pid(), 2);
    finder.observe({{1, 300 * MiB}, {2, 9000 * MiB}}, 0);
    finder.observe({{1, 364 * MiB}, {2, 9000 * MiB}}, 64 * MiB);
    EXPECT_EQ(finder.pid(), 1);
    finder.observe({{1, 300 * MiB}, {2, 9000 * MiB}}, 2000 * MiB);
    EXPECT_EQ(finder.pid(), 1);
}

constinit std::atomic<bool> library_is_loading = false;

/// Returns once a library has begun to load.
void begin_slow_load() {
    const auto load = [] {
        library_is_loading = true;
        std::this_thread::sleep_for(300ms);
        library_is_loading = false;
    };
    static auto &start = *new intercept::cuda::LateStart(load, [] { return true; });
    start.begin();
    while (!library_is_loading && !start.done()) {
        std::this_thread::yield();
    }
}

TEST(LateStart, AForkWaitsWhileTheLibraryLoads) {
    const auto program = [] {
        begin_slow_load();
        return Process::fork([] { return library_is_loading ? 1 : 0; }).finish().status;
    };
    EXPECT_EQ(Process::fork(program).finish().status, 0);
}

TEST(LateStart, AnExitWaitsWhileTheLibraryLoads) {
    const auto program = []() -> int {
        std::atexit([] { _exit(library_is_loading ? 1 : 0); });
        begin_slow_load();
        std::exit(2);
    };
    EXPECT_EQ(Process::fork(program).finish().status, 0);
}

TEST(WithoutRun, InAPidNamespaceNvmlsFigureIsFoundLater) {
    if (run({"unshare", "-pf", "--mount-proc", "true"}).status != 0) {
        GTEST_SKIP() << "this user cannot make a pid namespace";
    }
    const ParkingMachine machine;
    const MemoryJob neighbour = machine.holder(large, without_run(machine));
    const Process program =
        Process::spawn({"unshare", "-pf", "--mount-proc", "--kill-child", "sh", "-c",
                        R"((echo init; echo use 0; echo "$1"; sleep 3600) | "$0")",
                        machine.programs.file("tests/cuda-memory-job"), alloc(1, 3 * MiB)},
                       machine.programs.options(std::nullopt, without_run(machine).env));
    EXPECT_TRUE(eventually([&] {
        const nlohmann::json idle = machine.host.unit("gpu0").at("idle_with_memory");
        return std::ranges::any_of(idle, [](const nlohmann::json &entry) {
            return entry.at("memory_bytes") == context_bytes + 3 * MiB;
        });
    })) << machine.host.unit("gpu0")
        << program.err();
}

} // namespace
} // namespace hetsched::test
