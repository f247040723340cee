// SPDX-License-Identifier: MIT
// The checks in rules.cl pass on every kind of unit.
#include "fixture.hpp"

#include "rules.cl.hpp"

#include <hetsched/portable/direct.hpp>

namespace hetsched::test {
namespace {

void check_rules(const Options &options, bool prefer_threads = false) {
    using namespace rules_cl;
    for (const auto *kernel : {&order, &conversions, &layouts, &plain_c, &overflow, &crossing}) {
        const std::size_t items = kernel == &crossing ? 4 : 1;
        std::vector<int> out(64);
        portable::Job job;
        job.launch(*kernel, portable::Range(items).in_groups(items), out, 0);
        job.prefer_user_threads(prefer_threads).run(options);
        EXPECT_GE(out[0], 4) << kernel->name;
        EXPECT_EQ(std::vector(out.begin() + 2, out.begin() + 2 + out[1]), std::vector<int>{})
            << "these lines of rules.cl failed";
    }
}

TEST_F(Portable, TheRulesHoldOnTheCpu) {
    EXPECT_NE(rules_cl::crossing.baseline.loops, nullptr);
    EXPECT_EQ(rules_cl::crossing.required_group[0], 4);
    check_rules(on("cpu"));
    check_rules(on("cpu"), true);
}

TEST_F(Portable, TheRulesHoldOnOpenCl) {
    check_rules(on("opencl"));
}

TEST_F(Portable, TheRulesHoldOnTheCudaDouble) {
    NEEDS_CUDA();
    check_rules(on("cuda"));
    EXPECT_EQ(cuda::compile_for_real(portable::cuda_source(rules_cl::order)), "");
}

// A saved job is refused for any other text.
TEST(Released, TheSourceThatIdentifiesAJobIsUnchanged) {
    const std::string source = rules_cl::order.program->source;
    EXPECT_NE(source.find("\n#pragma something else entirely\n"), std::string::npos);
    EXPECT_NE(
        source.find("\n    const int most = 2147483647 - zero, least = (-2147483647 -1) + zero, "
                    "minus = zero - 1;\n"),
        std::string::npos);
    EXPECT_NE(source.find("isinf(HUGE_VAL) && isnan(NAN + zero)"), std::string::npos);
}

// A program holds its CUDA source, and the library puts its own prelude before that.
TEST(Released, CudaSourceFromVersion1StillCompiles) {
    NEEDS_CUDA();
    portable::Program program = *rules_cl::order.program;
    program.cuda = R"(namespace hetsched::portable::language::user {
        __constant__ const int2 steps[2] = {int2(1, -1), int2(3)};
        __device__ void k(hs_item_type hs_item, char *in, float *out) {
            char4 small = vload4(hs_get_global_id(hs_item, 0), in);
            uint4 v = uint4(small.hs_at<0>(), uint2(1, 2), steps[1].y);
            v.hs_set<0,2>() = v.hs_half<0,1,false>(), v.hs_half<1,1,true>() += v.hs_get<1,0>();
            v <<=hs_shift{}= 33, v %= ++v >>hs_shift{}>> 1;
            hs_barrier(hs_item, 1, CLK_LOCAL_MEM_FENCE);
            *out = v.x ? INFINITY : NAN;
        }
    })";
    portable::Kernel kernel = rules_cl::order;
    kernel.program = &program;
    EXPECT_EQ(cuda::compile_for_real(portable::cuda_source(kernel)), "");
}

} // namespace
} // namespace hetsched::test
