// SPDX-License-Identifier: MIT
// What is made of /proc and /sys, in a scratch root; and of figures for several processes.
#include "control/status/standing.hpp"
#include "hetsched-ctl/outsiders/drm_source.hpp"
#include "hetsched-ctl/outsiders/estimate.hpp"
#include "hetsched-ctl/outsiders/nvidia_module.hpp"
#include "hetsched-ctl/outsiders/process.hpp"
#include "support/files.hpp"
#include "support/process.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <filesystem>

namespace hetsched::ctl::outsiders {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

struct ScratchRoot : testing::Test {
    support::TempDir root;
    Clock::time_point now = Clock::now();

    void put(const std::string &path, std::string_view contents) const {
        fs::create_directories(fs::path(root.file(path)).parent_path());
        support::write_file(root.file(path), contents);
    }
};

struct Drm : ScratchRoot {
    static constexpr const char *card = "pci:0000:03:00.0";
    DrmSource source{root.path()};

    void SetUp() override { put("dev/dri/renderD128", ""); }

    void add_process(pid_t pid, const char *mapped, int started = 100) const {
        put(fmt::format("proc/{}/maps", pid),
            fmt::format("1000-2000 r-xp 0 08:01 7 /usr/lib/{}\n", mapped));
        put(fmt::format("proc/{}/stat", pid),
            fmt::format("{} (a) b) S 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 {} 0", pid, started));
        fs::create_directories(root.file(fmt::format("proc/{}/fd", pid)));
        fs::create_symlink("/dev/dri/renderD128", root.file(fmt::format("proc/{}/fd/5", pid)));
    }

    void set_client(pid_t pid, int id, std::string_view lines) const {
        put(fmt::format("proc/{}/fdinfo/5", pid),
            fmt::format("pos:\t0\n\ndrm-client-id:\t{}\ndrm-pdev:\t0000:03:00.0\n{}\n", id, lines));
    }

    std::vector<DeviceUser> after(Time time) {
        return source.sample({card}, now += time)[card].users;
    }
};

TEST_F(Drm, TimeIsThatOfTheBusiestEngineThatComputes) {
    add_process(10, "libamdocl64.so");
    set_client(10, 1,
               "drm-memory-vram:\t2048 KiB\ndrm-resident-vram:\t2 MiB\ndrm-memory-gtt: \t9 KiB\n"
               "drm-engine-compute:\t7000000000 ns");
    EXPECT_EQ(after(1s).at(0).busy, 0.0) << "earlier use may have been charged";
    EXPECT_EQ(after(1s).at(0).bytes, 2U << 20);
    set_client(10, 1,
               "drm-engine-compute:\t7500000000 ns\ndrm-engine-gfx:\t100000000 ns\n"
               "drm-engine-dec:\t900000000 ns");
    EXPECT_EQ(after(1s).at(0).busy, 0.5);
    set_client(10, 1, "drm-engine-compute:\t7000000000 ns");
    EXPECT_EQ(after(1s).at(0).busy, 0.0);
    set_client(10, 1, "drm-engine-compute:\t7750000000 ns");
    EXPECT_EQ(after(1s).at(0).busy, 0.25) << "a counter that fell and caught up counts once";
}

TEST_F(Drm, CyclesAndCapacitiesCount) {
    add_process(10, "libze_intel_gpu.so.1");
    set_client(10, 1,
               "drm-cycles-ccs:\t0\ndrm-total-cycles-ccs:\t5000\ndrm-engine-capacity-ccs:\t4");
    ASSERT_EQ(after(1s).size(), 1U);
    set_client(10, 1,
               "drm-cycles-ccs:\t3000\ndrm-total-cycles-ccs:\t6000\ndrm-engine-capacity-ccs:\t4");
    EXPECT_EQ(after(1s).at(0).busy, 0.75);
}

TEST_F(Drm, AClientWithMemoryAndNoTimesIsUnmeasured) {
    add_process(10, "libamdhip64.so.6");
    set_client(10, 1, "drm-memory-vram:\t900 MiB");
    EXPECT_EQ(after(1s).at(0).busy, std::nullopt);
    set_client(10, 1, "drm-memory-vram:\t12 KiB\nnonsense\ndrm-client");
    EXPECT_EQ(after(1s).at(0).busy, 0.0);
}

TEST_F(Drm, GraphicsOtherCardsAndInheritedDescriptorsAreLeftOut) {
    add_process(10, "radeonsi_dri.so");
    set_client(10, 1, "drm-engine-compute:\t5 ns");
    add_process(11, "libigdrcl.so", 200);
    add_process(12, "libigdrcl.so", 150);
    set_client(11, 2, "drm-engine-render:\t5 ns");
    set_client(12, 2, "drm-engine-render:\t5 ns");
    add_process(13, "libigdrcl.so");
    set_client(13, 3, "drm-pdev:\t0000:04:00.0");
    add_process(14,
                "libigdrcl.so\n2000-3000 r--s 0 00:01 9 /memfd:hetsched-opencl-attached (deleted)");
    set_client(14, 4, "drm-engine-render:\t5 ns");
    const std::vector<DeviceUser> users = after(1s);
    ASSERT_EQ(users.size(), 1U);
    EXPECT_EQ(users[0].pid, 12);
}

TEST_F(Drm, ProcIsSearchedWhenADeviceIsOpenedAndOtherwiseRarely) {
    ASSERT_TRUE(after(1s).empty() && after(1h).empty());
    add_process(10, "libigdrcl.so");
    set_client(10, 1, "");
    EXPECT_TRUE(after(29s).empty());
    support::read_file(root.file("dev/dri/renderD128"));
    EXPECT_EQ(after(900ms).size(), 1U);
    after(1h);
    add_process(11, "libigdrcl.so");
    set_client(11, 2, "");
    EXPECT_EQ(after(24h).size(), 2U);
}

using Module = ScratchRoot;

TEST_F(Module, NvmlIsAskedOnlyWhileAProcessMayCompute) {
    using enum NvidiaModule::Use;
    NvidiaModule module(root.path());
    EXPECT_EQ(module.check(now), possible) << "there may be a driver with no module";
    put("sys/module/nvidia/refcnt", "12\n");
    EXPECT_EQ(module.check(now), none);
    put("sys/module/nvidia_uvm/refcnt", "0\n");
    EXPECT_EQ(module.check(now), none);
    put("sys/module/nvidia_uvm/refcnt", "2\n");
    EXPECT_EQ(module.check(now), possible);
    EXPECT_EQ(module.check(now), unchanged);
    put("sys/module/nvidia/refcnt", "30\n");
    EXPECT_EQ(module.check(now), possible);
    EXPECT_EQ(module.check(now + 1min), possible);
    fs::remove_all(root.file("sys"));
    EXPECT_EQ(module.check(now), none) << "NVML would load the driver again";
}

TEST(ProcessHandle, GivesTheNameUnescaped) {
    const auto renamed = support::Process::fork([] {
        prctl(PR_SET_NAME, " a\\b");
        return pause();
    });
    const ProcessHandle process(renamed.pid());
    EXPECT_TRUE(support::eventually([&] { return process.name() == " a\\b"; }));
}

TEST(DisplayServers, AreNotKnownByANameThatAProcessTakes) {
    const auto renamed = support::Process::fork([] {
        std::thread(pause).detach();
        prctl(PR_SET_NAME, "Xorg");
        return static_cast<int>(syscall(SYS_exit, 0)); // /proc then shows no file
    });
    const ProcessHandle process(renamed.pid());
    ASSERT_TRUE(support::eventually([&] { return process.status().state == 'Z'; }));
    EXPECT_TRUE(process.is_exiting());
    EXPECT_FALSE(ProcessHandle(getpid()).is_exiting());
    EXPECT_FALSE(geteuid() == 0 && is_display_server(renamed.pid())); // others are denied the file
}

TEST_F(ScratchRoot, AFileThatAUserMountsAsXorgIsNoDisplayServer) {
    put("Xorg", "");
    const auto mounted = support::Process::spawn(
        {"unshare", "-rm", "sh", "-c",
         R"(mount --bind /bin/sh "$0" && exec "$0" -c 'echo ready; sleep 1000; :')",
         root.file("Xorg")});
    if (!mounted.prints("ready")) {
        GTEST_SKIP() << "there are no user namespaces here: " << mounted.err();
    }
    EXPECT_FALSE(is_display_server(mounted.pid()));
}

TEST(Estimates, GoToActiveProcessesByTheTimeForWhichTheyRun) {
    const support::Words spin{"sh", "-c", "echo ready; while :; do :; done"};
    const auto free = support::Process::spawn(spin);
    const auto throttled = support::Process::spawn(spin);
    const auto idle = support::Process::spawn({"sleep", "1000"});
    ASSERT_TRUE(free.prints("ready") && throttled.prints("ready"));

    Estimator estimator;
    Sample sample;
    EXPECT_TRUE(support::eventually([&] {
        std::this_thread::sleep_for(50ms);
        sample = {1s, 0.8, {{free.pid()}, {throttled.pid()}, {idle.pid()}, {getpid(), 0, 0.2}}};
        estimator.divide(
            sample, [&](pid_t pid) { return pid == throttled.pid() ? 0.2 : 1; }, Clock::now());
        return sample.users[0].busy > 0 && sample.users[1].busy > 0 && sample.users[2].busy == 0;
    }));
    EXPECT_NEAR(sample.users[0].busy.value_or(0), 0.7, 1e-9);
    EXPECT_NEAR(sample.users[1].busy.value_or(0), 0.1, 1e-9);
    EXPECT_EQ(sample.users[3].busy, 0.2);
}

} // namespace
} // namespace hetsched::ctl::outsiders
