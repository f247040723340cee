// SPDX-License-Identifier: MIT
// Copies the interceptors into a container that can load them.
#include "hetsched-ctl/cdi/hook/elf.hpp"
#include "hetsched-ctl/cdi/hook/steps.hpp"
#include "intercept/environment.hpp"

#include <dlfcn.h>

#include <filesystem>

namespace hetsched::ctl::hook {
namespace {

constexpr const char *c_library = "libc.so.6";
constexpr const char *oldest_glibc = "GLIBC_2.28";

/// Every glibc that a program might load must do, or its CUDA would fail. Returns the folder of the
/// first.
std::string check_c_library(const Setup &setup) {
    std::string first;
    for (const std::string &folder : setup.folders) {
        const File file = setup.container.find(folder + '/' + c_library);
        const auto library = Library::from(file);
        if (library && !library->mentions(oldest_glibc)) {
            throw std::runtime_error("the glibc in " + folder + " is older than 2.28");
        }
        if (library && first.empty()) {
            first = folder;
        }
        // Alpine's images may have a glibc beside it, which their programs do not use.
        if (!setup.container.find(folder).list("ld-musl-*").empty() &&
            setup.container.find("/etc/alpine-release")) {
            throw std::runtime_error("the container's C library is musl, not glibc");
        }
    }
    if (first.empty()) {
        throw std::runtime_error("the container has no glibc for this machine");
    }
    return first;
}

/// An image that has only what its programs link may lack libdl and libpthread. The machine's own
/// will do if the image has the machine's glibc.
File machine_library(const std::string &name, const File &container_libc) {
    Dl_info found{};
    dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &found);
    const std::filesystem::path path = found.dli_fname != nullptr ? found.dli_fname : "";
    const File libc = File::on_host(path);
    const off_t size = libc.status().st_size;
    if (size != container_libc.status().st_size ||
        libc.read(0, size) != container_libc.read(0, size)) {
        throw std::runtime_error("the container has no " + name);
    }
    return File::on_host(path.parent_path() / name);
}

} // namespace

void add_interceptors(Setup &setup) {
    const std::string folder = check_c_library(setup);
    const File libc = setup.container.find(join(folder, c_library));
    for (const char *name : {"libdl.so.2", "libpthread.so.0"}) {
        // The dynamic linker may not search the other folders.
        if (const File file = setup.container.find(join(folder, name)); !Library::from(file)) {
            setup.own.add_copy(name, machine_library(name, libc));
            setup.dependencies.emplace_back(name);
        }
    }
    for (const char *name :
         {intercept::gate_file, intercept::layer_file, intercept::park_helper_file}) {
        setup.own.add_copy(name, File::on_host(join(setup.library_folder, name)));
    }
    setup.dependencies.emplace_back(intercept::gate_file);
}

} // namespace hetsched::ctl::hook
