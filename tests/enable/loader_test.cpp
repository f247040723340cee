// SPDX-License-Identifier: MIT
// What the real ldconfig and dynamic linker make of an enabled root.
#include "enable/scratch_root.hpp"
#include "hetsched-ctl/enable/follow.hpp"
#include "intercept/cuda/machine.h"

#include <unistd.h>

#include <csignal>
#include <set>
#include <sstream>

namespace hetsched::test {
namespace {

using namespace std::chrono_literals;

struct Loader : EnteredRoot {
    /// A host with a card, whose socket is the system's in the root.
    void start_host() {
        host.emplace(Host::Kind::serve);
        host->must({"unit", "add", "card", "--kind", "cuda"});
        fs::create_directory(at("/run"));
        fs::create_hard_link(host->address(), at("/run/hetsched.sock"));
    }

    [[nodiscard]] Process start(const char *action) const {
        return Process::spawn(enter + Words{"/probe", "libcuda.so.1", action},
                              {.env = {{"HETSCHED_HOST", std::nullopt}}});
    }

    void move_driver_to(const std::string &folder, const std::string &version) const {
        remove_driver(system);
        install_driver(folder, version);
        put("/etc/ld.so.conf.d/nvidia.conf", folder + '\n');
        ldconfig();
    }

    /// The names and paths that `ldconfig -p` shows for CUDA, trimmed.
    [[nodiscard]] std::vector<std::pair<std::string, std::string>> cached() const {
        std::vector<std::pair<std::string, std::string>> entries;
        std::istringstream lines(ldconfig({"-p"}));
        for (std::string line, name, path; std::getline(lines, line);) {
            if (line.starts_with("\tlibcuda.so")) {
                std::istringstream(line) >> name;
                std::istringstream(line.substr(line.find("=>") + 2)) >> path;
                entries.emplace_back(name, path);
            }
        }
        return entries;
    }

    std::optional<Host> host;
};

TEST_F(Loader, AProgramIsScheduledWithNoVariableAndKeepsItsShimThroughUpgradeAndDisable) {
    start_host();
    must("enable");
    EXPECT_EQ(probe(), "shim libcuda.so.550");
    EXPECT_EQ(probe("libcuda.so"), "shim libcuda.so.550");
    const std::string shim = std::string(own) + "/lib/" HETSCHED_MACHINE_ALIAS;
    const std::string released = get(shim);
    put(shim, released + "an older release");
    const Process job = start("loop");
    EXPECT_TRUE(host->reaches(job.pid(), "running")) << job.err();

    EXPECT_HAS(ctl({"enable", "--refresh"}).out, "changed");
    EXPECT_TRUE(get(shim) == released);
    must("disable");
    EXPECT_EQ(probe(), "driver libcuda.so.550");
    EXPECT_TRUE(host->reaches(job.pid(), "running"));
    EXPECT_EQ(job.err(), "");
}

TEST_F(Loader, AProgramThatOnlyLoadsTheDriverHasNoThreadConnectionOrOutput) {
    start_host();
    const auto state = [&] {
        const Process idle = start("load");
        EXPECT_TRUE(idle.prints("loaded"));
        const std::string process = "/proc/" + std::to_string(idle.pid());
        return std::tuple(std::distance(fs::directory_iterator(process + "/task"), {}),
                          std::distance(fs::directory_iterator(process + "/fd"), {}), idle.err());
    };
    const auto before = state();
    must("enable");
    EXPECT_EQ(state(), before);
}

TEST_F(Loader, TheShimFindsTheDriverAfterEachKindOfUpgradeByItself) {
    must("enable");
    remove_driver(system);
    install_driver(system, "560");
    EXPECT_EQ(probe(), "shim libcuda.so.560");

    // As Debian's alternatives do it.
    remove_driver(system);
    install_driver(system + "/nvidia/current", "570");
    put_link("/etc/alternatives/libcuda.so.1", system + "/nvidia/current/libcuda.so.1");
    put_link(system + "/libcuda.so.1", "/etc/alternatives/libcuda.so.1");
    ldconfig();
    EXPECT_EQ(probe(), "shim libcuda.so.570");

    move_driver_to("/opt/nvidia", "580");
    EXPECT_EQ(probe(), "shim libcuda.so.580 without newer functions");
    must("enable");
    EXPECT_EQ(probe(), "shim libcuda.so.580");

    // The old driver stays, but the loader now prefers another.
    install_driver("/opt/compat", "590");
    put("/etc/ld.so.conf.d/00-compat.conf", "/opt/compat\n");
    ldconfig();
    EXPECT_EQ(probe(), "shim libcuda.so.590");

    remove_driver("/opt/compat");
    remove_driver("/opt/nvidia");
    install_driver(system, "600");
    EXPECT_EQ(probe(), "shim libcuda.so.600") << "with a stale cache";
}

TEST_F(Loader, AMachineWithNoDriverDoesNotSeemToHaveOne) {
    must("enable");
    remove_driver(system);
    EXPECT_EQ(probe(), "no driver");
    ldconfig();
    EXPECT_EQ(probe(), "no driver");
    EXPECT_EQ(probe("libcuda.so"), "no driver");
    must("enable");
    EXPECT_TRUE(cached().empty());

    install_driver(system, "560");
    fs::remove(at(system + "/libcuda.so"));
    ldconfig();
    EXPECT_EQ(probe(), "driver libcuda.so.560");
    must("enable");
    EXPECT_EQ(probe(), "shim libcuda.so.560");
    EXPECT_EQ(probe("libcuda.so"), "no driver");
}

TEST_F(Loader, ARefreshInTheMiddleOfAnUpgradeChangesNothing) {
    must("enable");
    remove_driver(system);
    EXPECT_EQ(ctl({"enable", "--refresh"}).out, "");
    move_driver_to("/opt/nvidia", "580");
    EXPECT_EQ(probe(), "shim libcuda.so.580 without newer functions");
}

TEST_F(Loader, TheWatcherFollowsADriverThatComesAndGoes) {
    remove_driver(system);
    must("enable");
    const std::jthread watcher([&](const std::stop_token &stop) {
        ctl::refresh_on_change(ctl::Root(root),
                               {program("hetsched-ctl"), "enable", "--refresh", "--root", root},
                               10ms, stop);
    });
    move_driver_to("/opt/nvidia", "580");
    EXPECT_TRUE(eventually([&] { return probe() == "shim libcuda.so.580"; }));
    fs::remove_all(at(std::string(own) + "/lib"));
    EXPECT_TRUE(eventually([&] { return probe() == "shim libcuda.so.580"; }));
    remove_driver("/opt/nvidia");
    ldconfig();
    EXPECT_TRUE(eventually([&] { return cached().empty(); }));
}

TEST_F(Loader, ARefreshThatIsTerminatedIsRepeatedAndIsNoFailure) {
    must("enable");
    const std::string runs = dir.file("runs");
    const std::jthread watcher([&](const std::stop_token &stop) {
        EXPECT_NO_THROW(ctl::refresh_on_change(
            ctl::Root(root), {"sh", "-c", "echo >>$0; kill $$", runs}, 10ms, stop));
    });
    EXPECT_TRUE(eventually([&] { return support::read_file(runs).size() >= 2; }));
}

TEST_F(Loader, CudaWorksWhicheverOfOurFilesAreMissing) {
    for (const bool in_default_folder : {true, false}) {
        if (!in_default_folder) {
            move_driver_to("/opt/nvidia", "550");
        }
        must("enable");
        const Words parts{"/cuda/libcuda.so.1", "/lib/" HETSCHED_MACHINE_ALIAS, "/driver",
                          "/spare"};
        for (unsigned gone = 1; gone < 1U << parts.size(); ++gone) {
            const auto move = [&](bool away) {
                for (std::size_t i = 0; i < parts.size(); ++i) {
                    const std::string here = at(own + parts[i]);
                    const std::string there = dir.file(std::to_string(i));
                    if ((gone >> i & 1) != 0) {
                        fs::rename(away ? here : there, away ? there : here);
                    }
                }
            };
            move(true);
            const std::string said = probe();
            EXPECT_TRUE(
                said.starts_with((gone & 3) != 0 ? "driver libcuda.so.550" : "shim libcuda.so.550"))
                << gone << ": " << said;
            move(false);
        }
    }
}

TEST_F(Loader, AnInterruptedCommandLeavesCudaWorkingAndCanBeUndone) {
    move_driver_to("/opt/nvidia", "550");
    put("/etc/pam.d/sudo", "session required pam_limits.so");
    fs::create_directories(at("/var/lib"));
    const Listing before = listing();
    for (const std::string command : {"enable", "disable"}) {
        int step = 1;
        for (int status = -1; status != 0; ++step) {
            if (command == "disable") {
                must("enable");
            }
            status = ctl({command}, {.env = {{"LD_PRELOAD", built("tests/enable-interrupt.so")},
                                             {"INTERRUPT_AT", std::to_string(step)}}})
                         .status;
            ASSERT_TRUE(status == 0 || status == 128 + SIGKILL);
            EXPECT_HAS(probe(), " libcuda.so.550") << command << step;
            must("disable");
            ASSERT_EQ(differences(listing(), before), "") << command << step;
        }
        EXPECT_GT(step, 3);
    }
}

TEST_F(Loader, TheShimComesFirstHoweverTheLoaderIsConfigured) {
    for (const std::string &configuration :
         {system + "\ninclude /etc/ld.so.conf.d/*.conf\n", system,
          std::string("include /etc/ld.so.conf.d/*.conf\r\n")}) {
        put("/etc/ld.so.conf", configuration);
        must("enable");
        ldconfig();
        EXPECT_EQ(probe(), "shim libcuda.so.550") << configuration;
    }
}

// `ldconfig /usr/lib64-nvidia` and `ldconfig /usr/local/cuda/lib64` are common advice.
TEST_F(Loader, FoldersThatWereOnlyGivenToLdconfigStayInTheCache) {
    remove_driver(system);
    install_driver("/opt/nvidia", "550");
    put("/opt/toolkit/libm.so.6", get(system + "/libm.so.6"));
    ldconfig({"/opt/nvidia"});
    must("enable");
    EXPECT_EQ(probe(), "shim libcuda.so.550");

    ldconfig({"/opt/nvidia", "/opt/toolkit"});
    EXPECT_EQ(ctl({"enable", "--refresh"}).err, "");
    EXPECT_EQ(probe(), "shim libcuda.so.550");
    EXPECT_HAS(ldconfig({"-p"}), "/opt/toolkit/libm.so.6");
    EXPECT_EQ(must("enable"), "Enabled already; nothing changed.\n");

    must("disable");
    EXPECT_EQ(probe(), "driver libcuda.so.550");
    EXPECT_HAS(ldconfig({"-p"}), "/opt/toolkit/libm.so.6");
    EXPECT_LACKS(ldconfig({"-p"}), "hetsched");
}

TEST_F(Loader, AUserCannotAddALibraryThroughSuchAFolder) {
    put("/home/lib/libm.so.6", get(system + "/libm.so.6"));
    ASSERT_EQ(chown(at("/home/lib").c_str(), 61001, 61001), 0);
    ldconfig({"/home/lib"});
    must("enable");
    EXPECT_HAS(ldconfig({"-p"}), "/home/lib/libm.so.6");
    put("/home/lib/libdl.so.2", get(system + "/libdl.so.2"));
    must("enable");
    EXPECT_LACKS(ldconfig({"-p"}), "/home/lib/libdl.so.2");
    EXPECT_EQ(probe(), "shim libcuda.so.550");
}

TEST_F(Loader, NeitherAShimNorAnotherArchitecturesLibraryIsTakenForTheDriver) {
    put("/usr/local/lib/libcuda.so.1", read_file(built("lib/hetsched/libhetsched-cuda.so")));
    write_file(dir.file("empty.c"), "");
    fs::create_directory(at("/lib32"));
    const bool has_32_bits = run({"cc", "-m32", "-shared", "-nostdlib", "-Wl,-soname,libcuda.so.1",
                                  "-o", at("/lib32/libcuda.so.1"), dir.file("empty.c")})
                                 .status == 0;
    put("/etc/ld.so.conf.d/32.conf", "/lib32\n");
    EXPECT_HAS(must("enable"), "with " + system + "/libcuda.so.1");
    EXPECT_EQ(probe(), "shim libcuda.so.550");
    if (has_32_bits) {
        const std::string listed = ldconfig({"-p"});
        EXPECT_EQ(listed.find("libcuda.so.1 (ELF) => /lib32/"), listed.find("libcuda.so.1 (ELF)"));
        EXPECT_HAS(listed, "=> /lib32/libcuda.so.1");
    }
}

TEST_F(Loader, ASetuidProgramWorks) {
    must("enable");
    fs::permissions(at("/probe"), fs::perms(04755));
    EXPECT_EQ(
        run({"chroot", "--userspec=61001:61001", root, "/probe", "libcuda.so.1", "launch"}).out,
        "shim libcuda.so.550\n");
}

// Apptainer binds the first file of each name into one folder, which goes in LD_LIBRARY_PATH.
TEST_F(Loader, WhatApptainerBindsIsScheduled) {
    start_host();
    must("enable");
    ldconfig();
    const auto entries = cached();
    EXPECT_EQ(entries.at(0).first, "libcuda.so.1") << "ctypes.util.find_library takes the first";
    std::set<std::string> names;
    for (const auto &[name, path] : entries) {
        if (names.insert(name).second) {
            put("/.singularity.d/libs/" + fs::path(path).filename().string(), get(path));
        }
    }
    must("disable");
    remove_driver(system);
    ldconfig();
    const Process job = Process::spawn(
        enter + Words{"/probe", "libcuda.so.1", "loop"},
        {.env = {{"HETSCHED_HOST", std::nullopt}, {"LD_LIBRARY_PATH", "/.singularity.d/libs"}}});
    EXPECT_TRUE(job.prints("shim " HETSCHED_MACHINE_ALIAS "\n")) << job.out() << job.err();
    EXPECT_TRUE(host->reaches(job.pid(), "running"));
}

TEST_F(Loader, ACopyOfTheShimFindsTheAliasBesideItWithNoVariable) {
    must("enable");
    put("/opt/copy/libcuda.so.1", get(std::string(own) + "/cuda/libcuda.so.1"));
    put("/opt/copy/" HETSCHED_MACHINE_ALIAS, get(system + "/libcuda.so.1"));
    must("disable");
    remove_driver(system);
    ldconfig();
    EXPECT_EQ(probe("/opt/copy/libcuda.so.1"), "shim " HETSCHED_MACHINE_ALIAS);
}

// libnvidia-container opens every entry, and mounts the one whose file ends with the version.
TEST_F(Loader, NvidiasToolkitStillFindsOneDriver) {
    must("enable");
    std::set<fs::path> drivers;
    for (const auto &[name, path] : cached()) {
        EXPECT_TRUE(get(path).starts_with("\177ELF")) << path;
        if (const fs::path file = fs::canonical(at(path)); file.extension() == ".550") {
            drivers.insert(file);
        }
    }
    EXPECT_EQ(drivers, std::set{fs::canonical(at(system + "/libcuda.so.550"))});
}

// Apptainer takes the shim into images of any age, such as CentOS 7's.
TEST_F(Loader, TheShimNeedsOnlyGlibc217AndTheLayer228) {
    for (const auto &[name, minor] :
         std::map<std::string, std::string>{{"cuda", "1[0-7]"}, {"opencl", "1[0-9]|2[0-8]"}}) {
        const char *script = R"sh(readelf -W --dyn-syms --dynamic "$0" | grep -E ' UND .*@|NEEDED' |
            grep -vE "@GLIBC_2\.([0-9]|$1)[. ]|\[(ld|lib(c|dl|m|pthread|rt|cuda)\.so)")sh";
        const Result result = run(
            {"sh", "-c", script, built("lib/hetsched/libhetsched-machine-" + name + ".so"), minor});
        EXPECT_EQ(result.out + result.err, "");
    }
}

TEST_F(Loader, ItsCacheIsReadInBothFormatsAndWhenDamaged) {
    for (const char *format : {"new", "compat"}) {
        ldconfig({"-c", format});
        const std::string cache = get("/etc/ld.so.cache");
        for (std::size_t size = 0; size <= cache.size(); ++size) {
            std::uint32_t next = 0;
            const char *path = hetsched_next_cached({cache.data(), size}, "libcuda.so.1", &next);
            ASSERT_TRUE(path != nullptr ? path == system + "/libcuda.so.1" : size < cache.size());
            ASSERT_TRUE(path == nullptr || path + strlen(path) < cache.data() + size);
        }
    }
}

} // namespace
} // namespace hetsched::test
