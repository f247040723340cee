// SPDX-License-Identifier: MIT
// Counting, limiting and waiting for OpenCL's memory, with allocator.cpp on PoCL and
// card_opencl.cpp.
#include "opener.hpp"

#include <nlohmann/json.hpp>

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <csignal>
#include <iterator>
#include <sstream>

namespace hetsched::test {
namespace {

/// Sizes are in KiB, as the program's are.
class OpenClMemory : public testing::Test {
  protected:
    /// Two devices, of which each has a unit if it has settings here.
    void use(const std::string &driver, const std::vector<Words> &units = {{}, {}}) {
        const bool pocl = driver == "pocl";
        std::filesystem::create_directory(vendors);
        support::write_file(vendors + "only.icd",
                            pocl ? support::read_file("/etc/OpenCL/vendors/pocl.icd")
                                 : built("tests/tiny/libcard-opencl.so") + '\n');
        for (std::size_t i = 0; i < units.size(); ++i) {
            Words add{"unit",
                      "add",
                      "cl" + std::to_string(i),
                      "--kind",
                      "opencl",
                      "--identity",
                      std::string(pocl ? "opencl:Portable-Computing-Language:" : "opencl:Card:") +
                          std::to_string(i)};
            add.insert(add.end(), units[i].begin(), units[i].end());
            host.must(add);
        }
    }

    static Words allocator(const std::string &steps) {
        std::istringstream words(steps);
        Words command{built("tests/allocator")};
        command.insert(command.end(), std::istream_iterator<std::string>(words), {});
        return command;
    }

    [[nodiscard]] Process start(const std::string &steps, const Words &flags = {}) const {
        return Process::spawn(under_run(allocator(steps), flags), options);
    }

    /// Its output, on one line.
    static std::string output(const Process &process) {
        Result result = process.finish(2min);
        EXPECT_EQ(result.status, 0) << result.err;
        std::ranges::replace(result.out, '\n', ' ');
        return result.out.substr(0, result.out.size() - 1);
    }

    [[nodiscard]] std::string limited(const std::string &steps) const {
        return output(start(steps, {"--memory", "4M"}));
    }

    void proceed(const std::string &pause) const {
        support::write_file(host.dir().file(pause), "");
    }

    [[nodiscard]] bool counts(const std::string &unit, std::uint64_t kib) const {
        return eventually([&] { return host.unit(unit).at("memory_used_bytes") == kib << 10; });
    }

    /// The entry of a process that has no grant; null if there is none.
    [[nodiscard]] nlohmann::json holder(pid_t pid) const {
        const nlohmann::json unit = host.unit("cl0");
        for (const char *list : {"idle_with_memory", "tasks"}) {
            for (const auto &task : unit.at(list)) {
                if (task.at("pid") == pid) {
                    return task;
                }
            }
        }
        return nullptr;
    }

    [[nodiscard]] bool someone_waits() const {
        return eventually([&] {
            const nlohmann::json unit = host.unit("cl0");
            return std::ranges::any_of(std::array{"idle_with_memory", "tasks"}, [&](auto list) {
                return std::ranges::any_of(unit.at(list), [](const auto &task) {
                    return task.at("memory_wanted_bytes") != 0;
                });
            });
        });
    }

    const Host host;
    const std::string vendors = host.dir().file("vendors/");
    Options options{.env = {{"OCL_ICD_VENDORS", vendors},
                            {"STEPS", host.dir().path()},
                            {"POCL_CACHE_DIR", built("tests/tiny/pocl-cache")},
                            {"POCL_MAX_PTHREAD_COUNT", "2"},
                            {"POCL_DEVICES", "pthread pthread"}}};
};

/// The parameter says whether the layer acts as a driver, under NVIDIA's loader.
class OpenClPaths : public OpenClMemory, public testing::WithParamInterface<bool> {
  protected:
    void SetUp() override {
        if (GetParam()) {
            const std::string loader = foreign(nvidia_loader);
            if (loader.empty()) {
                GTEST_SKIP() << not_installed;
            }
            std::filesystem::create_symlink(loader, host.dir().file("libOpenCL.so.1"));
            options.env["LD_LIBRARY_PATH"] = host.dir().path();
        }
    }

    /// Each is counted exactly, refused past the limit, and given back.
    void expect_counted(const Words &paths) const {
        std::string steps;
        std::string expected;
        for (const std::string &path : paths) {
            steps += path + ":2500 counted ";
            steps += path + ":1600 free counted ";
            expected += "2500 " + path + (path == "svm" || path == "arm" ? " 1" : " -4") + " 0 ";
        }
        EXPECT_EQ(limited(steps + "sizes").substr(0, expected.size() + 9), expected + "4096 4096");
    }
};

TEST_P(OpenClPaths, OfPoclAreCountedAndLimited) {
    use("pocl");
    expect_counted({"buffer", "copied", "pinned", "properties", "image", "rows", "layers",
                    "image2d", "image3d", "image-properties", "svm"});
    EXPECT_EQ(limited("solid:1000 counted"), "1000");
}

TEST_P(OpenClPaths, OfVendorsAreCountedAndLimited) {
    use("card");
    expect_counted({"buffer", "pipe", "svm", "arm", "usm", "shared", "intel", "nv"});
    EXPECT_EQ(limited("nv-host:9000 imported:9000 counted narrow:100 counted"), "0 200");
}

TEST_P(OpenClPaths, KeepTheDriversOwnErrorsAtTheLimit) {
    use("pocl");
    const std::string direct = output(Process::spawn(allocator("errors:8192"), options));
    EXPECT_EQ(direct.find("-4 "), std::string::npos) << direct;
    EXPECT_EQ(limited("errors:8192 counted"), direct + " 0");
}

INSTANTIATE_TEST_SUITE_P(, OpenClPaths, testing::Bool(),
                         [](const auto &one) { return one.param ? "as_driver" : "as_layer"; });

TEST_F(OpenClMemory, AnExtensionKeepsItsOwnErrorAtTheLimit) {
    use("card");
    EXPECT_EQ(limited("misaligned:9000 usm:300000"), "misaligned -30 usm -61");
}

TEST_F(OpenClMemory, ViewsTakeNothingButKeepTheirParent) {
    use("pocl");
    EXPECT_EQ(limited("buffer:3000 part:2000 counted free:1 counted free counted"), "3000 3000 0");
    EXPECT_EQ(limited("buffer:3000 as-image:16 counted free:1 counted free counted"),
              "3000 3000 0");
    EXPECT_EQ(limited("buffer:3000 retain free counted free counted"), "3000 0");
}

TEST_F(OpenClMemory, HostMemoryCountsOnACardOnceACommandCouldCopyItThere) {
    use("card");
    EXPECT_EQ(limited("pinned:1000 map counted fill counted own:2000 counted launch counted "
                      "own:2000 map launch free svm:100 as-buffer:100 launch counted"),
              "0 1000 1000 3000 launch -4 3100");
}

TEST_F(OpenClMemory, TheProgramsOwnMemoryTakesNothingOnTheCpu) {
    use("pocl");
    EXPECT_EQ(limited("own:9000 fill finish counted"), "0");
}

TEST_F(OpenClMemory, AReleasedBufferCountsWhileACommandNeedsIt) {
    use("pocl");
    const Process job =
        start("buffer:3000 hold fill free buffer:100 pause:1 buffer:3000 go finish pause:2",
              {"--memory", "4M"});
    ASSERT_TRUE(job.prints("pause1"));
    EXPECT_TRUE(counts("cl0", 3100));
    proceed("pause1");
    ASSERT_TRUE(job.prints("pause2"));
    EXPECT_TRUE(counts("cl0", 100));
    proceed("pause2");
    EXPECT_EQ(output(job), "pause1 buffer -4 pause2");
}

TEST_F(OpenClMemory, AnAllocationWaitsForCommandsThatUseReleasedMemory) {
    use("pocl");
    EXPECT_EQ(limited("buffer:3000 slow fill free svm:3500 slow enqueue-free buffer:3900 counted"),
              "3900");
}

TEST_F(OpenClMemory, WhatALazyDriverHasYetToDestroyIsNotInTheWay) {
    use("card");
    EXPECT_EQ(limited("buffer:3000 free buffer:4096 finish counted"), "4096");
}

// A wait would end with the released buffer no longer counted.
TEST_F(OpenClMemory, AnAllocationDoesNotWaitForReleasedMemoryThatWouldNotBeEnough) {
    use("card");
    const Process job =
        start("svm:2000 buffer:1000 free buffer:2097 pause:1 buffer:2096", {"--memory", "4M"});
    ASSERT_TRUE(job.prints("pause1"));
    EXPECT_TRUE(counts("cl0", 3000));
    proceed("pause1");
    EXPECT_EQ(output(job), "buffer -4 pause1");
}

TEST_F(OpenClMemory, PointersAreFreedByAQueue) {
    use("pocl");
    EXPECT_EQ(
        limited("svm:3000 enqueue-free finish counted svm:3000 enqueue-own-free finish counted"),
        "0 0");
}

TEST_F(OpenClMemory, PointersGoWithTheirContext) {
    use("card");
    EXPECT_EQ(limited("svm:1000 usm:1000 counted end-context counted"), "2000 0");
}

TEST_F(OpenClMemory, EachDeviceOfAContextCountsWhatIsUsedThere) {
    use("pocl");
    EXPECT_EQ(
        limited("all-devices buffer:3000 fill:0 buffer:3500 part:1024 fill:1 finish:0 finish:1 "
                "counted:0 counted:1 fill:0 free free buffer:5000 counted:1"),
        "3000 3500 fill -4 buffer -4 0");
}

TEST_F(OpenClMemory, EveryKindOfUseCountsOnItsDevice) {
    use("card");
    EXPECT_EQ(limited("all-devices buffer:1 launch:1 launch:1 buffer:2 launch-clone:1 buffer:4 "
                      "migrate:1 buffer:8 map:1 svm:16 launch:1 svm:32 launch-indirect:1 usm:64 "
                      "shared:128 launch-bare:1 shared:256 fill-usm:1 buffer:512 launch-bare:1 "
                      "counted:0 counted:1 launch:0 launch:1 counted:0 counted:1 free counted:0 "
                      "counted:1"),
              "0 511 512 1023 0 511");
}

TEST_F(OpenClMemory, AFullDeviceThatAContextNeverUsesIsNotInTheWay) {
    use("card", {{"--memory", "4M"}, {}});
    const Process other = start("buffer:4096 pause:1");
    ASSERT_TRUE(other.prints("pause1"));
    const Process job = start("all-devices buffer:3000 launch:1 svm:1000 launch:1 pause:2");
    ASSERT_TRUE(job.prints("pause2"));
    EXPECT_TRUE(counts("cl1", 4000) && counts("cl0", 4096));
    EXPECT_EQ(job.out() + job.err(), "pause2\n");
}

TEST_F(OpenClMemory, AProgramThatOnlyListsDevicesIsLeftAlone) {
    use("card", {{"--memory", "4M"}});
    const Process other = start("buffer:4096 pause:1");
    ASSERT_TRUE(other.prints("pause1"));
    const Process lister = start("sizes:0 sizes:1 pause:1");
    ASSERT_TRUE(lister.prints("pause1"));
    EXPECT_EQ(lister.err(), "");
    EXPECT_EQ(lister.out(),
              "1048576 262144 1048576 524288\n1048576 262144 1048576 524288\npause1\n");
    EXPECT_EQ(holder(lister.pid()), nullptr);
}

TEST_F(OpenClMemory, SubDevicesShareTheirParents) {
    use("pocl");
    EXPECT_EQ(limited("sub-devices buffer:3000 counted fill:0 fill:1 counted buffer:2000"),
              "3000 3000 buffer -4");
}

TEST_F(OpenClMemory, ADeviceWithNoUnitHasOnlyTheCommandsOwnLimit) {
    use("card", {});
    EXPECT_EQ(limited("buffer:3000 buffer:3000 counted"), "buffer -4 3000");
    EXPECT_EQ(output(start("buffer:9000 sizes")), "1048576 262144 1048576 524288");
}

TEST_F(OpenClMemory, QueriesReportTheLimit) {
    use("card");
    EXPECT_EQ(limited("sizes buffer:1000 sizes"), "4096 4096 4096 4096 4096 4096 3096 3096");
    EXPECT_EQ(output(start("sizes", {"--on", "cl1", "--memory", "300M"})),
              "307200 262144 307200 307200");
}

TEST_F(OpenClMemory, AUsersLimitIsSummedOverProcesses) {
    use("card");
    host.must({"limit", "--user", std::to_string(getuid()), "--memory", "4M"});
    const Process first = start("buffer:3000 pause:1");
    ASSERT_TRUE(first.prints("pause1"));
    ASSERT_TRUE(counts("cl0", 3000));
    EXPECT_EQ(holder(first.pid()).at("memory_bytes"), 3000 << 10);
    EXPECT_EQ(output(start("svm:1097 svm:1096 counted:1")), "svm 1 0");
    proceed("pause1");
    EXPECT_EQ(output(first), "pause1");
    ASSERT_TRUE(counts("cl0", 0));
    EXPECT_EQ(output(start("buffer:4096 buffer:1")), "buffer -4");
}

TEST_F(OpenClMemory, ReleasedMemoryIsNotInTheWayOfALimitThatANeighbourHasJustUsed) {
    use("card");
    host.must({"limit", "--user", std::to_string(getuid()), "--memory", "4M"});
    const Process first = start("buffer:2000 free pause:1 buffer:2000 counted");
    ASSERT_TRUE(first.prints("pause1"));
    const Process second = start("buffer:2000 pause:2");
    ASSERT_TRUE(second.prints("pause2"));
    proceed("pause1");
    EXPECT_EQ(output(first), "pause1 4000");
}

TEST_F(OpenClMemory, AForkedChildSharesTheLimitAndCannotFreeItsParents) {
    use("card");
    EXPECT_EQ(limited("svm:3000 fork free svm:2000 counted"), "svm 1 3000 2000");
}

// What no neighbour could make room for is the driver's to refuse, as it is without hetsched.
TEST_F(OpenClMemory, AnAllocationWaitsForRoomOnTheUnit) {
    use("pocl", {{"--memory", "4M"}});
    const Process first = start("buffer:3000 pause:1 free pause:2");
    ASSERT_TRUE(first.prints("pause1"));
    EXPECT_EQ(output(start("buffer:5000 fill finish")), "");
    const Process second = start("buffer:2000 fill finish pause:2");
    ASSERT_TRUE(someone_waits());
    EXPECT_EQ(holder(second.pid()).at("memory_wanted_bytes"), 2000 << 10);
    EXPECT_EQ(second.out(), "");
    proceed("pause1");
    ASSERT_TRUE(second.prints("pause2"));
    EXPECT_TRUE(counts("cl0", 2000));
    EXPECT_EQ(second.out(), "pause2\n");
    EXPECT_NE(second.err().find("waits"), std::string::npos) << second.err();
}

TEST_F(OpenClMemory, ACommandThatFindsNoMemoryWaitsForANeighbourWithoutAGrant) {
    use("card", {{"--memory", "1G"}});
    const std::string lock = options.env["CARD_LOCK"].emplace(host.dir().file("lock"));
    support::write_file(lock, "");
    const int file = open(lock.c_str(), O_RDONLY | O_CLOEXEC);
    for (const std::string command : {"launch", "fill", "map"}) {
        const Process other = start("buffer:100000 pause:1");
        ASSERT_TRUE(other.prints("pause1") && counts("cl0", 100000));
        ASSERT_EQ(flock(file, LOCK_EX), 0);
        const Process job = start("buffer:2000 " + command + " sizes");
        ASSERT_TRUE(someone_waits()) << job.out() << job.err();
        EXPECT_TRUE(eventually([&] { return host.state(job.pid()) != "running"; }));
        flock(file, LOCK_UN);
        other.signal(SIGKILL);
        EXPECT_EQ(output(job).substr(0, 8), "1048576 ");
    }
    ASSERT_EQ(flock(file, LOCK_EX), 0);
    ASSERT_TRUE(counts("cl0", 0));
    EXPECT_EQ(output(start("buffer:2000 launch map")), "launch -4 map -4");
    close(file);
}

TEST_F(OpenClMemory, ACopyEndsTheIdleTime) {
    use("card");
    const Process job = start("buffer:100 pause:1 fill pause:2");
    ASSERT_TRUE(job.prints("pause1") && counts("cl0", 100));
    const auto idle = [&] { return std::chrono::nanoseconds(holder(job.pid()).at("idle_ns")); };
    ASSERT_TRUE(eventually([&] { return idle() > 1s; }));
    const auto before = std::chrono::steady_clock::now();
    proceed("pause1");
    ASSERT_TRUE(job.prints("pause2"));
    EXPECT_TRUE(eventually([&] {
        const auto reported = idle();
        return reported < std::chrono::steady_clock::now() - before + 500ms;
    }));
}

} // namespace
} // namespace hetsched::test
