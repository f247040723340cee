// SPDX-License-Identifier: MIT
// Parking through the shim and the helper that `enable` installs.
#include "cuda/parking_fixture.hpp"

#include <filesystem>

namespace hetsched::test {
namespace {

namespace fs = std::filesystem;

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

} // namespace
} // namespace hetsched::test
