// SPDX-License-Identifier: MIT
// Tests that read more than their own buffer, and kernels that break the promise of split().
#include "fixture.hpp"

#include "probes.cl.hpp"

#include <gmock/gmock.h>

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <future>
#include <numeric>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;
using portable::Job;
using portable::Range;
using portable::split;
using Cells = std::vector<unsigned>;

constexpr std::size_t large_count = 1 << 16;

std::vector<const char *> every_kind() {
    return cuda::missing().empty() ? std::vector{"cpu", "opencl", "cuda"}
                                   : std::vector{"cpu", "opencl"};
}

/// Each of up to 30 rounds adds one to every cell, and to the flag.
Job counting(std::span<unsigned> cells, Cells &flag, const std::function<bool()> &test) {
    Job job;
    job.repeat(30, [&] {
        job.launch(probes_cl::count_up, Range(64).in_groups(16), cells, cells.size(), flag);
        job.leave_if(flag, test);
    });
    return job;
}

TEST_F(Portable, ATestMayReadAnyBuffer) {
    for (const char *unit : every_kind()) {
        for (const std::size_t size : {std::size_t{1}, large_count}) {
            for (const std::size_t at : {std::size_t{0}, size / 2, size - 1}) {
                for (const bool debug : {false, true}) {
                    Cells cells(size);
                    Cells flag(1);
                    const auto test = [&] { return flag[0] % 2 == 0 && cells[at] >= 5; };
                    counting(cells, flag, test).debug(debug).run(on(unit));
                    EXPECT_EQ(cells, Cells(size, 6)) << unit << ' ' << at << ' ' << debug;
                }
            }
        }
    }
}

TEST_F(Portable, ATestMayReadALargeBufferFromManyThreadsOrWithSignalsBlocked) {
    Cells cells(16 * large_count);
    Cells flag(1);
    const auto is_current = [&](std::size_t at) { return cells[at] == flag[0]; };
    const auto test = [&] {
        std::vector<std::future<bool>> readers;
        for (std::size_t i = 1; i < 8; ++i) {
            readers.push_back(std::async(std::launch::async, is_current, i * cells.size() / 8));
        }
        return !std::ranges::all_of(readers, [](auto &reader) { return reader.get(); });
    };
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    counting(cells, flag, test).run(on("opencl"));
    pthread_sigmask(SIG_SETMASK, &before, &all);
    EXPECT_EQ(flag[0], 30);
    EXPECT_TRUE(sigismember(&all, SIGSEGV));
}

TEST_F(Portable, ALargeBufferThatNoTestTouchesStaysOnTheDevice) {
    Cells cells(large_count);
    Cells flag(1);
    // Outside a test, the host's copy is whatever was last fetched.
    const auto never_fetched = [&](Progress) { return cells[large_count / 2] != 0; };
    EXPECT_TRUE(counting(cells, flag, [] { return false; })
                    .run(on("opencl").stop_when(never_fetched))
                    .finished());
    EXPECT_EQ(cells, Cells(large_count, 30));
}

TEST_F(Portable, TheProgramsOwnFaultHandlerStillWorks) {
    static volatile std::sig_atomic_t faults;
    faults = 0;
    const auto handler = +[](int) { faults = faults + 1; };
    Cells cells(large_count);
    Cells flag(1);
    const auto before = std::signal(SIGSEGV, handler);
    counting(cells, flag, [] { return std::raise(SIGSEGV) == 0; }).run(on("opencl"));
    EXPECT_EQ(std::signal(SIGSEGV, before), handler);
    EXPECT_EQ(faults, 1);
}

/// Runs a job whose test reads `cells`, and expects every round to see them up to date.
void expect_fresh(std::span<unsigned> cells) {
    Cells flag(1);
    counting(cells, flag, [&] {
        return cells[cells.size() / 2] != flag[0];
    }).run(Portable::on("opencl"));
    EXPECT_EQ(std::ranges::count(cells, 30), cells.size());
}

TEST_F(Portable, ATestMayReadTheStackStaticStorageAndFiles) {
    std::array<unsigned, large_count> on_stack{};
    expect_fresh(on_stack);
    static std::array<unsigned, large_count> in_storage;
    in_storage.fill(0);
    expect_fresh(in_storage);

    const std::string file = host.dir().file("cells");
    for (const int sharing : {MAP_PRIVATE, MAP_SHARED}) {
        support::write_file(file, std::string(sizeof on_stack, '\0'));
        const int fd = open(file.c_str(), O_RDWR | O_CLOEXEC);
        void *mapped = mmap(nullptr, sizeof on_stack, PROT_READ | PROT_WRITE, sharing, fd, 0);
        close(fd);
        ASSERT_NE(mapped, MAP_FAILED);
        expect_fresh({static_cast<unsigned *>(mapped), large_count});
        munmap(mapped, sizeof on_stack);
        EXPECT_EQ(support::read_file(file)[sizeof on_stack / 2], sharing == MAP_SHARED ? 30 : 0);
    }
}

TEST_F(Portable, TestsOfJobsInTwoThreadsMayReadTheirBuffers) {
    Cells first(large_count);
    Cells second(large_count);
    auto other = std::async(std::launch::async, [&] { expect_fresh(first); });
    expect_fresh(second);
    other.get();
}

TEST_F(Portable, BuffersAreOpenAgainAfterATestThrows) {
    Cells cells(large_count);
    Cells flag(1);
    EXPECT_THROW(
        counting(cells, flag, []() -> bool { throw std::logic_error(""); }).run(on("opencl")),
        std::logic_error);
    const int fd = open(host.dir().file("cells").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    EXPECT_EQ(write(fd, cells.data(), 4 * large_count), 4 * large_count);
    close(fd);
}

TEST_F(Portable, AChildThatATestForksMayTouchTheBuffers) {
    Cells cells(large_count);
    Cells flag(1);
    int status = -1;
    const auto test = [&] {
        const pid_t child = fork();
        if (child == 0) {
            *static_cast<volatile unsigned *>(&cells[large_count / 2]) = 0;
            _exit(0);
        }
        return waitpid(child, &status, 0) == child;
    };
    counting(cells, flag, test).run(on("opencl"));
    EXPECT_EQ(status, 0);
}

TEST_F(Portable, TheProgramsFaultHandlerKeepsItsStackAndItsFlags) {
    static std::array<char, 1 << 17> memory;
    static std::atomic<bool> on_own_stack;
    Cells cells(large_count);
    Cells flag(1);
    expect_fresh(cells); // the driver installs its handlers
    for (const int flags : {0, int(SA_RESETHAND)}) {
        struct sigaction own {};
        own.sa_flags = SA_ONSTACK | flags;
        own.sa_handler = [](int) {
            stack_t now{};
            sigaltstack(nullptr, &now);
            on_own_stack = (now.ss_flags & SS_ONSTACK) != 0;
        };
        const stack_t stack{memory.data(), 0, memory.size()};
        stack_t old_stack{};
        struct sigaction old_action {};
        sigaltstack(&stack, &old_stack);
        sigaction(SIGSEGV, &own, &old_action);
        on_own_stack = false;
        counting(cells, flag, [] { return std::raise(SIGSEGV) == 0; }).run(on("opencl"));
        sigaction(SIGSEGV, &old_action, &own);
        sigaltstack(&old_stack, nullptr);
        EXPECT_TRUE(on_own_stack);
        EXPECT_EQ(own.sa_handler == SIG_DFL, flags != 0);
    }
}

TEST_F(Portable, AFaultHandlerThatIsInstalledDuringAJobStays) {
    Cells cells(large_count);
    Cells flag(1);
    struct sigaction own {};
    own.sa_handler = [](int) { std::abort(); };
    struct sigaction ours {};
    const auto test = [&] {
        if (flag[0] == 1) {
            return sigaction(SIGSEGV, &own, &ours) != 0;
        }
        struct sigaction now {};
        sigaction(SIGSEGV, nullptr, &now);
        const bool stayed = now.sa_handler == own.sa_handler && cells[large_count / 2] == flag[0];
        if (flag[0] == 30 || !stayed) {
            sigaction(SIGSEGV, &ours, nullptr);
        }
        return !stayed;
    };
    counting(cells, flag, test).run(on("opencl"));
    EXPECT_EQ(flag[0], 30);
}

TEST_F(Portable, ACopyThatFailsWithinATestIsTheUnitsFailure) {
    NEEDS_CUDA();
    Cells cells(large_count);
    Cells flag(1);
    bool injected = false;
    const auto test = [&] {
        if (!std::exchange(injected, true)) {
            cuda::inject("cuMemcpyDtoHAsync:1:1");
        }
        return *static_cast<volatile unsigned *>(&cells[large_count / 2]) != flag[0];
    };
    EXPECT_EQ(counting(cells, flag, test).run(on("cpu,cuda")).recoveries(), 1);
    cuda::inject("");
    EXPECT_EQ(cells, Cells(large_count, 30));
}

TEST_F(Portable, ATestMayResetASmallOutput) {
    for (const char *unit : every_kind()) {
        for (const bool debug : {false, true}) {
            Cells cells(1);
            Cells flag(1);
            const auto test = [&] { return std::exchange(flag[0], 0) != 1; };
            counting(cells, flag, test).debug(debug).run(on(unit));
            EXPECT_EQ(cells[0], 30) << unit;
        }
    }
}

TEST_F(Portable, ATestMayChangeALargeOutput) {
    for (const char *unit : every_kind()) {
        for (const std::size_t at : {std::size_t{0}, large_count / 2, large_count - 1}) {
            Cells cells(large_count);
            Cells flag(1);
            counting(cells, flag, [&] { return (cells[at] += 10) == 0; }).run(on(unit));
            Cells expected(large_count, 30);
            expected[at] = 330;
            EXPECT_EQ(cells, expected) << unit << ' ' << at;
        }
    }
}

TEST_F(Portable, ATestMayChangeASmallInput) {
    for (const char *unit : every_kind()) {
        for (const bool debug : {false, true}) {
            Cells step(1, 1);
            Cells sum(1);
            Job job;
            job.repeat(4, [&] {
                job.launch(probes_cl::tally, 1, step, sum);
                job.leave_if(sum, [&] { return (step[0] *= 2) == 0; });
            });
            job.debug(debug).run(on(unit));
            EXPECT_EQ(sum[0], 1 + 2 + 4 + 8) << unit << ' ' << debug;
        }
    }
}

/// Each round adds the step to the sum, and its test then doubles the step.
struct Doubling {
    std::uint64_t rounds = 8;
    unsigned limit = UINT_MAX;
    bool debug = false;
    Cells step = Cells(1, 1);
    Cells sum = Cells(1);

    portable::Outcome run(const Options &options) {
        Job job("doubling");
        job.repeat(rounds, [&] {
            job.launch(probes_cl::tally, 1, step, sum);
            job.leave_if(sum, [&] { return sum[0] >= limit || (step[0] *= 2) == 0; });
        });
        return job.piece_groups(1).workers(1).debug(debug).run(options);
    }
};

TEST_F(Portable, AChangedInputIsPartOfTheState) {
    const std::string file = host.dir().file("state");
    for (const char *unit : every_kind()) {
        for (const bool debug : {false, true}) {
            const auto resume = [&](std::uint64_t rounds, unsigned limit) {
                Doubling job{rounds, limit, debug};
                job.run(on(unit).state_file(file));
                return std::pair(job.sum[0], job.step[0]);
            };
            SCOPED_TRACE(testing::Message() << unit << ' ' << debug);
            std::remove(file.c_str());
            const auto early = [](Progress progress) { return progress.done >= 2; };
            ASSERT_FALSE(Doubling().run(on(unit).state_file(file).stop_when(early)).finished());
            EXPECT_EQ(resume(8, 15), std::pair(15U, 8U));
            EXPECT_EQ(resume(8, 15), std::pair(15U, 8U));
            EXPECT_EQ(resume(6, 1000), std::pair(63U, 64U));
            EXPECT_EQ(resume(6, 1000), std::pair(63U, 64U));
            EXPECT_EQ(resume(8, 1000), std::pair(255U, 256U));
        }
    }
}

TEST_F(Portable, RecoveryTakesBackAChangedInput) {
    NEEDS_CUDA();
    Doubling job;
    cuda::inject("cuLaunchKernel:4:1");
    EXPECT_EQ(job.run(on("cpu,cuda")).recoveries(), 1);
    cuda::inject("");
    EXPECT_EQ(job.sum[0], 255);
}

TEST_F(Portable, AChangeToALargeInputIsRefused) {
    const std::string file = host.dir().file("state");
    for (const char *unit : every_kind()) {
        for (const unsigned changed_at : {1, 2, 4}) {
            for (const bool stops : {false, true}) {
                SCOPED_TRACE(testing::Message() << unit << ' ' << changed_at << ' ' << stops);
                Cells step(16 * large_count, 1);
                Cells sum(1);
                Job job;
                job.repeat(stops ? 100 : 4, [&] {
                    job.launch(probes_cl::tally, 1, step, sum);
                    job.leave_if(sum, [&] { return sum[0] == changed_at && ++step[0] == 0; });
                });
                std::remove(file.c_str());
                const Options options = on(unit).state_file(file).stop_when(
                    [](Progress progress) { return progress.done > 4; });
                EXPECT_THAT([&] { job.piece_groups(1).run(options); },
                            testing::ThrowsMessage<Error>(
                                testing::HasSubstr("changed an input of 4194304 bytes")));
            }
        }
    }
}

TEST_F(Portable, SkippedRoundsAreNoWork) {
    for (const char *unit : every_kind()) {
        Cells cells(1);
        Cells flag(1);
        Job job = counting(cells, flag, [&] { return flag[0] == 3; });
        job.launch(probes_cl::count_up, 5, cells, 1, flag).workers(1);
        Progress last{};
        const auto outcome = job.run(on(unit).on_progress([&](Progress now, auto) { last = now; }));
        EXPECT_EQ(outcome.units().at(0).work, 3 * 64 + 5);
        EXPECT_EQ(last.done, 3 * 64 + 5);
        EXPECT_EQ(last.total, last.done);
    }
}

/// 37 groups of `reach`, whose work-item `who` reads and writes the given cells.
Job reaching(Cells &cells, int who, int from, int to) {
    Job job;
    job.launch(probes_cl::reach, Range(37 * 4UL).in_groups(4), split(cells), who, from, to);
    return job;
}

TEST_F(Portable, DebuggingNamesAWrongSplit) {
    const auto refuses = [&](int who, int from, int to, const std::string &words) {
        Cells cells(37 * 4UL, 7);
        const auto run = [&] { reaching(cells, who, from, to).debug().run(on("cpu")); };
        EXPECT_TRUE(fails(run, "kernel reach, `global uint *cells`: split() is wrong"));
        EXPECT_TRUE(fails(run, words));
        EXPECT_EQ(cells, Cells(cells.size(), 7));
    };
    refuses(3, 3, 4, "writes element 4,");
    refuses(16, 16, 147, "writes element 147,"); // groups 4 and 36 differ in the last bit only
    refuses(4, 3, 4, "reads outside");
    refuses(147, 16, 147, "reads outside");

    Cells cells(37 * 4UL, 7);
    reaching(cells, 5, 4, 7).debug().run(on("cpu"));
    EXPECT_EQ(cells[7], 8);
    EXPECT_EQ(std::reduce(cells.begin(), cells.end()), 7 * cells.size() + 1);
}

TEST_F(Portable, AWrongSplitLosesNothingOnADevice) {
    Cells cells(37 * 4UL);
    std::iota(cells.begin(), cells.end(), 0);
    Cells expected = cells;
    expected[140] = 101;
    Job job = reaching(cells, 0, 100, 140);
    job.together("opencl").piece_groups(1);
    EXPECT_FALSE(job.run(Options().stop_when([](Progress) { return true; })).finished());
    job.run();
    EXPECT_EQ(cells, expected);
}

TEST_F(Portable, UnitsThatWriteEachOthersPartsGetTheRightResult) {
    EXPECT_TRUE(support::eventually([&] {
        Cells cells(large_count);
        Job job;
        job.repeat(20, [&] {
            job.launch(probes_cl::mirror, Range(cells.size()).in_groups(64), split(cells));
        });
        const auto outcome = job.together("cpu,opencl").workers(1).piece_groups(3).run();
        EXPECT_EQ(cells, Cells(cells.size(), 20));
        return !outcome.helpers().empty();
    }));
}

TEST_F(Portable, ADeviceThatSharesLaunchesSeesAChangeToALargeOutput) {
    Cells steps(large_count);
    Cells sums(large_count);
    const Range range = Range(large_count).in_groups(64);
    Job job;
    job.launch(probes_cl::mix_in, range, split(steps), 0);
    job.repeat(3, [&] {
        job.launch(probes_cl::churn, range, steps, split(sums), 0);
        job.every(1, [&](std::uint64_t) { std::ranges::fill(steps, 1000); });
    });
    job.together("opencl").run();
    Cells expected(large_count);
    std::iota(expected.begin(), expected.end(), 2000);
    EXPECT_TRUE(sums == expected);
}

TEST_F(Portable, UnitsThatWriteTheSameElementAreAnError) {
    const Cells ones(large_count, 1);
    EXPECT_TRUE(support::eventually([&] {
        Cells sum(1);
        Job job;
        job.repeat(20, [&] {
            job.launch(probes_cl::tally, Range(ones.size()).in_groups(64), ones, split(sum, 1));
        });
        const bool failed =
            fails([&] { job.together("cpu,opencl").workers(1).piece_groups(3).run(); },
                  "two units wrote element 0");
        EXPECT_TRUE(failed ? sum[0] % ones.size() == 0 : sum[0] == 20 * ones.size()) << sum[0];
        return failed;
    }));
}

} // namespace
} // namespace hetsched::test
