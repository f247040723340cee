// SPDX-License-Identifier: MIT
// Runs the example programs as a user does, on a host with the CPU and two PoCL devices.
#pragma once

#include "support/host.hpp"

#include <gmock/gmock.h>

namespace hetsched::test {

struct Examples : testing::Test {
    Examples() {
        // PoCL leaks a little whenever it compiles.
        const auto leaks = host.dir().file("leaks");
        support::write_file(leaks, "leak:libpocl\n");
        options.env["LSAN_OPTIONS"] = "print_suppressions=0:suppressions=" + leaks;
        EXPECT_EQ(host.ctl({"unit", "scan"}, options).status, 0);
    }

    /// Under emulation, the first run of a program spends minutes compiling.
    [[nodiscard]] support::Result run(const std::string &program, support::Words words) const {
        words.insert(words.begin(), support::program("hetsched-" + program));
        return support::run(words, options, std::chrono::minutes(10));
    }

    [[nodiscard]] std::string md5sum(const std::string &word) const {
        support::write_file(host.dir().file("word"), word);
        return support::run({"md5sum", host.dir().file("word")}).out.substr(0, 32);
    }

    static std::string coreutils_factor(support::Words numbers) {
        numbers.insert(numbers.begin(), "factor");
        return support::run(numbers).out;
    }

    /// From what --stats prints.
    static long migrations(const support::Result &result) {
        const std::string label = "migrations: ";
        const auto at = result.err.rfind(label);
        return at == std::string::npos ? -1 : std::stol(result.err.substr(at + label.size()));
    }

    support::Host host;
    support::Options options{.env = {{"POCL_DEVICES", "pthread pthread"},
                                     {"OCL_ICD_VENDORS", "pocl.icd"},
                                     {"CUDA_VISIBLE_DEVICES", ""},
                                     {"HETSCHED_FORCE_MIGRATION", std::nullopt}}};
};

} // namespace hetsched::test
