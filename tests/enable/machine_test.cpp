// SPDX-License-Identifier: MIT
// An enabled machine as its programs see it: a scratch root with this machine's /usr, read-only.
#include "enable/scratch_root.hpp"
#include "support/cuda_double.hpp"

#include <nlohmann/json.hpp>
#include <unistd.h>

#include <regex>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;

struct EnabledMachine : ScratchRoot {
    void SetUp() override {
        if (geteuid() != 0 || run({"unshare", "--mount", "true"}).status != 0) {
            GTEST_SKIP() << "mounting needs root";
        }
        if (fs::exists(system + "/libcuda.so.1") || !fs::is_symlink("/lib")) {
            GTEST_SKIP() << "this needs a merged /usr that has no CUDA driver";
        }
        remove_driver(system);
        install_driver("/opt/nvidia", "550");
        put("/etc/ld.so.conf.d/nvidia.conf", "/opt/nvidia\n");
        put("/etc/passwd", "root:x:0:0::/:/bin/sh\n");
        put("/etc/OpenCL/vendors/tiny.icd", built("tests/tiny/libtiny-opencl.so") + '\n');
        put_link("/bin", "usr/bin");
        put_link("/sbin", "usr/sbin");
        ASSERT_EQ(inside({"/sbin/ldconfig", "-X"}).status, 0);
    }

    [[nodiscard]] Result inside(const Words &command) const {
        const char *script = R"(
            root=$0 build=$1 host=$2 && shift 2
            for folder in /usr /etc/alternatives "$build" "$host" /proc /dev; do
                mkdir -p "$root$folder" && mount --rbind "$folder" "$root$folder" || exit
            done
            mount -o remount,bind,ro "$root/usr" && exec chroot "$root" "$@")";
        return run(Words{"unshare", "--mount", "--propagation", "private", "sh", "-c", script, root,
                         built(""), host.dir().path()} +
                       command,
                   {.env = {{"XDG_CACHE_HOME", "/var/cache"}, {"LD_LIBRARY_PATH", std::nullopt}}},
                   2min);
    }

    void enable() const {
        const Result result = inside({hetsched_ctl, "enable"});
        ASSERT_EQ(result.status, 0) << result.err;
    }

    /// Its output on one line.
    [[nodiscard]] std::string doctor(const Words &prefix = {}) const {
        const Result result = inside(prefix + Words{hetsched_ctl, "doctor"});
        EXPECT_EQ(result.status, 0) << result.err;
        return std::regex_replace(result.out, std::regex("\\s+"), " ");
    }

    const Host host{Host::Kind::serve};
    const std::string hetsched_ctl = built("bin/hetsched-ctl");
};

TEST_F(EnabledMachine, OnlyRootEnablesItAndDisableRestoresIt) {
    fs::copy(hetsched_ctl, at("/hetsched-ctl"));
    const Listing before = listing();
    for (const char *command : {"enable", "disable"}) {
        const Result result = inside({"setpriv", "--reuid=61001", "/hetsched-ctl", command});
        EXPECT_EQ(result.status, 1);
        EXPECT_HAS(result.err, "only root");
    }
    EXPECT_EQ(differences(listing(), before), "");
    enable();
    EXPECT_EQ(inside({"/probe", "libcuda.so.1", "launch"}).out, "shim libcuda.so.550\n");
    EXPECT_EQ(inside({hetsched_ctl, "disable"}).status, 0);
    EXPECT_EQ(differences(listing(), before), "");
}

TEST_F(EnabledMachine, RunGatesALaunchOnceAndAlsoCoversAForwardCompatibleDriver) {
    host.must({"unit", "add", "card", "--kind", "cuda"});
    install_driver("/compat", "600");
    enable();
    const Words launch{"/probe", "libcuda.so.1", "launch"};
    const Words under_run = Words{hetsched_ctl, "run", "--stats", "--"} + launch;
    const Words with_compat{"env", "LD_LIBRARY_PATH=/compat"};
    const Result plain = inside(under_run);
    EXPECT_EQ(plain.out, "shim libcuda.so.550\n");
    EXPECT_HAS(plain.err, ", 1 launch, 1 turn");
    EXPECT_EQ(inside(with_compat + launch).out, "driver libcuda.so.600\n");
    EXPECT_EQ(inside(with_compat + under_run).out, "shim libcuda.so.600\n");
}

// Triton links with -L for each folder that `ldconfig -p` has for libcuda.so.1.
TEST_F(EnabledMachine, AProgramLinksAgainstTheShimAndRunsWithoutIt) {
    enable();
    fs::create_directories(at("/tmp"));
    put("/main.c", R"(
        #include <dlfcn.h>
        int cuLaunch(void *), cuDriverGetVersion(int *), version;
        int main(void) {
            const void *newer_than_the_shim = dlsym(dlopen(0, RTLD_LAZY), "cuTinyLaunches");
            return cuLaunch(main) || cuDriverGetVersion(&version) || !version || !newer_than_the_shim;
        })");
    const Result linked = inside({"cc", "/main.c", "-o", "/main", "-Wl,--as-needed",
                                  std::string("-L") + own + "/cuda", "-lcuda"});
    ASSERT_EQ(linked.err, "");
    EXPECT_HAS(inside({"ldd", "/main"}).out, "libcuda.so.1 => /var/lib/hetsched-loader/cuda/");
    EXPECT_EQ(inside({"/main"}).status, 0);

    fs::rename(at("/opt/nvidia"), at("/opt/moved"));
    EXPECT_HAS(inside({"/main"}).err, "no_CUDA_driver_is_installed");
    put("/etc/ld.so.conf.d/nvidia.conf", "/opt/moved\n");
    ASSERT_EQ(inside({"/sbin/ldconfig", "-X"}).status, 0);
    EXPECT_EQ(inside({"/main"}).status, 0);

    ASSERT_EQ(inside({hetsched_ctl, "disable"}).status, 0);
    EXPECT_EQ(inside({"/main"}).status, 0);
}

/// Its driver is the full double.
struct EnabledCard : EnabledMachine {
    void SetUp() override {
        if (const auto why = cuda::missing(); !why.empty()) {
            GTEST_SKIP() << why;
        }
        EnabledMachine::SetUp();
        if (!IsSkipped()) {
            remove_driver("/opt/nvidia");
            put("/opt/nvidia/libcuda.so.1", read_file(built("tests/cuda-double/libcuda.so.1")));
        }
    }
};

TEST_F(EnabledCard, TheScanSeesTheDriverAndNotTheShim) {
    enable();
    const Result scan = inside({"env", "LD_DEBUG=files", "LD_DEBUG_OUTPUT=/loaded",
                                std::string("OPENCL_LAYERS=") + own + "/lib/libhetsched-opencl.so",
                                "sh", "-c", R"(echo $$ && exec "$0" unit scan)", hetsched_ctl});
    ASSERT_EQ(scan.status, 0) << scan.err;
    EXPECT_HAS(scan.out, "gpu0");
    // A child loads the shim, to ask it for the driver, and writes to the same file.
    const std::string pid = scan.out.substr(0, scan.out.find('\n'));
    const std::string loaded = get("/loaded." + pid);
    EXPECT_HAS(loaded, pid + ":\tcalling init: /opt/nvidia/libcuda.so.1");
    EXPECT_LACKS(loaded, pid + ":\tcalling init: " + own);
}

TEST_F(EnabledCard, ALibraryTaskIsNotGatedAgain) {
    enable();
    ASSERT_EQ(inside({hetsched_ctl, "unit", "scan"}).status, 0);
    const Result result =
        run({program("hetsched-factor"), "1000036000099", "--on=gpu0"},
            {.env = {{"LD_LIBRARY_PATH", at(own) + "/cuda:" + built("tests/cuda-double")},
                     {"XDG_CACHE_HOME", dir.path()}}});
    EXPECT_EQ(result.out + result.err, "1000036000099: 1000003 1000033\n");
    EXPECT_EQ(host.unit("gpu0").at("revocations"), 0);
}

TEST_F(EnabledCard, DoctorLaunchesByEachRouteAndSaysWhatToDo) {
    put("/etc/security/pam_env.conf", "");
    put("/etc/pam.d/sshd", "session required pam_env.so\nsession required pam_deny.so\n");
    put("/etc/pam.d/sudo", "session required pam_limits.so\n");
    ASSERT_EQ(inside({hetsched_ctl, "unit", "scan"}).status, 0);
    EXPECT_HAS(doctor(), "missing enable: only programs under `hetsched-ctl run`");

    enable();
    std::string said = doctor();
    for (const char *line : {"ok watcher: process", "ok enable:", "ok CUDA from this shell",
                             "ok CUDA from an empty environment", "ok CUDA from ssh",
                             "ok OpenCL from ssh", "ok CUDA from sudo", "ok OpenCL from sudo",
                             "missing OpenCL from this shell", "loads no layer To do: log in again",
                             "untried launches from cron: there is no /etc/pam.d/cron",
                             "untried launches from a systemd service: systemd is not running"}) {
        EXPECT_HAS(said, line) << line;
    }

    put("/etc/ssh/sshd_config", "# UsePAM yes\n");
    fs::remove(at(std::string(own) + "/lib/libhetsched-opencl.so"));
    said = doctor({"env", "LD_LIBRARY_PATH=/opt/nvidia"});
    for (const char *line :
         {"missing enable: files are missing", "To do: take /opt/nvidia out of LD_LIBRARY_PATH",
          "To do: set `UsePAM yes`", "missing OpenCL from sudo"}) {
        EXPECT_HAS(said, line) << line;
    }
}

} // namespace
} // namespace hetsched::test
