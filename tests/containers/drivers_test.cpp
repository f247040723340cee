// SPDX-License-Identifier: MIT
// Each way in which a container gets a driver ends with the driver and the gate.
#include "containers/podman.hpp"

namespace hetsched::test {
namespace {

TEST_F(Podman, CudaIsScheduledWhicheverDeviceComesFirst) {
    describe_nvidia(tiny_cuda);
    EXPECT_TRUE(is_scheduled({gate_device, nvidia_device}, launch_cuda));
    EXPECT_TRUE(is_scheduled({nvidia_device, gate_device}, {"/bin/opener", "cuda", "libcuda.so"}));
    EXPECT_FALSE(is_scheduled({nvidia_device}, launch_cuda));
}

TEST_F(Podman, CudaIsScheduledAfterAPrestartHookHasMountedTheDriver) {
    describe_nvidia(tiny_cuda, "prestart");
    EXPECT_TRUE(is_scheduled({gate_device, nvidia_device}, launch_cuda));
}

// Only the note in the image's driver says that it may be used.
TEST_F(Podman, TheCompatibilityDriverIsChosenAsWithoutTheGate) {
    const std::string compat = "/usr/local/cuda/compat/libcuda.so.590.1";
    add_file(built("tests/tiny-next/libcuda.so.1"), compat);
    support::write_file(scratch.file("note"), "fits 570");
    must_run({"objcopy", "--add-section", ".note.cuda.fwd_compatibility=" + scratch.file("note"),
              root + compat});
    describe_nvidia(tiny_cuda);
    EXPECT_TRUE(is_scheduled({gate_device, nvidia_device}, launch_cuda));

    // The image's driver needs a library that is not there yet, which shows when it is chosen.
    describe_nvidia(tiny_cuda, "createContainer", true);
    EXPECT_THAT(run_in({gate_device, nvidia_device}, launch_cuda).err, HasSubstr("tiny-behind"));
    add_file(built("tests/tiny-next/libtiny-behind.so"),
             "/usr/local/cuda/compat/libtiny-behind.so");
    EXPECT_TRUE(is_scheduled({gate_device, nvidia_device}, launch_cuda));
}

TEST_F(Podman, AnImagesOwnDriverIsScheduledForAPlainUserOnAReadOnlyRoot) {
    add_file(tiny_cuda, "/opt/driver/libcuda.so.1");
    const Words flags{gate_device, "--read-only", "--user=61001", "--cap-drop=all",
                      "--env=LD_LIBRARY_PATH=/none:/opt/driver"};
    EXPECT_TRUE(is_scheduled(flags, launch_cuda));
    EXPECT_THAT(run_in(flags, {"/bin/cat", "/proc/self/environ"}).out,
                HasSubstr(std::string("LD_LIBRARY_PATH=/none:/opt/driver") + '\0'));
    EXPECT_EQ(support::read_file(root + "/opt/driver/libcuda.so.1"), support::read_file(tiny_cuda));
}

TEST_F(Podman, ADriverInAVolumeIsScheduledByItsPath) {
    EXPECT_TRUE(is_scheduled({gate_device, "--volume=" + built("tests/tiny") + ":/mnt:ro"},
                             {"/bin/opener", "cuda", "/mnt/libcuda.so.1"}));
}

TEST_F(Podman, TheDriverAndTheShimFindTheirLibraries) {
    // The shim needs libdl, which is then only in a volume that the dynamic linker does not search.
    fs::remove_all(root + "/lib");
    add_libraries("/bin/cat");
    add_file(tiny_opencl, "/opt/libdl.so.2");
    const std::string driver = scratch.file("libcuda.so.1");
    must_run({"cc", "-shared", "-o", driver, "-Wl,--no-as-needed,-rpath,$ORIGIN",
              "-L" + built("tests/tiny-next"), "-ltiny-behind"});
    add_file(driver, "/opt/libcuda.so.1");
    add_file(built("tests/tiny-next/libtiny-behind.so"), "/opt/libtiny-behind.so");
    const Result result = run_in(
        {gate_device, "--volume=" + root + "/opt:/mnt", "--env=LD_PRELOAD=/mnt/libcuda.so.1"},
        {"/bin/cat", "/.hetsched/report"});
    EXPECT_THAT(result.out, HasSubstr("CUDA is scheduled through /mnt/libcuda.so.1")) << result.err;
}

TEST_F(Podman, ASandboxThatHasOnlyTheLibraryFoldersKeepsCuda) {
    add_file(tiny_cuda, "/usr/lib/libcuda.so.1");
    add_program("/bin/mount", "/bin/mount");
    add_program("/bin/sh", "/bin/sh");
    const Result result =
        run_in({gate_device, "--cap-add=sys_admin", "--security-opt=apparmor=unconfined"},
               {"/bin/sh", "-ec", "mount -t tmpfs none /.hetsched; opener cuda libcuda.so.1"});
    EXPECT_EQ(result.out, "10\n") << result.err;
}

TEST_F(Podman, AnImageThatGivesItsOwnContainersTheDriverKeepsIt) {
    add_file(tiny_cuda, "/usr/lib/libcuda.so.1");
    add_text("/usr/bin/nvidia-ctk", "");
    EXPECT_THAT(report({gate_device}),
                HasSubstr("CUDA is not scheduled: the containers that /usr/bin/nvidia-ctk"));
}

TEST_F(Podman, AShimThatAVolumeBringsDoesNotHideTheDriver) {
    add_file(tiny_cuda, tiny_cuda);
    Words flags{gate_device,
                "--volume=" + built("lib") + ':' + fs::canonical(built("lib")).string() + ":ro"};
    const Result path = support::run(under_run({"printenv", "LD_LIBRARY_PATH"}), options);
    const std::string links = path.out.substr(0, path.out.find(':'));
    flags.push_back("--volume=" + links + ':' + links + ":ro");
    flags.push_back("--env=LD_LIBRARY_PATH=" + path.out.substr(0, path.out.find('\n')));
    EXPECT_TRUE(is_scheduled(flags, launch_cuda));
}

TEST_F(Podman, ExecIsScheduledEvenOnceHetschedHasBeenRemoved) {
    const std::string prefix = scratch.file("prefix");
    fs::create_directories(prefix + "/bin");
    fs::create_directories(prefix + "/lib");
    must_run({"cp", "-a", built("lib/hetsched"), prefix + "/lib"});
    fs::copy(built("bin/hetsched-ctl"), prefix + "/bin");
    support::write_file("/run/cdi/hetsched.json", must_run({prefix + "/bin/hetsched-ctl", "cdi"}));
    add_file(tiny_cuda, "/usr/lib/libcuda.so.1");
    must_run(
        container({gate_device, "--detach", "--name=idle"}, {"/bin/opener", "sleep", "600000"}));
    fs::remove_all(prefix);
    EXPECT_EQ(must_run(podman({"exec", "idle", "/bin/opener", "cuda", "libcuda.so.1"})), "10\n");
    EXPECT_GT(grants(host, "card"), 0U);
}

/// PoCL needs a compiler and a linker, so the root folder has the machine's /usr.
TEST_F(Podman, PoclIsScheduled) {
    for (const char *name : {"/bin", "/lib", "/lib64"}) {
        fs::remove_all(root + name);
        fs::create_symlink(std::string("usr") + name, root + name);
    }
    add_file(opener, "/opener");
    fs::create_directories(root + "/tmp");
    EXPECT_TRUE(
        is_scheduled({gate_device, "--volume=/usr:/usr:ro", "--env=POCL_DEVICES=pthread",
                      "--env=POCL_CACHE_DIR=/tmp", "--volume=" + vendors + ":/etc/OpenCL/vendors"},
                     {"/opener", "run", "libOpenCL.so.1"}, "pocl"));
    EXPECT_FALSE(fs::exists(vendors + "hetsched.icd")) << "a volume has been changed";
}

TEST_F(Podman, OpenclIsScheduledUnderEachLoader) {
    add_file(tiny_opencl, "/opt/libtiny-opencl.so");
    add_text("/etc/OpenCL/vendors/tiny.icd", "/opt/libtiny-opencl.so\n");
    for (const std::string &loader :
         {foreign("bullseye/usr/lib/*/libOpenCL.so.1"), foreign(nvidia_loader),
          std::string(support::run({"c++", "-print-file-name=libOpenCL.so.1"}).out)}) {
        if (const std::string path = loader.substr(0, loader.find('\n')); !path.empty()) {
            SCOPED_TRACE(path);
            add_program(path, "/opt/loader.so");
            EXPECT_TRUE(is_scheduled(
                {gate_device}, {"/bin/opener", "list", "/opt/loader.so", "run", "/opt/loader.so"},
                "tiny", "Tiny\n10\n"));
        }
    }
    EXPECT_FALSE(is_scheduled({}, {"/bin/opener", "run", "/opt/loader.so"}, "tiny"));
}

TEST_F(Podman, AnImagesOpenclSettingsHold) {
    const std::string loader = must_run({"c++", "-print-file-name=libOpenCL.so.1"});
    add_program(loader.substr(0, loader.find('\n')), "/opt/loader.so");
    add_file(tiny_opencl, "/opt/libtiny-opencl.so");
    add_text("/opt/vendors/tiny.icd", "/opt/libtiny-opencl.so\n");
    add_file(tiny_cuda, "/opt/their-layer.so");
    const Result result =
        run_in({gate_device, "--env=OCL_ICD_VENDORS=/opt/vendors", "--env=LD_DEBUG=files",
                "--env=OPENCL_LAYERS=/opt/their-layer.so"},
               {"/bin/opener", "run", "/opt/loader.so"});
    EXPECT_EQ(result.out, "10\n");
    EXPECT_THAT(result.err, HasSubstr("file=/opt/their-layer.so"));
    EXPECT_GT(grants(host, "tiny"), 0U);
}

TEST_F(Podman, AContainerWithNoDriverDoesNotSeemToHaveOne) {
    const std::string loader = must_run({"c++", "-print-file-name=libOpenCL.so.1"});
    add_program(loader.substr(0, loader.find('\n')), "/opt/loader.so");
    EXPECT_THAT(run_in({gate_device}, launch_cuda).err, HasSubstr("libcuda.so.1: cannot open"));
    EXPECT_EQ(run_in({gate_device}, {"/bin/opener", "list", "/opt/loader.so"}).err,
              "opener: there is no platform\n");
    EXPECT_THAT(report({gate_device}), HasSubstr("no CUDA driver"));
}

} // namespace
} // namespace hetsched::test
