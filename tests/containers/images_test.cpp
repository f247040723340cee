// SPDX-License-Identifier: MIT
// Images that cannot be scheduled or are damaged, and what a container may do to the machine.
#include "containers/podman.hpp"

#include <sys/mount.h>
#include <sys/stat.h>

namespace hetsched::test {
namespace {

TEST_F(Podman, AnImageWithTheOldestSupportedGlibcIsScheduled) {
    const std::string libc = foreign("conda/*/sysroot/lib64/libc.so.6");
    if (libc.empty()) {
        GTEST_SKIP() << not_installed;
    }
    fs::remove_all(root + "/lib");
    fs::remove_all(root + "/lib64");
    for (const char *name :
         {"ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libpthread.so.0"}) {
        add_file(fs::path(libc).parent_path() / name, std::string("/lib64/") + name);
    }
    add_file(tiny_cuda, "/usr/lib64/libcuda.so.1");
    EXPECT_TRUE(is_scheduled({gate_device}, launch_cuda));
}

TEST_F(Podman, AnOldGlibcKeepsItsDriver) {
    add_file(tiny_cuda, "/usr/lib/libcuda.so.1");
    add_file(tiny_opencl, "/opt/old/libc.so.6"); // it has no GLIBC_2.28
    add_text("/etc/ld.so.conf", "/opt/old\n");
    EXPECT_FALSE(is_scheduled({gate_device}, launch_cuda));
    EXPECT_EQ(report({gate_device}),
              "Nothing is scheduled: the glibc in /opt/old is older than 2.28\n");
}

TEST_F(Podman, AnImageWithMuslKeepsItsDriver) {
    add_file(tiny_cuda, "/usr/lib/libcuda.so.1");
    add_text("/lib/ld-musl-x86_64.so.1", "");
    add_text("/etc/alpine-release", "3.20\n");
    EXPECT_FALSE(is_scheduled({gate_device}, launch_cuda));
    EXPECT_THAT(report({gate_device}), HasSubstr("musl"));
}

TEST_F(Podman, TheImagesLinksLeadNowhereOutsideIt) {
    const std::string outside = scratch.file("outside");
    fs::create_directories(outside + "/vendors");
    fs::copy(tiny_cuda, outside);
    fs::create_directories(root + "/usr/lib");
    fs::create_symlink(outside + "/libcuda.so.1", root + "/usr/lib/libcuda.so.1");
    fs::create_symlink("../../../outside/libcuda.so.1", root + "/usr/lib/libcuda.so.2");
    fs::create_symlink("/proc/1/root" + outside + "/libcuda.so.1", root + "/usr/lib/libcuda.so.3");
    fs::create_symlink(outside, root + "/etc/OpenCL");
    fs::create_directories(root + "/opt/vendors");
    fs::create_symlink(outside + "/vendors/made", root + "/opt/vendors/hetsched.icd");

    const std::string said = report({gate_device, "--env=OCL_ICD_VENDORS=/opt/vendors"});
    EXPECT_EQ(said, "The container has no CUDA driver\nOpenCL is scheduled through /opt/vendors\n");
    EXPECT_TRUE(fs::is_empty(outside + "/vendors"));
}

TEST_F(Podman, TheContainersVariablesDoNotReachTheHook) {
    const std::string outside = scratch.file("outside");
    fs::create_directory(outside);
    fs::create_directories(root + outside);
    must_run(container(
        {gate_device, "--env=LD_DEBUG=files", "--env=LD_DEBUG_OUTPUT=" + outside + "/log"},
        {"/bin/opener"}));
    EXPECT_TRUE(fs::is_empty(outside));
}

TEST_F(Podman, WhatTheRuntimeMakesReadOnlyHasNoWritableCopy) {
    add_file(tiny_cuda, "/usr/lib/libcuda.so.1");
    add_program("/bin/sh", "/bin/sh");
    add_text("/etc/OpenCL/vendors/hetsched.icd", "another\n");
    fs::create_symlink("/proc", root + "/etc/OpenCL/vendors/proc");
    const Result result = run_in({gate_device, "--read-only"}, {"/bin/sh", "-c", R"(
        for file in /etc/OpenCL/vendors/proc/sys/kernel/hostname /.hetsched/0/driver/libcuda.so.1; do
            if [ -f $file ] && [ ! -w $file ]; then echo read-only; fi
        done)"});
    EXPECT_EQ(result.out, "read-only\nread-only\n") << result.err;
}

TEST_F(Podman, ALimitThatKillsTheHookLeavesTheDriver) {
    add_file(tiny_cuda, "/usr/lib/libcuda.so.1");
    auto spec = nlohmann::json::parse(host.must({"cdi"}));
    auto &hook = spec["devices"][0]["containerEdits"]["hooks"][0];
    hook["args"] = {"prlimit", "--fsize=100000", "--core=0", hook["path"]};
    hook["path"] = "/usr/bin/prlimit";
    support::write_file("/run/cdi/hetsched.json", spec.dump());
    EXPECT_FALSE(is_scheduled({gate_device}, launch_cuda));
}

TEST_F(Podman, DamagedFilesDoNotStopAContainer) {
    add_file(tiny_cuda, "/usr/lib/libcuda.so.1");
    const std::string whole = support::read_file(tiny_cuda);
    add_text("/usr/lib/libcuda.so.2", whole.substr(0, 70));
    add_text("/usr/lib/libcuda.so.3", whole.substr(0, 64) + std::string(whole.size(), '\xff'));
    ASSERT_EQ(mkfifo((root + "/usr/lib/libcuda.so.4").c_str(), 0644), 0);
    fs::create_symlink("libcuda.so.5", root + "/usr/lib/libcuda.so.5");
    add_text("/etc/ld.so.conf", "include /etc/ld.so.conf ld.so.conf /etc/* /dev/*\ninclude\n#\n");
    EXPECT_TRUE(is_scheduled({gate_device}, launch_cuda));
}

TEST_F(Podman, NoMountReachesTheMachineThroughASharedVolume) {
    const std::string shared = scratch.file("shared");
    fs::create_directory(shared);
    cover_with_tmpfs(shared);
    ASSERT_EQ(mount(nullptr, shared.c_str(), nullptr, MS_SHARED, nullptr), 0);
    fs::copy(tiny_cuda, shared);
    describe_nvidia(shared + "/libcuda.so.1");
    const std::string said =
        report({gate_device, nvidia_device, "--volume=" + shared + ":/mnt:rshared"});
    EXPECT_THAT(said, HasSubstr("CUDA is scheduled through /driver/libcuda.so.570.1\n"));
    EXPECT_THAT(said, HasSubstr("CUDA is not scheduled through /mnt/libcuda.so.1"));
    EXPECT_TRUE(support::read_file(shared + "/libcuda.so.1") == support::read_file(tiny_cuda));
}

TEST_F(Podman, TheContainersRootSeesOnlyTheSocketAndCanChangeNothing) {
    add_file(tiny_cuda, "/usr/lib/libcuda.so.1");
    add_program("/bin/sh", "/bin/sh");
    support::write_file(host.dir().file("private"), "");
    const Result result = run_in({gate_device}, {"/bin/sh", "-c", R"(
        echo /run/hetsched/*
        for file in /run/hetsched/new /.hetsched/libhetsched-gate.so /usr/lib/libcuda.so.1; do
            (echo >>$file) 2>&1
        done)"});
    EXPECT_THAT(result.out,
                testing::MatchesRegex("/run/hetsched/socket\n([^\n]*Read-only file system\n){3}"));
}

} // namespace
} // namespace hetsched::test
