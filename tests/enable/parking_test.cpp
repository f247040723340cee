// SPDX-License-Identifier: MIT
// Parking and counting through the shim and the helper that `enable` installs.
#include "cuda/parking_fixture.hpp"
#include "intercept/environment.hpp"

#include <filesystem>

namespace hetsched::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

/// The shim's folder goes in the library path, so nothing need enter the root.
struct EnabledParking : testing::Test {
    void SetUp() override {
        fs::create_directories(root.file("etc"));
        write_file(root.file("etc/ld.so.conf"), "/opt\n");
        fs::copy(machine.programs.file("tests/cuda-double"), root.file("opt"));
        machine.host.must({"enable", "--root", root.path()});
    }

    const ParkingMachine machine;
    const TempDir root;
    JobPlan plan{.scheduled = false,
                 .env = {{"LD_LIBRARY_PATH",
                          root.file("var/lib/hetsched-loader/cuda:") + root.file("opt")}}};
};

TEST_F(EnabledParking, AnIdleProgramIsParkedAndComesBack) {
    MemoryJob job = machine.idle_holder(large, plan);
    EXPECT_EQ(machine.park(job).status, 0);
    EXPECT_EQ(machine.parks(job), 1);
    expect_to_finish(job);
}

TEST_F(EnabledParking, AProgramWithNvidiasOpenClDriverIsNot) {
    fs::copy(program("../tests/tiny/libtiny-opencl.so"), root.file("libnvidia-opencl.so.1"));
    plan.env["LD_PRELOAD"] = root.file("libnvidia-opencl.so.1");
    const MemoryJob job = machine.holder(large, plan);
    EXPECT_TRUE(machine.shows(job, "park_obstacle", "driver"));
    EXPECT_EQ(machine.park(job).status, 1);
}

TEST_F(EnabledParking, WhatTheLayerCountsTheShimDoesNotCountAgain) {
    Options options = machine.programs.options();
    options.env["LD_LIBRARY_PATH"] = plan.env["LD_LIBRARY_PATH"];
    options.env["OCL_ICD_VENDORS"] = "pocl.icd";
    options.env["OPENCL_LAYERS"] = root.file("var/lib/hetsched-loader/lib/libhetsched-opencl.so");
    options.env[intercept::memory_variable] = std::to_string(300 * MiB) + ":1";
    const Result listing = run({program("../tests/enable-both"), "list"}, options, 2min);
    if (listing.out == "no OpenCL\n") {
        GTEST_SKIP() << "there is no OpenCL device";
    }
    EXPECT_EQ(listing.out, "refused\n") << listing.err;
    const Result using_both = run({program("../tests/enable-both"), "allocate"}, options, 2min);
    EXPECT_EQ(using_both.out, "allocated\n") << using_both.err;
}

} // namespace
} // namespace hetsched::test
