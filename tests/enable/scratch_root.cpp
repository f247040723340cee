// SPDX-License-Identifier: MIT
#include "enable/scratch_root.hpp"

#include "intercept/cuda/machine.h"

#include <sys/auxv.h>
#include <sys/stat.h>

#include <dlfcn.h>

namespace hetsched::test {

std::string built(const std::string &path) {
    return fs::weakly_canonical(program("../" + path));
}

std::string differences(const Listing &one, const Listing &other) {
    std::vector<std::pair<std::string, std::string>> entries;
    std::ranges::set_symmetric_difference(one, other, std::back_inserter(entries));
    std::string lines;
    for (const auto &[path, contents] : entries) {
        lines.append(path).append(": ").append(contents).append("\n");
    }
    return lines;
}

ScratchRoot::ScratchRoot() : system(hetsched_default_folders[0]) {
    put("/etc/ld.so.conf", "include /etc/ld.so.conf.d/*.conf\n");
    put("/etc/ld.so.conf.d/libc.conf", "/usr/local/lib\n" + system + '\n');
    fs::create_directories(at("/usr/lib"));
    fs::create_directories(at("/var/cache"));
    put_link("/lib", "usr/lib");
    fs::create_directories(at(system));
    for (const char *name : {"libc.so.6", "libdl.so.2", "libm.so.6", "libpthread.so.0"}) {
        fs::copy(system + '/' + name, at(system));
    }
    Dl_info linker{};
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    dladdr(reinterpret_cast<void *>(getauxval(AT_BASE)), &linker);
    put(linker.dli_fname, read_file(linker.dli_fname));
    fs::permissions(at(linker.dli_fname), fs::perms(0755));
    fs::copy(built("tests/enable-probe"), at("/probe"));
    install_driver(system, "550");
    ldconfig();
}

void ScratchRoot::put(const std::string &path, const std::string &contents) const {
    fs::create_directories(fs::path(at(path)).parent_path());
    write_file(at(path), contents);
}

void ScratchRoot::put_link(const std::string &path, const std::string &target) const {
    fs::create_directories(fs::path(at(path)).parent_path());
    fs::remove(at(path));
    fs::create_symlink(target, at(path));
}

Listing ScratchRoot::listing() const {
    Listing all;
    for (const auto &entry : fs::recursive_directory_iterator(root)) {
        struct stat status {};
        lstat(entry.path().c_str(), &status);
        std::string contents = entry.is_symlink() ? fs::read_symlink(entry).string() : "";
        if (S_ISREG(status.st_mode)) {
            contents = read_file(entry.path());
            if (contents.find('\0') != std::string::npos) {
                contents = std::to_string(std::hash<std::string>()(contents));
            }
        }
        all[entry.path().string().substr(root.size())] =
            std::to_string(status.st_mode) + ' ' + std::to_string(status.st_uid) + ' ' + contents;
    }
    return all;
}

void ScratchRoot::install_driver(const std::string &folder, const std::string &version) const {
    put(folder + "/libcuda.so." + version, read_file(built("tests/tiny/libcuda.so.1")));
    put_link(folder + "/libcuda.so.1", "libcuda.so." + version);
    put_link(folder + "/libcuda.so", "libcuda.so.1");
}

void ScratchRoot::remove_driver(const std::string &folder) const {
    for (const auto &entry : fs::directory_iterator(at(folder))) {
        if (entry.path().filename().string().starts_with("libcuda.")) {
            fs::remove(entry);
        }
    }
}

std::string ScratchRoot::ldconfig(const Words &options) const {
    const Result result = run(Words{"/sbin/ldconfig", "-r", root} + options);
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.err, "");
    return result.out;
}

Result ScratchRoot::ctl(const Words &command, const Options &options) const {
    return run(Words{program("hetsched-ctl")} + command + Words{"--root", root}, options);
}

std::string ScratchRoot::must(const std::string &command) const {
    const Result result = ctl({command});
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.err, "");
    return result.out;
}

void EnteredRoot::SetUp() {
    if (probe() != "driver libcuda.so.550") {
        ASSERT_NE(geteuid(), 0U) << run(enter + Words{"/probe", "libcuda.so.1", "launch"}).err;
        GTEST_SKIP() << "chroot needs root";
    }
}

std::string EnteredRoot::probe(const std::string &library) const {
    const Result result = run(enter + Words{"/probe", library, "launch"});
    return result.out.substr(0, result.out.find('\n'));
}

} // namespace hetsched::test
