// SPDX-License-Identifier: MIT
// The batch planners as tasks: OpenCL on PoCL, and CUDA on the driver double.
#include "graph/batch/kernel.hpp"
#include "support/cuda_double.hpp"
#include "support/matrices.hpp"
#include "support/sample_task.hpp"

namespace hetsched::test {
namespace {

using namespace plan::batch;

[[maybe_unused]] const bool has_double = (cuda::use_double(), true);

struct BatchTask : WithHost {
    static void expect_same(const std::string &device, const Times &times, Rule rule,
                            const std::string &used = "card") {
        const Computed computed = schedule_on(device, rule, times.matrix());
        EXPECT_EQ(computed.device, used);
        EXPECT_TRUE(computed.schedule == schedule_directly(rule, times.matrix()))
            << "rule " << static_cast<int>(rule) << ", " << times.tasks << "x" << times.machines;
    }
};

TEST_F(BatchTask, OpenClGivesTheIdenticalSchedule) {
    add_unit("card", "opencl");
    for (unsigned seed = 0; seed < 3 * awkward_styles && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        const std::size_t machines = std::array{1, 5, 33, 100, 300}[seed % 5];
        const Times times = awkward(seed % 4 == 0 ? 140 : 1 + seed, machines, seed);
        for (const Rule rule : rules) {
            expect_same("opencl", times, rule);
        }
    }
}

TEST_F(BatchTask, CudaGivesTheIdenticalSchedule) {
    if (!cuda::missing().empty()) {
        GTEST_SKIP() << cuda::missing();
    }
    EXPECT_EQ(cuda::compile_for_real(kernel::cuda_source()), "");
    add_unit("card", "cuda");
    for (unsigned seed = 0; seed < awkward_styles; ++seed) {
        expect_same("cuda", awkward(12, 1 + 9 * seed, 4 * seed), rules[seed % 3]);
    }
    expect_same("card", range_based(130, 40, true), Rule::sufferage);
}

TEST_F(BatchTask, MovesBetweenDevicesAfterEveryStep) {
    // The CPU would finish so small a problem in one step, so it comes last.
    add_unit("one", "opencl");
    add_unit("two", "opencl");
    add_unit("host", "cpu");
    setenv("HETSCHED_FORCE_MIGRATION", "1", 1);
    for (const Rule rule : rules) {
        expect_same("opencl,cpu", awkward(150, 20, 14), rule, "one,two,host");
    }
    unsetenv("HETSCHED_FORCE_MIGRATION");
}

TEST_F(BatchTask, SmallProblemsStayOnTheCpuAndAnUnknownDeviceIsRefused) {
    add_unit("card", "opencl");
    const Times times = range_based(100, 8, false);
    for (const Rule rule : rules) {
        expect_same("auto", times, rule, "cpu");
    }
    EXPECT_THAT([&] { schedule_on("abacus", Rule::minmin, times.matrix()); },
                fails(Errc::usage, "abacus"));
    EXPECT_THROW(schedule_on("card", Rule::minmin, Times{1, 1, {-1}}.matrix()),
                 std::invalid_argument);
}

} // namespace
} // namespace hetsched::test
