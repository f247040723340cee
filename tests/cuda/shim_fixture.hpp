// SPDX-License-Identifier: MIT
// A host with two cards of the double's, for CUDA programs under `hetsched-ctl run`.
#pragma once

#include "support/cuda_double.hpp"
#include "support/host.hpp"

#include <gtest/gtest.h>

namespace hetsched::test {

using namespace support;
using namespace std::chrono_literals;

#define EXPECT_HAS(text, part) EXPECT_NE((text).find(part), std::string::npos) << (text)

inline Words operator+(Words a, const Words &b) {
    a.insert(a.end(), b.begin(), b.end());
    return a;
}

struct Shim : testing::Test {
    void SetUp() override {
        if (const auto why = cuda::missing(); !why.empty()) {
            GTEST_SKIP() << why;
        }
        for (const auto &item : cuda::double_environment(2)) {
            options.env[item.substr(0, item.find('='))] = item.substr(item.find('=') + 1);
        }
        ASSERT_EQ(host.ctl({"unit", "scan"}, options).status, 0);
    }

    /// Expects the same output with and without the shim, and this many launches through the gate.
    void expect_scheduled(const Words &scenario, const std::string &launches) const {
        const auto alone = run(launcher + scenario, options);
        const auto shimmed = run(under_shim + launcher + scenario, options);
        EXPECT_EQ(alone.status, 0) << alone.err;
        EXPECT_EQ(shimmed.status, 0) << shimmed.err;
        EXPECT_EQ(shimmed.out, alone.out);
        EXPECT_HAS(shimmed.out, launches + '\n');
        EXPECT_HAS(shimmed.err, ", " + launches + ", ");
        EXPECT_EQ(std::ranges::count(shimmed.err, '\n'), 1) << shimmed.err;
    }

    /// Starts a program that launches once, and then waits for SIGUSR1.
    [[nodiscard]] Process looping(std::chrono::nanoseconds kernel, int depth, int nice = 0) const {
        return Process::spawn(
            Words{ctl, "run", "--nice", std::to_string(nice), "--"} + launcher +
                Words{"loop", std::to_string(kernel.count()), std::to_string(depth)},
            options);
    }

    [[nodiscard]] long busy(const char *unit) const { return host.unit(unit).at("busy_ns"); }

    Host host;
    Options options{
        .env = {{"OCL_ICD_VENDORS", "none.icd"}, {"XDG_CACHE_HOME", host.dir().path()}}};
    const std::string ctl = program("hetsched-ctl");
    const Words launcher{program("../tests/cuda-launcher")};
    Words under_shim{ctl, "run", "--stats", "--"};
};

} // namespace hetsched::test
