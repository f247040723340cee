// SPDX-License-Identifier: MIT
// The fixture: a host with a CPU of three slots, PoCL's device and, if a CUDA toolkit is installed,
// a card that the CUDA double simulates.
#pragma once

#include "support/cuda_double.hpp"
#include "support/host.hpp"

#include <hetsched/portable.hpp>

#include <gtest/gtest.h>

namespace hetsched::test {

struct Portable : testing::Test {
    Portable() {
        host.must({"unit", "add", "cpu", "--kind", "cpu", "--slots", "3"});
        host.must({"unit", "add", "opencl0", "--kind", "opencl"});
        if (cuda::missing().empty()) {
            host.must({"unit", "add", "gpu0", "--kind", "cuda"});
        }
        GTEST_FLAG_SET(death_test_style, "threadsafe");
    }

    static Options on(std::string_view units) { return Options().on(units).trials(false); }

    /// Whether `body` throws Error with this code and these words.
    static testing::AssertionResult fails(const std::function<void()> &body,
                                          const std::string &words, Errc code = Errc::usage) {
        try {
            body();
        } catch (const Error &error) {
            return testing::AssertionResult(error.code() == code &&
                                            std::string(error.what()).find(words) !=
                                                std::string::npos)
                   << "it threw: " << error.what();
        }
        return testing::AssertionFailure() << "nothing was thrown";
    }

    support::Host host;
};

#define NEEDS_CUDA()                                                                               \
    if (const std::string why = cuda::missing(); !why.empty())                                     \
    GTEST_SKIP() << why

} // namespace hetsched::test
