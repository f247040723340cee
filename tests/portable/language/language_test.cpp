// SPDX-License-Identifier: MIT
// The kernels of unusual.cl, on every kind of unit.
#include "checks.hpp"

#include "unusual.cl.hpp"

#include <hetsched/portable/direct.hpp>

#include <cstdio>

namespace hetsched::test {
namespace {

const bool environment_is_set = [] {
    setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
    unsetenv("POCL_DEVICES");
    unsetenv("HETSCHED_FORCE_MIGRATION");
    unsetenv("HETSCHED_PORTABLE_DEBUG");
    cuda::use_double();
    return true;
}();

struct Language : Portable, testing::WithParamInterface<std::string> {
    void SetUp() override {
        if (GetParam() == "cuda") {
            NEEDS_CUDA();
        }
    }

    static std::string output_of(portable::Job &job, const Options &options = on(GetParam())) {
        testing::internal::CaptureStdout();
        job.run(options);
        std::fflush(stdout);
        return testing::internal::GetCapturedStdout();
    }
};

TEST_P(Language, ChecksPass) {
    using namespace unusual_cl;
    for (const auto *kernel :
         {&jumps, &statement_expressions, &calls_a_kernel, &strings, &old_habits}) {
        expect_checks_pass(*kernel, on(GetParam()));
    }
}

TEST_P(Language, StructsWithWideVectorsMatchTheHost) {
    struct Body {
        char tag;
        portable::Vector<double, 4> position;
        portable::Vector<float, 3> speed;
        portable::Vector<long, 16> rest;
    };
    Body by{1, {{2, 3, 4, 5}}, {{6, 7, 8}}, {}};
    by.rest[15] = 9;
    std::vector<Body> bodies(3, by);
    portable::Job().launch(unusual_cl::move, 3, bodies, 1, by).run(on(GetParam()));
    EXPECT_EQ(bodies[2].tag, 3);
    EXPECT_EQ(bodies[2].position[3], 10);
    EXPECT_EQ(bodies[2].speed[2], 16);
    EXPECT_EQ(bodies[2].rest[15], 18);
}

TEST_P(Language, Prints) {
    std::vector<int> result{1};
    EXPECT_EQ(output_of(portable::Job().launch(unusual_cl::prints, 1, result)),
              "-7| 1.50|one|z|%|0xff|18446744073709551615|-56\n"
              "1,-2,3,1|0xa,0xff|0.5,0.5,0.5\n"
              "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1|2,2,2,2,2,2,2,2,2,2,2,2,2,2,2,2|2\n"
              "2 apples\n");
    EXPECT_EQ(result[0], 0);
}

TEST_P(Language, EachItemPrintsOnceWhileTheJobMoves) {
    portable::Job job;
    job.launch(unusual_cl::prints_ids, portable::Range(4).in_groups(1)).piece_groups(1).workers(1);
    std::string text = output_of(job, on("cpu," + GetParam()).force_migration());
    std::ranges::sort(text);
    EXPECT_EQ(text, "\n\n\n\n0123");
}

INSTANTIATE_TEST_SUITE_P(On, Language, testing::Values("cpu", "opencl", "cuda"),
                         [](const auto &unit) { return unit.param; });

TEST_F(Portable, AWrongFormatIsSafeOnTheCpu) {
    portable::Job job;
    EXPECT_EQ(Language::output_of(job.launch(unusual_cl::prints_wrongly, 1), on("cpu")),
              "1 3.000000 %v2d %d %n\n");
}

TEST_F(Portable, NvrtcCompilesTheWholeLanguage) {
    NEEDS_CUDA();
    EXPECT_EQ(cuda::compile_for_real(portable::cuda_source(unusual_cl::jumps)), "");
}

} // namespace
} // namespace hetsched::test
