// SPDX-License-Identifier: MIT
// A fixture whose tests run on the CPU, on PoCL and on the CUDA double. All three are held to the
// same expected values, so PoCL, which has its own built-in functions, checks those values.
#pragma once

#include "portable/fixture.hpp"

#include <hetsched/portable/direct.hpp>

namespace hetsched::test {

[[maybe_unused]] inline const bool environment = [] {
    setenv("OCL_ICD_VENDORS", "pocl.icd", 1);
    setenv("POCL_WORK_GROUP_METHOD", "loops", 1); // the vectoriser only adds time
    unsetenv("POCL_DEVICES");
    unsetenv("HETSCHED_FORCE_MIGRATION");
    cuda::use_double();
    return true;
}();

struct OnEachUnit : Portable, testing::WithParamInterface<std::string> {
    void SetUp() override {
        if (GetParam() == "cuda") {
            NEEDS_CUDA();
        }
    }

    template <typename... Args>
    static void run(const portable::Kernel &kernel, const portable::Range &range, Args &&...args) {
        portable::Job().launch(kernel, range, std::forward<Args>(args)...).run(on(GetParam()));
    }
};

/// Declares the suite, with a test that the toolkit's own NVRTC compiles the file that has
/// `kernel`.
#define ON_EACH_UNIT(Suite, kernel)                                                                \
    struct Suite : OnEachUnit {};                                                                  \
    INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values("cpu", "opencl", "cuda"),                    \
                             [](const auto &unit) { return unit.param; });                         \
    TEST(Nvrtc, Compiles##Suite) {                                                                 \
        NEEDS_CUDA();                                                                              \
        EXPECT_EQ(cuda::compile_for_real(portable::cuda_source(kernel)), "");                      \
    }

} // namespace hetsched::test
