// SPDX-License-Identifier: MIT
// Wrong arguments and wrong kernels.
#include "fixture.hpp"

#include "kernels.cl.hpp"
#include "probes.cl.hpp"

#include <sys/resource.h>

#include <climits>
#include <csignal>

namespace hetsched::test {
namespace {

using portable::Job;
using portable::Local;
using portable::Range;
using portable::split;
using Cells = std::vector<unsigned>;

#define EXPECT_REFUSED(words, ...) EXPECT_TRUE(fails([&] { job.launch(__VA_ARGS__); }, words))

TEST_F(Portable, WrongArgumentsAreRefusedAndAddNothing) {
    using namespace probes_cl;
    Cells cells(64);
    Cells odd(70);
    const Cells fixed(64);
    std::vector<float> reals(64);
    std::vector<long> longs(64);
    Job job;
    job.launch(mix_in, 64, cells, 1);

    EXPECT_REFUSED("kernel mix_in: it was given 1 arguments; pass 2", mix_in, 64, cells);
    EXPECT_REFUSED("`global uint *cells`: it is a buffer", mix_in, 64, 1, 1);
    EXPECT_REFUSED("32-bit floating point", mix_in, 64, reals, 1);
    EXPECT_REFUSED("64-bit integers", mix_in, 64, longs, 1);
    EXPECT_REFUSED("const or a temporary", mix_in, 64, fixed, 1);
    EXPECT_REFUSED("const or a temporary", mix_in, 64, Cells(64), 1);
    EXPECT_REFUSED("overlaps", mix_in, 32, std::span(cells).last(32), 1);
    EXPECT_REFUSED("-1 does not fit", mix_in, 64, odd, -1);
    EXPECT_REFUSED("4294967296 does not fit", mix_in, 64, cells, 1UL << 32);
    EXPECT_REFUSED("it is an integer", mix_in, 64, cells, 1.5);
    EXPECT_REFUSED("a value of 4 bytes", mix_in, 64, cells, cells);
    EXPECT_REFUSED("groups of 5 do not divide the range 64", mix_in, Range(64).in_groups(5), cells,
                   1);
    EXPECT_REFUSED("at most 1024", mix_in, Range(2048).in_groups(2048), cells, 1);
    EXPECT_REFUSED("below 2^31", mix_in, 1UL << 31, cells, 1);
    EXPECT_REFUSED("tell split()", mix_in, 64, split(odd), 1);
    EXPECT_REFUSED("only an output", churn, 64, split(odd), cells, 1);
    EXPECT_REFUSED("passed twice", churn, 64, cells, split(cells), 1);
    EXPECT_REFUSED("pass Local{bytes}", pokes, 1, cells, 16, 0, 0, 0);
    EXPECT_REFUSED("at most 48 KiB", pokes, 1, cells, Local{49152}, 0, 0, 0);
    EXPECT_REFUSED("requires groups of 16x16", kernels_cl::transpose, Range(8, 8).in_groups(8, 8),
                   fixed, cells);
    EXPECT_REFUSED("#include both", kernels_cl::add_totals, 64, cells, fixed);
    EXPECT_REFUSED("not aligned to 16", kernels_cl::nbody, 1, std::span(reals).subspan(1, 4), reals,
                   reals, 1, Local{16});
    EXPECT_TRUE(fails([&] { job.repeat(2, [&] { job.run(); }); }, "within repeat()"));
    EXPECT_TRUE(fails([&] { job.repeat(UINT64_MAX, [&] { job.launch(mix_in, 64, cells, 1); }); },
                      "over 2^63"));

    job.launch(mix_in, 10, std::span(odd).first(10), 0);
    EXPECT_EQ(job.run(on("cpu")).units().at(0).work, 74);
    EXPECT_EQ(cells[5], 6);
}

TEST_F(Portable, NumbersAreConvertedAndTemporaryInputsKept) {
    for (const char *unit : {"cpu", "opencl"}) {
        std::vector<long> out(5);
        Job job;
        job.launch(probes_cl::wide_values, 1, out, -128, 65535UL, LONG_MIN, 2.5F,
                   std::vector{7, 8});
        job.run(on(unit));
        EXPECT_EQ(out, (std::vector<long>{-128, 65535, LONG_MIN, 10, 8}));
    }
}

TEST_F(Portable, TheDefaultGroupDividesAnyRange) {
    for (const std::size_t count : {1, 1009, 1000}) {
        const Cells ones(count, 1);
        Cells sum(1);
        Job().launch(probes_cl::tally, count, ones, sum).run(on("cpu"));
        EXPECT_EQ(sum[0], count);
    }
}

TEST_F(Portable, MismatchedBarriersAreAnError) {
    for (const bool threads : {false, true}) {
        Cells cells(64);
        const auto run = [&](Job &job) { job.prefer_user_threads(threads).run(on("cpu")); };
        EXPECT_TRUE(fails(
            [&] { run(Job().launch(probes_cl::leaves_early, Range(64).in_groups(16), cells)); },
            "in group (2, 0, 0), some work-items reached the barrier at "
            "tests/portable/probes.cl:24:5 and others the kernel's end"));
        EXPECT_TRUE(
            fails([&] { run(Job().launch(probes_cl::parts_ways, 8)); },
                  "probes.cl:32:9 and others the barrier at tests/portable/probes.cl:30:9"));
    }
}

/// Runs in a death test's child, unscheduled, so it needs no host.
void run_debugging(Job &job) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    std::signal(SIGSEGV, SIG_DFL);
    setenv("HETSCHED_PORTABLE_DEBUG", "1", 1);
    job.run(Options().on("cpu").unscheduled());
    std::_Exit(0);
}

TEST(PortableDeathTest, GuardPagesCatchOverruns) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    Cells out(4);
    const auto poke = [&](int at_out, int at_given, int at_own) {
        run_debugging(Job().launch(probes_cl::pokes, 2, out, Local{64}, at_out, at_given, at_own));
    };
    EXPECT_EXIT(poke(3, 15, 7), testing::ExitedWithCode(0), "");
    EXPECT_DEATH(poke(4, 15, 7), "");
    EXPECT_DEATH(poke(3, 16, 7), "");
    EXPECT_DEATH(poke(3, 15, 8), "");
    if (portable::has_user_threads()) {
        // Below the second work-item's stack lies the first's.
        const auto dig = [&](int at) {
            run_debugging(Job().launch(probes_cl::pokes_stack, 2, out, at));
        };
        EXPECT_EXIT(dig(-1), testing::ExitedWithCode(0), "");
        EXPECT_DEATH(dig(-20000), "");
    }
}

} // namespace
} // namespace hetsched::test
