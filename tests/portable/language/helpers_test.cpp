// SPDX-License-Identifier: MIT
// Kernels whose barriers are in the functions that they call.
#include "checks.hpp"

#include "helpers.cl.hpp"

#include <hetsched/portable/direct.hpp>

namespace hetsched::test {
namespace {

constexpr std::array inlined{&helpers_cl::calls,      &helpers_cl::expressions,
                             &helpers_cl::statements, &helpers_cl::summed_by_helpers,
                             &helpers_cl::agreeing,   &helpers_cl::disagreeing};

TEST_F(Portable, HelpersWithBarriersRunInLoops) {
    for (const portable::Kernel *kernel : inlined) {
        EXPECT_NE(kernel->baseline.loops, nullptr) << kernel->name;
        expect_checks_pass(*kernel, on("cpu"));
        expect_checks_pass(*kernel, on("cpu"), true);
    }
}

TEST_F(Portable, HelpersWithBarriersRunOnTheCudaDouble) {
    NEEDS_CUDA();
    for (const portable::Kernel *kernel : inlined) {
        expect_checks_pass(*kernel, on("cuda"));
    }
    EXPECT_EQ(cuda::compile_for_real(portable::cuda_source(helpers_cl::calls)), "");
}

// A pointer, an id or a counter for each work-item would keep the loops from being vectorised.
TEST(Inlining, KeepsOnlyWhatDiffersBetweenItems) {
    const std::size_t one_each = portable::most_group_items * sizeof(int);
    EXPECT_EQ(helpers_cl::summed_by_helpers.frame_bytes / one_each, 3);
    EXPECT_EQ(helpers_cl::agreeing.frame_bytes / one_each, 0);
}

TEST_F(Portable, MismatchedBarriersInHelpersNameTheirLines) {
    const auto run = [](const portable::Kernel &kernel) {
        return [&] { portable::Job().launch(kernel, 8).run(on("cpu")); };
    };
    const std::string file = "tests/portable/language/helpers.cl:";
    const std::string barrier = "the barrier at " + file + "195:19";
    EXPECT_TRUE(fails(run(helpers_cl::leaves_early), barrier + " and others the kernel's end"));
    EXPECT_TRUE(fails(run(helpers_cl::parts_ways), barrier + " (called from " + file + "196:32, " +
                                                       file + "207:9) and others " + barrier +
                                                       " (called from " + file + "205:9)"));
}

} // namespace
} // namespace hetsched::test
