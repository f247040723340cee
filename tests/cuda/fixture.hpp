// SPDX-License-Identifier: MIT
// Tests in a process that has two cards of the double's.
#pragma once

#include "support/cuda_double.hpp"

#include <hetsched/options.hpp>

#include <gtest/gtest.h>

namespace hetsched::test {

using hetsched::cuda::Device;
using hetsched::cuda::Local;
using hetsched::cuda::Source;

struct Cuda : testing::Test {
    void SetUp() override {
        if (const auto why = cuda::missing(); !why.empty()) {
            GTEST_SKIP() << why;
        }
        GTEST_FLAG_SET(death_test_style, "threadsafe");
    }
    void TearDown() override {
        if (!IsSkipped()) {
            cuda::inject("");
            EXPECT_EQ(cuda::bytes_in_use(0) + cuda::bytes_in_use(1), 0);
        }
    }
};

/// Runs a task of one step.
void on_card(const Source &kernels, const std::function<void(Device &)> &step,
             const Options &options = Options().on("gpu0"));

/// What `body` throws.
inline Error failure(const std::function<void()> &body) {
    try {
        body();
    } catch (const Error &error) {
        return error;
    }
    return {Errc{}, "nothing was thrown"};
}

inline testing::AssertionResult has(const std::string &text, const std::string &part) {
    return testing::AssertionResult(text.find(part) != std::string::npos) << "in: " << text;
}

} // namespace hetsched::test
