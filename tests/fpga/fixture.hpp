// SPDX-License-Identifier: MIT
// What the FPGA tests share.
#pragma once

#include "support/fpga_job.hpp"

#include <gtest/gtest.h>

namespace hetsched::test {

inline testing::AssertionResult has(const std::string &text, const std::string &part) {
    return testing::AssertionResult(text.find(part) != text.npos)
           << "looked for \"" << part << "\" in \"" << text << '"';
}

/// Whether `call` throws an Error with this code and these words.
inline testing::AssertionResult fails(const std::function<void()> &call, Errc code,
                                      const std::string &words) {
    try {
        call();
    } catch (const Error &error) {
        return error.code() == code ? has(error.what(), words)
                                    : testing::AssertionFailure()
                                          << "code " << static_cast<int>(error.code()) << ": "
                                          << error.what();
    }
    return testing::AssertionFailure() << "nothing was thrown";
}

/// Runs a task of one step, and returns how often it loaded its image.
inline std::uint64_t run_one_step(
    const fpga::Image &image, const std::function<void(fpga::Device &)> &step = [](auto &) {}) {
    std::uint64_t loads = 0;
    run_on_fpga(image, [&](fpga::Device &device) {
        step(device);
        loads = device.reconfigurations();
        return false;
    });
    return loads;
}

/// A host with no units, and a configuration of the test's own.
struct FpgaHost : testing::Test {
    FpgaHost() { setenv("OCL_ICD_VENDORS", no_vendors.path().c_str(), 1); }

    support::TempDir no_vendors;
    support::Host host;
    const support::TempDir &dir = host.dir();
    FpgaConfigFile config{dir, simulator_section(dir, "1ms")};
};

struct WithSimulator : FpgaHost {
    WithSimulator() { add_simulator(host); }
};

} // namespace hetsched::test
