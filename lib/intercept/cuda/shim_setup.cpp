// SPDX-License-Identifier: MIT
#include "intercept/cuda/shim_setup.hpp"

#include "base/spawn.hpp"
#include "intercept/cuda/machine.h"
#include "intercept/environment.hpp"
#include "intercept/user_cache.hpp"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <stdexcept>

namespace hetsched::intercept::cuda {
namespace {

/// The shim's second place for the alias. The first is never changed, since machines that share a
/// home folder may not all have been upgraded.
constexpr const char *moved_folder = "/moved";

std::string variable(const char *name) {
    const char *value = std::getenv(name);
    return value != nullptr ? value : "";
}

std::string link_target(const std::string &path) {
    std::array<char, PATH_MAX> target{};
    return readlink(path.c_str(), target.data(), target.size() - 1) > 0 ? target.data() : "";
}

bool make_link(const std::string &folder, const char *name, const std::string &target) {
    const std::string path = folder + '/' + name;
    return symlink(target.c_str(), path.c_str()) == 0 || link_target(path) == target;
}

/// Makes the folder of links under `ours`, and returns its path; empty if that fails. The libcuda
/// links are made last, so that no program finds a folder that is half made.
std::string make_folder(const std::string &ours, const std::string &shim,
                        const std::string &driver) {
    const std::string folder =
        ours + "/cuda-" + std::to_string(std::hash<std::string>()(shim + '\n' + driver));
    const bool made =
        ours.find_first_of(":;$") == std::string::npos && make_cache_folder(ours) &&
        make_private_folder(folder) && make_link(folder, driver_alias, driver) &&
        make_link(folder, gate_file, shim.substr(0, shim.rfind('/') + 1) + gate_file) &&
        make_link(folder, "libcuda.so.1", shim) && make_link(folder, "libcuda.so", shim);
    return made ? folder : "";
}

std::string load_driver() {
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library == nullptr) {
        return {};
    }
    if (void *behind_shim = dlopen(driver_alias, RTLD_LAZY | RTLD_NOLOAD)) {
        library = behind_shim;
    }
    if (void *of_machine_shim = dlsym(library, HETSCHED_DRIVER_PATH_FUNCTION)) {
        return reinterpret_cast<const char *(*)()>(of_machine_shim)();
    }
    Dl_info found{};
    return dladdr(dlsym(library, "cuInit"), &found) != 0 ? found.dli_fname : "";
}

int report_driver(int pipe) {
    std::string path = load_driver();
    if (path.empty()) {
        return 1;
    }
    if (path.ends_with(driver_alias)) {
        path = link_target(path);
    } else if (std::array<char, PATH_MAX> here{};
               !path.starts_with('/') && getcwd(here.data(), here.size()) != nullptr) {
        path.insert(0, here.data() + std::string("/"));
    }
    return write(pipe, path.data(), path.size()) > 0 ? 0 : 1;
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

std::string set_up_shim(const std::string &shim, const std::string &driver) {
    for (const std::string &ours : cache_folders()) {
        if (std::string folder = make_folder(ours, shim, driver); !folder.empty()) {
            std::string path = folder;
            if (const std::string before = variable("LD_LIBRARY_PATH"); !before.empty()) {
                const bool is_first = (before + ':').starts_with(path + ':');
                path = is_first ? before : path.append(":").append(before);
            }
            setenv("LD_LIBRARY_PATH", path.c_str(), 1);
            return folder;
        }
    }
    throw std::runtime_error("there is nowhere to keep the links to the driver; set XDG_CACHE_HOME "
                             "to a folder that only you can write to");
}

void follow_driver(const std::string &folder) {
    const std::string moved = folder + moved_folder;
    const std::string link = moved + '/' + driver_alias;
    if (access((folder + '/' + driver_alias).c_str(), F_OK) == 0 ||
        access(link.c_str(), F_OK) == 0 || !make_private_folder(moved)) {
        return;
    }
    if (const std::string driver = find_driver(); !driver.empty()) {
        unlink(link.c_str());
        make_link(moved, driver_alias, driver);
    }
}

} // namespace hetsched::intercept::cuda
