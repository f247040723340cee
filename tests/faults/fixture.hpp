// SPDX-License-Identifier: MIT
// What the fault tests share.
#pragma once

#include "faults/job.hpp"
#include "faults/test_host.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

namespace hetsched::faults {

using namespace std::chrono_literals;
using support::eventually;
using support::Process;

/// A hold limit that tests wait for. A slow machine can make any job late for it.
inline constexpr support::Duration short_hold_limit = 150ms;

inline bool contains(const std::string &text, std::string_view part) {
    return text.find(part) != std::string::npos;
}

inline bool stop(const Job &job) {
    job.process().signal(SIGSTOP);
    return eventually([&] { return job.process().stopped(); });
}

/// The fixture of the fault tests. It checks that each test leaves its host without a task.
class OnHost : public testing::Test {
  protected:
    explicit OnHost(TestHost::Kind kind = TestHost::default_kind()) : host(kind) {}

    void TearDown() override {
        if (!HasFailure() && !IsSkipped()) {
            EXPECT_TRUE(host.empties());
        }
    }

    TestHost host;
};

} // namespace hetsched::faults
