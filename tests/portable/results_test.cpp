// SPDX-License-Identifier: MIT
// Every way of running a kernel gives what PoCL gives for the untouched source in one launch.
#include "edges.cl.hpp"
#include "fixture.hpp"
#include "support/portable/problems.hpp"

#include <hetsched/portable/direct.hpp>

#include <cmath>
#include <deque>
#include <iostream>
#include <map>

/// PoCL leaks a little whenever it compiles.
extern "C" HETSCHED_EXPORT const char *__lsan_default_suppressions() {
    return "leak:libpocl";
}

namespace hetsched::test {

void PrintTo(const NamedProblem &named, std::ostream *to) {
    *to << named.name;
}

namespace {

[[maybe_unused]] const bool environment = [] {
    setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
    unsetenv("POCL_DEVICES");
    unsetenv("HETSCHED_FORCE_MIGRATION");
    unsetenv("HETSCHED_PORTABLE_DEBUG");
    cuda::use_double();
    return true;
}();

struct Results : Portable, testing::WithParamInterface<NamedProblem> {
    const Problem &expected() {
        static std::map<std::string, Problem> known;
        const auto [entry, fresh] = known.try_emplace(GetParam().name, GetParam().make());
        if (fresh) {
            entry->second.run_directly(on("opencl"));
        }
        return entry->second;
    }

    portable::Outcome check(const Options &options,
                            const std::function<void(portable::Job &)> &tune = {}) {
        Problem problem = GetParam().make();
        EXPECT_NE(problem.differences(expected()), "") << "the kernel does nothing";
        portable::Job job = problem.job();
        if (tune) {
            tune(job);
        }
        portable::Outcome outcome = job.run(options);
        EXPECT_EQ(problem.differences(expected()), "");
        EXPECT_TRUE(outcome.scheduled());
        return outcome;
    }

    /// Uses one worker, so that the job runs exactly one piece between migrations.
    void check_migrating(const std::string &units, std::uint64_t piece) {
        std::uint64_t pieces = 0;
        for (const auto &[kernel, range, arguments] : GetParam().make().launches) {
            const std::uint64_t groups = range.items[0] * range.items[1] * range.items[2] /
                                         (range.group[0] * range.group[1] * range.group[2]);
            pieces += (groups + piece - 1) / piece;
        }
        const auto outcome = check(on(units).force_migration(),
                                   [&](auto &job) { job.piece_groups(piece).workers(1); });
        EXPECT_EQ(outcome.migrations(), pieces - 1);
    }
};

TEST_P(Results, OnTheCpu) {
    check(on("cpu"), [](auto &job) { job.piece_groups(UINT64_MAX); });
    check(on("cpu"), [](auto &job) { job.workers(3); });
    check(on("cpu"), [](auto &job) { job.prefer_user_threads().piece_groups(5); });
    check(on("cpu"), [](auto &job) { job.debug(); });
}

TEST_P(Results, OnOpenCl) {
    check(on("opencl"), [](auto &job) { job.piece_groups(UINT64_MAX); });
    check(on("opencl"));
}

TEST_P(Results, MovingAfterEveryPiece) {
    check_migrating("cpu,opencl", 1);
    check_migrating("cpu,opencl", 5);
}

TEST_P(Results, OnTheCudaDouble) {
    NEEDS_CUDA();
    check(on("cuda"));
    check_migrating("cpu,opencl,cuda", 3);
}

std::string name_of(const testing::TestParamInfo<NamedProblem> &info) {
    return info.param.name;
}

INSTANTIATE_TEST_SUITE_P(Eight, Results, testing::ValuesIn(eight_kernels()), name_of);
INSTANTIATE_TEST_SUITE_P(Corners, Results, testing::ValuesIn(corners()), name_of);

/// The expected values are the specification's, since PoCL gets some of them wrong.
void check_edges(const Options &options) {
    struct Case {
        double line, got, expected, tolerance;
    };
    std::vector<Case> cases(100);
    portable::Job().launch(edges_cl::edges, 1, cases, 1.0F).run(options);
    std::erase_if(cases, [](const Case &one) { return one.line == 0; });
    EXPECT_GT(cases.size(), 50U);
    for (const auto &[line, got, expected, tolerance] : cases) {
        const bool near = got == expected || std::abs(got / expected - 1) <= tolerance;
        EXPECT_TRUE(std::isnan(expected) ? std::isnan(got)
                                         : near && std::signbit(got) == std::signbit(expected))
            << "edges.cl:" << line << " gives " << got << ", and not " << expected;
    }
}

TEST_F(Portable, BuiltinsAreRightAtTheEdgesOnTheCpu) {
    check_edges(on("cpu"));
}

TEST_F(Portable, BuiltinsAreRightAtTheEdgesOnTheCudaDouble) {
    NEEDS_CUDA();
    check_edges(on("cuda"));
    EXPECT_EQ(cuda::compile_for_real(portable::cuda_source(edges_cl::edges)), "");
}

TEST_F(Portable, NvrtcCompilesEverySource) {
    NEEDS_CUDA();
    for (const auto &list : {eight_kernels(), corners()}) {
        const portable::Kernel &kernel = *list.front().make().launches.front().kernel;
        EXPECT_EQ(cuda::compile_for_real(portable::cuda_source(kernel)), "");
    }
}

TEST_F(Portable, NoneOfTheseKernelsNeedsThreads) {
    for (const auto &list : {eight_kernels(), corners()}) {
        for (const NamedProblem &one : list) {
            EXPECT_NE(one.make().launches.front().kernel->baseline.loops, nullptr) << one.name;
        }
    }
}

TEST_F(Portable, TheBaselineInstructionSetGivesTheSame) {
    for (const NamedProblem &one : eight_kernels()) {
        Problem wide = one.make();
        Problem plain = one.make();
        std::deque<portable::Kernel> kernels;
        for (Problem::Launch &launch : plain.launches) {
            launch.kernel = &kernels.emplace_back(*launch.kernel);
            kernels.back().wide = kernels.back().baseline;
        }
        const Options options = on("cpu");
        wide.job().run(options);
        plain.job().run(options);
        EXPECT_EQ(plain.differences(wide), "") << one.name;
    }
}

TEST_F(Portable, WithoutThreadsSuchKernelsGoToOpenCl) {
    if (portable::has_user_threads()) {
        const std::string self = support::program("../tests/portable");
        const auto child = support::run(
            {self, "--gtest_filter=*.WithoutThreads*"},
            {.env = {{"LD_LIBRARY_PATH", self + "-no-threads"}, {"HETSCHED_HOST", "embedded"}}},
            std::chrono::minutes(5));
        EXPECT_EQ(child.status, 0) << child.out << child.err;
        EXPECT_NE(child.err.find("checked without threads"), std::string::npos);
        return;
    }
    Problem scan = eight_kernels()[3].make();
    portable::Kernel no_loops = *scan.launches.front().kernel;
    no_loops.baseline.loops = no_loops.wide.loops = nullptr;
    scan.launches.front().kernel = &no_loops;
    Problem expected = scan;
    expected.run_directly(on("opencl"));
    EXPECT_EQ(scan.job().run(on("cpu,opencl")).units().at(0).name, "opencl0");
    EXPECT_EQ(scan.differences(expected), "");
    EXPECT_TRUE(fails([&] { scan.job().run(on("cpu")); }, "kernel scan needs user-level threads"));
    EXPECT_EQ(matmul(32).job().debug().run(on("cpu")).units().at(0).name, "cpu");
    std::cerr << "checked without threads\n";
}

} // namespace
} // namespace hetsched::test
