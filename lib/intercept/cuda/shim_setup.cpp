// SPDX-License-Identifier: MIT
#include "intercept/cuda/shim_setup.hpp"

#include "base/spawn.hpp"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <stdexcept>

namespace hetsched::intercept::cuda {
namespace {

constexpr const char *gate_file = "libhetsched-gate.so";

std::string variable(const char *name) {
    const char *value = std::getenv(name);
    return value != nullptr ? value : "";
}

/// Programs load code from the folder, so nobody else may be able to change it.
bool make_private_folder(const std::string &path) {
    mkdir(path.c_str(), 0755);
    struct stat status {};
    return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid() && (status.st_mode & (S_IWOTH | S_ISVTX)) != S_IWOTH;
}

bool make_link(const std::string &folder, const char *name, const std::string &target) {
    const std::string path = folder + '/' + name;
    std::array<char, PATH_MAX> present{};
    return symlink(target.c_str(), path.c_str()) == 0 ||
           (readlink(path.c_str(), present.data(), present.size() - 1) > 0 &&
            target == present.data());
}

/// Makes the folder of links under `base`, and returns its path; empty if that fails. The libcuda
/// links are made last, so that no program finds a folder that is half made.
std::string make_folder(const std::string &base, const std::string &shim,
                        const std::string &driver) {
    const std::string ours = base + "/hetsched";
    const std::string folder =
        ours + "/cuda-" + std::to_string(std::hash<std::string>()(shim + '\n' + driver));
    const bool made =
        base.starts_with('/') && base.find_first_of(":;$") == std::string::npos &&
        make_private_folder(base) && make_private_folder(ours) && make_private_folder(folder) &&
        make_link(folder, driver_alias, driver) &&
        make_link(folder, gate_file, shim.substr(0, shim.rfind('/') + 1) + gate_file) &&
        make_link(folder, "libcuda.so.1", shim) && make_link(folder, "libcuda.so", shim);
    return made ? folder : "";
}

int report_driver(int pipe) {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    Dl_info found{};
    std::array<char, PATH_MAX> path{};
    const bool written = library != nullptr && dladdr(dlsym(library, "cuInit"), &found) != 0 &&
                         realpath(found.dli_fname, path.data()) != nullptr &&
                         write(pipe, path.data(), std::strlen(path.data())) > 0;
    return written ? 0 : 1;
}

} // namespace

// Only the dynamic linker knows all the places to look. A child asks it, because a driver that has
// been loaded may be impossible to unload.
std::string find_driver() {
    const detail::Captured child = detail::capture(
        [](int pipe) { return detail::fork_child([pipe] { return report_driver(pipe); }); });
    if (child.error != 0) {
        throw std::runtime_error(child.error == -EMFILE || child.error == -ENFILE
                                     ? "cannot make a pipe; raise `ulimit -n`"
                                     : "cannot start a process; raise `ulimit -u`");
    }
    return child.output;
}

void set_up_shim(const std::string &shim, const std::string &driver) {
    const std::string home = variable("HOME");
    const std::string cache_in_home = home.empty() ? "" : home + "/.cache";
    for (const std::string &base :
         {variable("XDG_CACHE_HOME"), cache_in_home, variable("XDG_RUNTIME_DIR")}) {
        if (std::string path = make_folder(base, shim, driver); !path.empty()) {
            if (const std::string before = variable("LD_LIBRARY_PATH"); !before.empty()) {
                const bool is_first = (before + ':').starts_with(path + ':');
                path = is_first ? before : path.append(":").append(before);
            }
            setenv("LD_LIBRARY_PATH", path.c_str(), 1);
            return;
        }
    }
    throw std::runtime_error("there is nowhere to keep the links to the driver; set XDG_CACHE_HOME "
                             "to a folder that only you can write to");
}

} // namespace hetsched::intercept::cuda
